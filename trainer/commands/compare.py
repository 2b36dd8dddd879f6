"""Train every method and baseline on your own file, and rank them on its last quarter.

With --scale, the file is a history and the grade methods are compared. Otherwise it is a sensor's, beside
its --reference or with the monitor's values as reference_pm25, and the calibrations are compared. The split
by time is that of `edgeaq train`. No file is written.
"""

import argparse
import textwrap
from pathlib import Path
from typing import get_args

from edgeaq.errors import UserError
from edgeaq.forecast.prediction import Grade
from edgeaq.quantities import POLLUTANTS
from edgeaq.scales import SCALES
from trainer.calibration import pair_hours
from trainer.commands.colocation import add_colocation_options, read_reference, with_basis
from trainer.commands.seed import add_seed_option
from trainer.comparison import compare_calibrations, compare_grades
from trainer.forecast.study import prepare
from trainer.report import Grid
from trainer.tables import TableOptions, read_table, read_units


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument(
        "--scale", type=str.lower, choices=SCALES, help="compare grade methods, on this scale"
    )
    parser.add_argument("--grade", choices=get_args(Grade), help="with --scale: what is graded (pm25)")
    parser.add_argument("--target", choices=POLLUTANTS, help="without --scale: what is calibrated (pm25)")
    add_seed_option(parser)
    add_colocation_options(parser, "the monitor's hourly data")


def run(args: argparse.Namespace) -> None:
    if (args.reference or args.target) if args.scale else args.grade:
        raise UserError("compare grades (--scale, --grade) or calibrations (--reference, --target), not both")
    options = TableOptions.from_args(args)
    if args.scale:
        study = prepare(
            with_basis(read_table(args.files, options), args.basis), args.scale, args.grade or "pm25"
        )
        for grid in compare_grades(study, args.seed):
            _show(grid)
        return
    units, target = (
        [with_basis(unit, args.basis) for unit in read_units(args.files, options)],
        args.target or "pm25",
    )
    if not args.reference and not any(f"reference_{target}" in unit.frame for unit in units):
        raise UserError("add --reference FILE to compare calibrations, or --scale to compare grade forecasts")
    _show(compare_calibrations(pair_hours(units, read_reference(args, units[0].zone), target), args.seed))


def _show(grid: Grid) -> None:
    print(grid.title, grid.text(), textwrap.fill(grid.note, 100), sep="\n\n", end="\n\n", flush=True)
