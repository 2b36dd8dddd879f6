"""The daemon's loop: it answers the brokers' messages, and acknowledges each once its answer is safe."""

import logging
import select
import signal
import time
from collections.abc import Callable
from pathlib import Path

from paho.mqtt.client import MQTTMessage

from edgeaq import __version__
from edgeaq.config.file import load_config
from edgeaq.config.model_files import Models
from edgeaq.config.sections import Config
from edgeaq.daemon import systemd
from edgeaq.daemon.clock import Clock
from edgeaq.daemon.retained import RetainedMessages
from edgeaq.daemon.status import StatusPublisher
from edgeaq.errors import BadMessage, Fault, UserError
from edgeaq.mqtt.link import Link
from edgeaq.mqtt.links import Links
from edgeaq.mqtt.outbox import Outbox
from edgeaq.readings.arrival import Arrival
from edgeaq.stations.fleet import Fleet
from edgeaq.storage.disk_queue import DiskQueue
from edgeaq.storage.snapshots import STATIONS_PER_COMMIT, Snapshots, routine_share
from edgeaq.storage.store import Store
from edgeaq.times import MINUTE

log = logging.getLogger(__name__)

# In ticks, which are a second apart.
WATCH_MODELS_EVERY = 3
SWEEP_EVERY = MINUTE
FIRST_SWEEP = 5

CHORE_TIME = 0.002  # seconds, between two batches of readings
DRAIN_PAUSE = 0.05
PARTING_TIME = 2.0
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
NEEDS_RESTART = ("broker", "state_dir", "name", "prefix")


class Service:
    def __init__(self, config: Config, config_path: Path) -> None:
        self._config, self._config_path = config, config_path
        self._signals: set[int] = set()
        for number in (*STOP_SIGNALS, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._signals.add(number))
        self._models, self._links, self._clock = Models(config), Links(config), Clock()
        self._store = Store(config.state_dir)
        self._keeper = Snapshots(self._store, config.keep_days)
        self._fleet = Fleet(self._models.plan(), self._keeper.recall)
        output = self._links.output
        self._outbox = Outbox(output, DiskQueue(self._store, config.max_outbox), self._fleet.counts)
        self._announcer, self._reporter = RetainedMessages(config), StatusPublisher(output, config.topics)
        output.on_connected = self._on_connected
        self._keeper.restore(self._fleet)
        last_seen = max((station.state.last_seen for station in self._fleet.stations.values()), default=0.0)
        for link in self._links:
            link.last_contact = last_seen
        self._subscribe()
        self._ticks = 0
        self._swept_at = self._next_tick = time.monotonic()
        self._reload_problem: str | None = None

    def run(self) -> None:
        log.info("edgeaq %s; models: %s", __version__, ", ".join(self._models.names) or "none")
        systemd.notify("READY=1")
        while self._signals.isdisjoint(STOP_SIGNALS):
            if signal.SIGHUP in self._signals:
                self._signals.remove(signal.SIGHUP)
                self._reload()
            for link in self._links.wait(self._idle_time()):
                self._take(link, link.top_up(link.read(), self._outbox.safe))
            if self._fleet.chores:
                self._do_chores(time.monotonic() + CHORE_TIME)
            if time.monotonic() >= self._next_tick:
                self._survive(self._tick)
            self._send()
        self._stop()

    def _idle_time(self) -> float:
        seconds = 0.0 if self._fleet.chores else max(0.0, self._next_tick - time.monotonic())
        return min(seconds, DRAIN_PAUSE) if self._outbox.is_draining else seconds

    def _take(self, link: Link, messages: list[MQTTMessage]) -> None:
        if not messages:
            return
        fleet, decoders = self._fleet, self._decoders[link]
        self._clock.notice_step()
        epoch, trusted = self._clock.epoch, self._clock.doubt is None
        for message in messages:
            topic = ""
            try:
                topic = message.topic
                if topic == self._birth_topic and message.payload == b"online":
                    self._announcer.start_over(list(fleet.stations.values()))
                arrival = Arrival(
                    epoch + message.timestamp, trusted, message.retain, message.dup, link.catching_up
                )
                fleet.take(topic, bytes(message.payload), arrival, decoders)
            except (BadMessage, UnicodeDecodeError) as error:
                fleet.counts["refused"] += 1
                log.warning("refused a message on %.100s: %s", topic, error)
            except Exception:
                self._note_internal_error()
        link.release(self._outbox.safe)  # ahead of the new answers, which may bring on more readings
        first = self._outbox.accepted
        self._survive(lambda: self._outbox.put(fleet.answers()))
        link.hold(messages, answers=range(first, self._outbox.accepted))

    def _do_chores(self, until: float) -> None:
        while self._fleet.chores and time.monotonic() < until:
            self._survive(self._fleet.do_chore)
        if len(self._fleet.changes.stations) >= STATIONS_PER_COMMIT:
            self._survive(self._save)

    def _survive(self, work: Callable[[], object]) -> None:
        """The broker would send a fatal message again after every restart, so none may be fatal."""
        try:
            work()
        except Exception:
            self._note_internal_error()

    def _note_internal_error(self) -> None:
        self._fleet.counts["internal_errors"] += 1
        log.exception("an internal error cost some messages; please report it")

    def _send(self) -> None:
        self._outbox.pump()
        safe = self._outbox.safe
        for link in self._links:
            link.release(safe)
            link.flush()

    def _tick(self) -> None:
        now, fleet = time.monotonic(), self._fleet
        self._next_tick = now + 1
        self._ticks += 1
        self._clock.review()
        if self._clock.doubt is None:
            fleet.reckon_absence(time.time())
        self._links.maintain()
        if self._ticks % WATCH_MODELS_EVERY == 0 and self._models.refresh():
            self._adopt_models()
        if is_sweep := self._ticks % SWEEP_EVERY == FIRST_SWEEP:
            fleet.pass_time(now - self._swept_at, all(link.is_settled for link in self._links))
            self._swept_at = now
            self._announcer.review(list(fleet.stations.values()))
        self._save(routine_share(self._ticks, len(fleet.stations)))
        if self._links.output.connected:
            self._outbox.put(self._announcer.announce(now))
        self._outbox.tick()
        self._report(is_routine=is_sweep)
        systemd.notify("WATCHDOG=1")

    def _save(self, routine: int = 0) -> None:
        fleet = self._fleet
        changes = fleet.take_changes()
        self._keeper.save(fleet, changes, routine)
        self._announcer.note(changes.heard)
        self._outbox.put([*changes.bulletins, *self._announcer.farewells(changes)])
        if changes.dismissed:
            self._models.forget({station.name for station in changes.dismissed} - fleet.stations.keys())

    def _report(self, is_routine: bool) -> None:
        faults = self._store.faults + self._outbox.faults
        faults += [fault for link in self._links for fault in link.faults]
        for flag, reason in (("bad_clock", self._clock.doubt), ("config_refused", self._reload_problem)):
            if reason:
                faults.append(Fault(flag=flag, reason=reason))
        self._reporter.report(faults, self._fleet.counts, self._outbox.spool.unsent, is_routine)

    def _on_connected(self) -> None:
        self._reporter.start_over()
        self._report(is_routine=True)
        self._announcer.start_over(list(self._fleet.stations.values()))

    def _adopt_models(self) -> None:
        self._fleet.adopt(self._models.plan())
        self._announcer.start_over(list(self._fleet.stations.values()))

    def _reload(self) -> None:
        systemd.notify_reloading()
        try:
            config = load_config(self._config_path)
            if fixed := [key for key in NEEDS_RESTART if getattr(config, key) != getattr(self._config, key)]:
                raise UserError(f"a change of {' or '.join(fixed)} needs a restart")
            models = Models(config, previous=self._models)
            self._links.adopt(config)
        except UserError as error:
            self._reload_problem = f"the old config stays in use: {error}"
            log.error("%s", self._reload_problem)
        else:
            self._config = self._announcer.config = config
            self._models, self._reload_problem = models, None
            self._keeper.keep_days, self._outbox.spool.capacity = config.keep_days, config.max_outbox
            self._subscribe()
            self._adopt_models()
            log.info("reloaded %s", self._config_path)
        systemd.notify("READY=1")

    def _subscribe(self) -> None:
        config = self._config
        self._decoders = {link: config.decoders(link.broker) for link in self._links}
        self._birth_topic = config.birth_topic
        for link in self._links:
            topics = config.subscriptions(link.broker)
            link.subscribe(topics, earlier=self._keeper.swap_subscriptions(link.client_id, topics))

    def _stop(self) -> None:
        """Finish what has been taken in. What arrives meanwhile at QoS 1 stays with the broker."""
        systemd.notify("STOPPING=1")
        self._do_chores(float("inf"))
        self._save(routine=len(self._fleet.stations))
        output, outbox, end = self._links.output, self._outbox, time.monotonic() + PARTING_TIME
        if output.connected and output.will:
            output.publish(output.will)
        self._send()
        while output.connected and outbox.safe < outbox.accepted and time.monotonic() < end:
            select.select([output.socket], [], [], DRAIN_PAUSE)
            output.read()
            self._send()
        outbox.close()
        for link in self._links:
            link.release(outbox.safe)
            link.close()
        self._store.close()
        log.info("stopped")
