"""Fit a grade forecast to a station's history, and write it as one ONNX file with a report beside it.

The history is hourly or finer PM2.5 with whatever weather the station has, as `edgeaq export` writes it,
or a daily table. The latest quarter of it, up to a year, is held out to score the method; the model is then
fitted to all of it.
"""

import argparse
import logging
from pathlib import Path

from edgeaq.calibration.methods import load_calibration
from edgeaq.forecast import ISSUE_HOUR
from edgeaq.scales import SCALES
from trainer.commands.forecast import add_history_arguments
from trainer.commands.seed import add_seed_option
from trainer.export import check_output, write_model
from trainer.forecast.methods import DEFAULT, METHODS
from trainer.forecast.study import prepare
from trainer.forecast.training import train_forecast
from trainer.tables import TableOptions, read_table

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scale", required=True, type=str.lower, choices=SCALES, help="as in the daemon's config"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "--method",
        choices=METHODS,
        default=DEFAULT,
        help="; ".join(f"{name}: {method.summary}" for name, method in METHODS.items())
        + " (default: %(default)s)",
    )
    parser.add_argument(
        "--grade",
        choices=("pm25", "aqi"),
        default="pm25",
        help="aqi is the overall index with its primary pollutant, and needs all six (default: %(default)s)",
    )
    parser.add_argument(
        "--weather",
        type=Path,
        metavar="FILE",
        help="the place's past weather from `edgeaq outlook --history`, to learn the outlook from",
    )
    parser.add_argument(
        "--issue-hour",
        type=int,
        choices=range(24),
        default=ISSUE_HOUR,
        metavar="HOUR",
        help="as in the daemon's config (default: %(default)s); a model of whole days issues after midnight",
    )
    add_seed_option(parser)
    add_history_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.out, *args.files, *filter(None, [args.weather]), *map(Path, args.calibration))
    calibrations = [load_calibration(spec) for spec in args.calibration]
    table = read_table(args.files, TableOptions.from_args(args))
    weather = read_table([args.weather], TableOptions(table.zone)) if args.weather else None
    study = prepare(table, args.scale, args.grade, args.issue_hour, weather, calibrations)
    trained = train_forecast(study, args.method, args.seed)
    write_model(args.out, trained.content, trained.report)
    print(trained.skill.title, trained.skill.text(), trained.report.verdict, sep="\n\n")
    log.info("wrote %s, and its report %s", args.out, args.out.with_suffix(".html"))
