"""The shipped forecast, on simulated stations."""

import io
import json
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from edgeaq.cli import main
from edgeaq.forecast import Forecaster, HourlyForecast, Outlook, auto
from edgeaq.forecast.auto.arrays import HOURS
from edgeaq.forecast.auto.inputs import day_inputs, hour_inputs
from edgeaq.forecast.auto.learner import Learner
from edgeaq.forecast.auto.model import AutoCard, shipped
from edgeaq.forecast.outlook import LEADS, NO_OUTLOOK
from edgeaq.forecast.prediction import logged
from edgeaq.messages.forecast import HourlyMessage, hourly_content
from edgeaq.models.model import Model
from edgeaq.readings.history import COLUMNS, History
from edgeaq.readings.marks import Mark, StationMarks
from edgeaq.scales import SCALES
from edgeaq.storage.parts import forecast as stored
from edgeaq.storage.store import Store
from edgeaq.times import DAY, HOUR
from tests.core.bench import MIDNIGHT, Bench
from tests.forecast.stations import SCALE, ZONE, at, forecasts, history_of, simulated, table, write
from trainer.forecast.auto.replay import corrected, daily_drafts
from trainer.forecast.study import prepare

EVENING = at("2026-04-20 20:00")


@cache
def study():
    return prepare(table(simulated()), SCALE.name)


def drafts_of(study):
    return daily_drafts(shipped("days"), study, 20, np.tile(NO_OUTLOOK, (study.days, 1, 1)))


def came(study):
    """Logged PM2.5 by day of issue and lead."""
    days = np.append(logged(study.outcomes[:, 0]), [np.nan] * 3)
    return days[np.add.outer(np.arange(study.days), LEADS)]


def error(by_day, study, days):
    return np.nanmean([abs(by_day[day].location - came(study)[day]) for day in days])


def history_with(pm25, end=EVENING):
    history = History()
    for age, value in enumerate(reversed(pm25), 1):
        history.add(end - age * HOUR, {"pm25": value})
    return history


def test_the_shipped_files_are_small_fit_todays_inputs_and_credit_their_data():
    hours, one = np.ones((1, HOURS, len(COLUMNS))), np.ones(1)
    inputs = {
        "days": day_inputs(hours, one, one, NO_OUTLOOK[None]),
        "hours": hour_inputs(hours[..., 0], one, one),
    }
    for horizon, made in inputs.items():
        card = shipped(horizon).card
        assert [column.name for column in card.inputs] == made.names
        assert any("US Department of State" in credit for credit in card.credits)
        assert Path(auto.__file__).with_name(f"{horizon}.onnx").stat().st_size < 500_000


def test_the_command_gives_what_the_trainer_scores_and_reads_only_the_past(tmp_path, capsys):
    words = "--scale", SCALE.name, "--timezone", ZONE.key
    issued = forecasts(capsys, "auto", write(simulated()[: 40 * 24 + 20], tmp_path / "early.csv"), *words)
    scored = corrected(study(), drafts_of(study()))
    medians = np.exp([scored[day].location for day in range(41)]).ravel() - 3
    assert issued.pm25.to_numpy() == pytest.approx(medians, abs=0.06)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [([], "--scale"), (["--hourly", "--outlook", "outlook.csv"], "reads no outlook")],
)
def test_a_mistake_in_the_command_is_named(history_file, capsys, words, complaint):
    assert main(["forecast", "auto", str(history_file), *words]) == 2
    assert complaint in capsys.readouterr().err


def test_a_station_learns_its_own_week():
    hours = study().hours.copy()
    hours[np.repeat(study().weekday(np.arange(study().days)) == 6, 24), 0] *= 2.5
    sundays = replace(study(), hours=hours)
    drafts = drafts_of(sundays)
    learnt = corrected(sundays, drafts)
    saturdays = [day for day in range(150, 236) if sundays.weekday(day) == 5]
    assert np.mean([learnt[day].location[0] - drafts[day].location[0] for day in saturdays]) > 0.08
    assert error(learnt, sundays, range(150, 236)) < error(drafts, sundays, range(150, 236))


@pytest.mark.parametrize("stuck_at", [0, 900])
def test_a_bad_week_is_soon_forgotten(stuck_at):
    hours = study().hours.copy()
    hours[100 * 24 : 107 * 24, 0] = stuck_at
    spoilt, later = replace(study(), hours=hours), range(109, 140)
    plain, after = (error(corrected(each, drafts_of(each)), study(), later) for each in (study(), spoilt))
    assert after < 1.1 * plain


def test_a_good_cams_forecast_earns_weight_and_a_useless_one_does_no_harm():
    drafts, noise = drafts_of(study()), np.random.default_rng(0).normal(size=(study().days, 3))
    plain, good, useless = (
        error(corrected(study(), drafts, cams), study(), range(3, 236))
        for cams in (None, came(study()) + 0.7 + 0.15 * noise, 4 + 0.7 * noise)
    )
    assert good < 0.8 * plain
    assert useless < 1.02 * plain


def test_cams_starts_with_a_small_weight_that_a_trained_model_gets_too(model):
    history, rises = history_of(simulated()["2026-04-01":]), []
    for trained in (None, model):
        medians = []
        for third_day in (40.0, 400.0):
            forecaster = Forecaster(trained, SCALE, ZONE)
            days = {date(2026, 4, 21): {"pm25": 40.0}, date(2026, 4, 23): {"pm25": third_day}}
            forecaster.take_outlook(Outlook(EVENING, days))
            medians.append(forecaster.daily(EVENING, history).days[2].pm25.median)
        rises.append(medians[1] / medians[0])
    assert 1.02 < rises[0] < 1.15
    assert rises[1] == pytest.approx(rises[0], abs=0.01)


def test_what_it_has_learnt_survives_a_restart_and_damage_costs_only_that():
    history, before = history_of(simulated()["2026-04-01":]), Forecaster(None, SCALE, ZONE)
    for day in range(-10, 0):
        before.daily(EVENING + day * DAY, history)
    kept = msgspec.json.decode(msgspec.json.encode(stored.dump(before.state)), type=stored.StoredForecast)
    after = Forecaster(None, SCALE, ZONE)
    after.state = stored.load(kept)
    fresh = Forecaster(None, SCALE, ZONE).daily(EVENING, history)
    assert after.daily(EVENING, history).days == before.daily(EVENING, history).days != fresh.days
    kept.learner.sums = kept.learner.sums[:-4]
    assert stored.load(kept).learner == Learner()
    assert stored.load(kept).record.totals


@pytest.mark.parametrize("kind", ["move", "swap"])
def test_a_move_withdraws_the_old_places_forecast_and_its_lessons_once(tmp_path, kind):
    def state(bench):
        return next(part.state for part in bench.fleet.stations["roof"].parts() if part.kind == "forecast")

    store, now = Store(tmp_path), MIDNIGHT + 4 * DAY
    bench = Bench(store=store)
    bench.fill(MIDNIGHT, hours=4 * 24, pm25=90, step=1800)
    assert state(bench).learner.sums
    marks = StationMarks((Mark("roof", kind, now, now),))
    bench.fleet.stations["roof"].configure(replace(bench.profile, marks=marks))
    bench.fill(now, hours=2, pm25=10, step=1800)
    latest, is_kept = bench.published("forecast")[-1], kind == "swap"
    assert bool(latest["days"]) == bool(state(bench).learner.sums) == is_kept

    bench.fill(now + 2 * HOUR, hours=3 * 24, pm25=10, step=1800)
    assert bench.published("forecast")[-1]["record"][0]["days"] == (5 if is_kept else 1)
    bench.settle(routine=1)
    assert state(Bench(store=store, marks=marks)).learner.sums == state(bench).learner.sums != b""


def test_a_day_that_a_late_backlog_completes_is_still_scored_and_learnt_from():
    frame, forecaster = simulated()["2026-04-01":], Forecaster(None, SCALE, ZONE)
    forecaster.daily(EVENING, history_of(frame))
    with_gap = history_of(frame.drop(frame["2026-04-21 00:00":"2026-04-21 12:00"].index))
    assert (forecaster.daily(EVENING + 2 * DAY, with_gap).record, forecaster.state.learner.sums) == ([], b"")
    assert forecaster.daily(EVENING + 3 * DAY, history_of(frame)).record[0][:2] == (1, 1)
    assert all(each.day > date(2026, 4, 22) for each in forecaster.state.learner.open_days)


@pytest.mark.parametrize("scale", ["us-2024", "eu-2024"])
def test_smoke_beyond_anything_in_training_is_not_forecast_away(scale):
    usual = 6 * np.random.default_rng(0).lognormal(0, 0.3, HOURS)
    days, hours = Forecaster(None, SCALES[scale], ZONE).issue(EVENING, history_with([*usual, *[400] * 30]))
    assert days.days[0].pm25.median > 55
    assert 250 < hours.hours[0].median < 600


@pytest.mark.parametrize(
    "pm25", [[0] * 700, [-15] * 18, [5000] * 700, [0, 5000] * 300, [5000] * 670 + [0] * 30], ids=range(5)
)
def test_any_history_gives_ordered_finite_figures(pm25):
    days, hours = Forecaster(None, SCALE, ZONE).issue(EVENING, history_with(pm25))
    for median, low, high in [*(day.pm25 for day in days.days), *hours.hours]:
        assert 0 <= low <= median <= high < 1e6


def test_the_outlook_serves_a_station_that_measures_no_weather():
    history, medians = history_of(simulated()["2026-04-01":][["pm25"]]), []
    for wind in (1.0, 6.0):
        forecaster = Forecaster(None, SCALE, ZONE)
        days = {date(2026, 4, 20) + timedelta(lead): {"wind_speed": wind} for lead in LEADS}
        forecaster.take_outlook(Outlook(EVENING, days, {"wind_speed": 2.5}))
        forecast = forecaster.daily(EVENING, history)
        medians.append(forecast.days[1].pm25.median)
    assert forecast.outlook == "used"
    assert medians[0] > 1.15 * medians[1]


def test_the_next_hours_follow_the_stations_own_cycle_and_grow_less_sure():
    cycle = 30 * np.exp(
        0.6 * np.cos((np.arange(HOURS) - 11) * np.pi / 12)
    )  # highest 11 hours after the issue
    pm25 = cycle * np.random.default_rng(0).lognormal(0, 0.1, HOURS)
    forecast = Forecaster(None, SCALE, ZONE).hourly(EVENING, history_with(pm25))
    median, low, high = np.array(forecast.hours).T
    assert median == pytest.approx(cycle[:24], rel=0.25)
    assert high[0] / low[0] < high[-1] / low[-1]


def test_the_hourly_forecast_comes_once_an_hour_and_is_withdrawn_once():
    zone = ZoneInfo("Asia/Kolkata")
    start, forecaster = at("2026-04-20 20:00", zone), Forecaster(None, SCALE, zone)
    history = history_with([30] * 48, start)
    issued = (
        each for minutes in range(0, 600, 20) for each in forecaster.issue(start + 60 * minutes, history)
    )
    messages = [hourly_content(each, zone) for each in issued if isinstance(each, HourlyForecast)]
    assert [len(message["hours"]) for message in messages] == [24] * 6 + [0]
    assert [hour["time"] for hour in messages[1]["hours"][::23]] == [
        "2026-04-20T21:00:00+05:30",
        "2026-04-21T20:00:00+05:30",
    ]
    TypeAdapter(list[HourlyMessage]).validate_json(json.dumps(messages, allow_nan=False), strict=True)


def test_the_hours_of_a_file_beat_persistence(tmp_path, capsys):
    frame = simulated()[: 12 * 24]
    assert main(["forecast", "auto", str(write(frame, tmp_path / "hours.csv")), "--hourly"]) == 0
    issued = pd.read_csv(io.StringIO(capsys.readouterr().out), parse_dates=["issued", "time"])
    observed, last = (
        frame.pm25.reindex(times).to_numpy() for times in (issued.time, issued.issued - timedelta(hours=1))
    )
    assert np.nanmean(abs(issued.pm25 - observed)) < 0.95 * np.nanmean(abs(last - observed))


def test_the_files_are_rebuilt_from_the_ship_rows_alone(tmp_path, capsys):
    write(simulated()[: 70 * 24], tmp_path / "one.csv")
    rows = [
        "site,country,timezone,use,licence,source",
        f"one,A,{ZONE.key},ship,CC0,simulated",
        "absent,B,UTC,score,,",
    ]
    (tmp_path / "sites.csv").write_text("\n".join(rows))
    assert (
        main(["train", "auto", str(tmp_path), "--out", str(tmp_path), "--issues", "200", "--members", "1"])
        == 0
    )
    for horizon in ("days", "hours"):
        card = Model.load(tmp_path / f"{horizon}.onnx", AutoCard).card
        assert card.credits == ["one: simulated (CC0)"]
    (tmp_path / "sites.csv").write_text("site\none")
    assert main(["train", "auto", str(tmp_path), "--out", str(tmp_path)]) == 2
    assert "needs a row for each city" in capsys.readouterr().err
