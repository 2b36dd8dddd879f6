"""Fetch the weather outlook from Open-Meteo, and publish it for the daemon's forecasts.

The place is [outlook] latitude and longitude in the config, and is all that Open-Meteo is told. A timer runs
this every hour, so the daemon itself makes no web request.

With --history, write the place's past weather as CSV instead, for `edgeaq train forecast --weather`.
"""

import csv
import json
import logging
import sys
import time
from argparse import ArgumentParser, Namespace
from datetime import date, timedelta
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from edgeaq import __version__
from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from edgeaq.mqtt.session import Session
from edgeaq.providers import open_meteo
from edgeaq.quantities import WEATHER, Values
from edgeaq.times import iso, local_date, parse_zone

TIMEOUT = 60  # seconds
MAX_BYTES = 64_000_000
HISTORY_DAYS = 5 * 365

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--latitude", type=float, help="with --longitude, in place of the config's")
    parser.add_argument("--longitude", type=float)
    parser.add_argument("--topic", help="the outlook_topic of stations in that other place")
    parser.add_argument("--url", help="another Open-Meteo endpoint: your own, or a paid one with its apikey")
    parser.add_argument("--print", action="store_true", help="show the outlook, and publish nothing")
    parser.add_argument("--history", action="store_true", help="needs no config if the place is given")
    parser.add_argument("--since", type=date.fromisoformat, metavar="DATE", help="default: five years before")
    parser.add_argument("--until", type=date.fromisoformat, metavar="DATE", help="default: yesterday")


def run(args: Namespace) -> None:
    if args.history:
        _write_history(args)
        return
    if args.since or args.until:
        raise UserError("--since and --until go with --history")
    config = load_config(args.config)
    topic = args.topic or config.outlook_topic
    if topic not in config.outlook_topics:
        raise UserError(f"no source or station in {args.config} has the outlook_topic {topic}")
    hours = _fetch(args.url or open_meteo.FORECAST_URL, open_meteo.query(*_place(args)))
    message = open_meteo.outlook_message(hours, time.time(), parse_zone(config.timezone))
    if args.print:
        print(json.dumps(message, indent=1))
        return
    with Session(config.broker) as session:
        session.publish(topic, json.dumps(message).encode(), retain=True)
    log.info("published the outlook to %s on %s", message["days"][-1]["date"], topic)


def _write_history(args: Namespace) -> None:
    utc = parse_zone("UTC")
    until = args.until or local_date(time.time(), utc) - timedelta(1)
    since = args.since or date.fromordinal(max(1, until.toordinal() - HISTORY_DAYS))
    if since > until:
        raise UserError(f"--since {since} is after {until}")
    hours = _fetch(args.url or open_meteo.ARCHIVE_URL, open_meteo.query(*_place(args), (since, until)))
    writer = csv.DictWriter(sys.stdout, ["time", *WEATHER], lineterminator="\n")
    writer.writeheader()
    for start, means in hours.items():
        writer.writerow({"time": iso(start, utc), **{name: round(mean, 2) for name, mean in means.items()}})
    log.info("%d hours from %s to %s. %s", len(hours), since, until, open_meteo.SOURCE)


def _place(args: Namespace) -> tuple[float, float]:
    place = load_config(args.config).outlook if args.latitude is args.longitude is None else args
    if place.latitude is None or place.longitude is None:
        raise UserError(
            "the place is not known: set latitude and longitude under [outlook] in the config, "
            "or give both --latitude and --longitude"
        )
    if not (abs(place.latitude) <= 90 and abs(place.longitude) <= 180):
        raise UserError("a latitude lies from -90 to 90, and a longitude from -180 to 180")
    return place.latitude, place.longitude


def _fetch(url: str, query: dict[str, object]) -> dict[int, Values]:
    """Messages name only the host, since the rest of a URL may hold a key."""
    if not url.startswith(("http://", "https://")) or "@" in url or not url.isascii() or " " in url:
        raise UserError(f"--url must look like {open_meteo.FORECAST_URL}")
    host = url.split("/")[2].partition("?")[0]
    try:
        address = f"{url}{'&' if urlsplit(url).query else '?'}{urlencode(query, safe=',')}"
        with urlopen(
            Request(address, headers={"User-Agent": f"edgeaq/{__version__}"}), timeout=TIMEOUT
        ) as reply:
            answer = reply.read(MAX_BYTES + 1)
    except HTTPError as error:
        raise UserError(f"{host} refused the request ({error.code}): {_reason(error)}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f"cannot fetch the weather from {host}: {getattr(error, 'reason', error)}") from None
    if len(answer) > MAX_BYTES:
        raise UserError(f"the answer from {host} is larger than {MAX_BYTES // 1_000_000} MB")
    if not (hours := open_meteo.hourly_means(answer)):
        raise UserError(f"{host} has no weather for that place and time")
    return hours


def _reason(error: HTTPError) -> str:
    try:
        return repr(json.loads(error.read(2000))["reason"])
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        return error.reason
