"""The config's [retrain] table, and the jobs that follow from it and from the daemon's store."""

import argparse
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NoReturn

from edgeaq.config.file import validate
from edgeaq.config.sections import STATION, Config, Source, model_path
from edgeaq.config.values import EPA, ONE_OR_SEVERAL, LocalPath, Section, within
from edgeaq.errors import UserError
from edgeaq.storage.archive import served_stations
from edgeaq.storage.schema import FILE_NAME
from trainer.commands.colocation import add_colocation_options

Paths = Annotated[tuple[LocalPath, ...], ONE_OR_SEVERAL]


class _OptionParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"options: {message}")


@dataclass(frozen=True)
class JobSection(Section):
    """One model file and its data. `{station}` in the model's path makes it a job for each station."""

    model: LocalPath
    stations: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()  # whose stored hours it learns from
    files: Paths = ()
    reference: Paths = ()
    weather: Paths = ()
    options: str = ""  # for reading the files, as on the command line
    method: str | None = None
    trial_days: Annotated[int, within(3, 365)] | None = None

    @property
    def arguments(self) -> argparse.Namespace:
        parser = _OptionParser(add_help=False, allow_abbrev=False)
        add_colocation_options(parser, "")
        return parser.parse_args(shlex.split(self.options))

    def __post_init__(self) -> None:
        if self.arguments.reference:
            raise ValueError("name the monitor's files with reference = [...], not in options")
        if not (self.stations or self.files or STATION in str(self.model)):
            raise ValueError("needs stations or files to learn from")


@dataclass(frozen=True)
class RetrainSection(Section):
    window_days: Annotated[int, within(14, 3650)] = 365
    job: tuple[JobSection, ...] = ()


@dataclass(frozen=True)
class Stored:
    """A station that the daemon has served."""

    source: Source
    has_reference: bool


@dataclass(frozen=True)
class JobList:
    config: Config
    window_days: int
    stored: dict[str, Stored]
    jobs: list[JobSection]  # each for one model file
    passed_over: dict[Path, str]  # with the reason


def plan(config: Config, config_path: Path) -> JobList:
    try:
        section = validate(RetrainSection, config.retrain, config_path.absolute().parent, "retrain")
    except UserError as error:
        raise UserError(f"{config_path}: {error}") from None
    stored = _stored_stations(config)
    jobs: dict[Path, JobSection] = {}
    for job in (each for named in section.job for each in _for_each_station(named, stored)):
        if jobs.setdefault(job.model.resolve(), job) is not job:
            raise UserError(f"{config_path}: two jobs would write {job.model}")
    passed_over = {}
    for model, served in _calibrations(config, stored).items():
        beside = tuple(name for name in served if stored[name].has_reference)
        if model.resolve() in jobs or not beside:
            continue
        if 2 * len(beside) < len(served):  # one sensor's dirt must not recalibrate a fleet
            passed_over[model] = (
                f"only {len(beside)} of its {len(served)} stations have a reference: "
                "name them in a [[retrain.job]] if they stand for the rest"
            )
        else:
            jobs[model.resolve()] = JobSection(model=model, stations=beside)
    return JobList(config, section.window_days, stored, list(jobs.values()), passed_over)


def _stored_stations(config: Config) -> dict[str, Stored]:
    if not (config.state_dir / FILE_NAME).exists():
        return {}
    rows = served_stations(config.state_dir)
    return {name: Stored(config.source_of(key), bool(referenced)) for name, key, referenced in rows}


def _calibrations(config: Config, stored: dict[str, Stored]) -> dict[Path, list[str]]:
    """Return the stations that each calibration file serves."""
    served = defaultdict(list)
    for name, station in stored.items():
        for spec in config.settings(station.source, name).calibration or ():
            if spec != EPA:
                served[Path(model_path(spec, name))].append(name)
    return served


def _for_each_station(job: JobSection, stored: dict[str, Stored]) -> list[JobSection]:
    if STATION not in str(job.model):
        return [job]

    def own(name: str) -> JobSection:
        def filled(paths: tuple[Path, ...]) -> tuple[Path, ...]:
            return tuple(Path(model_path(str(path), name)) for path in paths)

        return replace(
            job,
            model=Path(model_path(str(job.model), name)),
            stations=(name,) if name in stored or not job.files else (),
            files=filled(job.files),
            reference=filled(job.reference),
            weather=filled(job.weather),
        )

    return [own(name) for name in job.stations or stored]
