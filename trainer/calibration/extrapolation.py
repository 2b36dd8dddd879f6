"""What a PM2.5 calibration does in air unlike its co-location's: heavier smoke, or another season.

A fit to clean air understates smoke. Noise in the sensor flattens its slope, and optical sensors lose gain
in dense aerosol and as they age. So a model gives up part of its downward correction where it has seen
little. It never gives up an upward one, since smoke that is reported as clean air is the costlier error.

The constants were chosen on the `smoke` and `season` tracks of benchmarks/calibration.py.
"""

from dataclasses import dataclass

import numpy as np

from trainer.graph import Tensor

USUAL_SHARE = 0.95  # of the training hours: the air of the others is too rare to have shaped the fit
SMOKE_MARGIN, SMOKE_SPAN = 40.0, 50.0  # µg/m³ above the usual air: where the lean begins, and its length
CONVINCING_HOURS = 48  # so many hours of smoke in training halve the lean, as the fit then has evidence
MOST_GAIN_CHANGE = 1.5  # the gain in unseen air is taken to be at most so many times the co-location's
CF1_SLOPE = 0.524  # of a Plantower's CF=1 value, up to 570 µg/m³ (Barkjohn 2021 and 2022)
SEASON_SHARE = 0.01  # of the training hours at either end of the temperatures, which count as unseen
SEASON_SPAN = 10.0  # °C beyond those, at which the season is wholly another
SEASON_LEAN = 0.5  # the share of the way to the sensor's own gain that the model then goes
SLOPE_DOUBT = 0.15  # the share of the fitted gain by which the interval opens upward beyond the usual air
LONGEST_EXCESS = 1e4  # µg/m³, more than any sensor reports: it lets the graph treat a hinge as a ramp


@dataclass(frozen=True)
class Extrapolation:
    """Turns a fitted value m, for a raw value x at a temperature T, into

        v = m (1 + season_gain * ramp(T beyond temperatures)) + added_slope * max(x - usual_raw, 0)
        value = v + most_lean * ramp(m above smoke_from) * max(own_gain * x - v, 0)

    where a ramp rises from 0 to 1 over SEASON_SPAN or SMOKE_SPAN. Concentrations are in µg/m³.
    """

    usual_raw: float
    added_slope: float
    doubted_slope: float  # is added for the interval's upper end alone
    smoke_from: float
    most_lean: float
    own_gain: float
    temperature_column: int
    temperatures: tuple[float, float]  # °C
    season_gain: float

    @classmethod
    def of(
        cls,
        columns: list[str],
        rows: np.ndarray,
        fitted: np.ndarray,
        reference: np.ndarray,
        is_cf1: bool,
        hours: int,
    ) -> "Extrapolation":
        """Derive it from the training rows, whose first column is the raw value, and their fitted values.

        `hours` counts the distinct hours of the rows, since the units of a batch see the same smoke.
        """
        raw = rows[:, 0]
        ratio = _ratio(reference.sum(), raw.sum())
        own_gain = min(1.0, max(ratio, CF1_SLOPE) if is_cf1 else MOST_GAIN_CHANGE * ratio)
        gain, slope = _ratio(reference @ raw, raw @ raw), _ratio(np.cov(raw, fitted)[0, 1], raw.var(ddof=1))
        smoke_from = np.quantile(fitted, USUAL_SHARE) + SMOKE_MARGIN
        most_lean = CONVINCING_HOURS / (
            CONVINCING_HOURS + _ramp(fitted - smoke_from, SMOKE_SPAN).mean() * hours
        )
        has_season = "temperature" in columns
        column = columns.index("temperature") if has_season else 0
        return cls(
            usual_raw=np.quantile(raw, USUAL_SHARE),
            # No common sensor overstates smoke more than CF=1 does, so a flatter slope comes of noise.
            added_slope=most_lean * max(min(CF1_SLOPE, own_gain) - slope, 0),
            doubted_slope=SLOPE_DOUBT * gain,
            smoke_from=smoke_from,
            most_lean=most_lean,
            own_gain=own_gain,
            temperature_column=column,
            temperatures=tuple(np.quantile(rows[:, column], [SEASON_SHARE, 1 - SEASON_SHARE])),
            season_gain=has_season * SEASON_LEAN * (np.clip(_ratio(own_gain, gain), 1, 2) - 1),
        )

    def predict(self, rows: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """Return three columns: the value, and the values that the interval's ends are measured from.

        The lower end stays with the fitted value, because the fit may well be right.
        """
        raw, temperature = rows[:, :1], rows[:, self.temperature_column, None]
        fitted, (coldest, warmest) = fitted[:, None], self.temperatures
        season = _ramp(np.maximum(coldest - temperature, temperature - warmest), SEASON_SPAN)
        slopes = self.added_slope + np.array([0, self.doubted_slope])
        values = fitted * (1 + self.season_gain * season) + slopes * (raw - self.usual_raw).clip(0)
        lean = self.most_lean * _ramp(fitted - self.smoke_from, SMOKE_SPAN)
        values += lean * (self.own_gain * raw - values).clip(0)
        return np.c_[values[:, 0], fitted, values[:, 1]]

    def to_graph(self, rows: Tensor, fitted: Tensor, width: int) -> Tensor:
        """Return the columns of `predict`, and a fourth of zeros, from `width` columns of rows."""
        (coldest, warmest), temperature = self.temperatures, self.temperature_column
        sources = np.eye(width + 1)[:, [temperature, temperature, 0, width]]
        starts = np.array([coldest, warmest, self.usual_raw, self.smoke_from])
        spans = np.array([-SEASON_SPAN, SEASON_SPAN, LONGEST_EXCESS, SMOKE_SPAN])
        ramps = rows.beside(fitted).affine(sources / spans, -starts / spans).clip(0, 1)

        (cold, warm, excess, smoke), (value, low, high, _) = np.eye(4), np.eye(4)
        moved = value + high
        gains = ramps.affine(np.outer(cold + warm, self.season_gain * moved), moved + low)
        slopes = self.added_slope * moved + self.doubted_slope * high
        values = ramps.affine(np.outer(excess, LONGEST_EXCESS * slopes), fitted * gains)
        shortfall = rows.affine(np.outer(np.eye(width)[0], -self.own_gain * moved), values).apply("Min", 0.0)
        return values + shortfall * ramps.affine(np.outer(smoke, -self.most_lean * moved))


def _ramp(distance: np.ndarray, span: float) -> np.ndarray:
    return (distance / span).clip(0, 1)


def _ratio(top: float, bottom: float) -> float:
    """Return top / bottom, or 1 if the sensor read nothing, which says nothing of its gain."""
    return float(top / bottom) if bottom > 0 else 1.0
