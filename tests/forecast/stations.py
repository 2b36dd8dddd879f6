"""Simulated histories, in the forms that the forecast tests need."""

import io
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.cli import main
from edgeaq.quantities import WEATHER
from edgeaq.readings.history import History
from edgeaq.scales import SCALES
from trainer.simulation import simulate
from trainer.tables import Table, write_csv

ZONE = ZoneInfo("Asia/Shanghai")
SCALE = SCALES["cn-2026"]
CHANCES = [f"p{level}" for level in range(1, 7)]


def at(text, zone=ZONE):
    return int(pd.Timestamp(text, tz=zone).timestamp())


@cache
def simulated():
    """240 whole local days, the last being 30 April 2026."""
    frame = simulate(days=240, end=pd.Timestamp("2026-05-01", tz=ZONE).tz_convert("UTC")).history
    return frame.drop(columns="precipitation", errors="ignore")


def with_gases(frame):
    """Ozone sets the index on warm days, and PM2.5 on the others."""
    noise = np.random.default_rng(0).lognormal(0, 0.1, (5, len(frame)))
    ozone = 60 * np.exp(0.08 * (frame.temperature - 5))
    others = {"pm10": frame.pm25 * 1.2, "co": 0.8, "no2": 20, "so2": 10, "o3": ozone}
    return frame.assign(
        **{name: level * each for (name, level), each in zip(others.items(), noise, strict=True)}
    )


def daily(frame):
    return frame.tz_convert(ZONE).resample("D").mean().tz_convert("UTC")


def table(frame, **fields):
    return Table(frame, zone=ZONE.key, **fields)


def history_of(frame):
    history = History()
    for time, means in frame.to_dict("index").items():
        history.add(int(time.timestamp()), {name: value for name, value in means.items() if value == value})
    return history


def true_outlooks(frame):
    days = frame.tz_convert(ZONE).resample("D").mean().filter(WEATHER)
    days.index = days.index.date
    return pd.concat(dict.fromkeys((1, 2, 3), days), names=["lead", "date"]).reset_index()


def write(frame, path):
    with path.open("w") as file:
        write_csv(frame, ZONE, file)
    return path


def forecasts(capsys, *words):
    capsys.readouterr()
    assert main(["forecast", *map(str, words)]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=["date", "lead"])
