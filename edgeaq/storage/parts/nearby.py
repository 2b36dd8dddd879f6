"""The stored form of what a station has learnt from the monitors nearby."""

from msgspec import Struct

from edgeaq.calibration.consensus import Vote
from edgeaq.calibration.nearby import NearbyState
from edgeaq.calibration.response import Response

VERSION = 1


class StoredResponse(Struct):
    gain: float
    damp: float
    offset: float
    level: float
    scatter: float
    correlation: float
    site_spread: float
    site_factor: float


class StoredNearby(Struct):
    model: str
    response: StoredResponse | None
    doubt: str | None
    votes: dict[str, tuple[float, float, str | None]]  # weight, scale and problem
    hours: int
    total: float
    fitted: int
    newest: int
    episodes: tuple[float, ...]


def dump(state: NearbyState) -> StoredNearby:
    return StoredNearby(
        model=state.model,
        doubt=state.doubt,
        hours=state.hours,
        total=state.total,
        fitted=state.fitted,
        newest=state.newest,
        episodes=state.episodes,
        response=_dump_response(state.response) if state.response else None,
        votes={name: (vote.weight, vote.scale, vote.problem) for name, vote in state.votes.items()},
    )


def load(stored: StoredNearby) -> NearbyState:
    return NearbyState(
        model=stored.model,
        doubt=stored.doubt,
        hours=stored.hours,
        total=stored.total,
        fitted=stored.fitted,
        newest=stored.newest,
        episodes=stored.episodes,
        response=_load_response(stored.response) if stored.response else None,
        votes={name: Vote(*vote) for name, vote in stored.votes.items()},
    )


def _dump_response(response: Response) -> StoredResponse:
    return StoredResponse(
        gain=response.gain,
        damp=response.damp,
        offset=response.offset,
        level=response.level,
        scatter=response.scatter,
        correlation=response.correlation,
        site_spread=response.site_spread,
        site_factor=response.site_factor,
    )


def _load_response(stored: StoredResponse) -> Response:
    return Response(
        gain=stored.gain,
        damp=stored.damp,
        offset=stored.offset,
        level=stored.level,
        scatter=stored.scatter,
        correlation=stored.correlation,
        site_spread=stored.site_spread,
        site_factor=stored.site_factor,
    )
