"""Accept or reject each unit of a batch that stood side by side, and fit the accepted ones' shared model.

Give a file for each unit, or files with a station column. Each unit is compared with the median of the
batch and, after calibration, with the reference against the US EPA's targets for PM2.5 sensors. Without a
reference, three units or more are compared with each other alone.
"""

import argparse
import logging
from pathlib import Path

from edgeaq.errors import UserError
from trainer.calibration.acceptance import accept_batch
from trainer.commands.colocation import add_clock_option, add_colocation_options, read_reference, with_basis
from trainer.commands.seed import add_seed_option
from trainer.export import check_output
from trainer.report import to_json
from trainer.tables import TableOptions, read_stations

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="the units' data, at any cadence")
    parser.add_argument("--out", type=Path, metavar="M.onnx", help="write the shared model, with its report")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    add_seed_option(parser)
    add_clock_option(parser)
    add_colocation_options(parser, "the monitor's hourly data")


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_output(args.out, *args.files, *args.reference)
    tables = read_stations(args.files, TableOptions.from_args(args))
    units = {name: with_basis(table, args.basis) for name, table in tables.items()}
    reference = read_reference(args, next(iter(units.values())).zone)
    result = accept_batch(units, reference, args.seed, args.clock_offset)
    tally = f"{len(units) - len(result.faults)} accepted, {len(result.faults)} rejected"
    print(to_json(result.table.figures()["rows"]) if args.json else f"{result.table.text()}\n\n{tally}")
    log.info("%s", result.table.note)
    if args.out:
        if result.training is None:
            raise UserError(
                "no model was written: it takes a reference, an accepted unit, and raw values that a model "
                "can improve on"
            )
        result.training.save(args.out)
        log.info("wrote %s and its report. %s", args.out, result.training.report.verdict)
