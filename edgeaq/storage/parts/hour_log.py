"""The stored form of an hour's log: MessagePack, compressed with zlib. Every Pi is little-endian."""

import zlib
from array import array

import msgspec
from msgspec import Struct

from edgeaq.calibration.features import Recent
from edgeaq.readings.joining import Held
from edgeaq.readings.minutes import Minutes
from edgeaq.readings.quality import Run, Screen
from edgeaq.stations.hour_logs import HourLog
from edgeaq.times import HOUR

VERSION = 1

StoredRun = tuple[float | None, float, float, float | None]  # value, time, seconds, and the value before
# For each set of quantities, float32 rows of minute, count, peak and a sum for each quantity.
StoredMinutes = list[tuple[tuple[str, ...], bytes]]


class StoredLog(Struct, array_like=True, kw_only=True):
    version: int = VERSION
    pm25_run: StoredRun
    humidity_run: StoredRun
    last_agreed: float | None
    held_time: float
    held_newest: dict[str, float]
    held_older: dict[str, tuple[float, float]]
    held_flags: tuple[str, ...]
    recent_clock: tuple[float, float]
    recent_means: dict[str, list[float]]
    recent_seen: dict[str, tuple[int, int]]
    raw: StoredMinutes
    published: StoredMinutes
    seconds: dict[str, bytes]
    newest: float
    flags: set[str]
    models: set[str | None]
    is_closed: bool


def encode_log(log: HourLog) -> bytes:
    screen, held, recent = log.screen, log.held, log.recent
    stored = StoredLog(
        pm25_run=_dump_run(screen.pm25),
        humidity_run=_dump_run(screen.humidity),
        last_agreed=screen.last_agreed,
        held_time=held.time,
        held_newest=held.newest,
        held_older=held.older,
        held_flags=held.flags,
        recent_clock=recent.clock,
        recent_means=recent.means,
        recent_seen=recent.seen,
        raw=[(names, rows.tobytes()) for names, rows in log.raw.tracks()],
        published=[(names, rows.tobytes()) for names, rows in log.published.tracks()],
        seconds={lead: bits.to_bytes(HOUR // 8) for lead, bits in log.seconds.items()},
        newest=log.newest,
        flags=log.flags,
        models=log.models,
        is_closed=log.is_closed,
    )
    return zlib.compress(msgspec.msgpack.encode(stored), level=1, wbits=10)


def decode_log(start: int, content: bytes) -> HourLog:
    """Return the log of the hour from `start`, or raise ValueError or zlib.error for damaged content."""
    stored = msgspec.msgpack.decode(zlib.decompress(content), type=StoredLog)
    if stored.version != VERSION:
        raise ValueError(f"it has version {stored.version}, not {VERSION}")
    return HourLog(
        start,
        screen=Screen(Run(*stored.pm25_run), Run(*stored.humidity_run), stored.last_agreed),
        held=Held(stored.held_time, stored.held_newest, stored.held_older, stored.held_flags),
        recent=Recent(clock=stored.recent_clock, means=stored.recent_means, seen=stored.recent_seen),
        raw=Minutes((names, array("f", rows)) for names, rows in stored.raw),
        published=Minutes((names, array("f", rows)) for names, rows in stored.published),
        seconds={lead: int.from_bytes(bits) for lead, bits in stored.seconds.items()},
        newest=stored.newest,
        flags=stored.flags,
        models=stored.models,
        is_closed=stored.is_closed,
    )


def _dump_run(run: Run) -> StoredRun:
    return run.value, run.time, run.seconds, run.before
