"""Fetch the recent hours of the public monitors nearest to the stations, and publish them for the daemon.

The config gives the place, and the network under [monitors]. A timer runs this every hour, so the daemon
itself makes no web request. The network is told the place to about a kilometre at most.

--list and --history publish nothing, and need no config if the place is given.
"""

import csv
import logging
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from itertools import islice
from math import inf
from pathlib import Path
from zoneinfo import ZoneInfo

from edgeaq.calibration.monitors import Monitor
from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.config.monitors import MonitorSettings
from edgeaq.config.sections import Config
from edgeaq.errors import BadMessage, UserError
from edgeaq.messages.message import cleared
from edgeaq.messages.monitor import monitor_message, parse_monitor
from edgeaq.mqtt.session import Session
from edgeaq.places import Place, is_on_earth
from edgeaq.providers.networks import NETWORKS, open_network, provider_for
from edgeaq.providers.survey import Finding, Survey, first_hours, hours_between, later_hours
from edgeaq.quantities import QUANTITIES
from edgeaq.storage.reader import read_only
from edgeaq.times import DAY, HOUR, MINUTE, iso, local_date, local_time, parse_duration

UTC = ZoneInfo("UTC")
SHORTEST_PAUSE = 10 * MINUTE
LISTED = 12
HISTORY_DAYS, MOST_HISTORY_DAYS = 30, 5 * 366
FORGET_AFTER = 30 * DAY

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--every", metavar="TIME", help="keep running and fetch so often, such as 1h")
    mode.add_argument("--list", action="store_true", help="show the nearest monitors")
    mode.add_argument("--history", action="store_true", help="write their hours as CSV")
    parser.add_argument("--since", type=date.fromisoformat, metavar="DATE", help="default: 30 days before")
    parser.add_argument("--until", type=date.fromisoformat, metavar="DATE", help="default: today, in UTC")
    parser.add_argument("--monitor", action="append", default=[], metavar="ID", help="write only this one")
    group = parser.add_argument_group("in place of a config")
    group.add_argument("--latitude", type=float)
    group.add_argument("--longitude", type=float)
    group.add_argument("--provider", choices=NETWORKS, help="default: by the place")
    group.add_argument("--api-key-file", type=Path, metavar="FILE")


def run(args: Namespace) -> None:
    if (args.since or args.until or args.monitor) and not args.history:
        raise UserError("--since, --until and --monitor go with --history")
    has_place = args.latitude is not None or args.longitude is not None
    if (has_place or args.provider or args.api_key_file) and not (has_place and (args.list or args.history)):
        raise UserError("the options in place of a config need a place, and go with --list or --history")
    if args.list or args.history:
        settings, places = _given(args) if has_place else _configured(load_config(args.config))
        if args.list:
            _show_list(settings, places)
        else:
            _write_history(args, settings, places)
    elif args.every:
        _publish_every(parse_duration(args.every), args.config)
    else:
        _publish(load_config(args.config))


def _given(args: Namespace) -> tuple[MonitorSettings, list[Place]]:
    place = Place(args.latitude, args.longitude)
    if None in place or not is_on_earth(place):
        raise UserError("give both a --latitude from -90 to 90 and a --longitude from -180 to 180")
    provider = args.provider or provider_for(place)
    return MonitorSettings(provider=provider, api_key_file=args.api_key_file), [place]  # type: ignore[arg-type]


def _configured(config: Config) -> tuple[MonitorSettings, list[Place]]:
    if config.monitors is None:
        raise UserError("the config has no [monitors] table: add one that names a provider")
    stations = (config.settings(source, name) for source in config.source for name in (None, *config.station))
    places = [each.place for each in stations if each.place and not each.indoor and not each.ignore]
    if not places:
        raise UserError("no outdoor station has a place: set latitude and longitude at the top of the config")
    return config.monitors, list(dict.fromkeys(places))


def _publish_every(pause: float, path: Path) -> None:
    if not SHORTEST_PAUSE <= pause <= DAY:
        raise UserError(
            f"--every must be from {SHORTEST_PAUSE // MINUTE}m to 1d; monitors report once an hour"
        )
    open_network(_configured(load_config(path))[0])  # a mistake in the config ends it, unlike an outage
    while True:
        try:
            _publish(load_config(path))
        except UserError as error:
            log.warning("%s", error)
        time.sleep(pause)


def _publish(config: Config) -> None:
    """The broker's retained messages are the only memory: each is read, extended and published again."""
    settings, places = _configured(config)
    network, now, held = open_network(settings), int(time.time()), _retained(config)
    history_start = cache(lambda: _history_start(config.state_dir, now))

    def wanted(identity: str) -> list[int]:
        if identity in held and held[identity].newest:
            return later_hours(network, held[identity].newest, now)
        return list(first_hours(network, history_start(), now))

    survey = Survey(network, settings, now, wanted)
    try:
        _choose(survey, places)
    finally:  # what came before a failure is not lost
        fetched = {
            identity: each.monitor.with_hours((held[identity].hours if identity in held else {}) | each.hours)
            for identity, each in survey.findings.items()
            if each.hours and not each.problem
        }
        if fetched:
            _send(config, list(fetched.values()), _forgotten(held | fetched, network.name, now))


def _retained(config: Config) -> dict[str, Monitor]:
    with Session(config.broker) as session:
        messages = session.retained([config.topics.every_monitor])
    held = {}
    for message in messages:
        with suppress(BadMessage):  # it is fetched afresh, or is another program's
            monitor = parse_monitor(message.topic, bytes(message.payload))
            held[monitor.id] = monitor
    return held


def _forgotten(monitors: dict[str, Monitor], network: str, now: int) -> list[str]:
    own = (each for each in monitors.values() if each.id.startswith(f"{network}-"))
    return [each.id for each in own if each.newest < now - FORGET_AFTER]


def _send(config: Config, monitors: list[Monitor], forgotten: list[str]) -> None:
    with Session(config.broker) as session:
        for monitor in monitors:
            session.publish(*monitor_message(monitor, config.topics))
            end = iso(monitor.newest + HOUR, ZoneInfo(config.timezone))
            log.info("published %d hours of %s, up to %s", len(monitor.starts), _label(monitor), end)
        for identity in forgotten:
            session.publish(*cleared(config.topics.monitor(identity)))
    _credit(monitors)


def _history_start(state_dir: Path, now: int) -> int:
    try:
        with read_only(state_dir) as database:
            return database.execute("SELECT min(start) FROM hours").fetchone()[0] or now
    except (UserError, OSError):  # the store may be in another container, so take all that could serve
        return 0


def _choose(survey: Survey, places: list[Place]) -> list[Finding]:
    """Return the monitors that serve the places, or raise UserError if any of them could not be fetched."""
    chosen = {each.monitor.id: each for place in places for each in survey.chosen(place)}
    for identity in survey.settings.pin:
        if identity not in chosen:
            finding = survey.findings.get(identity)
            log.warning("the monitor %s %s", identity, finding.problem if finding else "is not listed nearby")
    if failures := [f"{_label(each.monitor)}: {each.error}" for each in chosen.values() if each.error]:
        raise UserError("; ".join(failures))
    if not chosen:
        raise UserError(f"{survey.network.title} has no working monitor near the stations: see --list")
    return list(chosen.values())


def _show_list(settings: MonitorSettings, places: list[Place]) -> None:
    network, now = open_network(settings), int(time.time())
    survey = Survey(network, settings, now, lambda _: later_hours(network, now, now))
    used = {each.monitor.id for place in places for each in survey.chosen(place)}
    distances: dict[str, float] = {}
    for place in places:
        for finding, distance in islice(survey.around(place), LISTED):
            distances[finding.monitor.id] = min(distance, distances.get(finding.monitor.id, inf))
    if not distances:
        raise UserError(f"{survey.network.title} lists no monitor near there")
    rows = [("id", "km", "last report (UTC)", "use", "name")]
    for identity in sorted(distances, key=distances.__getitem__):
        monitor, _, last_report, problem, error = survey.findings[identity]
        use = "not needed" if identity not in used else "pinned" if identity in settings.pin else "used"
        last = iso(last_report, UTC)[:16].replace("T", " ") if last_report else "-"
        rows.append(
            (identity, f"{distances[identity]:.1f}", last, str(error or problem or use), monitor.name)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(_printable("  ".join(map(str.ljust, row, widths))).rstrip())
    _credit([survey.findings[identity].monitor for identity in distances])


def _write_history(args: Namespace, settings: MonitorSettings, places: list[Place]) -> None:
    now = int(time.time())
    until = min(args.until or date.max, local_date(now, UTC))
    since = args.since or date.fromordinal(max(1, until.toordinal() - HISTORY_DAYS))
    if not 0 <= (until - since).days <= MOST_HISTORY_DAYS:
        raise UserError(f"--since must lie from five years before {until} up to that day")
    starts = hours_between(local_time(since, UTC), min(local_time(until + timedelta(1), UTC), now))
    if not starts:
        raise UserError(f"no hour of {since} has ended yet")
    if args.monitor:
        settings = replace(settings, pin=tuple(dict.fromkeys(args.monitor)), exclude=(), count=1)
    survey = Survey(
        open_network(settings), settings, starts.stop, lambda _: starts, silence=len(starts) * HOUR
    )
    monitors = [each.monitor for each in _choose(survey, places)]
    if missing := set(args.monitor) - {monitor.id for monitor in monitors}:
        raise UserError(f"there are no hours of {min(missing)} in that period: see --list")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["time", "station", "pm25"])
    for monitor in monitors:
        for start, value in sorted(survey.findings[monitor.id].hours.items()):
            if value is not None and QUANTITIES["pm25"].admits(value):
                writer.writerow([iso(start, UTC), monitor.id, value])
    _credit(monitors)


def _credit(monitors: list[Monitor]) -> None:
    log.info("Data: %s", _printable("; ".join(dict.fromkeys(monitor.credit for monitor in monitors))))


def _label(monitor: Monitor) -> str:
    return _printable(f"{monitor.id} ({monitor.name})")


def _printable(text: str) -> str:
    """A network's text must not steer the terminal."""
    return "".join(sign if sign.isprintable() else " " for sign in text)
