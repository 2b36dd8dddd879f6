"""Delivers the alerts that are heard on MQTT, and tells when a daemon or the broker has gone.

Each recipient is sent the difference between the alerts that are active and those that it has been told.
So nothing queues up behind a service that is down, and a restart repeats nothing.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import inf

from msgspec import DecodeError, Struct, json

from edgeaq.config.alerts import AlertSettings
from edgeaq.config.sections import Config
from edgeaq.daemon.logs import printable
from edgeaq.providers.http import ServiceError
from edgeaq.storage.atomic import write_files
from edgeaq.times import HOUR, MINUTE
from edgeaq.web.notices import Episode, HeardAlert, Notice, due_notices
from edgeaq.web.recipients import Recipient, recipients_of

log = logging.getLogger(__name__)

# Alerts that come close together are gathered, until none has come for QUIET seconds.
QUIET = 10.0
MAX_GATHERING = 2 * MINUTE
OUTAGE_AFTER = MINUTE  # longer than a restart takes
RETOLD_WITHIN = 10 * MINUTE  # by a daemon that has connected, of all its stations
FIRST_RETRY = 5.0
MAX_RETRY = 5 * MINUTE
RETRY_REFUSED = HOUR  # after a refusal that a wrong URL or token would explain
TICK = 1.0

BROKER = "The MQTT broker"
BROKER_GONE = "edgeaq cannot reach it, so there are no readings and no alerts. Check that it is running."
DAEMON_GONE = "It has stopped, so there are no readings and no alerts. See `journalctl -u edgeaq`."


class HeardAlerts(Struct):
    station: str
    active: list[HeardAlert]


class HeardStatus(Struct):
    daemon: str
    state: str


@dataclass
class Courier:
    """One recipient, and when to try it again."""

    recipient: Recipient
    pause: float = 0.0
    next_try: float = -inf


class Delivery:
    """`receive` and `set_connected` may be called from any thread, and never wait for a recipient."""

    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self._config, self._clock = config, clock
        self._settings = config.alerts or AlertSettings()
        self._couriers = [Courier(recipient) for recipient in recipients_of(self._settings)]
        self._path = config.state_dir / "web" / "told.json"
        self._told = self._load()  # by recipient, and then by episode
        self._lock = threading.Lock()
        self._heard: dict[str, list[HeardAlert]] = {}  # by station, or by what can have an outage
        self._stations: dict[str, str] = {}  # by topic
        self._removed: set[str] = set()
        self._retold_by = inf  # when all stations will have been heard from, unless they are removed
        self._gone = {BROKER: clock()}  # what is away, and since when
        self._gathering: tuple[float, float] | None = None  # when its first and its last change came
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="delivery", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def set_connected(self, is_connected: bool) -> None:
        with self._lock:
            if not is_connected:  # a broker that stops sends the wills of daemons that are still running
                self._gone.clear()
                self._retold_by = inf
            self._note_presence(BROKER, is_connected)

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        """Take a station's `alert` message or a daemon's status. Anything else on those topics is ignored."""
        with self._lock:
            try:
                if topic.endswith("/status"):
                    self._take_status(json.decode(payload, type=HeardStatus), retained)
                elif payload:
                    self._take_alerts(topic, json.decode(payload, type=HeardAlerts))
                elif station := self._stations.pop(topic, None):
                    self._heard.pop(station, None)
                    self._removed.add(station)
            except (DecodeError, UnicodeError, RecursionError):
                log.debug("ignoring a message on %s", printable(topic))

    def deliver(self) -> None:
        """Send whatever is due. The thread calls this every second."""
        with self._lock:
            now = self._clock()
            for name, since in self._gone.items():
                if now >= since + OUTAGE_AFTER and not self._heard.get(name):
                    self._heard[name] = [_outage(name, now - since)]
            self._forget_removed(now)
            if self._gathering:
                first, last = self._gathering
                if now < min(last + QUIET, first + MAX_GATHERING):
                    return
                self._gathering = None
            heard = self._heard.copy()
        for courier in self._couriers:
            if now >= courier.next_try:
                self._send_due(courier, heard)

    def _run(self) -> None:
        while not self._stopping.wait(TICK):
            try:
                self.deliver()
            except Exception:  # the thread must live on, or every later alert would be lost in silence
                log.exception("cannot deliver alerts")
                self._stopping.wait(MINUTE)

    def _take_alerts(self, topic: str, message: HeardAlerts) -> None:
        self._stations[topic] = message.station
        self._hear(message.station, [alert for alert in message.active if alert.kind in self._settings.send])

    def _take_status(self, status: HeardStatus, retained: bool) -> None:
        """Another daemon that was offline before we came may have been retired long ago."""
        is_own, is_online = status.daemon == self._config.topics.daemon, status.state == "online"
        name = "The edgeaq daemon" if is_own else f"The edgeaq daemon {status.daemon}"
        if is_own:
            self._retold_by = min(self._retold_by, self._clock() + RETOLD_WITHIN) if is_online else inf
        if is_own or is_online or not retained or name in self._heard:
            self._note_presence(name, is_online)

    def _note_presence(self, name: str, is_present: bool) -> None:
        if is_present:
            self._gone.pop(name, None)
            self._hear(name, [])
        else:
            self._gone.setdefault(name, self._clock())

    def _hear(self, name: str, alerts: list[HeardAlert]) -> None:
        if alerts != self._heard.get(name):
            now = self._clock()
            self._gathering = self._gathering[0] if self._gathering else now, now
            self._heard[name] = alerts

    def _forget_removed(self, now: float) -> None:
        """A station that was removed gets no all-clear, since nothing is known of its air."""
        if now >= self._retold_by:  # those that were removed while this process was down
            episodes = (each for own in self._told.values() for name, each in own.items() if name != "outage")
            self._removed |= {station for each in episodes for station in each.told} - self._heard.keys()
        while self._removed:
            station = self._removed.pop()
            for own in self._told.values():
                for episode in own.values():
                    episode.told.pop(station, None)
            self._save()

    def _send_due(self, courier: Courier, heard: dict[str, list[HeardAlert]]) -> None:
        episodes = self._told.setdefault(courier.recipient.name, {})
        for notice in list(due_notices(heard, episodes, time.time())):
            if self._stopping.is_set() or not self._send(courier, notice):
                return
            episodes[notice.episode] = Episode(notice.active, time.time())
            self._save()

    def _send(self, courier: Courier, notice: Notice) -> bool:
        name = courier.recipient.name
        try:
            courier.recipient.send(notice, self._name_of)
        except ServiceError as error:
            backoff = min(2 * courier.pause or FIRST_RETRY, MAX_RETRY)
            asked = min(error.retry_after or 0, RETRY_REFUSED)
            courier.pause = max(backoff, asked) if error.is_temporary else RETRY_REFUSED
            courier.next_try = self._clock() + courier.pause
            log.warning("%s: %s; trying again in %.0f s", name, error, courier.pause)
            return False
        courier.pause = 0.0
        log.info("%s: sent “%s”", name, notice.title(self._name_of))
        return True

    def _name_of(self, station: str) -> str:
        settings = self._config.station.get(station)
        return printable((settings and settings.display_name) or station)

    def _load(self) -> dict[str, dict[str, Episode]]:
        try:
            return json.decode(self._path.read_bytes(), type=dict[str, dict[str, Episode]])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            log.warning("cannot read %s, so active alerts are sent again: %s", self._path, error)
            return {}

    def _save(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_files({self._path: json.encode(self._told)})
        except OSError as error:
            log.warning("cannot write %s, so a restart would repeat alerts: %s", self._path, error.strerror)


def _outage(name: str, seconds: float) -> HeardAlert:
    start = (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat("T", "seconds")
    return HeardAlert("outage", "offline", start, BROKER_GONE if name == BROKER else DAEMON_GONE)
