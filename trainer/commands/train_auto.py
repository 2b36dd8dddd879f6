"""Rebuild the shipped forecast, `auto`, from a folder of cities. Users of edgeaq never need to.

The folder's sites.csv has a row for each city: site, country, timezone, use, licence and source. The hours of
each row whose use is `ship` are read from SITE.csv or SITE.csv.gz, and each country weighs the same.
"""

import argparse
import logging
from pathlib import Path

from edgeaq.errors import UserError
from edgeaq.storage.atomic import write_files
from trainer.commands.seed import add_seed_option
from trainer.export import check_output
from trainer.forecast.auto.cities import read_cities
from trainer.forecast.auto.networks import MEMBERS
from trainer.forecast.auto.training import ISSUES, train_auto

LEAST_ISSUES = 200

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cities", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="FOLDER",
        help="for days.onnx and hours.onnx; the package has them in edgeaq/forecast/auto",
    )
    parser.add_argument(
        "--issues",
        type=int,
        default=ISSUES,
        metavar="N",
        help="drawn from each country (default: %(default)s)",
    )
    parser.add_argument(
        "--members",
        type=int,
        default=MEMBERS,
        metavar="N",
        help="networks in each fit (default: %(default)s)",
    )
    add_seed_option(parser)


def run(args: argparse.Namespace) -> None:
    if args.issues < LEAST_ISSUES or args.members < 1:
        raise UserError(f"--issues must be at least {LEAST_ISSUES}, and --members at least 1")
    check_output(args.out / "days.onnx")
    contents = train_auto(read_cities(args.cities), args.seed, args.issues, args.members)
    write_files({args.out / f"{horizon}.onnx": content for horizon, content in contents.items()})
    log.info("wrote days.onnx and hours.onnx in %s", args.out)
