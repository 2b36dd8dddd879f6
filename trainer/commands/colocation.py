"""The options of the commands that read a sensor beside its reference."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import get_args

from edgeaq.errors import UserError
from edgeaq.quantities import Basis
from trainer.tables import Table, TableOptions, add_table_options, read_table


def add_colocation_options(parser: argparse.ArgumentParser, reference_help: str) -> None:
    parser.add_argument(
        "--reference", type=Path, action="append", default=[], metavar="FILE", help=reference_help
    )
    parser.add_argument(
        "--basis", choices=get_args(Basis), help="of a Plantower's PM2.5, if the file is silent"
    )
    add_table_options(parser)
    add_table_options(parser, "reference")


def add_clock_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clock-offset", type=int, metavar="HOURS", help="add this to the reference's times, and do not scan"
    )


def read_reference(args: argparse.Namespace, station_zone: str | None) -> Table | None:
    if not args.reference:
        return None
    options = TableOptions.from_args(args, "reference")
    return read_table(args.reference, replace(options, timezone=options.timezone or station_zone))


def with_basis(table: Table, basis: Basis | None) -> Table:
    if basis is None or basis == table.basis:
        return table
    if f"pm25_{basis}" in table.frame:
        return replace(table, frame=table.frame.assign(pm25=table.frame[f"pm25_{basis}"]), basis=basis)
    if table.basis:
        raise UserError(f"--basis says {basis}, but the file says that its PM2.5 is {table.basis}")
    return replace(table, basis=basis)
