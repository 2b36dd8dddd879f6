"""List the faults that the daemon would have raised over a network's files, as CSV.

The files have a column that names the station, or are one for each station. `start` is when a fault would
have been raised, and `end` is empty while it stands. Comparing stations takes three that share some days, or
one with two monitors.
"""

import argparse
import csv
import logging
import sys
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from edgeaq.commands.stored import station_settings
from edgeaq.config.file import load_config
from edgeaq.config.sections import Config
from edgeaq.errors import UserError
from edgeaq.readings.marks import UNMARKED
from edgeaq.spreadsheets import as_text
from edgeaq.storage.marks import read_marks
from edgeaq.times import iso
from trainer.offline.auditing import AuditedStation, FaultEpisode, audit
from trainer.tables import TableOptions, add_table_options, read_stations

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="the stations' raw data")
    parser.add_argument(
        "--monitor", action="append", type=Path, metavar="FILE", help="a monitor's hours; may be repeated"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="the daemon's, for coordinates, indoor stations and marks"
    )
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    options, config = TableOptions.from_args(args), args.config and load_config(args.config)
    if config and not options.timezone:
        options = replace(options, timezone=config.timezone)
    stations = _read(args.files, options)
    monitors = _read(args.monitor, TableOptions(options.timezone)) if args.monitor else {}
    if config:
        stations = _configured(stations, config)
    if sum(not station.indoor for station in stations.values()) + len(monitors) < 3:
        log.warning("comparing takes three outdoor stations or monitors, so each was only checked by itself")
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(FaultEpisode._fields)
    for name, fault, start, end in audit(stations, monitors):
        zone = stations[name].zone
        table.writerow([as_text(name), fault, iso(start, zone), end and iso(end, zone)])


def _read(paths: list[Path], options: TableOptions) -> dict[str, AuditedStation]:
    stations = {}
    for name, table in read_stations(paths, options, keep_duplicates=True).items():
        if table.daily:
            raise UserError(f"{name} has a row a day, and an audit needs hours or single readings")
        if "pm25" in table.frame and len(table.frame):
            stations[name] = AuditedStation(table.frame, ZoneInfo(table.zone or "UTC"))
        else:
            log.warning("%r has no PM2.5, and is left out", name)
    if not stations:
        raise UserError(f"{paths[0]} holds no PM2.5: name its column with --column pm25=...")
    return stations


def _configured(stations: dict[str, AuditedStation], config: Config) -> dict[str, AuditedStation]:
    marks = read_marks(config.state_dir)
    return {
        name: AuditedStation(
            stations[name].frame,
            ZoneInfo(str(own.timezone)),
            own.place,
            bool(own.indoor),
            marks.get(name, UNMARKED),
        )
        for name, own in station_settings(config, stations).items()
    }
