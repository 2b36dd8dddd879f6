"""Fit a sensor to the reference monitor that it stood beside, and write the model with its report.

Without --reference, the file holds the monitor's values as reference_pm25. Files that cover the same
time are taken as separate units of one batch, and fitted together, less any that the others contradict.
The scores are from the last quarter of the hours; the model is then fitted on all of them.
"""

import argparse
import logging
from pathlib import Path

from edgeaq.quantities import POLLUTANTS
from trainer.calibration import METHODS, train_calibration
from trainer.commands.colocation import add_clock_option, add_colocation_options, read_reference, with_basis
from trainer.commands.seed import add_seed_option
from trainer.export import check_output, write_model
from trainer.tables import TableOptions, read_units

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="the sensor's data, at any cadence"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="M.onnx", help="with M.html and M.json")
    parser.add_argument("--target", choices=POLLUTANTS, default="pm25", help="what to calibrate (pm25)")
    parser.add_argument("--method", choices=METHODS, help="ga-bp, unless validation favours another")
    add_seed_option(parser)
    add_clock_option(parser)
    add_colocation_options(parser, "the monitor's hourly data")


def run(args: argparse.Namespace) -> None:
    check_output(args.out, *args.files, *args.reference)
    units = [with_basis(unit, args.basis) for unit in read_units(args.files, TableOptions.from_args(args))]
    reference = read_reference(args, units[0].zone)
    for note in dict.fromkeys(note for table in (*units, reference) if table for note in table.notes):
        log.info("%s", note)
    log.info("training on %d rows", sum(len(unit.frame) for unit in units))
    training = train_calibration(
        units,
        reference,
        target=args.target,
        method=args.method,
        seed=args.seed,
        shift_hours=args.clock_offset,
    )
    write_model(args.out, training.content, training.report)
    print(training.report.verdict, training.scores.table().text(), sep="\n\n")
    log.info(
        "wrote %s (%s) and its report, %s", args.out, training.card.method, args.out.with_suffix(".html")
    )
