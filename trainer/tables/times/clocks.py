"""Finds the clock that written times were read from, and its offset from UTC at each of them."""

import re
from dataclasses import dataclass
from datetime import timezone, tzinfo
from math import isnan

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from edgeaq.times import HOUR, parse_zone
from trainer.tables.files.sheet import Sheet, distinct
from trainer.tables.options import TableOptions
from trainer.tables.table import Account
from trainer.tables.times.columns import TimeColumns
from trainer.tables.times.stamps import Describe, Written
from trainer.tables.times.zones import (
    ABBREVIATIONS,
    STANDARD_TIME,
    ZONE_NAME,
    abbreviations,
    offset_label,
    offset_seconds,
    parse_clock,
    seasons,
    zones_in,
)
from trainer.tables.vocabulary import is_blank

_ZONE_HEADER = r"(time ?)?zone( name| id)?|tz( name)?|zeitzone|时区|(utc|gmt|tz|time ?zone) ?offset( .*)?"
_STATEMENT = re.compile(r"time ?zone|zeitzone|\btz\b|all (data|times)|time(s|stamps?)? (are|is|in)\b", re.I)
_NO_SUMMER_TIME = re.compile(
    r"local standard time|\bLST\b|\b(no|not \w+ for|without) (daylight|summer time|DST)|(winter|normal)zeit",
    re.I,
)


@dataclass(frozen=True)
class ClockEvidence:
    """The evidence of a sheet's clock. Every row of the sheet has a time."""

    sheet: Sheet
    columns: TimeColumns
    written: Written
    source_clock: str  # by the file's profile
    options: TableOptions
    describe: Describe

    def labels(self) -> tuple[list[str], np.ndarray]:
        """Return the zones that the file states, and which of them each row is in. "" is the station's."""
        own, codes, options = self.written.labels, self.written.label_of_row, self.options
        if options.ignore_offset or self.columns.counts_local_time:
            return [options.clock or ""] * len(own), codes
        stated = options.clock or self.columns.zone or self.source_clock
        if not stated and not any(own) and (column := self.zone_column()):
            return column
        return [label or stated or self._declared() for label in own], codes

    def zone_column(self) -> tuple[list[str], np.ndarray] | None:
        """Return the labels in a column that holds nothing but zones, and which of them each row has."""
        named = self.sheet.matching(_ZONE_HEADER)
        for column, header in enumerate(self.sheet.headers):
            if column in named or self.sheet.columns[column][0].as_py() in ("UTC", "GMT"):
                texts, codes = distinct(self.sheet.columns[column])
                labels = [_zone_in_cell(text, header) for text in texts]
                if any(labels) and (column in named or None not in labels):
                    return [
                        text if label is None else label for text, label in zip(texts, labels, strict=True)
                    ], codes
        return None

    def offsets(
        self, labels: list[str], codes: np.ndarray, series: np.ndarray, account: Account
    ) -> np.ndarray:
        """Return each row's offset in seconds, or NaN where its hour came twice and may be either.

        `series` tells apart the rows of a long table, in which each parameter passes through time anew.
        """
        offsets = np.empty(len(codes), np.float32)
        for label in dict.fromkeys(labels):
            rows = (np.array(labels) == label)[codes]
            if not rows.any():
                continue
            zone = self._zone(label, int(rows.argmax()))
            if isinstance(zone, timezone):
                offsets[rows] = zone.utcoffset(None).total_seconds()
            else:
                offsets[rows] = self._local_offsets(zone, np.flatnonzero(rows), series, account)
            if not label and not self.options.ignore_offset:
                self._heed_mentions(offsets[rows])
        if self.columns.twin and not self.columns.counts_local_time:
            self._heed_twin()
        return offsets

    def _station_zone(self) -> tzinfo | None:
        return parse_zone(self.options.timezone) if self.options.timezone else None

    def _zone(self, label: str, row: int) -> tzinfo:
        if label == self.options.clock or re.fullmatch(ZONE_NAME, label) or not isnan(offset_seconds(label)):
            return parse_clock(label)
        zone, flag = self._station_zone(), self.options.flag
        if label in (known := abbreviations(zone, self.written.wall)):
            return parse_clock(offset_label(known[label]))
        if zone is None:
            doubt = f"and {label} is not an offset" if label else "which names no zone"
            raise UserError(
                f"{self.describe(row)}, {doubt}: add {flag('timezone')} with the station's zone, "
                "such as Europe/Berlin, UTC, or Etc/GMT-8 for UTC+8 all year"
            )
        if label:
            raise UserError(
                f"{self.describe(row)}, but {zone} does not use {label}: correct {flag('timezone')}, or add "
                f"{flag('ignore-offset')} and {flag('clock')} with the offset of {label}, such as UTC+3"
            )
        return zone

    def _mentions(self) -> dict[str, str]:
        """Return the zones that the titles and the time's header name, each with its line."""
        known = abbreviations(self._station_zone(), self.written.wall)
        lines = [self.columns.title, *self.sheet.remarks]
        return {name: line for line in lines for name in zones_in(line) if name in known or _is_exact(name)}

    def _declared(self) -> str:
        """Return the zone of a title that leaves no doubt. People write CET and EST in summer too."""
        if any(map(_NO_SUMMER_TIME.search, self.sheet.remarks)):
            return STANDARD_TIME
        names = self._mentions()
        if len(names) != 1:
            return ""
        ((name, line),) = names.items()
        is_a_region = re.search(rf"\({re.escape(name)}\) *\w", line)  # as in "(UTC-05:00) Eastern Time"
        return name if _is_exact(name) and _STATEMENT.search(line) and not is_a_region else ""

    def _heed_mentions(self, offsets: np.ndarray) -> None:
        """Refuse offsets that contradict a title such as "MEZ", which may or may not speak of the rows."""
        mentions, flag = self._mentions(), self.options.flag
        if not mentions or self.options.timezone in mentions:
            return
        known = abbreviations(self._station_zone(), self.written.wall)
        named = {name: known.get(name, offset_seconds(name)) for name in mentions}
        if not np.isin(offsets[~np.isnan(offsets)], list(named.values())).all():
            name, offset = next(iter(named.items()))
            raise UserError(
                f"it says {mentions[name][:80]!r}, and {self.options.timezone} is not {name} throughout: "
                f"add {flag('clock', name if isnan(offset) else offset_label(offset))} if the times are, "
                f"or {flag('ignore-offset')} if they are local"
            )

    def _heed_twin(self) -> None:
        zone, options = self._station_zone(), self.options
        if (
            zone
            and not options.clock
            and not options.ignore_offset
            and any(seasons(zone, self.written.wall).values())
        ):
            raise UserError(
                f"{self.describe(0)}, which as Unix time is what {self.columns.twin!r} shows: add "
                f"{options.flag('clock', 'UTC')} if both are UTC, or {options.flag('ignore-offset')} if both "
                "follow the local clock"
            )

    def _local_offsets(
        self, zone: tzinfo, rows: np.ndarray, series: np.ndarray, account: Account
    ) -> np.ndarray:
        wall, series = self.written.wall[rows], series[rows]
        codes, quarters = pd.factorize(
            pd.DatetimeIndex(wall).floor("15min")
        )  # clocks change on no other minute

        def offsets(is_summer: bool) -> np.ndarray:
            placed = quarters.tz_localize(
                zone, ambiguous=np.full(len(quarters), is_summer), nonexistent="NaT"
            )
            return (quarters - placed.tz_convert(None)).total_seconds().to_numpy(np.float32)[codes]

        summer, winter = offsets(True), offsets(False)
        standard = offset_label(min(seasons(zone, wall).values()))
        remedy = f"if the clock ignores summer time, add {self.options.flag('clock', standard)}"
        if (skipped := np.isnan(summer)).any():
            raise UserError(
                f"{self.describe(rows[np.argmax(skipped)])}, a time that {zone} skipped: {remedy}"
            )
        twice = np.flatnonzero(summer != winter)
        is_reversed = np.mean(wall[1:] < wall[:-1]) > 0.5 if len(twice) and len(wall) > 1 else False
        for _, night in pd.Series(twice).groupby([wall[twice].astype("datetime64[D]"), series[twice]]):
            order = night.to_numpy()[:: -1 if is_reversed else 1]
            steps = np.diff(wall[order]).astype(int)
            turns = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
            if len(turns) == 1:
                winter[order[: turns[0] + 1]] = summer[order[: turns[0] + 1]]
            else:
                winter[order] = np.nan
                account.drop(f"rows in the hour that {zone} had twice ({remedy})", len(order))
        return winter


def _is_exact(name: str) -> bool:
    """Tell whether a name is an IANA zone's or an offset, and not an abbreviation."""
    return re.fullmatch(ZONE_NAME, name) is not None or not isnan(offset_seconds(name))


def _zone_in_cell(text: str, header: str) -> str | None:
    """Return a cell's zone as a label, "" if the cell is blank, and None if it holds something else."""
    if is_blank(text) or text.lower() == "local":
        return ""
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", text) and not re.fullmatch(r"[-+]\d{4}", text):
        is_hours = abs(float(text)) <= 14 and re.search("offset|time|tz", header, re.I)
        return offset_label(float(text) * HOUR) if is_hours else None
    is_abbreviation = text in ABBREVIATIONS or re.fullmatch("[A-Z]{1,3}[SD]T", text)
    return text if _is_exact(text) or is_abbreviation else None


def implied_zone(offsets: np.ndarray) -> str | None:
    """Return the zone of an offset that all rows share, but for UTC, which servers write everywhere."""
    hours = float(offsets[0]) / HOUR
    is_fixed = hours in range(-12, 15) and hours and (offsets == offsets[0]).all()
    return f"Etc/GMT{-hours:+.0f}" if is_fixed else None
