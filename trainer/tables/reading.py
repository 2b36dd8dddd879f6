"""From the files that a user names to the tables of their stations."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from edgeaq.errors import UserError
from trainer.tables import stations
from trainer.tables.extraction import Extract, Split, naming, read_file
from trainer.tables.files.parsing import parse_sheet
from trainer.tables.files.sheet import find_column
from trainer.tables.files.text import delimited_text
from trainer.tables.joining import join, without_strays
from trainer.tables.options import TableOptions
from trainer.tables.quantities.indices import NEEDS_MASS
from trainer.tables.quantities.numbers import decimal_mark, drop_codes, read_numbers
from trainer.tables.table import CALIBRATED, CALIBRATED_COLUMNS, Account, Table
from trainer.tables.times.stamps import parse_stamps
from trainer.tables.vocabulary import PLACE, is_index, named_quantity, not_mass, plain

Paths = Sequence[str | Path]

# Headers under which loggers keep PM2.5 without saying so, the likeliest first.
_MAY_BE_PM25 = (r"conc ?hr\b.*", r"conc\b.*|field ?1|value|pm|dust.*")


def read_table(paths: Paths, options: TableOptions, keep_duplicates: bool = False) -> Table:
    """Return one station's files as one table. `keep_duplicates` keeps every row of PM2.5 that has a time."""
    first, *others = _units([file for _, file in _read_files(paths, options, stations.one_station)])
    if others:
        raise UserError(
            f"{first[0].path} and {others[0][0].path} hold PM2.5 of different stations or sensors: "
            "give the files of one"
        )
    return _table(first, keep_duplicates)


def read_units(paths: Paths, options: TableOptions) -> list[Table]:
    """Return a table for each sensor. Files are of several if they say so, or overlap and disagree."""
    parts = _read_files(paths, options, stations.installations)
    files = [
        replace(file, identity=file.identity | {"installation": name}) if name else file
        for name, file in parts
    ]
    return [_table(unit, False) for unit in _units(files)]


def read_stations(paths: Paths, options: TableOptions, keep_duplicates: bool = False) -> dict[str, Table]:
    """Return a table for each station, by name. A file that names none is called after its stem."""
    parts: dict[str, list[Extract]] = {}
    for name, part in _read_files(paths, options, stations.all_stations):
        parts.setdefault(name or part.path.stem, []).append(part)
    if unknown := set(options.station) - parts.keys():
        raise UserError(
            f"no row of {', '.join(map(str, paths[:5]))} is of {options.flag('station', min(unknown))}"
        )
    return {name: _table(own, keep_duplicates) for name, own in parts.items()}


@contextmanager
def _system_memory() -> Iterator[None]:
    """Have Arrow share its memory with numpy, and hand it back. Its own pool keeps what it frees."""
    own = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.system_memory_pool().release_unused()
        pa.set_memory_pool(own)


@_system_memory()
def _read_files(paths: Paths, options: TableOptions, split: Split) -> list[tuple[str, Extract]]:
    """Return the named parts of all files, but for those with no values beside others that have some."""
    parts = []
    for path in tqdm(paths, "files", delay=2, leave=False, disable=len(paths) < 2):
        own = list(read_file(Path(path), options, split).items())
        parts += [(name, part) for name, part in own if part.frames] or own
    files = [file for _, file in parts]
    for name, header in options.column.items():
        if header and files and all(find_column(file.headers, header) is None for file in files):
            with naming(files[0].path, files[0].account):
                raise UserError(
                    f"{options.flag('column', f'{name}={header}')} names no column; "
                    f"there are {', '.join(files[0].headers[:40])}"
                )
    has_pm25 = any(name.endswith("pm25") for file in files for frame in file.frames for name in frame)
    for file in files:
        suspect = None if has_pm25 or options.column.get("pm25") == "" else _suspected_pm25(file.unread)
        if suspect or not file.frames:
            with naming(file.path, file.account):
                raise UserError(_what_to_name(file.unread, suspect, options))
    return parts


def _suspected_pm25(headers: list[str]) -> str | None:
    suspects = [
        header for pattern in _MAY_BE_PM25 for header in headers if re.fullmatch(pattern, plain(header))
    ]
    suspects += [header for header in headers if named_quantity(header) == "pm25" or is_index(header)]
    return suspects[0] if suspects else None


def _what_to_name(unread: list[str], suspect: str | None, options: TableOptions) -> str:
    if suspect and (kind := not_mass(suspect)):
        return f"{suspect!r} is {kind}, and {NEEDS_MASS}"
    if not unread:
        return "it holds no usable numbers"
    # A header such as "PM2.5 max" was passed over for a reason, so it is not offered.
    remedy = options.flag(
        "column", f"pm25={suspect if suspect and not named_quantity(suspect) else 'COLUMN'}"
    )
    return (
        f"nothing in it is known to be the measured PM2.5: name that, as in {remedy}, and likewise any "
        f"other quantity; it has {', '.join(unread[:40])}"
    )


def _pm25(file: Extract) -> pd.Series | None:
    return next((frame["pm25"] for frame in file.frames if "pm25" in frame), None)


def _units(files: list[Extract]) -> list[list[Extract]]:
    """Group the files by sensor. Those without PM2.5 serve every sensor, unless they name another's place."""
    if len(files) == 1:
        return [files]
    units: list[list[tuple[Extract, pd.Series]]] = []
    shared = []
    for file in files:
        pm25 = _pm25(file)
        if pm25 is None:
            shared.append(file)
            continue
        entry = file, pm25.dropna().groupby(level=0).mean()
        unit = next((unit for unit in units if not any(_are_rivals(entry, other) for other in unit)), None)
        if unit is None:
            units.append([entry])
        else:
            unit.append(entry)
    return [[file for file, _ in unit] + _nearest(unit[0][0], shared) for unit in units] or [shared]


def _nearest(file: Extract, shared: list[Extract]) -> list[Extract]:
    here = [other for other in shared if not stations.differ(file.identity, other.identity, PLACE)]
    return here or shared


def _are_rivals(one: tuple[Extract, pd.Series], other: tuple[Extract, pd.Series]) -> bool:
    (file, ours), (other_file, theirs) = one, other
    if stations.differ(file.identity, other_file.identity):
        return True
    if ours.empty or theirs.empty or ours.index[0] >= theirs.index[-1] or theirs.index[0] >= ours.index[-1]:
        return False
    common = ours.index.intersection(theirs.index)
    if len(common) > 1:  # two downloads from one sensor agree where they overlap
        return bool(np.isclose(ours[common], theirs[common]).mean() < 0.9)
    return len(ours.index.floor("h").intersection(theirs.index.floor("h"))) > 0


def _table(files: list[Extract], keep_duplicates: bool) -> Table:
    leading = [file for file in files if _pm25(file) is not None] or files
    first = leading[0]
    for file in files:
        if file.daily != first.daily and (file.daily or file in leading):
            daily, finer = (file, first) if file.daily else (first, file)
            raise UserError(f"{daily.path} has a row a day and {finer.path} has more: give one kind")
    if len(bases := {file.basis for file in leading} - {None}) > 1:
        raise UserError("some files have PM2.5 as CF=1 and some as atmospheric: export them all alike")
    account = Account()
    for file in files:
        account.notes += file.account.notes
        account.dropped += file.account.dropped
    frame = join([frame for file in files for frame in file.frames], keep_duplicates, account)
    with naming(first.path, Account()):
        frame = without_strays(frame, account)
    zones = {file.zone for file in files} - {None}
    zone = zones.pop() if len(zones) == 1 else None
    notes = list(dict.fromkeys(account.notes))
    calibrated = {
        name.removeprefix(CALIBRATED): frame.pop(name) for name in CALIBRATED_COLUMNS if name in frame
    }
    published = pd.DataFrame(calibrated) if calibrated else None
    return Table(frame, next(iter(bases), None), zone, first.daily, notes, dict(account.dropped), published)


def read_outlook(path: str | Path) -> pd.DataFrame:
    """Return a file's `lead`, `date` and forecast daily means, which have edgeaq's names and units."""
    from edgeaq.forecast.outlook import OUTLOOK_QUANTITIES  # its package loads onnxruntime

    options, account = TableOptions(), Account()
    with naming(Path(path), account):
        sheet = parse_sheet(delimited_text(Path(path), options, account), account)
        lead, date = sheet.find("lead"), sheet.find("date")
        means = {name: column for name in OUTLOOK_QUANTITIES if (column := sheet.find(name)) is not None}
        if lead is None or date is None or not means:
            raise UserError(
                f"an outlook has the columns lead, date and some of {', '.join(OUTLOOK_QUANTITIES)}"
            )
        sheet = sheet.keep(sheet.columns[lead].to_numpy() != "")
        days = parse_stamps(sheet.columns[date], "ymd", options, lambda row: sheet.place(row, date)).wall
        leads = pd.to_numeric(sheet.columns[lead].to_numpy(), errors="coerce")
        for column, wrong, kind in (
            (date, np.isnat(days), "a date"),
            (lead, leads % 1 != 0, "a number of days"),
        ):
            if wrong.any():
                raise UserError(f"{sheet.place(np.argmax(wrong), column)}, which is not {kind}")
        outlook = pd.DataFrame({"lead": leads.astype(int), "date": pd.DatetimeIndex(days).date})
        mark = decimal_mark(sheet, means.values(), options)
        for name, column in means.items():
            values = read_numbers(sheet, column, name, mark, options, account).values
            drop_codes(values, name, name, (), account)
            outlook[name] = values
    return outlook
