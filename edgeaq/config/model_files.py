"""Loads the models that a config names, and notices when their files are replaced."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import UNCALIBRATED, Calibration, load_calibration
from edgeaq.config.sections import STATION, Config, Source, model_path
from edgeaq.errors import Fault, UserError
from edgeaq.forecast import ForecastModel, load_forecast
from edgeaq.scales import SCALES
from edgeaq.stations.fleet import Plan
from edgeaq.stations.station import Profile

log = logging.getLogger(__name__)


@dataclass
class Slot:
    """One model file. It keeps its last good model when a bad one takes the file's place."""

    path: str
    load: Callable[[str], Any]
    station: str | None  # the only one that it serves
    model: Any = None
    problem: str | None = None
    signature: object = ()

    @property
    def fault(self) -> Fault:
        return Fault(flag="model_refused" if self.signature else "model_missing", reason=str(self.problem))

    def refresh(self) -> bool:
        """Load the file if it has changed, and say whether it had."""
        signature = _signature(Path(self.path))
        if signature == self.signature:
            return False
        self.signature = signature
        try:
            self.model, self.problem = self.load(self.path), None
        except UserError as error:
            self.problem = f"{error}; {self.model.name} stays in use" if self.model else str(error)
        return True


class Models:
    """Raises UserError for an unusable model, unless its path holds `{station}`: that one may come later."""

    def __init__(self, config: Config, previous: "Models | None" = None) -> None:
        self._config = config
        self._sources = {source.key: source for source in config.source}
        self._slots: dict[tuple[str, str], Slot] = {}
        # Until a good file replaces it, a model outlasts a reload that leaves its purpose alone.
        self._inherited = previous._in_use() if previous and previous._purpose == self._purpose else {}
        for source in config.source:
            for station in (None, *config.station):
                self._check(source, station)

    @property
    def names(self) -> list[str]:
        return [f"{slot.model.name} ({slot.path})" for slot in self._slots.values() if slot.model]

    def plan(self) -> Plan:
        config = self._config
        return Plan(
            config.topics,
            self.profile,
            config.station.keys(),
            config.references,
            config.outlook_topics,
            config.max_backlog,
            config.max_stations,
            {name for name, station in config.station.items() if station.ignore},
        )

    def refresh(self) -> bool:
        changed = [slot for slot in self._slots.values() if slot.refresh()]
        for slot in changed:
            if slot.problem:
                log.warning("refused a model: %s", slot.problem)
            else:
                log.info("loaded %s from %s", slot.model.name, slot.path)
        return bool(changed)

    def profile(self, source_key: str, station: str) -> Profile:
        config = self._config
        # Until its next reading tells, a station whose source has left the config has no model.
        source = self._sources.get(source_key) or Source(format="json")
        settings = config.settings(source, station)
        zone = str(settings.timezone)
        slots = [self._calibration(spec, station) for spec in settings.calibration or ()]
        forecast = self._forecast(settings.forecast, station, zone) if settings.forecast else None
        by_target: dict[str, Calibration] = {"pm25": UNCALIBRATED}
        by_target |= {slot.model.target: slot.model for slot in slots if slot.model}
        return Profile(
            zone=ZoneInfo(zone),
            scale=SCALES[config.scale],
            calibrations=tuple(by_target.values()),
            forecast=forecast.model if forecast else None,
            issue_hour=config.issue_hour,
            trusted=settings.trusted or (),
            follows=settings.follow and settings.reference_topic is not None,
            outlook_topic=settings.outlook_topic,
            max_age=source.max_age,
            faults=tuple(slot.fault for slot in (*slots, forecast) if slot and slot.problem),
        )

    def forget(self, stations: Collection[str]) -> None:
        """Let go of the files of stations that have gone, so that stray names use no memory."""
        self._slots = {key: slot for key, slot in self._slots.items() if slot.station not in stations}

    @property
    def _purpose(self) -> object:
        return self._config.scale, self._config.issue_hour

    def _in_use(self) -> dict[tuple[str, str], Any]:
        return {key: slot.model for key, slot in self._slots.items()}

    def _check(self, source: Source, station: str | None) -> None:
        settings = self._config.settings(source, station)
        specs = [spec for spec in settings.calibration or () if STATION not in spec]
        slots = [self._calibration(spec, "") for spec in specs]
        targets = [slot.model.target for slot in slots if slot.model]
        if settings.forecast and STATION not in settings.forecast:
            slots.append(self._forecast(settings.forecast, "", str(settings.timezone)))
        if problem := next((slot.problem for slot in slots if slot.problem), None):
            raise UserError(problem)
        if len(set(targets)) < len(targets):
            raise UserError(f"calibration names two models for one pollutant: {', '.join(specs)}")

    def _calibration(self, spec: str, station: str) -> Slot:
        return self._slot(spec, station, "", load_calibration)

    def _forecast(self, spec: str, station: str, zone: str) -> Slot:
        return self._slot(spec, station, zone, lambda path: self._load_forecast(Path(path), zone))

    def _slot(self, spec: str, station: str, zone: str, load: Callable[[str], Any]) -> Slot:
        path = model_path(spec, station)
        if (path, zone) not in self._slots:
            owner = station if STATION in spec else None
            self._slots[path, zone] = Slot(path, load, owner, self._inherited.pop((path, zone), None))
            self._slots[path, zone].refresh()
        return self._slots[path, zone]

    def _load_forecast(self, path: Path, zone: str) -> ForecastModel:
        model = load_forecast(path)
        try:
            model.card.check(self._config.scale, zone, self._config.issue_hour)
        except UserError as error:
            raise UserError(f"cannot use the model {path}: {error}") from None
        return model


def _signature(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
