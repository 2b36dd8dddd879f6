import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from edgeaq.calibration.methods import load_calibration
from edgeaq.cli import main
from edgeaq.errors import UserError
from edgeaq.forecast import Forecaster, ForecastModel
from edgeaq.forecast.model import INPUTS
from edgeaq.messages.forecast import daily_content
from tests.forecast.stations import (
    CHANCES,
    SCALE,
    ZONE,
    at,
    daily,
    forecasts,
    history_of,
    simulated,
    table,
    true_outlooks,
    with_gases,
    write,
)
from trainer import metrics
from trainer.forecast.evaluation import AUTO, MODEL, held_out
from trainer.forecast.methods import DEFAULT, METHODS, Method
from trainer.forecast.study import prepare
from trainer.forecast.training import train_forecast
from trainer.offline.forecasting import replay
from trainer.offline.history import kept_hours

EVENING = at("2026-04-20 20:00")


def level_of(pm25):
    return SCALE.daily_index({"pm25": pm25}).level


def later_rps(issued):
    """Of tomorrow's forecasts over the days that the shared model has not seen."""
    days = daily(simulated()).pm25.tz_convert(ZONE)[151:]
    chances = issued.xs(1, level="lead").loc[days.index.strftime("%F"), CHANCES].to_numpy()
    return metrics.rps(days.map(level_of) - 1, chances)


def message_of(model, frame, now=EVENING):
    return daily_content(Forecaster(model, SCALE, ZONE).daily(now, history_of(frame["2026-04-01":])), ZONE)


def issued_by(study, frame, now=EVENING):
    model = ForecastModel(train_forecast(study).content)
    return model, message_of(model, frame, now)


def test_on_later_days_it_beats_persistence_and_an_outlook_helps(model_file, history_file, tmp_path, capsys):
    true_outlooks(simulated()).to_csv(tmp_path / "outlook.csv", index=False)
    plain = later_rps(forecasts(capsys, model_file, history_file))
    informed = later_rps(forecasts(capsys, model_file, history_file, "--outlook", tmp_path / "outlook.csv"))
    persistence = daily(simulated()).pm25.map(level_of).diff()[151:].abs().mean() / 5
    assert informed < plain < 0.7 * persistence


def test_a_file_that_ends_at_the_issue_gives_what_a_longer_one_does(
    model_file, history_file, tmp_path, capsys
):
    early = forecasts(capsys, model_file, write(simulated()[:"2026-04-20 11:00"], tmp_path / "early.csv"))
    assert early.issued.iloc[-1] == "2026-04-20T20:00:00+08:00"
    pd.testing.assert_frame_equal(early, forecasts(capsys, model_file, history_file).loc[early.index])


def test_an_issue_reads_only_the_outlook_of_its_own_day(model):
    outlooks = true_outlooks(simulated())
    made_on = pd.to_datetime(outlooks.date) - pd.to_timedelta(outlooks.lead, "D")
    messages = replay(model, kept_hours(table(simulated()[-500:]), ZONE), outlooks[made_on == "2026-04-20"])
    assert [message["issued"][:10] for message in messages if message["outlook"] == "used"] == ["2026-04-20"]


def test_a_raw_history_is_calibrated_on_the_way_or_refused():
    raw, epa = (
        simulated()[:24].assign(pm25=20.0 + np.arange(24), humidity=50.0, no2=30.0),
        [load_calibration("epa")],
    )
    first, *_ = kept_hours(table(raw, basis="cf1"), ZONE, epa).means.values()
    assert first["pm25"] == pytest.approx(0.524 * 20 - 0.0862 * 50 + 5.75)
    assert "no2" not in first
    with pytest.raises(UserError, match="PM basis"):
        kept_hours(table(raw), ZONE, epa)


def test_the_report_shows_the_rivals_and_says_that_the_outlook_is_simulated(model_file, model):
    report = json.loads(model_file.with_suffix(".json").read_text())
    skill, note, *charts = report["sections"]["Skill on later days"]
    scores = {row["forecaster"]: row["RPS, day 1"] for row in skill["rows"]}
    assert {"persistence", "climatology", "logistic regression"} < set(scores)
    assert model.card.scores["rps_day1"] == pytest.approx(scores[MODEL], abs=1e-5)
    assert model.card.scores["rps_auto_day1"] == pytest.approx(scores[AUTO], abs=1e-5)
    assert report["headlines"]["RPS / auto"] == pytest.approx(scores[MODEL] / scores[AUTO], abs=1e-3)
    assert "simulated" in note
    assert {"Reliability", "Forecast level, day 1"} < {chart["title"] for chart in charts}
    assert "recall" in model_file.with_suffix(".html").read_text()


def test_the_same_seed_gives_the_same_file():
    study = prepare(table(simulated()[-65 * 24 :][["pm25"]]), "eu-2024", issue_hour=7)
    first, again, other = (train_forecast(study, seed=seed) for seed in (1, 1, 2))
    assert first.content == again.content != other.content
    assert (first.card.issue_hour, first.card.outlook) == (7, [])


@pytest.mark.parametrize(
    "method", [METHODS[DEFAULT], Method("", lambda _: GaussianNB(), ("pm25",))], ids=["own", "any"]
)
def test_the_scored_fit_sees_nothing_of_the_held_out_days(method):
    study = prepare(table(simulated()[-80 * 24 :][["pm25"]]), "cn-2026")
    hours = study.hours.copy()
    hours[(study.split + 1) * 24 :] *= 3
    (before, *_), (after, *_) = (held_out(each, method) for each in (study, replace(study, hours=hours)))
    assert before.dates[0] == study.date(study.split + 1)
    assert after.chances[MODEL][0] == pytest.approx(before.chances[MODEL][0])
    assert after.chances[MODEL][1] != pytest.approx(before.chances[MODEL][1])


def test_a_providers_past_weather_trains_the_outlook_of_a_station_that_measures_none():
    frame = simulated()[-100 * 24 :]
    study = prepare(table(frame[["pm25"]]), "cn-2026", weather=table(frame.drop(columns="pm25")))
    card = train_forecast(study).card
    assert card.outlook == ["temperature", "humidity", "pressure", "wind_speed"]
    assert card.scores["rps_simulated_outlook_day2"] < card.scores["rps_day2"]


def test_a_simulated_outlook_errs_more_with_each_lead():
    study = prepare(table(simulated()), "cn-2026")
    rows, truth = study.examples(20, [0], seed=0).rows[:-3], daily(simulated()).temperature
    errors = [
        rows[:, INPUTS.index(f"temperature_day{lead}")] - truth[lead:][: len(rows)] for lead in (1, 2, 3)
    ]
    assert np.std(errors, axis=1) / truth.diff().std() == pytest.approx([0.4, 0.55, 0.7], rel=0.15)


def test_six_pollutants_give_the_overall_grade_and_without_them_it_says_that_it_grades_pm25():
    frame = with_gases(simulated())
    model, message = issued_by(
        prepare(
            table(frame[-100 * 24 :].drop(columns=["humidity", "pressure", "wind_speed"])), "cn-2026", "aqi"
        ),
        frame,
    )
    assert (message["grade"], message["days"][0]["primary"]) == ("aqi", "o3")
    lesser = message_of(model, frame.drop(columns="o3"))
    assert (lesser["grade"], lesser["days"][0]["primary"]) == ("pm25", None)
    assert "o3" in lesser["note"]
    assert lesser["days"][0]["level"] < message["days"][0]["level"]


def test_a_model_of_a_daily_table_issues_after_midnight_from_a_stations_hours():
    days = table(daily(simulated())[["pm25"]], daily=True)
    model, message = issued_by(prepare(days, "cn-2026"), simulated(), now=at("2026-04-21 09:00"))
    assert (message["issued"], message["days"][0]["date"]) == ("2026-04-21T00:00:00+08:00", "2026-04-21")
    (same,) = (each for each in replay(model, kept_hours(days, ZONE)) if each["issued"] == message["issued"])
    assert same["days"][0]["pm25"] == pytest.approx(message["days"][0]["pm25"], rel=0.3)  # auto reads hours


@pytest.mark.parametrize(
    ("frame", "words", "complaint"),
    [
        (simulated()[: 59 * 24], [], "59 days .* takes 60.* `auto`"),
        (simulated()[::3], [], "0 days have the 20 hours"),
        (simulated(), ["--grade", "aqi"], "needs pm10, co, no2, so2, o3"),
        (simulated().drop(columns="pm25"), [], "no PM2.5"),
    ],
    ids=["short", "sparse", "no gases", "no pm25"],
)
def test_a_history_that_cannot_serve_is_refused(frame, words, complaint, tmp_path, capsys):
    history, out = write(frame, tmp_path / "history.csv"), tmp_path / "model.onnx"
    assert main(["train", "forecast", str(history), "--scale", "cn-2026", "--out", str(out), *words]) == 2
    assert re.search(complaint, capsys.readouterr().err)
    assert not out.exists()


def test_an_evening_model_refuses_daily_means_since_they_hold_later_hours(model_file, tmp_path, capsys):
    assert main(["forecast", str(model_file), str(write(daily(simulated()), tmp_path / "days.csv"))]) == 2
    assert "daily table" in capsys.readouterr().err


def test_a_daily_table_cannot_teach_the_worst_hour():
    with pytest.raises(UserError, match="worst hour"):
        prepare(table(daily(simulated()), daily=True), "eu-2024")


def test_seven_real_months_with_a_rain_counter_give_a_sensible_forecast_each_evening(
    real_data, tmp_path, capsys
):
    history, out = real_data / "colocation" / "cumcm.csv", tmp_path / "model.onnx"
    assert main(["train", "forecast", str(history), "--scale", "cn-2026", "--out", str(out)]) == 0
    card = json.loads(out.with_suffix(".json").read_text())["card"]
    assert "precipitation" not in card["outlook"]
    assert card["scores"]["rps_day1"] < card["scores"]["rps_persistence_day1"]
    issued = forecasts(capsys, out, history)
    assert issued.issued.nunique() > 200
    assert issued.pm25.between(10, 300).all()
