"""The daemon's loop: it answers the brokers' messages, and acknowledges each once its answer is safe."""

import logging
import select
import signal
import time
from collections.abc import Callable
from functools import cache
from math import inf
from pathlib import Path

from paho.mqtt.client import MQTTMessage

from edgeaq import __version__
from edgeaq.config.file import load_config
from edgeaq.config.planning import Planner, router_for
from edgeaq.config.sections import Config
from edgeaq.daemon import systemd
from edgeaq.daemon.clock import Clock
from edgeaq.daemon.retained import STATIONS_PER_TICK, RetainedMessages
from edgeaq.daemon.state import DurableFleet
from edgeaq.daemon.status import StatusPublisher
from edgeaq.errors import BadMessage, Fault, UserError
from edgeaq.messages.render import Renderer
from edgeaq.mqtt.link import Link
from edgeaq.mqtt.links import Links
from edgeaq.mqtt.outbox import Outbox
from edgeaq.mqtt.uptime import Uptime
from edgeaq.readings.arrival import Arrival
from edgeaq.stations.fleet import Changes, Listening
from edgeaq.storage.disk_queue import DiskQueue
from edgeaq.storage.snapshots import STATIONS_PER_COMMIT
from edgeaq.storage.topics import swap_topics
from edgeaq.times import MINUTE

log = logging.getLogger(__name__)

# In ticks, which are a second apart. A sweep lets time pass for every station.
WATCH_FILES_EVERY = 3
SWEEP_EVERY = MINUTE
FIRST_SWEEP = 5

REPORT_TIME = 0.002  # seconds for indices and forecasts, between two batches of readings
DRAIN_PAUSE = 0.05  # seconds between two sends from the disk queue
FLUSH_TIME = 2.0  # seconds for the broker to take the last messages at a stop
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
NEEDS_RESTART = ("broker", "state_dir", "name", "prefix")


class Service:
    def __init__(self, config: Config, config_path: Path) -> None:
        self._config, self._config_path = config, config_path
        self._signals: set[int] = set()
        for number in (*STOP_SIGNALS, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._signals.add(number))
        planner, self._links, self._clock = Planner(config), Links(config), Clock()
        self._state = DurableFleet(config, planner, self._note_internal_error)
        fleet = self._fleet = self._state.fleet
        output, store = self._links.output, self._state.store
        self._renderer = Renderer(config.topics)
        self._outbox = Outbox(output, DiskQueue(store, config.max_outbox), fleet.counts)
        self._retained = RetainedMessages(config, fleet, store, self._renderer)
        self._outbox.put(self._retained.clear_old_status())
        self._status = StatusPublisher(output, config.topics)
        output.on_connected = self._on_connected
        last_seen = max((station.activity.last_seen for station in fleet.stations.values()), default=0.0)
        for link in self._links:
            link.uptime.last_contact = last_seen
        self._subscribe()
        self._ticks = 0
        self._swept_at = self._next_tick = time.monotonic()
        self._reload_problem: str | None = None

    def run(self) -> None:
        log.info("edgeaq %s; models: %s", __version__, ", ".join(self._state.planner.model_names) or "none")
        systemd.notify("READY=1")
        while self._signals.isdisjoint(STOP_SIGNALS):
            if signal.SIGHUP in self._signals:
                self._signals.remove(signal.SIGHUP)
                self._reload()
            for link in self._links.wait(self._idle_time()):
                if messages := link.top_up(link.read(), self._outbox.safe):
                    self._answer(link, messages)
            if self._fleet.reports_due:
                self._guarded(lambda: self._report(time.monotonic() + REPORT_TIME))
            if time.monotonic() >= self._next_tick:
                self._guarded(self._tick)
            self._send()
        self._stop()

    def _idle_time(self) -> float:
        seconds = 0.0 if self._fleet.reports_due else max(0.0, self._next_tick - time.monotonic())
        return min(seconds, DRAIN_PAUSE) if self._outbox.is_draining else seconds

    def _answer(self, link: Link, messages: list[MQTTMessage]) -> None:
        """Give a batch to the fleet, queue the answers, and hold back the batch's acknowledgements."""
        fleet, route, outbox, clock = self._fleet, self._routers[link].route, self._outbox, self._clock
        if clock.has_stepped():
            self._guarded(self._review_clock)
        epoch, state, is_queued = clock.epoch, clock.state, link.uptime.is_catching_up
        for message in messages:
            topic = ""
            try:
                topic = message.topic
                if topic == self._birth_topic and message.payload == b"online":
                    self._retained.start_over()
                arrival = Arrival(epoch + message.timestamp, state, message.retain, message.dup, is_queued)
                route(topic, bytes(message.payload), arrival, fleet)
            except (BadMessage, UnicodeDecodeError) as error:
                fleet.counts["refused"] += 1
                log.warning("refused a message on %.100s: %s", topic, error)
            except Exception as error:
                self._note_internal_error(error)
        link.release(outbox.safe)  # ahead of the new answers, which may bring on more readings
        first, answers = outbox.accepted, fleet.take_answers()
        self._state.journal_samples()
        outbox.put(self._renderer.answers(answers, self._note_internal_error))
        link.hold(messages, answers=range(first, outbox.accepted))

    def _report(self, until: float) -> None:
        while self._fleet.reports_due and time.monotonic() < until:
            self._fleet.report_next()
        changes = self._fleet.changes
        if max(len(changes.to_save), len(changes.hours)) >= STATIONS_PER_COMMIT:
            self._publish(self._state.save())

    def _guarded(self, work: Callable[[], object]) -> None:
        """Do the work, and only log its error: the broker would send a fatal message after every restart."""
        try:
            work()
        except Exception as error:
            self._note_internal_error(error)

    def _note_internal_error(self, error: Exception) -> None:
        self._fleet.counts["internal_errors"] += 1
        log.error("an internal error cost a value or a message; please report it", exc_info=error)

    def _send(self) -> None:
        self._outbox.pump()
        # With several brokers, one's acknowledgement may be what another's readings wait for.
        safe, may_doze = self._outbox.safe, self._outbox.is_clear and len(self._links) == 1
        for link in self._links:
            link.release(safe)
            link.doze(may_doze and not self._signals)
            link.flush()

    def _tick(self) -> None:
        now, fleet = time.monotonic(), self._fleet
        self._next_tick = now + 1
        self._ticks += 1
        systemd.notify("WATCHDOG=1")
        self._review_clock()
        self._links.maintain()
        if self._ticks % WATCH_FILES_EVERY == 0 and self._state.refresh_files():
            self._retained.start_over()
        if is_sweep := self._ticks % SWEEP_EVERY == FIRST_SWEEP:
            fleet.pass_time(now - self._swept_at, self._sources_where(lambda up: up.is_settled))
            self._swept_at = now
            self._retained.review(fleet.stations.values())
        if self._clock.doubt is None:
            fleet.review(time.time(), STATIONS_PER_TICK, self._sources_where(lambda up: up.is_current))
        self._publish(self._state.tick(self._ticks))
        if self._links.output.uptime.is_connected:
            self._outbox.put(self._retained.next_messages(now))
        self._outbox.tick()
        self._publish_status(is_routine=is_sweep)

    def _review_clock(self) -> None:
        if correction := self._clock.review():
            log.warning("the clock was %d s behind: undated readings are refiled", correction.seconds)
            self._fleet.correct_clock(*correction)
        if self._clock.doubt is None:
            self._state.add_downtime(time.time())

    def _sources_where(self, holds: Callable[[Uptime], bool]) -> Listening:
        """Judge each source by its own broker's link, so that a broker's absence holds up no other's."""
        config = self._config
        brokers = {link.dialler.broker for link in self._links if holds(link.uptime)}
        return cache(lambda key: (config.source_of(key).broker or config.broker) in brokers)

    def _publish(self, changes: Changes) -> None:
        self._retained.note_heard(changes.heard)
        self._retained.review(station for station, _ in changes.events)
        self._outbox.put(self._renderer.events(changes.events, self._note_internal_error))
        self._outbox.put(self._retained.clear(changes.evicted))

    def _publish_status(self, is_routine: bool) -> None:
        faults = self._state.faults + self._outbox.faults
        faults += [fault for link in self._links for fault in link.faults]
        for flag, reason in (("bad_clock", self._clock.doubt), ("config_refused", self._reload_problem)):
            if reason:
                faults.append(Fault(flag=flag, reason=reason))
        self._status.publish(faults, self._fleet.counts, self._outbox.disk.unsent, is_routine)

    def _on_connected(self) -> None:
        self._status.start_over()
        self._publish_status(is_routine=True)
        self._retained.start_over()

    def _reload(self) -> None:
        systemd.notify_reloading()
        try:
            config = load_config(self._config_path)
            if fixed := [key for key in NEEDS_RESTART if getattr(config, key) != getattr(self._config, key)]:
                raise UserError(f"a change of {' or '.join(fixed)} needs a restart")
            planner = Planner(config, previous=self._state.planner)
            self._links.adopt(config)
        except UserError as error:
            self._reload_problem = f"the old config stays in use: {error}"
            log.error("%s", self._reload_problem)
        else:
            self._config = self._retained.config = config
            self._reload_problem, self._outbox.disk.capacity = None, config.max_outbox
            self._subscribe()
            self._state.adopt(config, planner)
            self._retained.start_over()
            log.info("reloaded %s", self._config_path)
        systemd.notify("READY=1")

    def _subscribe(self) -> None:
        config = self._config
        self._routers = {link: router_for(config, link.dialler.broker) for link in self._links}
        self._birth_topic = config.birth_topic
        for link in self._links:
            topics, owner = (
                config.subscriptions(link.dialler.broker),
                f"subscriptions {link.dialler.client_id}",
            )
            link.subscribe(topics, earlier=swap_topics(self._state.store, {owner: topics}))

    def _stop(self) -> None:
        """Finish what has been taken in. What arrives meanwhile at QoS 1 stays with the broker."""
        systemd.notify("STOPPING=1")
        self._fleet.pass_time(0.0, listens_to=lambda source: False)
        self._report(inf)
        self._publish(self._state.save_all())
        output, outbox, end = self._links.output, self._outbox, time.monotonic() + FLUSH_TIME
        if output.uptime.is_connected and output.dialler.will:
            output.publish(output.dialler.will)
        self._send()
        while output.uptime.is_connected and outbox.safe < outbox.accepted and time.monotonic() < end:
            select.select([output.socket], [], [], 0 if output.has_buffered else DRAIN_PAUSE)
            output.read()
            self._send()
        outbox.close()
        for link in self._links:
            link.release(outbox.safe)
            link.close()
        self._state.store.close()
        log.info("stopped")
