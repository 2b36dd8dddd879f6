import json
from datetime import date, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from edgeaq.errors import UserError
from edgeaq.forecast import Forecaster, Outlook
from edgeaq.messages.forecast import ForecastMessage, daily_content
from edgeaq.readings.history import History
from edgeaq.scales import SCALES
from edgeaq.storage.parts import forecast as stored
from edgeaq.times import DAY, HOUR
from tests.forecast.stations import SCALE, ZONE, at, history_of, simulated

EVENING = at("2026-04-20 20:00")
WEATHER = {"temperature": 18.0, "humidity": 60.0, "pressure": 1012.0, "wind_speed": 2.0}


@pytest.fixture(scope="module")
def history():
    return history_of(simulated()["2026-04-01":])


def daily(forecaster, now, history):
    """The content of the daily forecast that is due, if one is."""
    forecast = forecaster.daily(now, history)
    return forecast and daily_content(forecast, forecaster.zone)


def restarted(state):
    return stored.load(
        msgspec.json.decode(msgspec.json.encode(stored.dump(state)), type=stored.StoredForecast)
    )


def run(forecaster, start, values):
    """Close one hour after another, as a station does, and gather the messages. None is a silent hour."""
    history, messages = History(), []
    for hour, pm25 in enumerate(values):
        if pm25 is not None:
            history.add(start + hour * HOUR, {"pm25": pm25})
        messages += filter(None, [daily(forecaster, start + (hour + 1) * HOUR, history)])
    return messages


def outlook(issued=EVENING - HOUR, days=3, recent=None, **weather):
    dates = (date(2026, 4, 20) + timedelta(lead) for lead in range(1, days + 1))
    return Outlook(issued, dict.fromkeys(dates, WEATHER | weather), recent or {})


def issue(model, history, given=None, now=EVENING):
    forecaster = Forecaster(model, SCALE, ZONE)
    if given:
        forecaster.take_outlook(given)
    return daily(forecaster, now, history)


def test_a_new_station_gets_the_shipped_forecast_as_soon_as_it_has_most_of_a_day():
    first, second = run(Forecaster(None, SCALE, ZONE), at("2026-04-01 09:00"), [40] * 40)
    assert (first["issued"], second["issued"]) == ("2026-04-02T03:00:00+08:00", "2026-04-02T20:00:00+08:00")
    assert [day["date"] for day in first["days"]] == ["2026-04-02", "2026-04-03", "2026-04-04"]
    assert (first["model"][:5], first["official"], first["grade"], first["note"]) == (
        "auto-",
        False,
        "pm25",
        None,
    )


def test_auto_fades_from_todays_air_back_to_the_usual():
    *_, last = run(Forecaster(None, SCALE, ZONE), at("2026-04-01"), [20] * 240 + [200] * 20)
    tomorrow, second, third = (day["pm25"] for day in last["days"])
    assert 200 > tomorrow > second > third > 20


def test_the_european_forecast_is_of_the_worst_hour():
    spiky = ([6] * 16 + [12, 20, 30, 30, 20, 12, 6, 6]) * 20
    *_, last = run(Forecaster(None, SCALES["eu-2024"], ZONE), at("2026-04-01"), spiky)
    assert [day["level"] for day in last["days"]] == [3] * 3  # the mean, of 10, is of level 2


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata"])
def test_it_issues_once_a_day_at_the_local_hour_even_as_the_clocks_change(zone):
    zone = ZoneInfo(zone)
    messages = run(Forecaster(None, SCALE, zone, issue_hour=18), at("2026-03-27", zone), [30] * 96)
    assert [message["issued"][:19] for message in messages] == [
        f"2026-03-{day}T18:00:00" for day in (27, 28, 29, 30)
    ]


def test_a_forecast_that_has_no_successor_is_withdrawn_once():
    messages = run(Forecaster(None, SCALE, ZONE), at("2026-04-01 02:00"), [30] * 18 + [None] * 100)
    assert [(message["status"], len(message["days"])) for message in messages] == [
        ("current", 3),
        ("withdrawn", 0),
    ]


def test_the_record_scores_past_forecasts_beside_persistence():
    values = [20] * 22 + [20] * 24 + [100] * 24 + [100] * 20
    first, second, _, last = run(Forecaster(None, SCALE, ZONE), at("2026-04-01 02:00"), values)
    assert first["record"] == second["record"] == []
    stated = [pd.Series(each["days"][0]["probabilities"]).cumsum()[:5] for each in (first, second)]
    rps = (((stated[0] - 1) ** 2).mean() + ((stated[1] - [0, 0, 1, 1, 1]) ** 2).mean()) / 2
    expected = {
        "lead": 1,
        "days": 2,
        "rps": rps,
        "rps_persistence": 0.2,
        "hit_rate": 0.5,
        "hit_rate_persistence": 0.5,
    }
    assert last["record"][0] == pytest.approx(expected, abs=1e-3)


def test_the_record_forgets_old_months_so_the_state_stays_small():
    forecaster = Forecaster(None, SCALE, ZONE)
    *_, last = run(forecaster, at("2026-01-01"), [20, 50, 90] * 8 * 181)
    assert last["record"][0]["days"] == 31 + 30 + 31 + 29
    assert len(msgspec.json.encode(stored.dump(forecaster.state))) < 13_000


def test_a_models_message_holds_three_graded_days(model, history):
    message = issue(model, history)
    TypeAdapter(ForecastMessage).validate_json(json.dumps(message, allow_nan=False), strict=True)
    assert (message["model"], message["note"], message["valid_until"]) == (
        model.name,
        None,
        "2026-04-21T20:00:00+08:00",
    )
    assert [(day["date"], day["lead"]) for day in message["days"]] == [
        (f"2026-04-2{lead}", lead) for lead in (1, 2, 3)
    ]
    for day in message["days"]:
        chances = day["probabilities"]
        assert sum(chances) == pytest.approx(1, abs=1e-3)
        assert day["level"] == SCALE.daily_index({"pm25": day["pm25"]}).level
        assert day["chance_polluted"] == pytest.approx(sum(chances[2:]), abs=1e-3)
        assert day["pm25_low"] < day["pm25"] < day["pm25_high"]
        assert day["category"] == SCALE.categories[day["level"] - 1].name


def test_a_missed_issue_is_made_up_as_it_would_have_been(model, history):
    on_time = issue(model, history_of(simulated()["2026-04-01":"2026-04-20 11:00"]))
    assert issue(model, history, now=EVENING + 15 * HOUR) == on_time


def test_a_restart_or_a_new_outlook_changes_nothing_until_the_next_issue(model, history):
    before, after = Forecaster(model, SCALE, ZONE), Forecaster(model, SCALE, ZONE)
    before.take_outlook(outlook())
    message = daily(before, EVENING, history)
    after.state = restarted(before.state)
    assert after.state == before.state
    after.take_outlook(outlook(wind_speed=9.0))
    assert daily(after, EVENING + DAY - 1, history) is None
    assert [daily_content(each, ZONE) for each in after.published()] == [message]
    assert daily(after, EVENING + DAY, history)["issued"] == message["valid_until"]


def test_the_state_that_the_first_release_stored_is_read_whole():
    text = Path(__file__).with_name("state_version_1.json").read_bytes()  # of a simulated station
    old, state = json.loads(text), stored.load(stored.from_version_1(text))
    assert daily_content(state.daily, ZONE) == old.pop("message")
    assert old["record"]["totals"]
    assert {name: json.loads(msgspec.json.encode(getattr(state, name))) for name in old} == old


def test_a_clock_that_once_ran_ahead_does_not_stop_the_forecasts(model, history):
    forecaster = Forecaster(model, SCALE, ZONE)
    assert daily(forecaster, EVENING + 999 * DAY, history) is None
    assert daily(forecaster, EVENING, history)["status"] == "current"


def test_wind_in_the_outlook_clears_the_air(model, history):
    calm, windy = (issue(model, history, outlook(wind_speed=speed)) for speed in (0.8, 4.0))
    assert calm["outlook"] == "used"
    assert calm["days"][1]["pm25"] > 1.15 * windy["days"][1]["pm25"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [(None, "absent"), (outlook(days=2), "partial"), (outlook(issued=EVENING - 25 * HOUR), "stale")],
)
def test_without_a_whole_fresh_outlook_it_gives_the_plain_forecast_and_says_why(
    model, history, given, reason
):
    assert issue(model, history, given) == issue(model, history) | {"outlook": reason}
    assert issue(None, history, given) == issue(None, history) | {"outlook": reason}


def test_a_providers_steady_difference_from_the_station_is_taken_out(model, history):
    recent = simulated()["2026-04-17 12:00":"2026-04-20 11:00"].mean()
    same = issue(model, history, outlook())
    at_sea_level = issue(model, history, outlook(pressure=1062.0, recent={"pressure": recent.pressure + 50}))
    assert at_sea_level["days"][0]["probabilities"] == pytest.approx(
        same["days"][0]["probabilities"], abs=1e-3
    )


@pytest.mark.parametrize("kept", [["temperature", "humidity", "pressure"], ["humidity"], []])
def test_it_copes_with_gaps_and_with_weather_that_the_station_lacks(model, history, kept):
    poor = simulated()["2026-04-18":][["pm25", *kept]].sample(frac=0.6, random_state=0)
    message, full = issue(model, history_of(poor), outlook()), issue(model, history, outlook())
    assert (message["model"], message["outlook"]) == (model.name, "used")
    assert "wind_speed" in message["note"]
    assert message["days"][0]["pm25"] == pytest.approx(full["days"][0]["pm25"], rel=0.35)


@pytest.mark.parametrize("nonsense", [np.nan, 20.0])
def test_a_graph_that_gives_nonsense_is_replaced_by_auto(model, history, monkeypatch, nonsense):
    monkeypatch.setattr(model, "run", lambda _: np.full((1, 6), nonsense))
    assert issue(model, history)["model"].startswith("auto-")


def test_a_model_says_nothing_after_a_day_without_pm25(model, history):
    assert issue(model, history, now=at("2026-05-02 20:00")) is None


@pytest.mark.parametrize(
    ("config", "remedy"),
    [
        (("us-2024", "Asia/Shanghai", 20), "--scale us-2024"),
        (("cn-2026", "Asia/Tokyo", 20), "--timezone Asia/Tokyo"),
        (("cn-2026", "Asia/Shanghai", 7), "--issue-hour 7"),
    ],
)
def test_a_model_refuses_a_config_that_it_was_not_made_for(model, config, remedy):
    model.card.check("cn-2026", "Asia/Shanghai", 20)
    with pytest.raises(UserError, match=remedy):
        model.card.check(*config)
