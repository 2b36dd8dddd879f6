"""Write, as CSV, every forecast that the daemon would have issued over a history.

MODEL is a trained model's file, or `auto` for the shipped forecast, which needs --scale. Each forecast is
made from the hours before its issue alone. `date` is the local day that it is for, `pm25` the median of
PM2.5, `level` the median's level, and p1 to p6 the chance of each level.
"""

import argparse
import csv
import logging
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import load_calibration
from edgeaq.errors import UserError
from edgeaq.forecast import (
    ISSUE_HOUR,
    DailyForecast,
    Forecaster,
    ForecastModel,
    HourlyForecast,
    load_forecast,
)
from edgeaq.forecast.auto.model import NAME as AUTO
from edgeaq.forecast.days import MIDNIGHT
from edgeaq.forecast.model import LEVELS
from edgeaq.messages.forecast import daily_content, hourly_content
from edgeaq.scales import SCALES
from edgeaq.times import parse_zone
from trainer.offline.forecasting import daily_forecasts, forecaster_for, hourly_forecasts
from trainer.offline.history import kept_hours
from trainer.tables import Table, TableOptions, add_table_options, read_outlook, read_table

COLUMNS = (
    *("issued", "date", "lead", "level", "pm25"),
    *(f"p{level}" for level in LEVELS),
    *("pm25_low", "pm25_high", "grade", "primary", "outlook", "model"),
)
HOURLY_COLUMNS = ("issued", "time", "pm25", "pm25_low", "pm25_high")
MOST_REMARKS = 5

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--scale", type=str.lower, choices=SCALES, help="for auto, as in the daemon's config")
    parser.add_argument(
        "--issue-hour", type=int, choices=range(24), metavar="HOUR", help=f"for auto (default: {ISSUE_HOUR})"
    )
    parser.add_argument("--hourly", action="store_true", help="write each hour's next 24 hours instead")
    parser.add_argument(
        "--outlook",
        type=Path,
        metavar="FILE",
        help="past outlooks: CSV with lead (1 to 3), date, and daily means of the weather or of pm25",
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
    model = None if args.model == AUTO else load_forecast(Path(args.model))
    _check_options(args, model)
    calibrations = [load_calibration(spec) for spec in args.calibration]
    options = TableOptions.from_args(args)
    if model and not options.timezone:
        options = replace(options, timezone=model.card.timezone)
    table = read_table(args.files, options)
    if table.daily and (args.hourly or not model or model.card.issue_hour != MIDNIGHT):
        raise UserError("this forecast reads the hours before its issue, which a daily table does not hold")
    forecaster = forecaster_for(model) if model else _auto_forecaster(args, table)
    outlooks = read_outlook(args.outlook) if args.outlook else None
    hours = kept_hours(table, forecaster.zone, calibrations)
    if args.hourly:
        _write_hours(hourly_forecasts(forecaster, hours), forecaster.zone)
    else:
        _write_days(daily_forecasts(forecaster, hours, outlooks), forecaster.zone, bool(args.outlook))


def _check_options(args: argparse.Namespace, model: ForecastModel | None) -> None:
    if args.hourly and args.outlook:
        raise UserError("the hourly forecast reads no outlook: leave out --outlook or --hourly")
    if model:
        card = model.card
        try:
            hour = card.issue_hour if args.issue_hour is None else args.issue_hour
            card.check(args.scale or card.scale, card.timezone, hour)
        except UserError as error:
            raise UserError(f"cannot use the model {args.model}: {error}") from None
    elif not (args.scale or args.hourly):
        raise UserError(f"auto serves every scale, so name one with --scale: {', '.join(SCALES)}")


def _auto_forecaster(args: argparse.Namespace, table: Table) -> Forecaster:
    if table.zone is None:
        raise UserError("a forecast goes by local time, and the file does not tell its zone: add --timezone")
    scale = SCALES[args.scale or next(iter(SCALES))]  # the hours are not graded
    hour = ISSUE_HOUR if args.issue_hour is None else args.issue_hour
    return Forecaster(None, scale, parse_zone(table.zone), hour)


def _write_days(forecasts: Iterable[DailyForecast], zone: ZoneInfo, has_outlook: bool) -> None:
    writer = csv.DictWriter(sys.stdout, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    issues, remarks = 0, Counter[str]()
    for forecast in forecasts:
        message = daily_content(forecast, zone)
        for day in message["days"]:
            chances = {f"p{level}": day["probabilities"][level - 1] for level in LEVELS}
            writer.writerow({**message, **day, **chances})
        issues += 1
        remarks.update(filter(None, [forecast.note, f"outlook {forecast.outlook}" if has_outlook else None]))
    log.info("%d issues", issues)
    for remark, count in remarks.most_common(MOST_REMARKS):
        log.info("in %d of them: %s", count, remark)


def _write_hours(forecasts: Iterable[HourlyForecast], zone: ZoneInfo) -> None:
    writer = csv.DictWriter(sys.stdout, HOURLY_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for forecast in forecasts:
        message = hourly_content(forecast, zone)
        writer.writerows({"issued": message["issued"], **hour} for hour in message["hours"])
