"""Sets each of a sensor's hours, as the daemon would see it, beside the reference's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.calibration.alignment import Alignment, align, correlation
from edgeaq.calibration.features import FEATURES, Recent, feature_row
from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES, Basis
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR, iso, parse_zone
from trainer.offline.reference import reference_columns, reference_hours
from trainer.offline.streaming import screened_hours
from trainer.tables import Table

FEWEST_HOURS = 120
LEAST_CORRELATION = 0.3
HELD_OUT_FROM = 0.75  # the share of the hours after which the report's scores are taken


@dataclass(frozen=True)
class Pairs:
    """A co-location, ready to fit."""

    frame: pd.DataFrame  # FEATURES, `reference` and `unit`, by the hour's start in seconds, in order
    target: str
    zone: ZoneInfo
    basis: Basis | None
    alignment: Alignment
    notes: list[str]
    dropped: dict[str, int]

    def time_at(self, share: float) -> int:
        """The start of the hour that follows this share of the hours."""
        starts = self.frame.index.unique()
        return int(starts[int(share * len(starts))])

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The earlier hours, and the later ones that are held out."""
        is_earlier = self.frame.index < self.time_at(HELD_OUT_FROM)
        return self.frame[is_earlier], self.frame[~is_earlier]


def pair_hours(
    units: Sequence[Table], reference: Table | None, target: str = "pm25", shift_hours: int | None = None
) -> Pairs:
    """With no `reference` the units hold its column. With no `shift_hours` its clock is scanned."""
    _require_columns(units, target)
    zone, basis = _zone_of(units), _basis_of(units) if target == "pm25" else None
    notes = [f"sensor, {note}" for unit in units for note in unit.notes]
    notes += [f"reference, {note}" for note in (reference.notes if reference else ())]
    dropped = sum((Counter(table.dropped) for table in (*units, reference) if table), Counter[str]())

    frames = []
    for number, unit in enumerate(units):
        screened = screened_hours(unit.frame, zone)
        dropped.update(screened.findings)
        frames.append(_feature_frame(screened.hours, target, zone).assign(unit=number))
    frame = pd.concat(frames).sort_index(kind="stable")
    if basis == "cf1":  # PM10 is then CF=1 here, but atmospheric in what most firmware sends
        frame = frame.assign(pm10=np.nan, coarseness=np.nan)

    # PM2.5 shows best whether two stations share a clock and a place: gas cells follow the weather.
    monitor = reference_hours(reference, units, target, zone)
    witness = "pm25" if reference_columns(reference, units, "pm25") else target
    sensed, monitored = (
        frame[witness].groupby(level=0).mean(),
        reference_hours(reference, units, witness, zone),
    )
    alignment = align(sensed.to_dict(), monitored.to_dict())
    shift = alignment.shift if shift_hours is None else shift_hours * HOUR

    for number, unit in enumerate(units):  # those that bring a reference may stand at different monitors
        own = [unit] if reference_columns(reference, [unit], target) else units
        values = reference_hours(reference, own, target, zone).reindex(
            frame.index[frame.unit == number] - shift
        )
        frame.loc[frame.unit == number, "reference"] = values.to_numpy()
    paired = frame.dropna(subset="reference")
    dropped["hours with no reference value"] += len(frame) - len(paired)
    _require_overlap(paired, frame, monitor, zone)
    related = _correlation_if_related(sensed, monitored.reindex(sensed.index - shift), witness)
    alignment = Alignment(shift, related, alignment.correlations)
    return Pairs(paired, target, zone, basis, alignment, list(dict.fromkeys(notes)), dict(+dropped))


def _require_columns(units: Sequence[Table], target: str) -> None:
    for unit in units:
        if unit.daily:
            raise UserError("a calibration needs hourly or finer data, and the sensor's file has a row a day")
        for name in "pm25", target:
            if name not in unit.frame:
                raise UserError(f"the sensor's file has no {name}: name its column with --column {name}=...")


def _feature_frame(hours: Sequence[Hour], target: str, zone: ZoneInfo) -> pd.DataFrame:
    recent, rows = Recent(), {}
    for closed, hour in zip([None, *hours], hours, strict=False):
        recent.advance(closed, hour.start, zone)
        if hour.is_complete and target in hour.raw:
            rows[hour.start] = feature_row(target, hour.raw, recent)
    return pd.DataFrame(list(rows.values()), np.array(list(rows), np.int64), FEATURES, float)


def _zone_of(units: Sequence[Table]) -> ZoneInfo:
    if units[0].zone is None:
        raise UserError("the file does not say where the station is: add --timezone, such as Europe/Berlin")
    return parse_zone(units[0].zone)


def _basis_of(units: Sequence[Table]) -> Basis | None:
    bases = {unit.basis for unit in units if unit.basis}
    if len(bases) > 1:
        raise UserError("some of the units report CF=1 PM2.5 and some atmospheric: train on one kind")
    return bases.pop() if bases else None


def _require_overlap(paired: pd.DataFrame, sensed: pd.DataFrame, monitor: pd.Series, zone: ZoneInfo) -> None:
    def period(starts: pd.Index) -> str:
        return (
            f"{iso(starts[0], zone)[:10]} to {iso(starts[-1], zone)[:10]}"
            if len(starts)
            else "no usable hour"
        )

    if (count := paired.index.nunique()) < FEWEST_HOURS:
        raise UserError(
            f"sensor and reference barely overlap: they share {count} usable hours, and a calibration needs "
            f"{FEWEST_HOURS} (30 days is better). The sensor has {period(sensed.index)}, the reference "
            f"{period(monitor.index)}. No model was written"
        )


def _correlation_if_related(sensed: pd.Series, monitored: pd.Series, name: str) -> float:
    """Judged by the better of values and ranks, so that a few wild hours refuse nothing."""
    both = pd.DataFrame(np.c_[sensed, monitored]).dropna()
    by_value, by_rank = (correlation(*table.to_numpy().T) for table in (both, both.rank()))
    if max(by_value, by_rank) < LEAST_CORRELATION:
        raise UserError(
            f"sensor and reference are unrelated: their {QUANTITIES[name].label} correlates at "
            f"r = {by_value:.2f} over {len(both)} hours, and a calibration needs {LEAST_CORRELATION}. "
            "Check the columns and dates with `edgeaq convert`, and that both stood side by side and worked. "
            "No model was written"
        )
    return by_value
