"""Hands a station the hours of a reference or of monitors, each when it would have been published."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd

from edgeaq.calibration.following import Follower
from edgeaq.calibration.methods import Calibration
from edgeaq.calibration.monitors import KEPT_HOURS, Monitor, Monitors
from edgeaq.calibration.nearby import MonitorLearner
from edgeaq.errors import UserError
from edgeaq.times import HOUR

log = logging.getLogger(__name__)


class ReferenceFeed:
    def __init__(self, hours: pd.Series, delay: float) -> None:
        self.learner = Follower()
        self._waiting = deque(hours.items())
        self._delay = delay
        self.due = -inf  # when the next hour will be known

    def advance(self, time: float) -> None:
        """Deliver the hours that are known at `time`."""
        while self._waiting:
            # An hour that is stamped too early cannot have been published before it really ended.
            self.due = self._waiting[0][0] + max(self.learner.state.shift, 0) + HOUR + self._delay
            if self.due > time:
                return
            self.learner.add_reference(*self._waiting.popleft())
        self.due = inf

    def report(self) -> None:
        if shift := self.learner.state.shift:
            log.info("the reference's clock is off: %+d h was added to its times", shift // HOUR)


class MonitorFeed:
    def __init__(self, monitors: Sequence[Monitor], calibration: Calibration, delay: float) -> None:
        if calibration.target != "pm25":
            raise UserError(f"monitors calibrate PM2.5, and this model calibrates {calibration.target}")
        self.learner = MonitorLearner(Monitors(count=len(monitors)), model=calibration.name)
        self._monitors = monitors
        self._delay = delay
        self.due = -inf  # when the next hour will be known

    def advance(self, time: float) -> None:
        """Deliver the hours that are known at `time`."""
        known = time - HOUR - self._delay
        for monitor in self._monitors:
            if end := int(np.searchsorted(monitor.starts, int(known // 1), "right")):
                month = slice(max(end - KEPT_HOURS, 0), end)
                self.learner.monitors.add(
                    replace(monitor, starts=monitor.starts[month], values=monitor.values[month])
                )
        self.learner.learn()
        self.due = time + HOUR - known % HOUR

    def report(self) -> None:
        summary = self.learner.summary()
        if summary["state"] == "calibrated":
            weights = ", ".join(
                f"{each['name']} {each['weight']:.0%}" + (f" ({each['problem']})" if each["problem"] else "")
                for each in summary["monitors"]
            )
            figures = summary["gain"], summary["offset"], summary["hours"], weights
            log.info("at the end the gain is %.2f and the offset %+.1f µg/m³, from %d hours of %s", *figures)
        elif summary["state"] == "unrelated":
            log.warning("at the end, %s", self.learner.faults()[0]["reason"])
        else:
            log.warning(
                "nothing was learnt: the file shares less than a day of whole hours with the monitors"
            )


Feed = ReferenceFeed | MonitorFeed
