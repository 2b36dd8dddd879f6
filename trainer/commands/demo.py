"""See the whole job, through a broker and the real daemon.

First a simulated station with no model learns from public monitors. Then both models are trained on a
co-location, and its last days are replayed. With FILE, only that second part runs, on your own data. With
--web, the dashboard opens on simulated stations instead. The broker runs inside this command, on loopback.
"""

import io
import logging
import signal
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stderr, suppress
from pathlib import Path

from edgeaq.errors import UserError
from edgeaq.scales import SCALES
from trainer.commands.colocation import add_colocation_options, read_reference, with_basis
from trainer.demo.dashboard import serve_dashboard
from trainer.demo.first_week import show_first_week
from trainer.demo.models import save_simulation, simulated_tables, simulation, train_models
from trainer.demo.playback import replay
from trainer.tables import TableOptions, read_table

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="your own sensor's data")
    parser.add_argument("--scale", choices=SCALES, default="cn-2026", help="to grade by (%(default)s)")
    parser.add_argument(
        "--save", type=Path, metavar="DIR", help="keep the models, reports and simulated data"
    )
    parser.add_argument("--web", action="store_true", help="open the dashboard, and keep running")
    add_colocation_options(parser, "the hourly data of the monitor beside your sensor")


def run(args: Namespace) -> None:
    if args.web and (args.files or args.reference or args.save):
        raise UserError("--web shows simulated stations, and goes with no FILE, --reference or --save")
    if args.reference and not args.files:
        raise UserError("--reference needs the sensor's own file too")
    if not args.files:
        print("All of this is SIMULATED, with humidity growth, drift and noise. Real stations are harder.\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemon is stopped too
    with tempfile.TemporaryDirectory() as scratch:
        if args.web:
            with suppress(KeyboardInterrupt):
                serve_dashboard(args.scale, Path(scratch, "fleet"))
        else:
            _tour(args, Path(scratch))


def _tour(args: Namespace, scratch: Path) -> None:
    folder = args.save or scratch
    folder.mkdir(parents=True, exist_ok=True)
    if args.files:
        station = with_basis(read_table(args.files, TableOptions.from_args(args)), args.basis)
        reference = read_reference(args, station.zone)
    else:
        if args.save:
            save_simulation(folder)
        show_first_week(simulation(), args.scale, scratch / "new")
        station, reference = simulated_tables()
    print("Training a calibration and a forecast on a co-location with a reference.\n", flush=True)
    with redirect_stderr(io.StringIO()):  # or else progress bars run into the text; the log is not affected
        demo = train_models(station, reference, args.scale, folder, with_reports=bool(args.save))
    replay(demo, scratch / "trained")
    log.info("models and reports: %s", args.save or "not kept; --save DIR keeps them")
