"""Fetch the weather outlook and CAMS's PM2.5 forecast from Open-Meteo, and publish them for the daemon.

The place is the latitude and longitude under [outlook] in the config, or else those at its top. Open-Meteo is
told only that, rounded to about a kilometre. A timer runs this every hour: the daemon makes no web request.

With --history, write the place's past weather as CSV instead, for `edgeaq train forecast --weather`.
"""

import csv
import json
import logging
import sys
import time
from argparse import ArgumentParser, Namespace
from datetime import date, timedelta

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.config.sections import Config, OutlookSettings
from edgeaq.errors import UserError
from edgeaq.mqtt.session import Session
from edgeaq.places import Place, is_on_earth
from edgeaq.providers import open_meteo
from edgeaq.quantities import WEATHER
from edgeaq.times import iso, local_date, parse_zone

HISTORY_DAYS = 5 * 365

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--latitude", type=float, help="with --longitude, in place of the config's")
    parser.add_argument("--longitude", type=float)
    parser.add_argument("--topic", help="the outlook_topic of stations in that other place")
    parser.add_argument("--url", help="another Open-Meteo endpoint: your own, or a paid one with its apikey")
    parser.add_argument("--cams-url", help="likewise for air quality; with --url alone, CAMS is not fetched")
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
    place = _place(args)
    weather = open_meteo.fetch_weather(args.url or open_meteo.FORECAST_URL, place)
    message = open_meteo.outlook_message(
        weather, _cams(args, place), time.time(), parse_zone(config.timezone)
    )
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
    hours = open_meteo.fetch_weather(args.url or open_meteo.ARCHIVE_URL, _place(args), (since, until))
    writer = csv.DictWriter(sys.stdout, ["time", *WEATHER], lineterminator="\n")
    writer.writeheader()
    for start, means in hours.items():
        writer.writerow({"time": iso(start, utc), **{name: round(mean, 2) for name, mean in means.items()}})
    log.info("%d hours from %s to %s. %s", len(hours), since, until, open_meteo.SOURCE)


def _place(args: Namespace) -> Place:
    """Return the place of the options, or else of [outlook], or else of the config's top level."""
    given: Namespace | OutlookSettings | Config = args
    if args.latitude is args.longitude is None:
        config = load_config(args.config)
        given = config if config.outlook.latitude is config.outlook.longitude is None else config.outlook
    if given.latitude is None or given.longitude is None:
        raise UserError(
            "the place is not known: set latitude and longitude at the top of the config or under [outlook], "
            "or give both --latitude and --longitude"
        )
    if not is_on_earth(place := Place(given.latitude, given.longitude)):
        raise UserError("a latitude lies from -90 to 90, and a longitude from -180 to 180")
    return place


def _cams(args: Namespace, place: Place) -> open_meteo.Hours:
    """Return CAMS's hours, or none if they cannot be had: the weather is worth publishing without them."""
    if args.url and not args.cams_url:  # whoever chose another endpoint has not asked for the public one
        return {}
    try:
        return open_meteo.fetch_cams(args.cams_url or open_meteo.CAMS_URL, place)
    except UserError as error:
        log.warning("the outlook has no PM2.5 forecast from CAMS: %s", error)
        return {}
