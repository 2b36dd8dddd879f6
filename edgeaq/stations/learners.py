"""What a station learns of its own errors, from a reference beside it or from monitors nearby."""

from collections.abc import Callable, Iterable

from edgeaq.calibration.following import Follower
from edgeaq.calibration.monitors import Monitors
from edgeaq.calibration.nearby import MonitorLearner
from edgeaq.quantities import Basis, Values
from edgeaq.readings.means import Hour
from edgeaq.stations.profile import Profile
from edgeaq.stations.stream import Corrector


class Learners:
    """Each sensor and place has learners of its own, by name, and those not in use are kept.

    So neither a mistake in the config nor a swap that is undone costs what has been learnt.
    """

    def __init__(self, monitors: Monitors, profile: Profile) -> None:
        self.followers: dict[str, Follower] = {}
        self.nearby: dict[str, MonitorLearner] = {}
        self.auto: MonitorLearner | None = None  # the one in use
        self.basis: Basis | None = None  # of the station's readings
        self._monitors, self._profile = monitors, profile
        self._recalled_for: object = None

    def configure(self, profile: Profile) -> dict[str, Corrector]:
        """Go on by this profile, and return the corrector of each target."""
        self._profile, self.auto = profile, None
        if profile.is_auto:
            auto = self.auto = self.monitor_learner(self._name("pm25"))
            auto.place, auto.model = profile.place, profile.calibrations[0].name
            return {"pm25": auto}
        correctors: dict[str, Corrector] = {}
        for calibration in profile.calibrations if profile.follows else ():
            follower = correctors[calibration.target] = self.follower(self._name(calibration.target))
            follower.model = calibration.name
        return correctors

    def follower(self, name: str) -> Follower:
        return self.followers.get(name) or self.followers.setdefault(name, Follower())

    def monitor_learner(self, name: str) -> MonitorLearner:
        return self.nearby.get(name) or self.nearby.setdefault(name, MonitorLearner(self._monitors))

    def take_reference(self, start: int, values: Values) -> None:
        profile = self._profile
        if profile.follows and profile.marks.is_current(start):
            for target in values.keys() & {calibration.target for calibration in profile.calibrations}:
                self.follower(self._name(target)).add_reference(start, values[target])

    def learn(self, recall: Callable[[], Iterable[Hour]]) -> None:
        """Learn from the monitors' new hours. `recall` gives the station's own, which are read once."""
        calibration, marks = self._profile.calibrations[0], self._profile.marks
        if self.auto is None or (calibration.name == "epa" and self.basis is None):
            return
        if self._recalled_for != (wanted := (self.auto, calibration.name, marks)):
            usable = (hour for hour in recall() if marks.is_current(hour.start))
            self.auto.recall(
                (hour for hour in usable if "saturated" not in hour.flags), calibration, self.basis
            )
            self._recalled_for = wanted
        self.auto.learn()

    def recall_again(self) -> None:
        self._recalled_for = None

    def _name(self, target: str) -> str:
        installed = self._profile.marks.installed()
        return f"{target} since {installed}" if installed else target
