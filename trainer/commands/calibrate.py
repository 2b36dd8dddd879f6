"""Apply a calibration to a file, as the daemon would, and write a CSV row for each of the file's.

MODEL is an ONNX file, `epa` for the US EPA's formula, or `auto` to learn from the public monitors that
--monitor gives. With --reference the station follows that instrument, and corrects its own drift.

A file of several stations, such as `edgeaq export` writes, is calibrated station by station. Each has its own
model if MODEL holds {station}, or if --config stands in place of MODEL.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from edgeaq.calibration.methods import UNCALIBRATED, Trained, load_calibration
from edgeaq.calibration.monitors import Monitor
from edgeaq.errors import UserError
from edgeaq.times import parse_duration, parse_zone
from trainer.commands.colocation import add_colocation_options, read_reference, with_basis
from trainer.offline.calibrating import calibrate_table
from trainer.offline.reference import reference_hours
from trainer.tables import TableOptions, read_stations, read_table, write_csv

AUTO = "auto"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX file, epa or auto")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="the sensor's data")
    parser.add_argument(
        "--monitor",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a monitor nearby; may repeat",
    )
    parser.add_argument(
        "--reference-delay", default="1h", metavar="TIME", help="from an hour's end until it is known (1h)"
    )
    add_colocation_options(parser, "the hourly data of a monitor beside the station, to follow")


def run(args: argparse.Namespace) -> None:
    delay, options = parse_duration(args.reference_delay), TableOptions.from_args(args)
    calibration = UNCALIBRATED if args.model == AUTO else load_calibration(args.model)
    if options.timezone is None and isinstance(calibration, Trained):
        options = replace(options, timezone=calibration.card.timezone)
    table = with_basis(read_table(args.files, options, keep_duplicates=True), args.basis)
    frame = calibrate_table(
        calibration, table, read_reference(args, table.zone), delay, _read_monitors(args, table.zone)
    )
    write_csv(frame, table.zone, sys.stdout)


def _read_monitors(args: argparse.Namespace, station_zone: str | None) -> list[Monitor]:
    options = TableOptions.from_args(args, "reference")
    options, monitors = replace(options, timezone=options.timezone or station_zone), []
    for path in args.monitor:
        for name, table in read_stations([path], options).items():
            try:
                hours = reference_hours(table, [], "pm25", parse_zone(station_zone or "UTC"))
            except UserError as error:
                raise UserError(f"{path}: {error}") from None
            monitors.append(
                Monitor(f"{path} {name}", name, None, "", hours.index.to_numpy(), hours.to_numpy())
            )
    return monitors
