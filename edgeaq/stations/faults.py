"""What each flag of a reading or a station means, and which of them are faults of the station."""

from collections.abc import Iterable

from edgeaq.calibration import methods
from edgeaq.errors import Fault
from edgeaq.readings import quality
from edgeaq.stations import peers

REASONS = {
    **quality.REASONS,
    **methods.REASONS,
    **peers.REASONS,
    "bad_clock": "the reading's time, or this device's, is not credible: check the sensor's clock and zone",
    "too_old": "the reading is older than max_backlog, so it is in no mean",
    "late": "the reading's hour can no longer be changed, so it is in no mean",
    "duplicate": "a reading with this time has been counted already",
    "redelivered": "the broker sent this message again, so it may have been answered before",
    "queued": "the reading waited on its way, and its time is unknown, so it is in no mean",
    "internal_error": "an error in edgeaq cost this reading its value: please report the daemon's log",
    "silent": "the station has stopped sending new readings: check its power and its network",
    "pm_missing": "the station sends other values but no PM2.5: check the PM sensor and its cable",
    "struck_out": "the present hour is marked as invalid: `edgeaq mark` lists and undoes marks",
}

# These describe a reading, the air or a delivery. Nothing about the station needs mending.
_NO_FAULT = {
    *("uncalibrated", "following", "monitors", "outside_training", "saturated"),
    *("duplicate", "redelivered", "queued", "too_old"),
}


def faults_among(flags: Iterable[str]) -> list[Fault]:
    """Return the flags that are faults of a station, each once and with its reason."""
    known = (flag for flag in dict.fromkeys(flags) if flag in REASONS)
    return [Fault(flag=flag, reason=REASONS[flag]) for flag in known if flag not in _NO_FAULT]
