"""The kinds of value in a config, each with its checks."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from edgeaq.quantities import check_station_name
from edgeaq.scales import SCALES
from edgeaq.times import parse_duration, parse_zone

EPA, AUTO = "epa", "auto"  # stand where the path of a model would
PORTS = {"mqtt": 1883, "mqtts": 8883}


class Section:
    """Marks a frozen dataclass whose fields are the keys of one table of the config."""


@dataclass(frozen=True)
class Check:
    """An annotation of a key. Its function returns the value to use, or raises ValueError."""

    function: Callable[..., Any]
    mode: Literal["before", "after"] = "after"  # the value has been given its type
    takes_folder: bool = False  # whether the config's folder is the function's second argument


def within(low: float, high: float = inf) -> Check:
    """Return a check that a number lies from `low` to `high`."""

    def check(number: float) -> float:
        if not low <= number <= high:
            raise ValueError(f"must be at least {low}" if high == inf else f"must be from {low} to {high}")
        return number

    return Check(check)


def _beside_config(path: Path, folder: Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111  (Path's own raises for an unknown user)


def _model_path(spec: str, folder: Path) -> str:
    return spec.lower() if spec.lower() in (EPA, AUTO) else str(_beside_config(Path(spec), folder))


def _credential(path: Path, folder: Path) -> Path:
    """Return systemd's copy of a root-only file, if there is one. Only names beside the config are unique."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and path.parent == folder and Path(credentials, path.name).exists():
        return Path(credentials, path.name)
    return path


def _seconds(duration: object) -> float:
    return inf if duration == "unlimited" else parse_duration(str(duration))


def _plain_topic(topic: str) -> str:
    if not 0 < len(topic) <= 256 or not topic.isprintable() or set(topic) & set("+#{}") or topic[0] == "$":
        raise ValueError("must be one plain topic, with no wildcard")
    return topic


def _scale(scale: str) -> str:
    if scale.lower() not in SCALES:
        raise ValueError(f"must be one of {', '.join(SCALES)}")
    return scale.lower()


def _broker_url(url: str) -> str:
    if "@" in url:
        raise ValueError("must hold no login, since it is logged: use username and password_file")
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname or parts.port == 0 or parts.path.strip("/"):
        raise ValueError("must look like mqtt://host:1883, or mqtts://host:8883 for TLS")
    return url


ONE_OR_SEVERAL = Check(lambda given: [given] if isinstance(given, str) else given, "before")

BrokerUrl = Annotated[str, Check(_broker_url)]
Latitude = Annotated[float, within(-90, 90)]
Longitude = Annotated[float, within(-180, 180)]
LocalPath = Annotated[Path, Check(_beside_config, takes_folder=True)]
ModelPath = Annotated[str, Check(_model_path, takes_folder=True)]
Name = Annotated[str, Check(check_station_name)]
ScaleName = Annotated[str, Check(_scale)]
Seconds = Annotated[float, Check(_seconds, "before")]
SecretPath = Annotated[LocalPath, Check(_credential, takes_folder=True)]
Topic = Annotated[str, Check(_plain_topic)]
ZoneName = Annotated[str, Check(lambda name: parse_zone(name).key)]
