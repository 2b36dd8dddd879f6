"""Tell whether a calibration is still good, from new data of its sensor beside a reference.

The files are as for `edgeaq train calibration`; an export of stations that have a reference will do. Hours
within the model's own training period are left out. The verdict names the months and the range of air
that it covers, and how sure the error is.
"""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path

from edgeaq.calibration.methods import load_calibration
from edgeaq.errors import UserError
from edgeaq.storage.atomic import write_files
from trainer.calibration.assessment import assess
from trainer.calibration.pairing import named
from trainer.commands.colocation import add_clock_option, add_colocation_options, read_reference, with_basis
from trainer.export import check_report
from trainer.tables import Table, TableOptions, read_stations, read_units

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a calibration's .onnx file, or epa")
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="the sensor's data, at any cadence"
    )
    parser.add_argument("--out", type=Path, metavar="R.html", help="write the report as a page")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_clock_option(parser)
    add_colocation_options(parser, "the monitor's hourly data")


def run(args: argparse.Namespace) -> None:
    model = load_calibration(args.model)
    if args.out:
        if args.out.with_suffix(".onnx").exists():
            raise UserError(f"{args.out} is the name of a model's own report: give this one another name")
        check_report(args.out, *args.files, *args.reference)
    units = {name: with_basis(unit, args.basis) for name, unit in _read_units(args, model.target).items()}
    result = assess(model, units, read_reference(args, next(iter(units.values())).zone), args.clock_offset)
    if args.json:
        print(result.report.json(), end="")
    else:
        print(result.report.verdict, result.scores.table().text(), sep="\n\n")
    if args.out:
        write_files({args.out: result.report.html().encode()})
        log.info("wrote %s", args.out)


def _read_units(args: argparse.Namespace, target: str) -> Mapping[str, Table]:
    """Of an export of several stations, take those that have a reference of their own."""
    options = TableOptions.from_args(args)
    if len(args.files) > 1 or args.reference or options.station:
        return named(read_units(args.files, options))
    stations = read_stations(args.files, options)
    column = f"reference_{target}"
    return {
        name: each for name, each in stations.items() if each.frame.filter([column]).count().any()
    } or stations
