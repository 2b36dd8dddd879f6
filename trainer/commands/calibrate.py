"""Apply a calibration to a file, as the daemon would, and write a CSV row for each of the file's.

With --reference the station follows that monitor, and corrects its own drift from the delayed hours.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from edgeaq.calibration.methods import Trained, load_calibration
from edgeaq.times import parse_duration
from trainer.commands.colocation import add_colocation_options, read_reference, with_basis
from trainer.offline.calibrating import calibrate_table
from trainer.tables import TableOptions, read_table, write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX file, or epa for the US EPA's formula")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="one station's data")
    parser.add_argument(
        "--reference-delay", default="1h", metavar="TIME", help="from an hour's end until it is known (1h)"
    )
    add_colocation_options(parser, "the hourly data of a monitor beside the station, to follow")


def run(args: argparse.Namespace) -> None:
    calibration, delay = load_calibration(args.model), parse_duration(args.reference_delay)
    options = TableOptions.from_args(args)
    if options.timezone is None and isinstance(calibration, Trained):
        options = replace(options, timezone=calibration.card.timezone)
    table = with_basis(read_table(args.files, options, keep_duplicates=True), args.basis)
    frame = calibrate_table(calibration, table, read_reference(args, table.zone), delay)
    write_csv(frame, table.zone, sys.stdout)
