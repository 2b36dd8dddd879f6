"""See the whole job: train both models, then replay the last days through a broker and the real daemon.

With no FILE it uses a simulated station. The broker runs inside this command, on loopback.
"""

import logging
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edgeaq.errors import UserError
from edgeaq.scales import SCALES
from trainer.commands.colocation import add_colocation_options, read_reference, with_basis
from trainer.demo.playback import show
from trainer.demo.preparing import prepare_demo, save_simulation, simulated_tables
from trainer.tables import TableOptions, read_table

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="your own sensor's data")
    parser.add_argument("--scale", choices=SCALES, default="cn-2026", help="to grade by (%(default)s)")
    parser.add_argument(
        "--save", type=Path, metavar="DIR", help="keep the models, reports and simulated data"
    )
    add_colocation_options(parser, "the hourly data of the monitor beside your sensor")


def run(args: Namespace) -> None:
    if args.files:
        station = with_basis(read_table(args.files, TableOptions.from_args(args)), args.basis)
        reference = read_reference(args, station.zone)
    elif args.reference:
        raise UserError("--reference needs the sensor's own file too")
    else:
        print("This station is SIMULATED, with humidity growth, drift and noise. Real ones are harder.\n")
        station, reference = simulated_tables()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.save or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if args.save and not args.files:
            save_simulation(folder)
        show(
            prepare_demo(station, reference, args.scale, folder, with_reports=bool(args.save)), Path(scratch)
        )
    log.info("models and reports: %s", args.save or "not kept; --save DIR keeps them")
