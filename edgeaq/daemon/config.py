"""The daemon's TOML file. Paths in it are relative to its own folder."""

import hashlib
import os
import socket
import tomllib
from difflib import get_close_matches
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from edgeaq.errors import UserError
from edgeaq.formats import Decoder
from edgeaq.joining import MAX_AGE
from edgeaq.quantities import Basis
from edgeaq.scales import SCALES
from edgeaq.times import HOUR, parse_duration, parse_zone
from edgeaq.topics import MAX_NAME_LENGTH, Topics, escape

EPA = "epa"
STATION = "{station}"
PORTS = {"mqtt": 1883, "mqtts": 8883}


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _model_path(spec: str, info: ValidationInfo) -> str:
    return EPA if spec.lower() == EPA else str(_beside_config(Path(spec), info))


def _secret_path(path: Path) -> Path:
    """systemd hands a service its copy of a file that only root may read."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(credentials, path.name) if credentials and Path(credentials, path.name).exists() else path


def _zone_name(name: str) -> str:
    return parse_zone(name).key


def _seconds(duration: object) -> float:
    return inf if duration == "unlimited" else parse_duration(str(duration))


def _plain_topic(topic: str) -> str:
    if not topic or not topic.isprintable() or set(topic) & set("+#{}") or topic.startswith("$"):
        raise ValueError("must be one plain topic, with no wildcard")
    return topic


LocalPath = Annotated[Path, AfterValidator(_beside_config)]
SecretPath = Annotated[LocalPath, AfterValidator(_secret_path)]
ModelPath = Annotated[str, Field(min_length=1), AfterValidator(_model_path)]
ZoneName = Annotated[str, AfterValidator(_zone_name)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
Topic = Annotated[str, Field(max_length=256), AfterValidator(_plain_topic)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Broker(Section):
    url: str = "mqtt://127.0.0.1:1883"
    protocol: Literal["3.1.1", "5", 5] = "3.1.1"
    username: str | None = None
    password_file: SecretPath | None = None
    ca_file: LocalPath | None = None
    cert_file: LocalPath | None = None
    key_file: SecretPath | None = None

    @field_validator("url")
    @classmethod
    def _is_a_broker_url(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("must hold no login, since it is logged: use username and password_file")
        parts = urlsplit(url)
        if parts.scheme not in PORTS or not parts.hostname or parts.port == 0 or parts.path.strip("/"):
            raise ValueError("must look like mqtt://host:1883, or mqtts://host:8883 for TLS")
        return url

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("certificates need a url that starts with mqtts://")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        return self

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or PORTS[parts.scheme]

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def speaks_v5(self) -> bool:
        return str(self.protocol) == "5"


class Settings(Section):
    """What a source sets for all its stations, and a [station.NAME] table for one."""

    calibration: tuple[ModelPath, ...] | None = None  # `{station}` in a path stands for the station's name
    forecast: ModelPath | None = None
    timezone: ZoneName | None = None
    trusted: tuple[Literal["pm10", "co", "no2", "so2", "o3"], ...] | None = None
    outlook_topic: Topic | None = None

    @field_validator("calibration", mode="before")
    @classmethod
    def _one_or_several(cls, specs: object) -> object:
        return (specs,) if isinstance(specs, str) else specs


class StationSettings(Settings):
    reference_topic: Topic | None = (
        None  # never a source's setting: a distant monitor would erase local pollution
    )
    follow: bool = True  # false only stores the reference, for retraining


class Source(Settings):
    format: str
    topic: str | None = None
    broker: Broker | None = None
    device_timezone: ZoneName | None = None
    basis: Basis | None = None
    fields: dict[str, Any] = Field(default_factory=dict)
    max_age: Seconds = MAX_AGE

    @cached_property
    def decoder(self) -> Decoder:
        device_zone = ZoneInfo(self.device_timezone) if self.device_timezone else None
        return Decoder(self.format, self.topic, device_zone, self.fields or None, self.basis)

    @property
    def key(self) -> str:
        """Names the source in the store."""
        return f"{self.format} {self.topic or ''} {self.broker.url if self.broker else ''}"

    @model_validator(mode="after")
    def _can_decode(self) -> Self:
        _ = self.decoder
        return self


class Outlook(Section):
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None
    topic: Topic | None = None


class Config(Section):
    timezone: ZoneName
    scale: str
    state_dir: LocalPath = Path("/var/lib/edgeaq")
    name: Name | None = None
    prefix: Topic = "edgeaq"
    issue_hour: Annotated[int, Field(ge=0, le=23)] = 20
    home_assistant: bool = False
    home_assistant_prefix: Topic = "homeassistant"
    max_backlog: Seconds = 48 * HOUR
    max_stations: Annotated[int, Field(gt=0)] = 2000
    max_outbox: Annotated[int, Field(gt=0)] = 500_000
    keep_days: Annotated[int, Field(ge=30)] = 730
    broker: Broker = Field(default_factory=lambda: Broker())
    sources: Annotated[list[Source], Field(alias="source", min_length=1)]
    stations: Annotated[dict[Name, StationSettings], Field(alias="station", default_factory=dict)]
    outlook: Outlook = Field(default_factory=lambda: Outlook())
    retrain: dict[str, Any] = Field(default_factory=dict)  # read by `edgeaq retrain` alone

    @field_validator("scale")
    @classmethod
    def _is_a_scale(cls, scale: str) -> str:
        if scale.lower() not in SCALES:
            raise ValueError(f"must be one of {', '.join(SCALES)}")
        return scale.lower()

    @model_validator(mode="after")
    def _reads_no_output(self) -> Self:
        for name, station in self.stations.items():
            if station.reference_topic and self.topics.is_output(station.reference_topic):
                raise ValueError(f"station.{name}.reference_topic is one of edgeaq's own topics")
        return self

    @model_validator(mode="after")
    def _knows_the_basis_for_epa(self) -> Self:
        for number, source in enumerate(self.sources, 1):
            if EPA in (source.calibration or ()) and not source.basis and source.format != "purpleair":
                raise ValueError(
                    f'source[{number}].basis is required with calibration = "epa": the formula suits '
                    'Plantower sensors alone, so state whether yours sends "atmospheric" or "cf1" PM2.5'
                )
        return self

    @cached_property
    def topics(self) -> Topics:
        return Topics(self.prefix, self.name or _default_name(self.state_dir))

    @property
    def outlook_topic(self) -> str:
        return self.outlook.topic or f"{self.prefix}/outlook"

    @property
    def outlook_topics(self) -> set[str]:
        own = (section.outlook_topic for section in (*self.sources, *self.stations.values()))
        return {self.outlook_topic, *filter(None, own)}

    @property
    def birth_topic(self) -> str | None:
        """Where Home Assistant says that it has started."""
        return f"{self.home_assistant_prefix}/status" if self.home_assistant else None

    @property
    def references(self) -> dict[str, list[str]]:
        """The stations beside each monitor, by its topic."""
        beside: dict[str, list[str]] = {}
        for name, station in self.stations.items():
            if station.reference_topic:
                beside.setdefault(station.reference_topic, []).append(name)
        return beside

    @property
    def sources_by_broker(self) -> dict[Broker, list[Source]]:
        """The output broker comes first, even if no source uses it."""
        sources: dict[Broker, list[Source]] = {self.broker: []}
        for source in self.sources:
            sources.setdefault(source.broker or self.broker, []).append(source)
        return sources

    def decoders(self, broker: Broker) -> list[tuple[str, Decoder]]:
        return [(source.key, source.decoder) for source in self.sources_by_broker[broker]]

    def subscriptions(self, broker: Broker) -> list[str]:
        topics = [
            topic for source in self.sources_by_broker[broker] for topic in source.decoder.subscriptions
        ]
        if broker == self.broker:
            topics += [*self.references, *sorted(self.outlook_topics), *filter(None, [self.birth_topic])]
        return list(dict.fromkeys(topics))

    def settings(self, source: Source, station: str | None) -> StationSettings:
        """A station's own settings over its source's, over the defaults. None is any unlisted station."""
        merged: dict[str, Any] = {
            "calibration": (EPA,) if source.format == "purpleair" else (),
            "timezone": self.timezone,
            "trusted": (),
            "outlook_topic": self.outlook_topic,
        }
        for section in (source, self.stations.get(station or "")):
            for key in StationSettings.model_fields:
                if (value := getattr(section, key, None)) is not None:
                    merged[key] = value
        return StationSettings.model_construct(**merged)


def model_path(spec: str, station: str) -> str:
    """The file that a config's path names for a station. No name can lead out of its folder."""
    return spec.replace(STATION, escape(station) if station.strip(".") else station.replace(".", "%2E"))


def _default_name(state_dir: Path) -> str:
    """The broker keeps a session by name, so it must outlast restarts, yet differ between devices."""
    machine = Path("/etc/machine-id")
    identity = (machine.read_text().strip() if machine.exists() else "") or socket.gethostname()
    return hashlib.sha256(f"edgeaq {identity} {os.path.normpath(state_dir)}".encode()).hexdigest()[:10]


def parse_config(table: dict[str, Any], folder: Path) -> Config:
    return Config.model_validate(table, context=folder)


def load_config(path: Path) -> Config:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        return parse_config(table, path.absolute().parent)
    except OSError as error:
        raise UserError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, which TOML requires: save it again as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise UserError(f"{path}: {'; '.join(map(explain, error.errors()))}") from None


def explain(error: ErrorDetails) -> str:
    """One fault with its key, and never its value, which may be a password."""
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(
        "."
    )
    if error["type"] == "missing":
        return f"{key} is required"
    if error["type"] == "extra_forbidden":
        return f"{key} is not a setting{_hint(str(error['loc'][-1]))}"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}".lstrip(": ")


def _hint(key: str) -> str:
    homes: dict[str, type[Section]] = {
        "at the top, above every table": Config,
        "under [broker]": Broker,
        "under [[source]]": Source,
        "under [station.NAME]": StationSettings,
        "under [outlook]": Outlook,
    }
    known = {
        field.alias or name: home
        for home, kind in reversed(homes.items())
        for name, field in kind.model_fields.items()
    }
    if key in known:
        return f" here: it belongs {known[key]}"
    return "".join(f" (did you mean {match}?)" for match in get_close_matches(key.lower(), known, 1))
