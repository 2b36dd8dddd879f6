"""Sets each of a sensor's hours, as the daemon would see it, beside the reference's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.calibration.alignment import Alignment, align, correlation
from edgeaq.calibration.features import FEATURES, Recent, feature_row
from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES, Basis
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR, iso, parse_zone
from trainer.calibration.siblings import is_on_odd_day, likeness, odd_units
from trainer.offline.reference import reference_columns, reference_hours
from trainer.offline.streaming import screened_hours
from trainer.tables import Table

FEWEST_HOURS = 120
LEAST_CORRELATION = 0.3
HELD_OUT_FROM = 0.75  # the share of the hours after which the report's scores are taken
STUCK_HOURS = 24  # a monitor that repeats one value for so long is not measuring

Units = Sequence[Table] | Mapping[str, Table]  # the sensors of a co-location, with or without names


@dataclass(frozen=True)
class Pairs:
    """A co-location, ready to fit."""

    frame: pd.DataFrame  # FEATURES, `reference` and `unit`, by the hour's start in seconds, in order
    units: list[str]  # their names, by the number in `unit`
    target: str
    zone: ZoneInfo
    basis: Basis | None
    alignment: Alignment
    witness: str  # the quantity by which clocks and places were compared
    likeness: float  # of the sensors and the reference, in that quantity
    notes: list[str]
    dropped: dict[str, int]
    stuck_until: int  # the start of the last hour that was dropped for a stuck reference, or 0
    left_out: dict[str, str] = field(default_factory=dict)  # the fault of each unit that was left out

    def time_at(self, share: float) -> int:
        """Return the start of the hour that follows this share of the hours."""
        starts = self.frame.index.unique()
        return int(starts[int(share * len(starts))])

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the earlier hours, and the later ones that are held out."""
        is_earlier = self.frame.index < self.time_at(HELD_OUT_FROM)
        return self.frame[is_earlier], self.frame[~is_earlier]

    def without(self, rows: np.ndarray, reason: str) -> "Pairs":
        """Return these pairs less the rows that are True, which are counted under `reason`."""
        dropped = Counter(self.dropped) + Counter({reason: int(rows.sum())})
        return replace(self, frame=self.frame[~rows], dropped=dict(dropped))

    def without_units(self, faults: Mapping[int, str]) -> "Pairs":
        kept = self.without(self.frame.unit.isin(faults).to_numpy(), "hours of units that were left out")
        return replace(kept, left_out=self.left_out | {self.units[unit]: faults[unit] for unit in faults})

    def without_odd_units(self) -> "Pairs":
        """Return these pairs less the units, and the days of other units, that their siblings contradict."""
        kept = self.without_units(odd_units(self.frame, self.target))
        reason = "hours on days when a unit stood far from the others"
        return kept.without(is_on_odd_day(kept.frame, self.target), reason)

    def require_fit(self) -> None:
        """Raise UserError unless a calibration can be learned from these pairs."""
        if (count := self.frame.index.nunique()) < FEWEST_HOURS:
            raise UserError(
                f"only {count} hours are left of units that agree, and a calibration needs {FEWEST_HOURS}. "
                "`edgeaq accept` shows each unit"
            )
        if self.likeness < LEAST_CORRELATION:
            raise UserError(
                f"sensor and reference are unrelated: their {QUANTITIES[self.witness].label} correlates at "
                f"r = {self.alignment.correlation:.2f} over {count} hours, and a calibration needs "
                f"{LEAST_CORRELATION}. Check the columns and dates with `edgeaq convert`, and that both "
                "stood side by side and worked. No model was written"
            )


def pair_hours(
    units: Units, reference: Table | None, target: str = "pm25", shift_hours: int | None = None
) -> Pairs:
    """Return the pairs of `all_pairs` that are fit to learn from, or raise UserError."""
    pairs = all_pairs(units, reference, target, shift_hours).without_odd_units()
    pairs.require_fit()
    return pairs


def all_pairs(
    units: Units,
    reference: Table | None,
    target: str = "pm25",
    shift_hours: int | None = None,
    fewest_hours: int = FEWEST_HOURS,
) -> Pairs:
    """Return every usable hour of the units that has a reference value.

    With no `reference` the units hold its column. With no `shift_hours` its clock is scanned.
    """
    names, tables = list(named(units)), list(named(units).values())
    zone, basis = zone_of(tables), _basis_of(tables) if target == "pm25" else None
    notes = [f"sensor, {note}" for table in tables for note in table.notes]
    notes += [f"reference, {note}" for note in (reference.notes if reference else ())]
    frame, dropped = sensor_hours(tables, target, zone)
    dropped.update(reference.dropped if reference else {})
    if basis == "cf1":  # PM10 is then CF=1 here, but atmospheric in what most firmware sends
        frame = frame.assign(pm10=np.nan, coarseness=np.nan)

    # PM2.5 shows best whether two stations share a clock and a place: gas cells follow the weather.
    monitor = reference_hours(reference, tables, target, zone)
    witness = "pm25" if reference_columns(reference, tables, "pm25") else target
    sensed = frame[witness].groupby(level=0).median()
    monitored = monitor if witness == target else reference_hours(reference, tables, witness, zone)
    monitored = monitored[~_is_stuck(monitored)]
    alignment = align(sensed.to_dict(), monitored.to_dict())
    shift = alignment.shift if shift_hours is None else shift_hours * HOUR

    values, is_stuck = np.full(len(frame), np.nan), np.zeros(len(frame), bool)
    for number, rows in frame.groupby("unit").indices.items():
        # Units that bring a reference of their own may stand at different monitors.
        has_own = reference is None and reference_columns(None, [tables[number]], target)
        own = reference_hours(None, [tables[number]], target, zone) if has_own else monitor
        starts = frame.index[rows] - shift
        values[rows], is_stuck[rows] = own.reindex(starts), starts.isin(own.index[_is_stuck(own)])
    dropped["hours with no reference value"] += int(np.isnan(values).sum())
    dropped["hours in which the reference was stuck at one value"] += int(is_stuck.sum())
    paired = frame.assign(reference=values)[~np.isnan(values) & ~is_stuck]
    if paired.index.nunique() < fewest_hours:
        raise UserError(_poor_overlap(paired, frame, monitor, zone, fewest_hours))

    both = pd.DataFrame(np.c_[sensed, monitored.reindex(sensed.index - shift)]).dropna()
    alignment = Alignment(shift, correlation(*both.to_numpy().T), alignment.correlations)
    stuck_until = int(frame.index.to_numpy()[is_stuck].max(initial=0))
    related, notes = likeness(both[0], both[1]), list(dict.fromkeys(notes))
    return Pairs(
        paired, names, target, zone, basis, alignment, witness, related, notes, dict(+dropped), stuck_until
    )


def named(units: Units) -> Mapping[str, Table]:
    """Return the units by name. Those without one are "unit 1", "unit 2" and so on."""
    return units if isinstance(units, Mapping) else {f"unit {n}": unit for n, unit in enumerate(units, 1)}


def sensor_hours(units: Sequence[Table], target: str, zone: ZoneInfo) -> tuple[pd.DataFrame, Counter[str]]:
    """Return the FEATURES and `unit` of each complete hour, in order, and counts of what was dropped."""
    frames, dropped = [], Counter[str]()
    for number, unit in enumerate(units):
        _require_columns(unit, target)
        screened = screened_hours(unit.frame, zone)
        dropped.update(unit.dropped)
        dropped.update(screened.findings)
        frames.append(_feature_frame(screened.hours, target, zone).assign(unit=number))
    return pd.concat(frames).sort_index(kind="stable"), dropped


def zone_of(units: Sequence[Table]) -> ZoneInfo:
    if units[0].zone is None:
        raise UserError("the file does not say where the station is: add --timezone, such as Europe/Berlin")
    return parse_zone(units[0].zone)


def _require_columns(unit: Table, target: str) -> None:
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


def _basis_of(units: Sequence[Table]) -> Basis | None:
    bases = {unit.basis for unit in units if unit.basis}
    if len(bases) > 1:
        raise UserError("some of the units report CF=1 PM2.5 and some atmospheric: train on one kind")
    return bases.pop() if bases else None


def _is_stuck(monitor: pd.Series) -> np.ndarray:
    """Tell for each of a monitor's hours whether it is one of STUCK_HOURS or more equal values in a row."""
    runs = np.cumsum(np.diff(monitor.to_numpy().round(4), prepend=np.nan) != 0)
    return np.bincount(runs)[runs] >= STUCK_HOURS


def _poor_overlap(
    paired: pd.DataFrame, sensed: pd.DataFrame, monitor: pd.Series, zone: ZoneInfo, needed: int
) -> str:
    def period(starts: pd.Index) -> str:
        days = [iso(start, zone)[:10] for start in [*starts[:1], *starts[-1:]]]
        return " to ".join(days) or "no usable hour"

    stuck = int(_is_stuck(monitor).sum())
    return (
        f"sensor and reference barely overlap: they share {paired.index.nunique()} usable hours, and it "
        f"takes {needed} (30 days is better). The sensor has {period(sensed.index)}, the reference "
        f"{period(monitor.index)}"
        + (f", in {stuck} hours of which it is stuck at one value" if stuck else "")
    )
