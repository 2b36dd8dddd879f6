"""What a station's and a daemon's health are told in."""

from typing import Literal

from typing_extensions import TypedDict

from edgeaq.errors import Fault

# The flags that a reading gets for how it arrived, and the faults that no single reading shows.
REASONS = {
    "bad_clock": "the reading's time, or this device's, is not credible",
    "late": "the reading's hour had closed, so it is in no mean",
    "duplicate": "a reading with this time has been counted already",
    "redelivered": "the broker sent this message again, so it may have been answered before",
    "queued": "the reading waited on its way, and its time is unknown, so it is in no mean",
    "silent": "the station has stopped sending new readings",
    "pm_missing": "the station sends other values but no PM2.5: check the PM sensor and its cable",
}


class HealthMessage(TypedDict):
    """One station's condition. It is sent when that changes, and every five minutes while readings come."""

    station: str
    state: Literal["online", "silent"]
    last_seen: str
    model: str | None
    faults: list[Fault]
    daemon: str
    """The daemon that serves it. While that one is offline, this message is not kept up."""


class StatusMessage(TypedDict, total=False):
    """One daemon's condition. Its last will holds `state` and `daemon` alone."""

    state: Literal["online", "offline"]
    daemon: str
    version: str
    faults: list[Fault]
    counts: dict[str, int]
    """Since its start: readings, and the messages that it refused, ignored or lost, by kind."""
    outbox: int
    """Messages that wait on disk for the broker."""
