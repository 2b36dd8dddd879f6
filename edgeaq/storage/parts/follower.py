"""The stored form of what a station has learnt from the reference beside it."""

from msgspec import Struct

from edgeaq.calibration.drift import Drift, Predictors
from edgeaq.calibration.following import FollowerState

VERSION = 1


class StoredDrift(Struct):
    hour: int | None
    size: float
    hours: int
    means: list[list[float]]
    covariances: list[list[list[float]]]
    misses: list[float]
    blend: list[float]


class StoredFollower(Struct):
    model: str
    hours: dict[int, tuple[float, float, float, float, float, float]]
    reference: dict[int, float]
    shift: int
    unscanned: int
    past: tuple[int, float, float, float] | None
    previous: float | None
    drift: StoredDrift


def dump(state: FollowerState) -> StoredFollower:
    return StoredFollower(
        model=state.model,
        hours={start: (*predictors,) for start, predictors in state.hours.items()},
        reference=state.reference,
        shift=state.shift,
        unscanned=state.unscanned,
        past=state.past,
        previous=state.previous,
        drift=_dump_drift(state.drift),
    )


def load(stored: StoredFollower) -> FollowerState:
    return FollowerState(
        model=stored.model,
        hours={start: Predictors(*figures) for start, figures in stored.hours.items()},
        reference=stored.reference,
        shift=stored.shift,
        unscanned=stored.unscanned,
        past=stored.past,
        previous=stored.previous,
        drift=_load_drift(stored.drift),
    )


def _dump_drift(drift: Drift) -> StoredDrift:
    return StoredDrift(
        drift.hour, drift.size, drift.hours, drift.means, drift.covariances, drift.misses, drift.blend
    )


def _load_drift(stored: StoredDrift) -> Drift:
    return Drift(
        hour=stored.hour,
        size=stored.size,
        hours=stored.hours,
        means=stored.means,
        covariances=stored.covariances,
        misses=stored.misses,
        blend=stored.blend,
    )
