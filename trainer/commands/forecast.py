"""Write, as CSV, every forecast that the daemon would have issued over a history.

Each is made from the hours before its issue alone. `date` is the local day that it is for, `level` the
likeliest level, `pm25` the expected PM2.5, and p1 to p6 the chance of each level.
"""

import argparse
import csv
import logging
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import load_calibration
from edgeaq.errors import UserError
from edgeaq.forecast import load_forecast
from edgeaq.forecast.days import MIDNIGHT
from edgeaq.forecast.model import LEVELS
from edgeaq.messages.forecast import ForecastMessage
from trainer.offline.forecasting import replay
from trainer.offline.history import kept_hours
from trainer.tables import TableOptions, add_table_options, read_outlook, read_table

COLUMNS = (
    *("issued", "date", "lead", "level", "pm25"),
    *(f"p{level}" for level in LEVELS),
    *("pm25_low", "pm25_high", "grade", "primary", "outlook", "model"),
)
MOST_REMARKS = 5

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument(
        "--outlook",
        type=Path,
        metavar="FILE",
        help="past outlooks: CSV with lead (1 to 3), date, and the daily means of the weather",
    )
    add_history_arguments(parser)


def add_history_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="one station's history")
    parser.add_argument(
        "--calibration",
        action="append",
        default=[],
        metavar="MODEL",
        help="calibrate a raw history as the daemon does: a model file, or epa",
    )
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    model = load_forecast(args.model)
    calibrations = [load_calibration(spec) for spec in args.calibration]
    options = TableOptions.from_args(args)
    table = read_table(args.files, replace(options, timezone=options.timezone or model.card.timezone))
    if table.daily and model.card.issue_hour != MIDNIGHT:
        raise UserError("this model reads the hours before its issue, which a daily table does not hold")
    outlooks = read_outlook(args.outlook) if args.outlook else None
    hours = kept_hours(table, ZoneInfo(model.card.timezone), calibrations)
    writer = csv.DictWriter(sys.stdout, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    issues, remarks = 0, Counter[str]()
    for message in replay(model, hours, outlooks):
        writer.writerows(_rows(message))
        issues += 1
        remarks.update(filter(None, [message["note"], args.outlook and f"outlook {message['outlook']}"]))
    log.info("%d issues", issues)
    for remark, count in remarks.most_common(MOST_REMARKS):
        log.info("in %d of them: %s", count, remark)


def _rows(message: ForecastMessage) -> list[dict[str, object]]:
    return [
        {**message, **day, **{f"p{level}": day["probabilities"][level - 1] for level in LEVELS}}
        for day in message["days"]
    ]
