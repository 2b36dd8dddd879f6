"""Calibrates stations' tables as a daemon with a given config would."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from edgeaq.calibration.monitors import Monitor
from edgeaq.config.planning import Planner
from edgeaq.config.sections import Config
from edgeaq.errors import UserError
from edgeaq.storage.archive import served_stations
from trainer.offline.calibrating import calibrated_parts
from trainer.tables import Table

log = logging.getLogger(__name__)


class ConfiguredStations:
    """`monitors` gives the public monitors, on the hours of a zone."""

    def __init__(self, config: Config, delay: float, monitors: Callable[[str], Sequence[Monitor]]) -> None:
        self.config = config
        self._planner = Planner(config)
        self._delay = delay
        self._monitors = monitors

    def calibrate(self, station: str, table: Table) -> Iterator[pd.DataFrame]:
        """Return the station's PM2.5 as `calibrated_parts` does."""
        key = self._source_key(station)
        profile, source = self._planner.profile(key, station), self.config.source_of(key)
        for fault in profile.faults:
            log.warning("%s: %s", station, fault["reason"])
        monitors = self._monitors(profile.zone.key) if profile.is_auto else ()
        if profile.is_auto and not monitors:
            log.warning("%s learns from public monitors, and no --monitor FILE gives their hours", station)
        basis = table.basis or source.basis or ("atmospheric" if source.format == "purpleair" else None)
        table = replace(table, zone=profile.zone.key, basis=basis)
        reference = table if profile.follows and "reference_pm25" in table.frame else None
        return calibrated_parts(profile.calibrations[0], table, reference, self._delay, monitors)

    def _source_key(self, station: str) -> str:
        """With several sources, only the store knows which of them a station belongs to."""
        keys = [source.key for source in self.config.source]
        if len(keys) == 1:
            return keys[0]
        for name, key, _ in self._served:
            if name == station and key in keys:
                return key
        raise UserError("the store does not tell which [[source]] it belongs to: give a MODEL, not --config")

    @cached_property
    def _served(self) -> list[tuple[str, str, int]]:
        return served_stations(self.config.state_dir)
