"""Gathers all that one trial needs, so that it can run on a machine that shares no files with this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from glob import glob
from pathlib import Path

import pandas as pd

from edgeaq.calibration.methods import CalibrationCard
from edgeaq.config.sections import model_path
from edgeaq.errors import UserError
from edgeaq.models.card import Card
from edgeaq.models.model import Model
from edgeaq.quantities import Values
from edgeaq.readings.history import usable_means
from edgeaq.readings.marks import UNMARKED
from edgeaq.readings.means import Hour
from edgeaq.storage.archive import stored_hours
from edgeaq.storage.marks import read_marks
from trainer.calibration.assessment import training_period
from trainer.calibration.pairing import named
from trainer.commands.colocation import with_basis
from trainer.export import check_output
from trainer.retraining.jobs import JobList, JobSection
from trainer.tables import Table, TableOptions, read_table, read_units
from trainer.tables.table import CALIBRATED


class TooEarly(UserError):
    """There is not enough data yet. That is no failure: a later run will have more."""


@dataclass(frozen=True)
class JobData:
    job: JobSection
    kind: str
    deployed: bytes | None  # None before a station's first calibration
    tables: dict[str, Table]  # by name: a calibration's units, or a forecast's one history
    companion: Table | None  # a calibration's reference, or a forecast's weather
    is_trusted: bool = False  # if so, the deployed model has no say on the data


def gather(job: JobSection, plan: JobList, trust_data: bool) -> JobData:
    check_output(job.model)
    card = Model.load(job.model, Card).card if job.model.exists() else None
    deployed = job.model.read_bytes() if card else None
    for name in job.stations:
        if name not in plan.stored:
            raise UserError(f"the store in {plan.config.state_dir} has no station {name!r}")
    zone = _zone(job, plan, card)
    if card and card.kind == "forecast":
        weather = read_table(_expanded(job.weather), TableOptions(zone)) if job.weather else None
        return JobData(job, card.kind, deployed, {"history": _history(job, plan, zone)}, weather)
    if not card and _is_a_forecast_path(job, plan):
        raise TooEarly("there is no model yet: make the first with `edgeaq train forecast`")

    units = {name: _stored_unit(name, plan, zone) for name in job.stations}
    if job.files:
        in_files = named(read_units(_expanded(job.files), _options(job, zone)))
        units |= {f"{name} of the files": unit for name, unit in in_files.items()}
    basis = card.basis if card and card.basis else job.arguments.basis
    is_pm25 = not deployed or Model(deployed, CalibrationCard).card.target == "pm25"
    units = {
        name: with_basis(unit, basis if is_pm25 else None) for name, unit in units.items() if len(unit.frame)
    }
    if not units:
        raise TooEarly("no hour is stored yet")
    first = max(unit.frame.index[-1] for unit in units.values()) - pd.Timedelta(days=plan.window_days)
    units = {
        name: replace(unit, frame=unit.frame[first:])
        for name, unit in units.items()
        if unit.frame.index[-1] > first
    }
    reference = (
        read_table(_expanded(job.reference), _options(job, zone, "reference")) if job.reference else None
    )
    is_trusted = trust_data or (card is not None and _knows_no_present_sensor(card, job, plan))
    return JobData(job, "calibration", deployed, units, reference, is_trusted)


def _knows_no_present_sensor(card: Card, job: JobSection, plan: JobList) -> bool:
    """Tell whether each of the job's stations was swapped or moved after the model's first hour."""
    marks, first = read_marks(plan.config.state_dir), training_period(card)[0]
    return min((marks.get(name, UNMARKED).installed() for name in job.stations), default=0) > first


def _zone(job: JobSection, plan: JobList, card: Card | None) -> str:
    if card and (card.kind == "forecast" or not job.stations):
        return card.timezone
    if not job.stations:
        return plan.config.timezone
    return str(plan.config.settings(plan.stored[job.stations[0]].source, job.stations[0]).timezone)


def _is_a_forecast_path(job: JobSection, plan: JobList) -> bool:
    specs = ((name, plan.config.settings(plan.stored[name].source, name).forecast) for name in job.stations)
    return any(spec and Path(model_path(spec, name)) == job.model for name, spec in specs)


def _options(job: JobSection, zone: str, prefix: str = "") -> TableOptions:
    options = TableOptions.from_args(job.arguments, prefix)
    return replace(options, timezone=options.timezone or zone)


def _expanded(patterns: Sequence[Path]) -> list[Path]:
    """Return the files that the patterns match.

    A pattern that matches nothing stays, for the reader to report.
    """
    found = ([str(path)] if path.exists() else sorted(glob(str(path))) or [str(path)] for path in patterns)  # noqa: PTH207
    return [Path(name) for names in found for name in names]


def _frame(hours: dict[int, Values]) -> pd.DataFrame:
    times = pd.to_datetime(list(hours), unit="s", utc=True).rename("time")
    return pd.DataFrame(list(hours.values()), times, dtype=float)


def _stored_unit(name: str, plan: JobList, zone: str) -> Table:
    frame = _frame(dict(stored_hours(plan.config.state_dir, name)))
    frame = frame[[column for column in frame if not column.startswith(CALIBRATED)]]
    return Table(frame, plan.stored[name].source.basis, zone, notes=[f"{name}: the daemon's stored hours"])


def _history(job: JobSection, plan: JobList, zone: str) -> Table:
    """Return the files' past, carried on by the hours that the daemon's own forecasts were made from."""
    if len(job.stations) > 1:
        raise UserError("a forecast learns from one place: name one station")
    table = read_table(_expanded(job.files), _options(job, zone)) if job.files else Table(_frame({}))
    for name in job.stations:
        if table.daily:
            raise UserError("a daily table cannot be joined to the store's hours: leave out stations")
        trusted = plan.config.settings(plan.stored[name].source, name).trusted or ()
        hours = stored_hours(plan.config.state_dir, name, since=["move"])  # a swap does not change the air
        stored = _frame({start: usable_means(_hour(start, means), trusted) for start, means in hours})
        if len(stored):
            table = replace(
                table, frame=pd.concat([table.frame[table.frame.index < stored.index[0]], stored])
            )
    if table.frame.empty:
        raise TooEarly("no hour is stored yet")
    return replace(table, zone=zone)


def _hour(start: int, means: Values) -> Hour:
    calibrated = {name.removeprefix(CALIBRATED): mean for name, mean in means.items() if CALIBRATED in name}
    return Hour(start, means, completeness=1, readings=0, calibrated=calibrated)
