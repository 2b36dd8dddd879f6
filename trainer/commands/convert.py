"""Write data files as the tidy CSV that the trainer understands, and say how each column was read.

Several files of one station are joined by time. The CSV goes to standard output, the account to
standard error.
"""

import argparse
import logging
import sys
from pathlib import Path

import pandas as pd

from trainer.tables import TableOptions, add_table_options, read_table, write_csv
from trainer.tables.table import CALIBRATED

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="CSV, TSV, gzip, xlsx or Parquet")
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    table = read_table(args.files, TableOptions.from_args(args))
    for note in table.notes:
        log.info("%s", note)
    for reason, count in table.dropped.items():
        log.info("dropped: %s: %d", reason, count)
    times = table.frame.index.tz_convert(table.zone or "UTC")
    log.info("%d rows, from %s to %s", len(times), times[0].isoformat(), times[-1].isoformat())
    calibrated = [] if table.calibrated is None else [table.calibrated.add_prefix(CALIBRATED)]
    write_csv(pd.concat([table.frame, *calibrated], axis=1), table.zone, sys.stdout)
