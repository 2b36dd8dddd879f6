"""List the daemons and stations on the config's broker, those with faults first.

Each station has its latest PM2.5 and level, its uptime (the share of the last week with valid PM2.5) and its
model. Exits with 1 unless this config's daemon is online.
"""

import logging
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from edgeaq.commands.columns import aligned
from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.config.sections import Config
from edgeaq.daemon.logs import printable
from edgeaq.errors import Fault, UserError
from edgeaq.mqtt.session import Session
from edgeaq.storage.queries import uptime
from edgeaq.storage.reader import read_only

log = logging.getLogger(__name__)

HEADINGS = ("STATION", "STATE", "PM2.5", "LEVEL", "UPTIME", "LAST SEEN", "MODEL", "FAULTS")
CALIBRATION_HEADINGS = ("STATION", "CALIBRATION", "GAIN", "OFFSET", "HOURS", "MONITORS")

Content = TypeVar("Content")


class _DaemonRow(Struct):
    daemon: str
    state: str
    version: str | None = None
    counts: dict[str, int] = {}
    faults: list[Fault] = []


class _MonitorRow(Struct):
    id: str
    name: str
    distance_km: float | None = None
    weight: float = 0.0
    problem: str | None = None
    credit: str = ""


class _CalibrationRow(Struct):
    state: str
    gain: float | None = None
    offset: float | None = None
    hours: int = 0
    monitors: list[_MonitorRow] = []


class _StationRow(Struct):
    """A health message, which the present air and the uptime then complete."""

    station: str
    state: str
    daemon: str
    last_seen: str | None = None
    pm25: float | None = None
    level: int | None = None
    category: str | None = None
    uptime: float | None = None
    model: str | None = None
    faults: list[Fault] = []
    calibration: _CalibrationRow | None = None


class _PresentAir(Struct):
    expires: Annotated[datetime, Meta(tz=True)]
    pm25: float | None
    level: int | None
    category_english: str | None


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print the same as JSON")


def run(args: Namespace) -> int:
    config = load_config(args.config)
    daemons, stations = _gather(config)
    if args.json:
        print(msgspec.json.format(msgspec.json.encode({"daemons": daemons, "stations": stations})).decode())
    else:
        print("\n".join([*_daemon_lines(daemons), "", *_station_lines(stations), *_monitor_lines(stations)]))
    return 0 if any(each.daemon == config.topics.daemon and each.state == "online" for each in daemons) else 1


def _gather(config: Config) -> tuple[list[_DaemonRow], list[_StationRow]]:
    topics, now = config.topics, time.time()
    with Session(config.broker) as session:
        daemons = {each.daemon: each for each in _retained(session, topics.every_status, _DaemonRow).values()}
        stations = list(_retained(session, topics.every_station("health"), _StationRow).values())
        airs = _retained(session, topics.every_station("now"), _PresentAir)
    daemons.setdefault(topics.daemon, _DaemonRow(topics.daemon, "has never connected"))
    uptimes = _uptimes(config, [each.station for each in stations if each.daemon == topics.daemon], now)
    for row in stations:
        row.uptime, air = uptimes.get(row.station), airs.get(topics.station(row.station, "now"))
        if row.daemon not in daemons or daemons[row.daemon].state != "online":
            row.state = "unknown"
        elif air and air.expires.timestamp() > now:
            row.pm25, row.level, row.category = air.pm25, air.level, air.category_english
    stations.sort(key=lambda row: (not row.faults, row.state == "online", row.station))
    return list(daemons.values()), stations


def _retained(session: Session, topic: str, kind: type[Content]) -> dict[str, Content]:
    contents = {}
    for message in session.retained([topic]):
        with suppress(ValueError, RecursionError):  # another program may have left anything there
            contents[message.topic] = msgspec.json.decode(message.payload, type=kind)
    return contents


def _uptimes(config: Config, stations: Collection[str], now: float) -> dict[str, float | None]:
    if stations:
        try:
            with read_only(config.state_dir) as database:
                return {station: uptime(database, station, now) for station in stations}
        except (UserError, OSError) as error:
            log.warning("uptime is not shown: %s", error)
    return {}


def _daemon_lines(daemons: list[_DaemonRow]) -> Iterator[str]:
    for each in daemons:
        counts = "".join(f", {kind} {count}" for kind, count in each.counts.items())
        yield printable(f"daemon {each.daemon}: {each.state}{counts}")
        yield from _explained(each.faults)


def _station_lines(stations: list[_StationRow]) -> Iterator[str]:
    def cells(row: _StationRow) -> tuple[object, ...]:
        level, faults = row.level and f"{row.level} {row.category}", (fault["flag"] for fault in row.faults)
        pm25, share = _shown(row.pm25, ".1f"), _shown(row.uptime, ".1%")
        return row.station, row.state, pm25, level, share, row.last_seen, row.model, ", ".join(faults)

    yield aligned([HEADINGS, *map(cells, stations)]) if stations else "no station has sent PM2.5 yet"
    yield from _explained([fault for row in stations for fault in row.faults])


def _monitor_lines(stations: list[_StationRow]) -> Iterator[str]:
    """Yield a table of what the stations have learned from monitors, and the credit that those are due."""
    learned = {row.station: row.calibration for row in stations if row.calibration}
    rows = [
        (name, each.state, _shown(each.gain, ".2f"), _shown(each.offset, "+.1f"), each.hours, _listed(each))
        for name, each in learned.items()
    ]
    if rows:
        yield f"\n{aligned([CALIBRATION_HEADINGS, *rows])}"
    credits = dict.fromkeys(monitor.credit for each in learned.values() for monitor in each.monitors)
    yield from (printable(f"  {credit}") for credit in credits if credit)


def _listed(calibration: _CalibrationRow) -> str:
    def described(monitor: _MonitorRow) -> str:
        distance = None if monitor.distance_km is None else f"{monitor.distance_km:.1f} km"
        details = filter(None, (distance, monitor.problem or f"{monitor.weight:.0%}"))
        return f"{monitor.name} ({', '.join(details)})"

    return ", ".join(map(described, calibration.monitors))


def _explained(faults: list[Fault]) -> Iterator[str]:
    return map(printable, dict.fromkeys(f"  {fault['flag']}: {fault['reason']}" for fault in faults))


def _shown(number: float | None, layout: str) -> str | None:
    return None if number is None else format(number, layout)
