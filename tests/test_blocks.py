"""A table that is taken a block at a time gives what the daemon gives for one reading after another."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.features import Recent, feature_row
from edgeaq.calibration.methods import Epa, Estimate
from edgeaq.quantities import Reading
from edgeaq.stations.stream import Batch, Stream
from trainer.offline import blocks
from trainer.offline.streaming import averaged

ZONE = ZoneInfo("Australia/Adelaide")  # on the half hour, and its summer time ends in these tables
ODD_VALUES = [np.nan, -1, -3, 0, 0.5, 30, 96, 100, 999.9, 7000]


class EveryFeature:
    """Depends on all that a model may know, and wants CF=1 values."""

    name, reads_past = "every", True

    def __init__(self, target):
        self.target, self.basis = target, "cf1" if target == "pm25" else None

    def row(self, inputs, basis, recent: Recent):
        return feature_row(self.target, inputs, recent)

    def estimate(self, rows):
        return [Estimate(total, total - 1, total + 1, ()) for total in np.nansum(rows, axis=1).tolist()]


def troubled_table(random):
    count, step = 700, random.choice([20, 120, 600, 3600])
    gaps = step * random.choice([1, 0, 0.5, 40], count, p=[0.97, 0.01, 0.015, 0.005])
    times = pd.Timestamp("2026-04-04 14:30Z") + pd.to_timedelta(gaps.cumsum(), "s")
    pm25 = np.exp(3 + random.normal(0, 0.1, count).cumsum().clip(-4, 3)).round(1)
    columns = {"pm25": pm25, "pm10": 1.5 * pm25, "pm25_cf1": 1.2 * pm25, "pm25_a": pm25, "pm25_b": pm25}
    columns |= {"humidity": random.uniform(50, 52, count).round(), "temperature": random.normal(9, 3, count)}
    chosen = [name for name in columns if name == "pm25" or random.random() < 0.6]
    frame = pd.DataFrame(columns, times)[chosen].copy()
    for _ in range(25):
        first, length = random.integers(count), random.choice([1, 1, 2, 6, 40])
        frame.iloc[first : first + length, random.integers(len(chosen))] = random.choice(ODD_VALUES)
    return frame


def one_by_one(stream, frame, basis):
    batch, answers = Batch(), []
    for time, row in zip(blocks.seconds_of(frame.index), frame.to_dict("records"), strict=True):
        values = {name: value for name, value in row.items() if value == value}
        answers.append(stream.admit(Reading("", time, values, basis), time, batch))
    batch.estimate()
    return answers


def figures(estimates):
    return [figure for target in sorted(estimates) for figure in estimates[target][:3]]


@pytest.mark.parametrize("seed", range(12))
def test_blocks_give_the_answers_and_hours_of_single_readings(seed, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 150)
    random = np.random.default_rng(seed)
    frame, basis = troubled_table(random), [None, "atmospheric", "cf1", "cf1"][seed % 4]
    calibrations = [[], [Epa()], [EveryFeature("pm25"), EveryFeature("pm10")]][seed % 3]
    single, blocked = Stream(ZONE, calibrations), Stream(ZONE, calibrations)
    expected, hours = one_by_one(single, frame, basis), {}
    found = (answer for block in blocks.blocks(blocked, frame, basis) for answer in block.answers())
    for wanted, answer in zip(expected, found, strict=True):
        single.finish(wanted)
        blocked.finish(answer)
        hours |= {hour.start: hour for hour in wanted.closed}
        assert (answer.reading.flags, answer.counted) == (wanted.reading.flags, wanted.counted)
        assert answer.inputs == wanted.inputs
        assert figures(answer.estimates) == pytest.approx(figures(wanted.estimates), abs=0.01)
    hours |= {hour.start: hour for hour in single.close_until(expected[-1].time + 3600)}
    expected_hours = [hour for _, hour in sorted(hours.items()) if not hour.is_empty]
    found_hours = averaged(Stream(ZONE, calibrations), frame, basis).hours
    for wanted, hour in zip(expected_hours, found_hours, strict=True):
        assert (hour.start, hour.flags, hour.readings) == (wanted.start, wanted.flags, wanted.readings)
        assert hour.raw == pytest.approx(wanted.raw, abs=0.002)
        assert hour.calibrated == pytest.approx(wanted.calibrated, abs=0.01)
