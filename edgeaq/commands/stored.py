"""The stations that a config's store knows, for the commands that select among them."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from zoneinfo import ZoneInfo

from edgeaq.config.sections import Config, StationSettings
from edgeaq.errors import UserError
from edgeaq.storage.queries import extents, source_keys
from edgeaq.storage.reader import read_only
from edgeaq.storage.schema import FILE_NAME


def station_settings(config: Config, names: Iterable[str]) -> dict[str, StationSettings]:
    """Return each station's settings, over those of the source that the store says it came from."""
    keys = {}
    if (config.state_dir / FILE_NAME).exists():
        with read_only(config.state_dir) as database:
            keys = source_keys(database)
    unknown = config.source[0].key if len(config.source) == 1 else ""
    return {name: config.settings(config.source_of(keys.get(name) or unknown), name) for name in names}


def station_zones(config: Config) -> dict[str, ZoneInfo]:
    """Return the store's stations in order of name, each with its time zone."""
    with read_only(config.state_dir) as database:
        names = {*extents(database), *source_keys(database)}
    return {
        name: ZoneInfo(str(own.timezone)) for name, own in station_settings(config, sorted(names)).items()
    }


def selected(wanted: Sequence[str], known: Collection[str]) -> Collection[str]:
    """Return the wanted stations, or all if none is named. A name that is not known raises UserError."""
    for name in wanted:
        if name not in known:
            nearest = ", ".join(map(repr, get_close_matches(name, known, n=5, cutoff=0))) or "none"
            raise UserError(f"the store has no station {name!r}; the nearest names are: {nearest}")
    return dict.fromkeys(wanted) or known
