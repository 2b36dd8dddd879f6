"""Test all that the daemon depends on, and say how to mend what fails. Exits with 1 if anything does."""

import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.config.sections import NEEDS_BASIS, Broker, Config
from edgeaq.config.values import EPA
from edgeaq.daemon import clock
from edgeaq.errors import UserError
from edgeaq.mqtt.session import Session
from edgeaq.storage.archive import served_stations
from edgeaq.storage.damage import find_damage
from edgeaq.storage.reader import read_only
from edgeaq.storage.schema import FILE_NAME

MIN_FREE_MB = 100
PROBE = "edgeaq-check"


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> int:
    config = load_config(args.config)
    print(f"ok    config: {args.config}")
    failed = False
    for subject, check, remedy in _checks(config):
        try:
            print(f"ok    {subject}: {check()}", flush=True)
        except (UserError, OSError) as error:
            print(f"FAIL  {subject}: {error}\n      remedy: {remedy}", flush=True)
            failed = True
    return int(failed)


def _checks(config: Config) -> Iterator[tuple[str, Callable[[], str], str]]:
    yield "models", partial(_models, config), "correct the config, or make the model anew with `edgeaq train`"
    for broker in config.brokers:
        remedy = "start the broker, or correct url, username, password_file or the certificates"
        yield "broker", partial(_login, config, broker), remedy
    yield (
        "publishing",
        partial(_publishing, config),
        f"let this login write to {config.prefix}/# at the broker",
    )
    yield (
        "disk",
        partial(_disk, config),
        "free some space, mend the folder's owner, or choose another state_dir",
    )
    yield (
        "store",
        partial(_store, config),
        "restart the daemon: it keeps a damaged file, and carries over all that can be read",
    )
    yield (
        "clock",
        _clock,
        "give the device a network and run `timedatectl set-ntp true`, or fit a clock module",
    )


def _models(config: Config) -> str:
    # A build of onnxruntime that does not suit the processor kills the process that imports it.
    probe = subprocess.run(
        [sys.executable, "-c", "import edgeaq.models.model"], capture_output=True, check=False
    )
    if probe.returncode:
        raise UserError(f"onnxruntime cannot start (status {probe.returncode}): `pip uninstall onnxruntime`")
    from edgeaq.config.planning import Planner

    models = Planner(config)
    stations = []
    with suppress(UserError):  # the store has a check of its own
        stations = [(source, name) for name, source, _ in served_stations(config.state_dir)]
    _require_basis(config, stations)
    stations += [(source.key, name) for source in config.source for name in config.station]
    faults = [fault for station in stations for fault in models.profile(*station).faults]
    faults += models.harmful()
    if refused := {fault["reason"] for fault in faults if fault["flag"] != "model_missing"}:
        raise UserError("; ".join(sorted(refused)))
    if missing := {fault["reason"] for fault in faults}:
        return (
            f"{len(models.model_names)} are in use, and {len(missing)} of single stations are not there yet"
        )
    return ", ".join(models.model_names) or "none is in use"


def _require_basis(config: Config, served: list[tuple[str, str]]) -> None:
    """The daemon starts without one, since a station's messages may tell their basis themselves."""
    sources = dict.fromkeys(config.station, config.source)  # any may serve one that has not been heard
    sources |= {name: [config.source_of(key)] for key, name in served}
    for name, own in config.station.items():
        if EPA in (own.calibration or ()) and not any(source.states_basis for source in sources[name]):
            raise UserError(f"station {name}: {NEEDS_BASIS}")


def _login(config: Config, broker: Broker) -> str:
    with Session(broker) as session:
        session.subscribe(config.subscriptions(broker))
    return f"{broker.url} accepts the login and the subscriptions"


def _publishing(config: Config) -> str:
    """Only MQTT 5 tells of a refused message; under 3.1.1 a broker acknowledges it and drops it."""
    probes = {f"{config.prefix}/{PROBE}/probe": b"{}"}  # no subscriber to a station's topics gets this
    if config.home_assistant:
        probes[f"{config.home_assistant_prefix}/device/{PROBE}/config"] = b""  # removes no real device
    logged_in = False
    try:
        with Session(replace(config.broker, protocol="5")) as session:
            logged_in = True
            for topic, payload in probes.items():
                session.publish(topic, payload)
    except UserError:
        if logged_in:
            raise
        return "not tested, as there is no login over MQTT 5"
    return f"the broker accepts messages on {config.prefix}/#"


def _disk(config: Config) -> str:
    folder = next(folder for folder in (config.state_dir, *config.state_dir.parents) if folder.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"cannot write to {folder}")
    free_mb = shutil.disk_usage(folder).free // 1_000_000
    if free_mb < MIN_FREE_MB:
        raise UserError(f"only {free_mb} MB are free in {folder}")
    return f"{free_mb} MB are free in {folder}"


def _store(config: Config) -> str:
    if not (config.state_dir / FILE_NAME).exists():
        return "there is none yet"
    with read_only(config.state_dir):  # which refuses a store that it cannot open
        if damage := find_damage(config.state_dir / FILE_NAME):
            raise UserError(f"it is damaged: {damage}")
    return "it is whole"


def _clock() -> str:
    if doubt := clock.distrust():
        raise UserError(doubt)
    return f"it shows {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
