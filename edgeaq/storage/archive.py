"""Reads the store's hourly history back, for retraining."""

import json
from collections.abc import Iterator
from pathlib import Path

from edgeaq.quantities import Values
from edgeaq.readings.means import COMPLETE
from edgeaq.storage.reader import read_only

HOURS = """SELECT start, raw, calibrated, means FROM hours LEFT JOIN reference_hours USING (station, start)
    WHERE station = ? AND completeness >= ? ORDER BY start"""
SERVED = """SELECT station, source,
    EXISTS (SELECT 1 FROM reference_hours WHERE reference_hours.station = stations.station)
    FROM stations ORDER BY station"""


def served_stations(state_dir: Path) -> list[tuple[str, str, int]]:
    """Each station with its source's key, and whether a reference of it is stored."""
    with read_only(state_dir) as database:
        return database.execute(SERVED).fetchall()


def stored_stations(state_dir: Path) -> list[str]:
    with read_only(state_dir) as database:
        return [name for (name,) in database.execute("SELECT DISTINCT station FROM hours ORDER BY station")]


def stored_hours(state_dir: Path, station: str) -> Iterator[tuple[int, Values]]:
    """Each complete hour's start, with its raw means and those named calibrated_* and reference_*."""
    with read_only(state_dir) as database:
        rows = database.execute(HOURS, (station, COMPLETE)).fetchall()
    for start, raw, calibrated, reference in rows:
        yield (
            start,
            json.loads(raw) | _prefixed("calibrated_", calibrated) | _prefixed("reference_", reference),
        )


def _prefixed(prefix: str, means: str | None) -> Values:
    return {prefix + name: mean for name, mean in json.loads(means or "{}").items()}
