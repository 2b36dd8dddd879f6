"""The rows of the stations' hours, hour logs and reference hours, and recalling them for the core."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from msgspec.json import decode, encode

from edgeaq.quantities import Values
from edgeaq.readings.history import KEPT_HOURS
from edgeaq.readings.means import COMPLETE, Hour
from edgeaq.stations.hour_logs import HourLog
from edgeaq.storage.parts.hour_log import decode_log, encode_log
from edgeaq.storage.schema import upsert
from edgeaq.storage.store import Store

Row = tuple[object, ...]

# Where an hour's log is lost, or was never stored, the core makes the hour anew from fewer readings.
# That must not replace it. The last parameter allows it, after a correction of the clock has refiled some.
SAVE_HOUR = upsert("hours", "(readings <= excluded.readings OR ?11)")
SAVE_LOG = upsert("hour_logs", "(readings <= excluded.readings OR ?5)")
DROP_HOUR = "DELETE FROM hours WHERE station = ? AND start = ? AND (readings = 0 OR ?)"
SAVE_REFERENCE = """INSERT INTO reference_hours VALUES (?1, ?2, ?3, checksum(?1, ?2, ?3))
    ON CONFLICT DO UPDATE
    SET (means, checksum) = (json_patch(means, ?3), checksum(?1, ?2, json_patch(means, ?3)))"""
# By count, not by age, so that a wrong clock prunes nothing.
PRUNE = """DELETE FROM {0} WHERE station = ?1
    AND start <= (SELECT start FROM {0} WHERE station = ?1 ORDER BY start DESC LIMIT 1 OFFSET ?2)"""

RECALL_HOURS = """SELECT start, raw, completeness, readings, calibrated, model, flags FROM hours
    WHERE station = ? ORDER BY start DESC LIMIT ?"""
RECALL_LOG = """SELECT (SELECT content FROM hour_logs WHERE station = ?1 AND start = ?2),
    EXISTS (SELECT 1 FROM hours WHERE station = ?1 AND start = ?2 AND readings AND completeness >= ?3)"""


class StoreArchive:
    """Gives the core what the store holds. Damage that has not been found yet costs one hour alone."""

    def __init__(self, store: Store) -> None:
        self.failures = 0  # after each, the core may know less than the store does
        self._store = store

    def hours(self, station: str) -> Iterator[Hour]:
        rows = self._store.read(RECALL_HOURS, station, KEPT_HOURS)
        self.failures += rows is None
        for start, raw, completeness, readings, calibrated, model, flags in reversed(rows or ()):
            with suppress(ValueError, TypeError, AttributeError):
                means = decode(raw, type=Values), completeness, readings, decode(calibrated, type=Values)
                yield Hour(start, *means, model=model, flags=tuple(flags.split()))

    def log(self, station: str, start: int) -> HourLog | None:
        rows = self._store.read(RECALL_LOG, station, start, COMPLETE)
        self.failures += rows is None
        content, has_means = rows[0] if rows else (None, False)
        if content:
            with suppress(ValueError, TypeError, zlib.error):
                return decode_log(start, content)
        return HourLog(start, is_closed=True, is_final=True) if has_means else None


def hour_row(station: str, hour: Hour) -> Row:
    means = float(hour.completeness), hour.readings, means_text(hour.raw), means_text(hour.calibrated)
    low, high = (None if bound is None else bound + 0.0 for bound in (hour.low, hour.high))  # never -0.0
    return station, hour.start, *means, low, high, hour.model, " ".join(hour.flags)


def log_row(station: str, log: HourLog) -> Row:
    return station, log.start, log.raw.count(), encode_log(log)


def means_text(means: Values) -> str:
    return encode({name: round(mean, 3) for name, mean in means.items()}, order="sorted").decode()
