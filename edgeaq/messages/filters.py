"""MQTT topic filters, and sets of them under which no message arrives twice."""

import re
from collections.abc import Iterable
from itertools import combinations

_SHARE = re.compile(r"\$share/[^/+#]+/")


def split_share(topic: str) -> tuple[str, str]:
    """Return the `$share/GROUP/` prefix of a shared subscription, or "", and the rest of the topic."""
    prefix = match[0] if (match := _SHARE.match(topic)) else ""
    return prefix, topic[len(prefix) :]


def covers(wide: str, narrow: str) -> bool:
    """Tell whether one filter matches every topic that another does."""
    pattern = re.escape(wide).replace(r"\+", "[^/#]*").replace(r"/\#", "(/.*)?").replace(r"\#", ".*")
    return not (narrow[0] == "$" and wide[0] in "+#") and re.fullmatch(pattern, narrow) is not None


def disjoint(filters: Iterable[str]) -> list[str]:
    """Return filters that match all that these do, and of which no two match the same topic.

    A broker may send a message once for each filter that it matches, so two that overlap become a wider one.
    Raise ValueError if only one of such a pair is shared.
    """
    kept = list(dict.fromkeys(filters))
    for one, other in combinations(kept, 2):
        (share, first), (other_share, second) = split_share(one), split_share(other)
        if wider := _union(first.split("/"), second.split("/")):
            if share != other_share:
                raise ValueError(f"{one} and {other} overlap, so they need the same $share prefix")
            return disjoint([share + "/".join(wider), *(each for each in kept if each not in (one, other))])
    return kept


def _union(one: list[str], other: list[str]) -> list[str] | None:
    """Return the levels of the narrowest filter that covers both, or None if no topic matches both."""
    levels: list[str] = []
    for first, second in zip([*one, None], [*other, None], strict=False):
        if "#" in (first, second):
            return [*levels, "#"]
        if first is None or second is None:
            return levels if first is second else None
        if first != second and "+" not in (first, second):
            return None
        levels.append(first if first == second else "+")
    return levels
