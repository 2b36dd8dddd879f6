"""Listen to a broker, recognise the PM2.5 sensors on it, and print a config for them.

  edgeaq discover --timezone Europe/Berlin --scale eu-2024 --latitude 52.52 --longitude 13.40 > edgeaq.toml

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
from edgeaq.formats.recognition import HeardSource, Message, UnreadTopic, recognise, unread_topics
from edgeaq.mqtt.session import Session
from edgeaq.places import Place, is_on_earth
from edgeaq.providers.networks import NETWORKS, provider_for
from edgeaq.scales import SCALES
from edgeaq.times import parse_zone

log = logging.getLogger(__name__)

MAX_TOPICS = 20_000
KEPT_PER_TOPIC = 3  # the first may be a failed read, or a notice
MAX_KEPT_BYTES = 32 * 1024 * 1024
FILES = ("password_file", "ca_file", "cert_file", "key_file")
KEY_FILE = "openaq-key"
NAMED_STATIONS = 10
NAMED_TOPICS = 15
NAMED_KEYS = 12
INDOOR_HINT = """\
# A station that stands indoors must say so, or it is compared with the air outside:
# [station.NAME]
# indoor = true"""
OWN_OUTPUT = re.compile(b'"pm25_low"|"sub_indices"')  # under whatever prefix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timezone", required=True, help="of the stations, such as Europe/Berlin")
    parser.add_argument("--scale", required=True, choices=SCALES)
    parser.add_argument("--latitude", type=float, help="of the stations, to calibrate from monitors nearby")
    parser.add_argument("--longitude", type=float, help="in degrees east; the west is negative")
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
    broker, place = validate(Broker, settings, Path(), "broker"), _place(args.latitude, args.longitude)
    messages = _listen(broker, args.topic, args.seconds)
    sources = recognise(messages)
    _report_unread(unread_topics(messages, sources), is_stuck=not sources)
    if not sources:
        raise UserError(
            f"heard {len({topic for topic, _ in messages})} topic(s), and no PM2.5: listen for longer with"
            " --seconds (Tasmota needs 310), or see how a message is read with `edgeaq decode`"
        )
    log.info("found %d station(s)", sum(len(source.stations) for source in sources))
    tables = [f"{_pairs(top)}\nhome_assistant = {str(args.home_assistant).lower()}"]
    if place:
        tables = [
            f"{tables[0]}\nlatitude = {place.latitude}\nlongitude = {place.longitude}",
            _monitors_table(place),
        ]
    print("\n\n".join([*tables, "[broker]\n" + _pairs(settings), *map(_source_table, sources), INDOOR_HINT]))


def _place(latitude: float | None, longitude: float | None) -> Place | None:
    if latitude is None and longitude is None:
        return None
    if latitude is None or longitude is None or not is_on_earth(Place(latitude, longitude)):
        raise UserError("give both --latitude (-90 to 90) and --longitude (-180 to 180), in degrees")
    return Place(latitude, longitude)


def _monitors_table(place: Place) -> str:
    provider = provider_for(place)
    if not NETWORKS[provider].needs_key:
        return f"[monitors]\n{_pairs({'provider': provider})}"
    log.info("save a free key from explore.openaq.org in the file %s, beside the config", KEY_FILE)
    return f"[monitors]\n{_pairs({'provider': provider, 'api_key_file': KEY_FILE})}"


def _report_unread(unread: list[UnreadTopic], is_stuck: bool) -> None:
    """Name the topics that gave no reading, and suggest a source for those that may hold PM2.5."""
    for position, (topic, keys, suggestion, is_likely) in enumerate(unread[:NAMED_TOPICS]):
        log.info("not read: %s, with numbers under %s", _text(topic), _listing(keys, NAMED_KEYS))
        if is_likely or (is_stuck and not position):
            log.info("if that is PM2.5 in µg/m³, this reads it:\n[[source]]\n%s", _source_keys(suggestion))
    if len(unread) > NAMED_TOPICS:
        log.info("not read: %d more topics; --topic narrows the search", len(unread) - NAMED_TOPICS)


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
    remark = "  # judged by their names: check them, and add the others" if source.fields else ""
    return (
        f"[[source]]  # {_listing(sorted(source.stations), NAMED_STATIONS)}\n{_source_keys(source)}{remark}"
    )


def _source_keys(source: HeardSource) -> str:
    fields = ", ".join(f"{_text(path)} = {_text(name)}" for path, name in source.fields.items())
    return _pairs({"format": source.format, "topic": source.topic}) + (
        fields and f"\nfields = {{ {fields} }}"
    )


def _listing(names: list[str], most: int) -> str:
    return ", ".join(map(_text, names[:most])) + (
        f" and {len(names) - most} more" if len(names) > most else ""
    )


def _pairs(settings: dict[str, str | None]) -> str:
    return "\n".join(f"{key} = {_text(value)}" for key, value in settings.items() if value is not None)


def _text(text: str) -> str:
    """A TOML string that is also safe in a comment and on a terminal."""
    signs = (sign if sign.isprintable() and sign not in '"\\' else f"\\U{ord(sign):08X}" for sign in text)
    return f'"{"".join(signs)}"'
