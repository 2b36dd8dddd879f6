"""Turns a config, with the model files that it names, into the core's plan and each broker's router."""

import logging
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import UNCALIBRATED, Calibration, Trained, load_calibration
from edgeaq.config.alerts import AlertSettings
from edgeaq.config.model_files import AnyModel, ModelFile
from edgeaq.config.sections import STATION, Broker, Config, Source, StationSettings, model_path
from edgeaq.errors import Fault, UserError
from edgeaq.forecast import ForecastModel, load_forecast
from edgeaq.messages.router import Router
from edgeaq.readings.marks import UNMARKED, StationMarks
from edgeaq.scales import SCALES
from edgeaq.stations.profile import MonitorChoice, Plan, Profile

log = logging.getLogger(__name__)

HARMFUL = "the model {} lost to the raw sensor on its held-out hours: train it again, which mends that"
OUTDATED = "the model {} is of the sensor that was swapped out, and is not used: train one for the new sensor"


def router_for(config: Config, broker: Broker) -> Router:
    sources, is_output = config.sources_on(broker), broker == config.broker
    return Router(
        config.topics,
        [(source.key, source.decoder) for source in sources],
        [source.will_reader for source in sources if source.will_reader],
        config.references if is_output else {},
        config.outlook_topics if is_output else (),
    )


class Planner:
    """Raises UserError for an unusable model, unless its path holds `{station}`: that one may come later.

    It takes over the files that the `previous` one has loaded, so a reload reads only those that changed.
    """

    def __init__(self, config: Config, previous: "Planner | None" = None) -> None:
        self.marks: Mapping[str, StationMarks] = previous.marks if previous else {}
        self._config = config
        self._files: dict[tuple[str, object], ModelFile[Any]] = {}  # by path and purpose
        self._inherited: dict[tuple[str, object], ModelFile[Any]] = dict(previous._files) if previous else {}
        for source in config.source:
            for station in (None, *config.station):
                self._check(source, station)

    @property
    def model_names(self) -> list[str]:
        return [f"{file.model.name} ({file.path})" for file in self._files.values() if file.model]

    def plan(self) -> Plan:
        config = self._config
        ignored = {name for name, station in config.station.items() if station.ignore}
        monitors = config.monitors
        choice = MonitorChoice(monitors.count, monitors.pin, monitors.exclude) if monitors else None
        return Plan(
            self.profile, config.station.keys(), ignored, config.max_backlog, config.max_stations, choice
        )

    def refresh(self) -> bool:
        """Load the model files that have been replaced, and tell whether there were any."""
        changed = [file for file in self._files.values() if file.refresh()]
        for file in changed:
            if file.problem or not file.model:
                log.warning("refused a model: %s", file.problem)
            else:
                log.info("loaded %s from %s", file.model.name, file.path)
        return bool(changed)

    def profile(self, source_key: str, station: str) -> Profile:
        config = self._config
        source = config.source_of(source_key)
        settings = config.settings(source, station)
        files, forecast = self._calibrations(settings, station), self._forecast(settings, station)
        outdated = [file for file in files if self._is_of_old_sensor(file, station)]
        by_target: dict[str, Calibration] = {"pm25": UNCALIBRATED}
        by_target |= {file.model.target: file.model for file in files if file.model and file not in outdated}
        faults = [file.fault for file in (*files, forecast) if file and file.problem]
        faults += [Fault(flag="model_outdated", reason=OUTDATED.format(file.path)) for file in outdated]
        faults += self.harmful(files)
        follows = settings.follow and settings.reference_topic is not None
        wants_monitors = config.wants_monitors(source, station, isinstance(by_target["pm25"], Trained))
        return Profile(
            zone=ZoneInfo(str(settings.timezone)),
            scale=SCALES[config.scale],
            calibrations=tuple(by_target.values()),
            forecast=forecast.model if forecast else None,
            issue_hour=config.issue_hour,
            trusted=settings.trusted or (),
            follows=follows,
            is_auto=wants_monitors and not (follows or settings.indoor),
            outlook=settings.outlook_topic,
            max_age=source.max_age,
            place=settings.place,
            is_indoors=bool(settings.indoor),
            display_name=settings.display_name,
            alert_level=(config.alerts or AlertSettings()).level,
            marks=self.marks.get(station, UNMARKED),
            faults=tuple(faults),
        )

    def harmful(self, files: Collection[ModelFile[Any]] | None = None) -> list[Fault]:
        """Return a fault for each of these calibrations, or of all, that is worse than none."""
        return [
            Fault(flag="model_harmful", reason=HARMFUL.format(file.path))
            for file in (self._files.values() if files is None else files)
            if isinstance(file.model, Trained) and file.model.card.is_harmful
        ]

    def forget(self, stations: Collection[str]) -> None:
        """Let go of the files of stations that have gone, so that stray names use no memory."""
        self._files = {key: file for key, file in self._files.items() if file.station not in stations}

    def _is_of_old_sensor(self, file: ModelFile[Calibration], station: str) -> bool:
        """Tell whether a model serves this station alone, and was fitted before its sensor was swapped."""
        swapped = self.marks.get(station, UNMARKED).installed(["swap"])
        if not (swapped and isinstance(file.model, Trained)):
            return False
        named_by = [
            name for name, own in self._config.station.items() if file.path in (own.calibration or ())
        ]
        is_own = file.station == station or named_by == [station]
        return is_own and datetime.fromisoformat(file.model.card.period[1]).timestamp() <= swapped

    def _check(self, source: Source, station: str | None) -> None:
        settings = self._config.settings(source, station)
        files = self._calibrations(settings, None)
        targets = [file.model.target for file in files if file.model]
        for file in (*files, self._forecast(settings, None)):
            if file and file.problem and not file.model:
                raise UserError(file.problem)
        if len(set(targets)) < len(targets):
            paths = ", ".join(file.path for file in files)
            raise UserError(f"calibration names two models for one pollutant: {paths}")

    def _calibrations(self, settings: StationSettings, station: str | None) -> list[ModelFile[Calibration]]:
        load: Callable[[str], Calibration] = load_calibration
        files = (self._file(spec, station, "", load) for spec in settings.calibration or ())
        return [file for file in files if file]

    def _forecast(self, settings: StationSettings, station: str | None) -> ModelFile[ForecastModel] | None:
        purpose = self._config.scale, str(settings.timezone), self._config.issue_hour
        if settings.forecast is None or settings.indoor:
            return None
        return self._file(settings.forecast, station, purpose, partial(_load_forecast, *purpose))

    def _file(
        self, spec: str, station: str | None, purpose: object, load: Callable[[str], AnyModel]
    ) -> ModelFile[AnyModel] | None:
        """Return the file that `spec` names for a station. For no station, return only a shared one."""
        if station is None and STATION in spec:
            return None
        key = model_path(spec, station or ""), purpose
        if key not in self._files:
            owner = station if STATION in spec else None
            self._files[key] = self._inherited.pop(key, ModelFile(key[0], load, owner))
            self._files[key].refresh()
        return self._files[key]


def _load_forecast(scale: str, zone: str, issue_hour: int, path: str) -> ForecastModel:
    model = load_forecast(Path(path))
    try:
        model.card.check(scale, zone, issue_hour)
    except UserError as error:
        raise UserError(f"cannot use the model {path}: {error}") from None
    return model
