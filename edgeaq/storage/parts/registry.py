"""Turns any part of a station's state into JSON and back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from edgeaq.stations.station import Part
from edgeaq.storage.parts import follower, forecast, nearby, peers, station, watch


class Form(NamedTuple):
    version: int
    stored: type[msgspec.Struct]
    dump: Callable[[Any], msgspec.Struct]
    load: Callable[[Any], Any]


FORMS = {
    kind: Form(module.VERSION, stored, module.dump, module.load)
    for kind, module, stored in (
        ("station", station, station.StoredStation),
        ("forecast", forecast, forecast.StoredForecast),
        ("follower", follower, follower.StoredFollower),
        ("nearby", nearby, nearby.StoredNearby),
        ("watch", watch, watch.StoredWatch),
        ("peers", peers, peers.StoredPeers),
    )
}


def encode_part(part: Part) -> tuple[int, str]:
    """Return the version of a part's stored form, and its JSON."""
    form = FORMS[part.kind]
    return form.version, msgspec.json.encode(form.dump(part.state)).decode()


def decode_part(kind: str, name: str, version: int, content: str) -> Part:
    """Return the live part, or raise an exception if the content cannot be read."""
    form = FORMS[kind]
    if version != form.version:
        raise ValueError(f"it has version {version}, not {form.version}")
    return Part(kind, name, form.load(msgspec.json.decode(content, type=form.stored)))
