"""The networks of public monitors that edgeaq can fetch from, and which of them suits a place."""

from edgeaq.config.monitors import MonitorSettings
from edgeaq.errors import UserError
from edgeaq.places import Place
from edgeaq.providers.airnow import AirNow
from edgeaq.providers.network import MonitorNetwork
from edgeaq.providers.openaq import OpenAq
from edgeaq.providers.uba import Uba

NETWORKS: dict[str, type[MonitorNetwork]] = {OpenAq.name: OpenAq, AirNow.name: AirNow, Uba.name: Uba}

# Roughly where the networks that need no key have monitors: south, north, west and east, in degrees.
AREAS: dict[str, list[tuple[float, float, float, float]]] = {
    Uba.name: [
        (47.6, 54.9, 7.8, 12.9),
        (49.1, 50.4, 6.5, 7.8),
        (50.4, 51.8, 6.0, 7.8),
        (51.8, 53.8, 7.0, 7.8),
        (48.4, 49.1, 12.9, 13.6),
        (50.7, 54.7, 12.9, 14.4),
        (51.0, 52.5, 14.4, 15.0),
    ],
    AirNow.name: [(25.7, 72, -170, -52), (24.4, 25.7, -83, -80), (18.8, 22.4, -161, -154)],
}


def provider_for(place: Place) -> str:
    """Return the name of a network that needs no key and serves the place, or else OpenAQ's."""
    for name, boxes in AREAS.items():
        for south, north, west, east in boxes:
            if south <= place.latitude <= north and west <= place.longitude <= east:
                return name
    return OpenAq.name


def open_network(settings: MonitorSettings) -> MonitorNetwork:
    if settings.provider is None:
        raise UserError(f"set provider under [monitors] to one of {', '.join(NETWORKS)}")
    kind = NETWORKS[settings.provider]
    return kind(settings.url, _read_key(settings, kind.title) if kind.needs_key else "")


def _read_key(settings: MonitorSettings, title: str) -> str:
    if (path := settings.api_key_file) is None:
        raise UserError(
            f"{title} needs a free key of your own: save it in a file, and name that in api_key_file"
        )
    try:
        key = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise UserError(f"cannot read api_key_file {path}: {error.strerror}") from None
    if not (key.isascii() and key.isprintable() and len(key.split()) == 1):
        raise UserError(f"api_key_file {path} must hold your {title} key, and nothing else")
    return key
