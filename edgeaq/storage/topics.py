"""Remembers the topics that a broker holds for this daemon, so that those no longer in use can be removed."""

from collections.abc import Mapping

from msgspec.json import decode, encode

from edgeaq.storage.schema import is_whole, upsert
from edgeaq.storage.store import Store


def swap_topics(store: Store, topics: Mapping[str, list[str]]) -> list[str]:
    """Store the topics of each owner, such as a station, and return its earlier ones that it has no more."""
    stale, changed = [], {}
    for owner, current in topics.items():
        rows = store.read(f"SELECT content FROM topics WHERE owner = ? AND {is_whole('topics')}", owner)
        earlier = decode(rows[0][0], type=list[str]) if rows else []
        stale += [topic for topic in earlier if topic not in current]
        if rows is not None and earlier != current:
            changed[owner] = current
    if changed:
        store.write(
            (upsert("topics"), [(owner, encode(own).decode()) for owner, own in changed.items() if own]),
            ("DELETE FROM topics WHERE owner = ?", [(owner,) for owner, own in changed.items() if not own]),
        )
    return stale
