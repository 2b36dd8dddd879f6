"""What every network of public monitors offers. A new one is a subclass, and a line in `networks.py`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeVar

from msgspec import DecodeError
from msgspec.json import decode

from edgeaq.calibration.monitors import Monitor
from edgeaq.errors import UserError
from edgeaq.places import Place
from edgeaq.providers.http import host_of

Content = TypeVar("Content")
Hours = dict[int, float | None]  # µg/m³ by the hour's start; None for a value that is missing or withdrawn


class Listing(NamedTuple):
    monitor: Monitor  # with no hours. Its id starts with the network's name and a hyphen.
    last_report: int | None = None  # where the network's list tells


class UnfitMonitor(UserError):
    """A monitor that cannot serve. The message is a phrase that follows its name."""


class MonitorNetwork(ABC):
    name: ClassVar[str]  # as the config spells it
    title: ClassVar[str]
    default_url: ClassVar[str]
    needs_key: ClassVar[bool] = False
    backfill_days: ClassVar[int] = 30
    # The ages, in hours, at which an hour is read. Agencies fill in and revise their values for two days.
    read_ages: ClassVar[Sequence[int]] = range(49)

    def __init__(self, url: str | None = None, key: str = "") -> None:
        self.url = (url or self.default_url).rstrip("/")
        self.host = host_of(self.url)
        self.key = key

    @abstractmethod
    def listings(self, place: Place, time: int) -> list[Listing]:
        """Return the monitors around a place that may have hours near `time`. Further ones do no harm."""

    @abstractmethod
    def hours(self, monitor: Monitor, starts: Sequence[int]) -> Hours:
        """Return a listed monitor's values for these hours, which are in order and span a month at most."""

    def parse(self, body: bytes, kind: type[Content]) -> Content:
        try:
            return decode(body, type=kind, strict=False)
        except (DecodeError, UnicodeError, RecursionError):
            raise self.nonsense() from None

    def nonsense(self) -> UserError:
        return UserError(f"the answer from {self.host} is not what {self.title} sends")
