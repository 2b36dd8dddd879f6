"""Takes one file from its bytes to series of known quantities in known units."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from edgeaq.errors import UserError
from edgeaq.quantities import Basis
from trainer.tables import stations
from trainer.tables.files.layouts import find_layout
from trainer.tables.files.parsing import parse_sheet
from trainer.tables.files.sheet import Sheet
from trainer.tables.files.text import delimited_text
from trainer.tables.options import TableOptions
from trainer.tables.profiles import FileProfile, recognise
from trainer.tables.quantities.columns import Measure, choose_columns, combine, idle_columns
from trainer.tables.quantities.indices import refuse_indices, refuse_source
from trainer.tables.quantities.values import ValueReader
from trainer.tables.table import Account
from trainer.tables.times.columns import find_time
from trainer.tables.times.rows import read_times
from trainer.tables.vocabulary import INSTRUMENT, PLACE

# Cuts a sheet into the parts that are read on their own, each with a name.
Split = Callable[[Sheet, TableOptions], Iterable[tuple[str, Sheet]]]


@dataclass(eq=False)
class Extract:
    """What one file holds of one station."""

    path: Path
    frames: list[pd.DataFrame]  # in the file's order; several if its quantities have rows of their own
    basis: Basis | None
    zone: str | None
    daily: bool
    identity: stations.Identity
    account: Account
    headers: list[str]  # with a long table's parameters
    unread: list[str]


@contextmanager
def naming(path: Path, account: Account) -> Iterator[None]:
    """Put the file's name before a refusal, and any doubt about its encoding after it."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{path}: {error}{account.caveat and f' ({account.caveat})'}") from None


def read_file(path: Path, options: TableOptions, split: Split) -> dict[str, Extract]:
    account = Account()
    with naming(path, account):
        sheet = parse_sheet(delimited_text(path, options, account), account)
        profile = recognise(sheet)
        if profile.name:
            account.note(f"profile: {profile.name}")
        refuse_source(profile, options)
        options = profile.under(options)
        return {
            name: _extract(path, rows, profile, options, deepcopy(account))
            for name, rows in split(sheet, options)
        }


def _extract(
    path: Path, sheet: Sheet, profile: FileProfile, options: TableOptions, account: Account
) -> Extract:
    layout, options = find_layout(sheet, options)
    time_columns = find_time(sheet, options)
    times = read_times(sheet, time_columns, layout.series_of_row(sheet), profile, options, account)
    sheet = times.sheet
    offered = layout.series(sheet)
    headers = [series.header for series in offered]
    taken = set() if layout.is_long else {*time_columns.columns, *idle_columns(sheet)}
    chosen = choose_columns(headers, taken, profile, options, account)
    measured = {offered[n].column for n in chosen.values()}
    identity = stations.identify(sheet, times.index, PLACE, measured, options)

    reader = ValueReader(layout, times, [offered[n] for n in chosen.values()], profile, options, account)
    columns: dict[Measure, pd.Series] = {}
    for measure, n in sorted(chosen.items(), key=lambda pair: pair[1]):
        own = layout.sheet_of(offered[n], sheet)
        if (values := reader.read(measure, offered[n], own)) is None:
            continue
        if layout.is_long or not columns or measure.name == "pm25":
            instrument = stations.identify(own, values.index, INSTRUMENT, measured, options)
            identity |= instrument if measure.name == "pm25" or not layout.is_long else {}
            stations.refuse_mixture(own, values, measured | set(time_columns.columns), options)
        columns[measure] = values
    reader.refuse_doubts()
    frames, basis = _frames(columns, layout.is_long, account)
    if not reader.clues.is_tidy and (pm25 := chosen.get(Measure("pm25"))) is not None:
        refuse_indices(sheet, offered[pm25], frames, options)

    unread = [header for n, header in enumerate(headers) if n not in taken and n not in chosen.values()]
    if not sheet.header_line and not layout.is_long:
        unread = [f"{name} ({sheet.columns[headers.index(name)][0].as_py()[:20]})" for name in unread]
    elif unread:
        account.note(f"not read: {', '.join(unread[:40])}{', ...' * (len(unread) > 40)}")
    everything = [*sheet.headers, *(headers if layout.is_long else [])]
    return Extract(
        path, frames, basis or profile.basis, times.zone, times.daily, identity, account, everything, unread
    )


def _frames(
    columns: dict[Measure, pd.Series], is_long: bool, account: Account
) -> tuple[list[pd.DataFrame], Basis | None]:
    if not columns:
        return [], None
    if not is_long:
        frame, basis = combine(columns, account)
        return [frame], basis
    for measure, values in columns.items():
        account.drop("rows that repeat a time", values.index.duplicated().sum())
        columns[measure] = values.groupby(level=0).mean()
    wide = pd.concat(list(columns.values()), axis=1, sort=True)
    frame, basis = combine({measure: wide[n] for n, measure in enumerate(columns)}, account)
    particles = [name for name in frame if name.startswith("pm25")]
    groups = [particles] * bool(particles) + [[name] for name in frame if name not in particles]
    frames = (frame[names].dropna(how="all") for names in groups)
    return [frame for frame in frames if len(frame)], basis
