"""The stored form of what has been learned of a station from its peers."""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from edgeaq.stations.peers.comparison import Member, PeerMemory
from edgeaq.stations.peers.evidence import CONDITION
from edgeaq.stations.peers.relations import RELATION

VERSION = 1


class StoredRelation(Struct, array_like=True):
    log_gain: float
    weight: float
    scatter: float
    hours: float


class StoredCondition(Struct, array_like=True):
    hours: float
    usual_deviation: float
    usual_jump: float
    usual_peak: float
    bias: float
    last_deviation: float
    last_expected: float
    last_level: float
    recent_expected: float
    recent_level: float
    sums: tuple[float, float, float, float]  # not_responding, noisy, reads_low and reads_high
    raised: tuple[bool, bool, bool, bool]


class StoredPeers(Struct):
    installed: int
    judged: int
    condition: StoredCondition
    witnesses: list[tuple[str, int | None] | None]
    relations: list[StoredRelation]


def dump(memory: PeerMemory) -> StoredPeers:
    return StoredPeers(
        installed=memory.installed,
        judged=memory.judged,
        condition=StoredCondition(**_fields(memory.condition)),
        witnesses=[witness and (witness.name, witness.installed) for witness in memory.witnesses],
        relations=[StoredRelation(**_fields(relation)) for relation in memory.relations],
    )


def load(stored: StoredPeers) -> PeerMemory:
    return PeerMemory(
        installed=stored.installed,
        judged=stored.judged,
        condition=np.array(astuple(stored.condition), CONDITION),
        witnesses=[Member(*witness) if witness else None for witness in stored.witnesses],
        relations=np.array([astuple(relation) for relation in stored.relations], RELATION),
    )


def _fields(record: np.ndarray) -> dict:
    return {name: record[name].tolist() for name in record.dtype.names or ()}
