"""Listen to a broker, recognise the PM2.5 sensors on it, and print a config for them.

  edgeaq discover --timezone Europe/Berlin --scale eu-2024 > edgeaq.toml

It publishes nothing. Ctrl-C ends the listening early. Tasmota reports only every 300 seconds by
default, and The Things Stack as seldom as its devices send: give --seconds for those.
"""

import argparse
import logging
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from edgeaq.config.file import validate
from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.formats.patterns import TopicPattern
from edgeaq.formats.payloads import MAX_BYTES
from edgeaq.formats.recognition import HeardSource, Message, recognise
from edgeaq.mqtt.session import Session
from edgeaq.scales import SCALES
from edgeaq.times import parse_zone

log = logging.getLogger(__name__)

MAX_TOPICS = 20_000
KEPT_PER_TOPIC = 3  # the first may be a failed read, or a notice
MAX_KEPT_BYTES = 32 * 1024 * 1024
FILES = ("password_file", "ca_file", "cert_file", "key_file")
NAMED_STATIONS = 10
OWN_OUTPUT = re.compile(b'"pm25_low"|"sub_indices"')  # under whatever prefix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timezone", required=True, help="of the stations, such as Europe/Berlin")
    parser.add_argument("--scale", required=True, choices=SCALES)
    parser.add_argument("--broker", default=Broker.url, help="default: %(default)s")
    parser.add_argument("--home-assistant", action="store_true", help="switch its discovery on in the config")
    parser.add_argument("--username")
    for name in FILES:
        parser.add_argument(f"--{name.replace('_', '-')}", type=Path, metavar="FILE")
    parser.add_argument("--topic", default="#", help="listen to this MQTT filter alone (default: everything)")
    parser.add_argument("--seconds", type=float, default=70, help="how long to listen (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    top: dict[str, str | None] = {"timezone": parse_zone(args.timezone).key, "scale": args.scale}
    settings = {"url": args.broker, "username": args.username}
    settings |= {name: str(path.expanduser().absolute()) for name in FILES if (path := getattr(args, name))}
    broker = validate(Broker, settings, Path(), "broker")
    messages = _listen(broker, args.topic, args.seconds)
    sources = recognise(messages)
    if not sources:
        raise UserError(
            f"heard {len({topic for topic, _ in messages})} topic(s), and no PM2.5: listen for longer with"
            " --seconds (Tasmota needs 310), or see how a message is read with `edgeaq decode`"
        )
    log.info("found %d station(s)", sum(len(source.stations) for source in sources))
    head = f"{_pairs(top)}\nhome_assistant = {str(args.home_assistant).lower()}"
    print("\n\n".join([head, "[broker]\n" + _pairs(settings), *map(_source_table, sources)]))


def _listen(broker: Broker, topic: str, seconds: float) -> list[Message]:
    messages: list[Message] = []
    counts, size = Counter[str](), 0
    subscription = TopicPattern(topic).subscription
    with Session(broker) as session, suppress(KeyboardInterrupt):
        session.subscribe([subscription])
        log.info("listening to %s for %g seconds", broker.url, seconds)
        for message in session.messages(seconds):
            topic, payload = message.topic, bytes(message.payload)
            if (
                counts[topic] < KEPT_PER_TOPIC
                and len(payload) <= MAX_BYTES
                and not OWN_OUTPUT.search(payload)
            ):
                messages.append((topic, payload))
                counts[topic] += 1
                size += len(topic) + len(payload)
            if len(counts) > MAX_TOPICS or size > MAX_KEPT_BYTES:
                raise UserError(
                    f"the broker has more than {MAX_TOPICS} topics or {MAX_KEPT_BYTES >> 20} MiB of messages:"
                    " narrow the search with --topic"
                )
    return messages


def _source_table(source: HeardSource) -> str:
    stations = sorted(source.stations)
    more = f" and {len(stations) - NAMED_STATIONS} more" if len(stations) > NAMED_STATIONS else ""
    lines = [
        f"[[source]]  # {', '.join(map(_text, stations[:NAMED_STATIONS]))}{more}",
        _pairs({"format": source.format, "topic": source.topic}),
    ]
    if source.fields:
        pairs = ", ".join(f"{_text(path)} = {_text(name)}" for path, name in source.fields.items())
        lines.append(f"fields = {{ {pairs} }}  # judged by their names: check them, and add the others")
    return "\n".join(lines)


def _pairs(settings: dict[str, str | None]) -> str:
    return "\n".join(f"{key} = {_text(value)}" for key, value in settings.items() if value is not None)


def _text(text: str) -> str:
    """A TOML string that is also safe in a comment and on a terminal."""
    signs = (sign if sign.isprintable() and sign not in '"\\' else f"\\U{ord(sign):08X}" for sign in text)
    return f'"{"".join(signs)}"'
