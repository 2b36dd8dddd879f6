"""The faults that the daemon would have raised, had it been given a network's tables."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from tqdm import tqdm

from edgeaq.places import Place
from edgeaq.quantities import QUANTITIES, Reading
from edgeaq.readings.marks import CHANGES, UNMARKED, StationMarks
from edgeaq.readings.means import LONGEST_GAP
from edgeaq.readings.quality import Screen
from edgeaq.stations.activity import GAPS_TO_SILENCE, SILENT_AFTER
from edgeaq.stations.alerts import NO_ALERT
from edgeaq.stations.faults import faults_among
from edgeaq.stations.peers import Peers
from edgeaq.stations.stream import Stream, answers_pm25
from edgeaq.times import HOUR, MINUTE
from trainer.offline.blocks import seconds_of
from trainer.offline.streaming import averaged


class AuditedStation(NamedTuple):
    frame: pd.DataFrame  # as in a Table
    zone: ZoneInfo
    place: Place | None = None
    indoor: bool = False
    marks: StationMarks = UNMARKED


class FaultEpisode(NamedTuple):
    station: str
    fault: str
    start: float  # when it would have been raised
    end: float | None  # None while it stands


class _FaultLog:
    """Turns the successive faults of one station into episodes."""

    def __init__(self, station: str) -> None:
        self.station = station
        self.standing: dict[str, float] = {}  # since when
        self._ended: list[FaultEpisode] = []

    def note(self, time: float, faults: Collection[str]) -> None:
        for fault in [fault for fault in self.standing if fault not in faults]:
            self._ended.append(FaultEpisode(self.station, fault, self.standing.pop(fault), time))
        for fault in faults:
            self.standing.setdefault(fault, time)

    def episodes(self) -> list[FaultEpisode]:
        return [*self._ended, *(FaultEpisode(self.station, *each, None) for each in self.standing.items())]


def audit(
    stations: Mapping[str, AuditedStation], monitors: Mapping[str, AuditedStation]
) -> list[FaultEpisode]:
    """Return the stations' faults in order of their start. Each rests on the rows before it alone."""
    end = max(each.frame.index[-1].timestamp() for each in stations.values())
    episodes, means = [], {}
    for name, station in tqdm(stations.items(), "stations", delay=2, leave=False, disable=None):
        log = _FaultLog(name)
        pm25 = _screen(station, end, log)
        # A period that is struck out has been dealt with, and an export holds no values of it.
        episodes += [each for each in log.episodes() if not station.marks.strikes_out(each.start)]
        if not station.indoor:
            means[name] = _hourly_means(station, pm25)
    official = {
        name: _hourly_means(each, _screen(each, end, _FaultLog(name))) for name, each in monitors.items()
    }
    if means:
        episodes += _compare(stations, means, {name: each.to_dict() for name, each in official.items()})
    return sorted(episodes, key=lambda episode: (episode.start, episode.station, episode.fault))


def _screen(station: AuditedStation, end: float, log: _FaultLog) -> pd.Series:
    """Log the faults that single readings and silences show. Return the sound PM2.5 values by their time."""
    screen, sound, times = Screen(), {}, seconds_of(station.frame.index)
    deadlines = (times + _patience(times)).tolist()
    pm_deadline = np.inf
    for reading, time, deadline, following in zip(
        _readings(station.frame), times.tolist(), deadlines, [*times[1:].tolist(), end], strict=True
    ):
        values, flags = screen.valid_values(reading), reading.flags
        if "pm25" not in screen.faulty_names(values, time, flags, station.indoor) and "pm25" in values:
            sound[time] = values["pm25"]
        if answers_pm25(reading):
            pm_deadline = deadline
            if flags or log.standing:
                log.note(time, [each["flag"] for each in faults_among(flags) if each["flag"] not in NO_ALERT])
        elif time > pm_deadline:
            log.note(time, ["pm_missing"])
        if following > deadline:
            log.note(deadline, ["silent"])
    return pd.Series(sound.values(), np.fromiter(sound, float), float)


def _readings(frame: pd.DataFrame) -> Iterator[Reading]:
    names = [name for name in frame if name in QUANTITIES]
    for row in frame[names].to_numpy(float).tolist():
        yield Reading(
            "", None, {name: value for name, value in zip(names, row, strict=True) if value == value}
        )


def _patience(times: np.ndarray) -> np.ndarray:
    """Return the seconds of silence after each reading that are no fault, from the gaps before it."""
    gaps = pd.Series(times).diff()
    cadence = gaps[(gaps > 0) & (gaps <= LONGEST_GAP * MINUTE)].rolling(5, min_periods=1).median()
    usual = cadence.reindex(gaps.index).ffill().fillna(HOUR).to_numpy()
    return np.maximum(SILENT_AFTER, GAPS_TO_SILENCE * usual)


def _hourly_means(station: AuditedStation, pm25: pd.Series) -> pd.Series:
    """Return the PM2.5 of the complete hours that no mark spoils, by their start."""
    local = station.frame.index.tz_convert(station.zone)
    if local.minute.any() or local.second.any():  # or else the rows are hourly means already
        hours = averaged(Stream(station.zone), station.frame).hours
        means = {hour.start: hour.raw["pm25"] for hour in hours if hour.is_complete and "pm25" in hour.raw}
        pm25 = pd.Series(means.values(), list(means), float)
    pm25 = pm25.set_axis(pm25.index.astype(np.int64))
    if station.marks.marks:
        return pm25.loc[[not station.marks.spoiling(start) for start in pm25.index]]
    return pm25


def _compare(
    stations: Mapping[str, AuditedStation],
    means: Mapping[str, pd.Series],
    monitors: Mapping[str, Mapping[int, float]],
) -> list[FaultEpisode]:
    """Give `Peers` the hours as they would have closed, and return the episodes of the faults it finds."""
    peers, logs, names = Peers(), {name: _FaultLog(name) for name in means}, np.array(list(means), object)
    changes = [mark for name in means for mark in stations[name].marks.marks if mark.kind in CHANGES]
    changes.sort(key=lambda mark: -mark.start)
    for name in means:
        peers.join(name, stations[name].place)
    starts = np.concatenate([each.index for each in means.values()])
    values = np.concatenate([each.to_numpy() for each in means.values()])
    owners = np.repeat(names, [len(each) for each in means.values()])
    for start, rows in tqdm(
        pd.Series(starts).groupby(starts).indices.items(), "hours", delay=2, leave=False, disable=None
    ):
        start = int(start)
        while changes and changes[-1].start <= start:
            mark = changes.pop()
            peers.join(mark.station, stations[mark.station].place, mark.start)
            logs[mark.station].note(mark.start, ())
        for name, pm25 in zip(owners[rows], values[rows].tolist(), strict=True):
            peers.add(name, start, pm25)
        for name, hours in monitors.items():
            if start in hours:
                peers.add_monitor(name, None, {start: hours[start]})
        for name in peers.judge():
            logs[name].note(start + HOUR, list(filter(None, [peers.fault(name)])))
    return [episode for log in logs.values() for episode in log.episodes()]
