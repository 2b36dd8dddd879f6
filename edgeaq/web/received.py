"""The parts of the daemon's messages that the web process reads.

They are declared again here for two reasons: the modules that write the messages import NumPy, and anyone
who can publish on the broker may have left anything on these topics.
"""

from datetime import date, datetime
from typing import Annotated

from msgspec import Meta, Struct

from edgeaq.errors import Fault
from edgeaq.messages.topics import Kind

Amount = Annotated[float, Meta(ge=-1e6, le=1e6)]
Level = Annotated[int, Meta(ge=1, le=6)]
Moment = Annotated[datetime, Meta(tz=True)]
Share = Annotated[float, Meta(ge=0, le=1.01)]  # rounded shares can add up to a little more than 1


class ReceivedReading(Struct):
    time: Moment
    pm25: Amount | None = None
    pm25_low: Amount | None = None
    pm25_high: Amount | None = None
    pm25_raw: Amount | None = None
    flags: list[str] = []


class ReceivedWindow(Struct):
    advice: str
    outdoor_station: str
    outdoor_pm25: Amount


class ReceivedNow(Struct):
    time: Moment
    expires: Moment
    device: str = "online"
    pm25: Amount | None = None
    pm25_raw: Amount | None = None
    pm25_recent: Amount | None = None
    pm10_raw: Amount | None = None
    temperature: Amount | None = None
    humidity: Amount | None = None
    level: Level | None = None
    window: ReceivedWindow | None = None


class ReceivedMonitor(Struct):
    name: str
    weight: Share
    credit: str
    distance_km: Amount | None = None
    problem: str | None = None


class ReceivedCalibration(Struct):
    state: str
    hours: int
    monitors: list[ReceivedMonitor]
    gain: Amount | None = None
    offset: Amount | None = None


class ReceivedHealth(Struct):
    state: str
    last_seen: Moment
    daemon: str
    model: str | None = None
    faults: list[Fault] = []
    calibration: ReceivedCalibration | None = None


class ReceivedPeriod(Struct):
    window: str
    index: int | None = None
    label: str | None = None
    level: Level | None = None


class ReceivedIndex(Struct):
    valid_until: Moment
    scale: str
    current: ReceivedPeriod
    left_out: list[str] = []


class ReceivedAlert(Struct):
    kind: str
    subject: str
    since: Moment
    text: str


class ReceivedAlerts(Struct):
    active: list[ReceivedAlert]


class ReceivedDay(Struct):
    date: date
    lead: int
    level: Level
    category_english: str
    probabilities: Annotated[list[Share], Meta(min_length=6, max_length=6)]
    chance_polluted: Share
    pm25: Amount | None = None
    pm25_low: Amount | None = None
    pm25_high: Amount | None = None


class ReceivedScore(Struct):
    lead: int
    days: int
    hit_rate: Share
    hit_rate_persistence: Share


class ReceivedForecast(Struct):
    valid_until: Moment
    scale: str
    days: list[ReceivedDay]
    record: list[ReceivedScore] = []
    note: str | None = None
    outlook: str | None = None


class ReceivedHour(Struct):
    time: Moment
    pm25: Amount
    pm25_low: Amount
    pm25_high: Amount


class ReceivedHourly(Struct):
    valid_until: Moment
    hours: list[ReceivedHour]


class ReceivedOutlook(Struct):
    source: str | None = None


class ReceivedStatus(Struct):
    state: str
    daemon: str
    faults: list[Fault] = []
    counts: dict[str, int] = {}
    outbox: int = 0


KINDS: dict[Kind, type[Struct]] = {
    "reading": ReceivedReading,
    "now": ReceivedNow,
    "health": ReceivedHealth,
    "index": ReceivedIndex,
    "alert": ReceivedAlerts,
    "forecast": ReceivedForecast,
    "hourly": ReceivedHourly,
}
