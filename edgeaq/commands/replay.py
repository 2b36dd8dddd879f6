"""Run a recording through the daemon's core, with no broker and no store.

Prints what the daemon would have published, one JSON object a line, and each station's health at the end.
A reading keeps its own time however old it is.
"""

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf
from pathlib import Path

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.config.model_files import Models
from edgeaq.config.sections import Config
from edgeaq.daemon.logs import printable
from edgeaq.errors import BadMessage
from edgeaq.formats import Decoder
from edgeaq.messages.message import Message, retained
from edgeaq.readings.arrival import Arrival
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
    fleet = Fleet(replace(Models(config).plan(), max_backlog=inf))
    with args.recording.open("rb") as lines:
        for topic, payload, retain in replay(fleet, config, read_recording(lines)):
            sys.stdout.write(
                f'{{"topic":{json.dumps(topic)},"retain":{json.dumps(retain)},"payload":{payload.decode()}}}\n'
            )
    log.info("%s", ", ".join(f"{kind}: {count}" for kind, count in fleet.counts.items()) or "no messages")


def replay(fleet: Fleet, config: Config, recording: Iterable[Captured]) -> Iterator[Message]:
    decoders = defaultdict[str | None, list[tuple[str, Decoder]]](list)
    for broker in config.brokers:
        decoders[None if broker == config.broker else broker.url] += config.decoders(broker)
    ticked_at = inf
    for number, (time, topic, payload, retain, url) in enumerate(recording, 1):
        ticked_at = min(ticked_at, time)
        if number % BATCH == 0 or time >= ticked_at + TICK:
            yield from _published(fleet)
        while time >= ticked_at + TICK:
            step = TICK if time < ticked_at + HOUR else (time - ticked_at) / 2  # a long gap takes few steps
            ticked_at += step
            fleet.pass_time(step)
            yield from _published(fleet)
        try:
            fleet.take(topic, payload, Arrival(time, retained=retain), decoders.get(url, ()))
        except BadMessage as error:
            fleet.counts["refused"] += 1
            log.warning("%s", printable(f"refused message {number}, on {topic}: {error}"))
    yield from _published(fleet)
    for station in fleet.stations.values():
        if station.measures_pm:
            yield retained(config.topics.station(station.name, "health"), station.health())


def _published(fleet: Fleet) -> Iterator[Message]:
    yield from fleet.answers()
    while fleet.chores:
        fleet.do_chore()
    yield from fleet.take_changes().bulletins
