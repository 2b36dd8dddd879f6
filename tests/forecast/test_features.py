from itertools import product

import numpy as np
import pytest

from edgeaq.forecast.features import NAMES, feature_rows
from edgeaq.forecast.model import INPUTS
from edgeaq.forecast.outlook import NO_OUTLOOK
from edgeaq.forecast.prediction import LogNormal, aqi_prediction, logged, pm25_prediction
from edgeaq.readings.history import COLUMNS, KEPT_HOURS
from edgeaq.scales import SCALES
from tests.forecast.stations import ZONE, at, history_of, simulated, table
from trainer.forecast.study import prepare


def features(**columns):
    hours = np.full((48, len(COLUMNS)), np.nan)
    for name, values in columns.items():
        hours[:, COLUMNS.index(name)] = values
    return dict(zip(NAMES, feature_rows(hours, np.array([48]), 1, 20, NO_OUTLOOK[None])[0], strict=True))


def test_features_are_means_over_spans_and_their_differences():
    row = features(pm25=np.arange(48), pressure=1000 + np.arange(48), temperature=20, humidity=50)
    assert row["pm25_3h"] == pytest.approx(np.log(46 + 3))
    assert row["pressure_1h_less_3h_ago"] == pytest.approx(3)
    assert row["pressure_24h_less_day_before"] == pytest.approx(24)
    assert row["dew_point_24h_less_month"] == pytest.approx(0)


def test_a_short_gap_takes_the_last_value_and_a_day_long_one_gives_none():
    row = features(pm25=[7] * 45 + [97, np.nan, np.nan], temperature=[20] * 20 + [np.nan] * 28)
    assert row["pm25_1h"] == pytest.approx(np.log(100))
    assert np.isnan(row["temperature_24h"])


def test_a_cumulative_rain_counter_is_not_read_as_rain():
    assert np.isnan(features(precipitation=np.linspace(90, 95, 48))["precipitation_24h"])
    assert np.isfinite(features(precipitation=[0] * 46 + [20, 20])["precipitation_24h"])


def test_training_sees_the_rows_that_the_daemon_makes(model):
    frame = simulated()[-70 * 24 :].mask(np.random.default_rng(0).random((70 * 24, 5)) < 0.1)
    study = prepare(table(frame), "cn-2026")
    examples, day = study.examples(20, [0], seed=0), study.days - 2
    hours = history_of(frame[frame.pm25.notna()]).window(at(f"{study.date(day)} 20:00"), KEPT_HOURS)
    served = model.inputs(hours, study.date(day), ZONE, NO_OUTLOOK)
    own = [column for column, name in enumerate(INPUTS) if not any(f"day{lead}" in name for lead in "123")]
    assert np.isfinite(served[own]).sum() > 40
    assert served[own] == pytest.approx(examples.rows[day, own], nan_ok=True, abs=1e-3)


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_a_distribution_gives_each_level_the_chance_that_the_scale_would(scale):
    outcome = LogNormal(float(logged(45)), 0.9)
    draws = np.maximum(np.exp(np.random.default_rng(0).normal(*outcome, 8000)) - 3, 0)
    shares = np.bincount([scale.daily_index({"pm25": draw}).level for draw in draws], minlength=7)[1:] / len(
        draws
    )
    assert outcome.chances(scale.pm25_edges) == pytest.approx(shares, abs=0.015)
    assert outcome.figure == pytest.approx(np.quantile(draws, [0.5, 0.05, 0.95]), rel=0.05)


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_the_level_is_that_of_the_figure_shown_with_it(scale):
    near_edges = np.add.outer(scale.pm25_edges, np.linspace(-0.2, 0.2, 21)).ravel()
    for median, spread in product(near_edges, (0.2, 1.5)):
        prediction = pm25_prediction(1, LogNormal(float(logged(median)), spread), scale)
        assert prediction.level == scale.daily_index({"pm25": prediction.pm25.median}).level


@pytest.mark.parametrize(
    ("index", "pm25", "primary", "level", "shown"),
    [(120, 20, "o3", 3, 20), (40, 80, "o3", 3, 80), (120, 55, "pm25", 3, 60.6)],
)
def test_an_overall_level_agrees_with_the_pm25_beside_it(index, pm25, primary, level, shown):
    index, pm25 = (LogNormal(float(logged(amount)), 0.4) for amount in (index, pm25))
    prediction = aqi_prediction(1, index, pm25, {primary: 0.6, "no2": 0.4}, SCALES["cn-2026"])
    assert (prediction.level, prediction.pm25.median, prediction.primary) == (level, shown, primary)
