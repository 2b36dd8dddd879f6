"""Apply a calibration to a file, as the daemon would, and write a CSV row for each of the file's.

MODEL is an ONNX file, `epa` for the US EPA's formula, or `auto` to learn from the public monitors that
--monitor gives. With --reference the station follows that instrument, and corrects its own drift.

A file of several stations, such as `edgeaq export` writes, is calibrated station by station. Each has its own
model if MODEL holds {station}, or if --config stands in place of MODEL.
"""

import argparse
import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from edgeaq.calibration.methods import UNCALIBRATED, Calibration, Epa, Trained, load_calibration
from edgeaq.calibration.monitors import Monitor
from edgeaq.config.file import load_config
from edgeaq.config.sections import STATION, model_path
from edgeaq.config.values import AUTO, EPA
from edgeaq.errors import UserError
from edgeaq.times import parse_duration, parse_zone
from trainer.commands.colocation import add_colocation_options, read_reference, with_basis
from trainer.offline.calibrating import calibrated_parts
from trainer.offline.configured import ConfiguredStations
from trainer.offline.reference import reference_hours
from trainer.tables import SeveralStations, Table, TableOptions, read_stations, read_table, write_csv

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX file, epa or auto; left out with --config")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="the sensors' data")
    parser.add_argument("--config", type=Path, metavar="FILE", help="calibrate PM2.5 as this config does")
    parser.add_argument(
        "--monitor", type=Path, action="append", default=[], metavar="FILE", help="one nearby; may repeat"
    )
    parser.add_argument(
        "--reference-delay", default="1h", metavar="TIME", help="from an hour's end until it is known (1h)"
    )
    add_colocation_options(parser, "the hourly data of a monitor beside the station, to follow")


def run(args: argparse.Namespace) -> None:
    delay, options = parse_duration(args.reference_delay), TableOptions.from_args(args)
    _check(args)
    monitors, reference = cache(partial(_read_monitors, args)), cache(partial(read_reference, args))

    def by_model(calibration: Calibration, table: Table) -> Iterable[pd.DataFrame]:
        return calibrated_parts(calibration, table, reference(table.zone), delay, monitors(table.zone))

    if args.config:
        stations = ConfiguredStations(load_config(args.config), delay, monitors)
        options = replace(options, timezone=options.timezone or stations.config.timezone)
        _write_stations([Path(args.model), *args.files], options, args, stations.calibrate)
        return
    if STATION in args.model:
        _write_stations(
            args.files, options, args, lambda name, table: by_model(*_own_model(args, name, table))
        )
        return
    model = None if args.model == AUTO else load_calibration(args.model)
    if options.timezone is None and isinstance(model, Trained):
        options = replace(options, timezone=model.card.timezone)
    try:
        table = with_basis(read_table(args.files, options, keep_duplicates=True), args.basis)
    except SeveralStations:
        _write_stations(args.files, options, args, lambda _, table: by_model(model or _start(table), table))
    else:
        for number, part in enumerate(by_model(model or _start(table), table)):
            write_csv(part, table.zone, sys.stdout, header=number == 0)


def _check(args: argparse.Namespace) -> None:
    if args.monitor and args.reference:
        raise UserError("give either --reference, for an instrument beside the sensor, or --monitor")
    if args.config and (args.model in (AUTO, EPA) or args.model.endswith(".onnx")):
        raise UserError("--config names the models, so give it no MODEL")
    if args.config and args.reference:
        raise UserError("with --config, each station follows the reference in its own rows")
    if not (args.files or args.config):
        raise UserError("give a MODEL and then the FILE to calibrate, or a FILE and --config")
    if args.model == AUTO and not args.monitor:
        raise UserError("auto learns from --monitor FILE: `edgeaq monitors --history` writes such a file")


def _start(table: Table) -> Calibration:
    """Return what `auto` starts from. A PM basis marks a Plantower, which the EPA's formula suits."""
    return Epa() if table.basis else UNCALIBRATED


def _own_model(args: argparse.Namespace, station: str, table: Table) -> tuple[Calibration, Table]:
    """Return a station's model, with its table in that model's zone unless the user gave one."""
    path = Path(model_path(args.model, station))
    if not path.exists():
        log.warning("%s stays uncalibrated, since there is no %s", station, path)
        return UNCALIBRATED, table
    model = load_calibration(path)
    if args.timezone is None and isinstance(model, Trained):
        table = replace(table, zone=model.card.timezone)
    return model, table


def _write_stations(
    paths: list[Path],
    options: TableOptions,
    args: argparse.Namespace,
    calibrate: Callable[[str, Table], Iterable[pd.DataFrame]],
) -> None:
    """Write each station's rows in turn, with a `station` column, under one header."""
    tables, columns = read_stations(paths, options, keep_duplicates=True), None
    for name in list(tables):
        table = tables.pop(name)
        try:
            for part in calibrate(name, with_basis(table, args.basis)):
                part.insert(0, "station", name)
                if columns and list(part) != columns:
                    raise UserError("its model calibrates another pollutant than those before it")
                write_csv(part, table.zone, sys.stdout, header=columns is None)
                columns = list(part)
        except UserError as error:
            raise UserError(f"station {name}: {error}") from None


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
