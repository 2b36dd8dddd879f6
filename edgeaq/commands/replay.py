"""Run a recording through the daemon's core, with no broker and no store.

Prints what the daemon would have published, one JSON object a line, and each station's health at the end.
A reading keeps its own time however old it is.
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf
from pathlib import Path

from msgspec import Raw
from msgspec.json import encode

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.config.planning import Planner, router_for
from edgeaq.config.sections import Config
from edgeaq.daemon.logs import printable
from edgeaq.errors import BadMessage
from edgeaq.messages.message import Message
from edgeaq.messages.render import Renderer
from edgeaq.messages.router import Router
from edgeaq.readings.arrival import MAX_BACKLOG, Arrival
from edgeaq.stations.fleet import Fleet
from edgeaq.storage.recording import Captured, read_recording
from edgeaq.times import HOUR, MINUTE

log = logging.getLogger(__name__)

BATCH = 200
TICK = 5 * MINUTE  # of recorded time


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a file from `edgeaq record`")
    add_config_option(parser)


def run(args: Namespace) -> None:
    config = load_config(args.config)
    fleet, write = Fleet(replace(Planner(config).plan(), max_backlog=inf)), sys.stdout.buffer.write
    with args.recording.open("rb") as lines:
        for topic, payload, retain in replay(fleet, config, read_recording(lines)):
            write(encode({"topic": topic, "retain": retain, "payload": Raw(payload)}) + b"\n")
    log.info("%s", ", ".join(f"{kind}: {count}" for kind, count in fleet.counts.items()) or "no messages")


def replay(fleet: Fleet, config: Config, recording: Iterable[Captured]) -> Iterator[Message]:
    routers, renderer, ticked_at = _routers(config), Renderer(config.topics), inf
    unknown = Router(config.topics, ())
    for number, (time, topic, payload, retain, url) in enumerate(recording, 1):
        ticked_at = min(ticked_at, time)
        if number % BATCH == 0:
            yield from _published(fleet, renderer)
        while time >= ticked_at + TICK:
            step = TICK if time < ticked_at + HOUR else (time - ticked_at) / 2  # a long gap takes few steps
            ticked_at += step
            fleet.pass_time(step)
            fleet.review(ticked_at)
            yield from _published(fleet, renderer)
        try:
            routers.get(url, unknown).route(topic, payload, Arrival(time, retained=retain), fleet)
        except BadMessage as error:
            fleet.counts["refused"] += 1
            log.warning("%s", printable(f"refused message {number}, on {topic}: {error}"))
    fleet.pass_time(0.0, listens_to=lambda source: False)
    yield from _published(fleet, renderer)
    served = (station for station in fleet.stations.values() if station.activity.measures_pm)
    yield from renderer.events((station, station.health()) for station in served)


def _routers(config: Config) -> dict[str | None, Router]:
    """Return the router for each broker's url in a recording. Two logins at one broker share a router."""
    routers: dict[str | None, Router] = {}
    for broker in config.brokers:
        url, router = None if broker == config.broker else broker.url, router_for(config, broker)
        routers[url] = (
            replace(router, decoders=[*routers[url].decoders, *router.decoders]) if url in routers else router
        )
    return routers


def _published(fleet: Fleet, renderer: Renderer) -> Iterator[Message]:
    yield from renderer.answers(fleet.take_answers())
    fleet.take_samples()
    while fleet.reports_due:
        fleet.report_next()
    changes = fleet.take_changes()
    for station in changes.to_save:  # with no store, memory holds the hours that a backlog may revise
        station.release_logs(MAX_BACKLOG // HOUR, are_saved=False)
    yield from renderer.events(changes.events)
