"""Write the stored hourly means as CSV that the trainer reads, while the daemon runs or not.

The columns are the raw quantities, calibrated_* and, for a station with a reference_topic, reference_*.
"""

import csv
import sys
from argparse import ArgumentParser, Namespace
from zoneinfo import ZoneInfo

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from edgeaq.quantities import POLLUTANTS, QUANTITIES
from edgeaq.storage.archive import stored_hours, stored_stations
from edgeaq.times import iso

COLUMNS = [*QUANTITIES, *(f"{kind}_{name}" for kind in ("calibrated", "reference") for name in POLLUTANTS)]


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--station", action="append", metavar="NAME", help="only this one; may be repeated")


def run(args: Namespace) -> None:
    config = load_config(args.config)
    stored = stored_stations(config.state_dir)
    if unknown := set(args.station or ()) - set(stored):
        raise UserError(
            f"no hours of {', '.join(sorted(unknown))} are stored; there are: {', '.join(stored) or 'none'}"
        )
    stations = args.station or stored
    # The hours are read twice, so that a large store need not fit in memory.
    used = {
        name for station in stations for _, means in stored_hours(config.state_dir, station) for name in means
    }
    columns = [name for name in COLUMNS if name in used]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["time", "station", *columns])
    for station in stations:
        zone, cell = ZoneInfo(str(config.settings(config.source[0], station).timezone)), _as_text(station)
        for start, means in stored_hours(config.state_dir, station):
            table.writerow([iso(start, zone), cell, *map(means.get, columns)])


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
