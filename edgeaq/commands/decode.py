"""Show how one message is read: its payload comes on standard input.

The result is one JSON object, before any quality check, or null for a message that gives no reading.

  echo '{"pm25": 12, "t": 68}' | edgeaq decode --format json --topic sensors/roof --field 't=temperature F'
"""

import argparse
import json
import logging
import sys
from typing import Any
from zoneinfo import ZoneInfo

from edgeaq.errors import BadMessage, UserError
from edgeaq.formats import FORMATS, Decoder
from edgeaq.formats.payloads import MAX_BYTES
from edgeaq.quantities import Reading
from edgeaq.times import iso, parse_zone

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", required=True, choices=FORMATS, metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument("--topic", required=True, help="the topic that the message came on")
    parser.add_argument("--timezone", help="the source's device_timezone, for stamps without an offset")
    parser.add_argument(
        "--pattern", help="the source's topic, such as 'home/{station}/air', if not the default"
    )
    parser.add_argument(
        "--field",
        action="append",
        default=[],
        metavar="KEY=NAME",
        help="one of the source's fields, such as 'BME280.Temperature=temperature F'; may be repeated",
    )


def run(args: argparse.Namespace) -> None:
    decoder = _decoder(args)
    try:
        reading = decoder.decode(args.topic, sys.stdin.buffer.read(MAX_BYTES + 1))
        if reading is None:
            log.info("no reading: the message holds no quantity that this format or a --field names")
    except BadMessage as error:
        log.info("no reading: %s", error)
        reading = None
    print(json.dumps(reading and _described(reading), ensure_ascii=False))


def _decoder(args: argparse.Namespace) -> Decoder:
    zone = parse_zone(args.timezone) if args.timezone else None
    if any("=" not in field for field in args.field):
        raise UserError("write each --field as KEY=NAME, such as --field PM2_5=pm25")
    fields = dict(field.rsplit("=", 1) for field in args.field)
    decoder = Decoder(args.format, args.pattern, zone, fields)
    if decoder.pattern.match(args.topic):
        return decoder
    if args.pattern:
        raise UserError(f"the topic {args.topic!r} does not match the pattern {args.pattern!r}")
    log.info(
        "by default this format listens on %s: for this topic, set the source's topic", *decoder.subscriptions
    )
    return Decoder(args.format, "#", zone, fields)


def _described(reading: Reading) -> dict[str, Any]:
    time = None if reading.time is None else iso(reading.time, ZoneInfo("UTC"))
    return {
        "station": reading.station,
        "time": time,
        **reading.values,
        "basis": reading.basis,
        "flags": reading.flags,
    }
