"""What the daemon's config holds. The fields are its keys; `reading` fills and checks them."""

import hashlib
import os
import socket
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from edgeaq.config.alerts import AlertSettings
from edgeaq.config.monitors import MonitorSettings
from edgeaq.config.values import (
    AUTO,
    EPA,
    ONE_OR_SEVERAL,
    PORTS,
    BrokerUrl,
    Check,
    Latitude,
    LocalPath,
    Longitude,
    ModelPath,
    Name,
    ScaleName,
    Seconds,
    SecretPath,
    Section,
    Topic,
    ZoneName,
    within,
)
from edgeaq.config.web import WebSettings
from edgeaq.formats import Decoder
from edgeaq.formats.wills import WillReader, will_reader
from edgeaq.messages.filters import covers, disjoint, split_share
from edgeaq.messages.topics import Topics, escape
from edgeaq.places import Place
from edgeaq.quantities import Basis
from edgeaq.readings.arrival import MAX_BACKLOG
from edgeaq.readings.joining import MAX_AGE

STATION = "{station}"
SERVICE_STATE_DIR = Path("/var/lib/edgeaq")
NEEDS_BASIS = (
    'basis is required with calibration = "epa": the formula suits Plantower sensors alone, '
    'so state in the [[source]] whether yours sends "atmospheric" or "cf1" PM2.5'
)


def default_state_dir() -> Path:
    """The service's folder, unless a user with no right to make that is trying the daemon out."""
    is_usable = SERVICE_STATE_DIR.exists() or os.access(SERVICE_STATE_DIR.parent, os.W_OK)
    return SERVICE_STATE_DIR if is_usable else Path.home() / ".local/state/edgeaq"


@dataclass(frozen=True, kw_only=True)
class Broker(Section):
    url: BrokerUrl = "mqtt://127.0.0.1:1883"
    protocol: Annotated[Literal["3.1.1", "5"], Check(str, "before")] = "3.1.1"
    username: str | None = None
    password_file: SecretPath | None = None
    ca_file: LocalPath | None = None
    cert_file: LocalPath | None = None
    key_file: SecretPath | None = None

    def __post_init__(self) -> None:
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("certificates need a url that starts with mqtts://")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or PORTS[parts.scheme]

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def speaks_v5(self) -> bool:
        return self.protocol == "5"


@dataclass(frozen=True, kw_only=True)
class Settings(Section):
    """What a source sets for all its stations, and a [station.NAME] table for one."""

    calibration: Annotated[tuple[ModelPath, ...], ONE_OR_SEVERAL] | None = None
    forecast: ModelPath | None = None
    timezone: ZoneName | None = None
    trusted: tuple[Literal["pm10", "co", "no2", "so2", "o3"], ...] | None = None
    outlook_topic: Topic | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    indoor: bool | None = None

    def __post_init__(self) -> None:
        _check_place(self.latitude, self.longitude)

    @property
    def place(self) -> Place | None:
        if self.latitude is None or self.longitude is None:
            return None
        return Place(self.latitude, self.longitude)


@dataclass(frozen=True, kw_only=True)
class StationSettings(Settings):
    reference_topic: Topic | None = None  # never a source's: a distant monitor would erase local pollution
    follow: bool = True  # false only stores the reference, for retraining
    ignore: bool = False
    display_name: Name | None = None


@dataclass(frozen=True, kw_only=True)
class Source(Settings):
    format: Annotated[str, Check(str.lower)]
    topic: str | None = None
    broker: Broker | None = None
    device_timezone: ZoneName | None = None
    basis: Basis | None = None
    fields: dict[str, Any] | None = None
    max_age: Seconds = MAX_AGE

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.decoder  # which refuses a bad format, topic or field mapping
        if EPA in (self.calibration or ()) and not self.states_basis:
            raise ValueError(NEEDS_BASIS)

    @property
    def states_basis(self) -> bool:
        return self.basis is not None or self.format == "purpleair"

    @cached_property
    def decoder(self) -> Decoder:
        device_zone = ZoneInfo(self.device_timezone) if self.device_timezone else None
        return Decoder(self.format, self._pattern, device_zone, self.fields, self.basis)

    @cached_property
    def will_reader(self) -> WillReader | None:
        return will_reader(self.format, self._pattern)

    @property
    def subscriptions(self) -> list[str]:
        share, _ = split_share(self.topic or "")
        return [share + subscription for subscription in self.decoder.subscriptions]

    @property
    def _pattern(self) -> str | None:
        return self.topic and split_share(self.topic)[1]

    @property
    def key(self) -> str:
        """Names the source in the store."""
        login = (self.broker.url, self.broker.username) if self.broker else ()
        return " ".join(str(part) for part in (self.format, self.topic, self.fields, *login) if part)


@dataclass(frozen=True, kw_only=True)
class OutlookSettings(Section):
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    topic: Topic | None = None


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    timezone: ZoneName
    scale: ScaleName
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    state_dir: LocalPath = field(default_factory=default_state_dir)
    name: Name | None = None
    prefix: Topic = "edgeaq"
    issue_hour: Annotated[int, within(0, 23)] = 20
    home_assistant: bool = False
    home_assistant_prefix: Topic = "homeassistant"
    max_backlog: Seconds = MAX_BACKLOG
    max_stations: Annotated[int, within(1)] = 2000
    max_outbox: Annotated[int, within(1)] = 500_000
    keep_days: Annotated[int, within(30)] = 730
    broker: Broker = field(default_factory=Broker)
    source: list[Source]
    station: dict[Name, StationSettings] = field(default_factory=dict)
    outlook: OutlookSettings = field(default_factory=OutlookSettings)
    monitors: MonitorSettings | None = None
    web: WebSettings = field(default_factory=WebSettings)
    alerts: AlertSettings | None = None
    retrain: dict[str, Any] = field(default_factory=dict)  # read by `edgeaq retrain` alone

    def __post_init__(self) -> None:
        if not self.source:
            raise ValueError("at least one [[source]] is required")
        if len({source.key for source in self.source}) < len(self.source):
            raise ValueError("two sources read the same messages alike: use [station.NAME] for one station")
        for topic in self.references:
            if self.topics.is_output(topic):
                raise ValueError(f"the reference_topic {topic} is one of edgeaq's own topics")
        stated = (each.calibration or () for each in (*self.source, *self.station.values()))
        if self.monitors is None and any(AUTO in specs for specs in stated):
            raise ValueError('calibration = "auto" learns from public monitors, and needs a [monitors] table')
        _check_place(self.latitude, self.longitude)
        for broker in self.brokers:
            self.subscriptions(broker)  # which refuses topics that would bring a message twice

    @cached_property
    def topics(self) -> Topics:
        return Topics(self.prefix, self.name or _default_name(self.state_dir))

    @property
    def outlook_topic(self) -> str:
        return self.outlook.topic or f"{self.prefix}/outlook"

    @property
    def outlook_topics(self) -> set[str]:
        own = (section.outlook_topic for section in (*self.source, *self.station.values()))
        return {self.outlook_topic, *filter(None, own)}

    @property
    def birth_topic(self) -> str | None:
        """Where Home Assistant says that it has started."""
        return f"{self.home_assistant_prefix}/status" if self.home_assistant else None

    @property
    def references(self) -> dict[str, list[str]]:
        """The stations beside each monitor, by its topic."""
        beside: dict[str, list[str]] = {}
        for name, station in self.station.items():
            if station.reference_topic:
                beside.setdefault(station.reference_topic, []).append(name)
        return beside

    @property
    def brokers(self) -> list[Broker]:
        """The output broker comes first, even if no source uses it."""
        return list(dict.fromkeys([self.broker, *(source.broker or self.broker for source in self.source)]))

    def sources_on(self, broker: Broker) -> list[Source]:
        return [each for each in self.source if (each.broker or self.broker) == broker]

    def source_of(self, key: str) -> Source:
        """Return the source with this stored key or, if it has been edited since, the one most like it."""
        alike = [each for each in self.source if each.format == key.partition(" ")[0]]
        # Until its next reading tells, a station whose source has left the config has no model.
        return max(alike, key=lambda each: _likeness(each.key, key), default=None) or Source(format="json")

    def subscriptions(self, broker: Broker) -> list[str]:
        sources = self.sources_on(broker)
        readings = disjoint(topic for source in sources for topic in source.subscriptions)
        # Any of these may come twice, since a repeat changes nothing.
        others = [source.will_reader.subscription for source in sources if source.will_reader]
        if broker == self.broker:
            others += [*self.references, *sorted(self.outlook_topics), *filter(None, [self.birth_topic])]
            others += [self.topics.every_monitor] if self.monitors else []
        wide = [split_share(topic)[1] for topic in readings]
        return readings + [
            one for one in dict.fromkeys(others) if not any(covers(each, one) for each in wide)
        ]

    def settings(self, source: Source, station: str | None) -> StationSettings:
        """Return a station's settings over its source's, over the defaults. None is any unlisted station."""
        default = (EPA,) if source.format == "purpleair" else ()
        merged = StationSettings(
            calibration=default,
            timezone=self.timezone,
            trusted=(),
            outlook_topic=self.outlook_topic,
            latitude=self.latitude,
            longitude=self.longitude,
            indoor=False,
        )
        for section in (source, self.station.get(station or "")):
            stated = ((key.name, getattr(section, key.name, None)) for key in fields(StationSettings))
            merged = replace(merged, **{name: value for name, value in stated if value is not None})
        # "auto" is the default under another name, so only `wants_monitors` looks at it.
        specs = default if merged.calibration == (AUTO,) else merged.calibration or ()
        forecast = None if merged.forecast == AUTO else merged.forecast
        return replace(merged, calibration=tuple(spec for spec in specs if spec != AUTO), forecast=forecast)

    def wants_monitors(self, source: Source, station: str, has_model: bool) -> bool:
        """Tell whether monitors calibrate a station: where it says "auto", or nothing else would."""
        own = self.station.get(station)
        stated = source.calibration if own is None or own.calibration is None else own.calibration
        if self.monitors is None or stated is None:
            return self.monitors is not None
        return AUTO in stated or not (has_model or EPA in stated or stated == ())


def model_path(spec: str, station: str) -> str:
    """Return the file that a config's path names for a station. No name can lead out of its folder."""
    return spec.replace(STATION, escape(station) if station.strip(".") else station.replace(".", "%2E"))


def _check_place(latitude: float | None, longitude: float | None) -> None:
    if (latitude is None) != (longitude is None):
        raise ValueError("latitude and longitude are needed together")


def _likeness(key: str, other: str) -> tuple[bool, int]:
    return key == other, len(os.path.commonprefix([key, other]))  # noqa: RUF071  (keys are no paths)


def _default_name(state_dir: Path) -> str:
    """The broker keeps a session by name, so it must outlast restarts, yet differ between devices."""
    machine = Path("/etc/machine-id")
    identity = (machine.read_text().strip() if machine.exists() else "") or socket.gethostname()
    return hashlib.sha256(f"edgeaq {identity} {os.path.realpath(state_dir)}".encode()).hexdigest()[:10]
