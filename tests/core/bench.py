"""Drives a fleet with no broker or clock."""

import json
from math import inf
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import Estimate
from edgeaq.formats import Decoder
from edgeaq.messages.render import Renderer
from edgeaq.messages.router import Router
from edgeaq.messages.topics import Topics
from edgeaq.readings.arrival import Arrival
from edgeaq.scales import SCALES
from edgeaq.stations.fleet import Fleet
from edgeaq.stations.profile import MonitorChoice, Plan, Profile
from edgeaq.storage.snapshots import Snapshots
from tests.processes import stamp

TOPICS = Topics("edgeaq", "test")
ZONE = ZoneInfo("Asia/Shanghai")
MIDNIGHT = 1_780_243_200  # 2026-06-01 in ZONE


class Halving:
    """A calibration that shows which inputs it was given."""

    name = "halving"

    def __init__(self, target="pm25", basis=None):
        self.target, self.basis, self.seen = target, basis, []

    def row(self, inputs, basis, recent):
        self.seen.append(inputs)
        return [inputs[self.target]]

    def estimate(self, rows):
        return [Estimate(value / 2, value / 4, value, ()) for (value,) in rows]


class Bench:
    """With a `store` it restores its fleet from there, and saves it as the daemon does."""

    def __init__(
        self, decoder=None, max_backlog=inf, max_stations=100, listed=(), zone=ZONE, store=None, **profile
    ):
        self.profile = Profile(zone, SCALES["cn-2026"], **profile)
        monitors = MonitorChoice(5) if self.profile.is_auto else None
        plan = Plan(lambda *_: self.profile, listed, (), max_backlog, max_stations, monitors)
        self.snapshots = store and Snapshots(store, keep_days=30)
        self.fleet = Fleet(plan, store and self.snapshots.archive)
        if store:
            self.snapshots.restore(self.fleet)
        references = {"monitor": ["roof"]} if self.profile.follows else {}
        self.router = Router(
            TOPICS, [("json", decoder or Decoder("json", "sensors/{station}"))], (), references
        )
        self.renderer = Renderer(TOPICS)
        self.retained, self.hours = [], []

    def take(self, topic, payload, arrival):
        """The answers to one message."""
        self.router.route(topic, json.dumps(payload).encode(), arrival, self.fleet)
        answers = [
            json.loads(message.payload) for message in self.renderer.answers(self.fleet.take_answers())
        ]
        self.settle()
        return answers

    def send(self, time, station="roof", arrival=None, **values):
        """The answer to a reading with this stamp, which arrives on time unless told otherwise."""
        payload = values if time is None else {"time": stamp(time), **values}
        return next(iter(self.take(f"sensors/{station}", payload, arrival or Arrival(time))), None)

    def fill(self, start, hours, pm25=30, step=600, **values):
        for number, time in enumerate(range(start, start + hours * 3600, step)):
            self.send(time, pm25=pm25 + (-1) ** number, **values)

    def wait(self, seconds):
        self.fleet.pass_time(seconds)
        self.settle()

    def published(self, kind):
        return [json.loads(message.payload) for message in self.retained if message.topic.endswith(kind)]

    def faults(self, station="roof"):
        return [fault["flag"] for fault in self.fleet.stations[station].faults()]

    def last_hours(self):
        """The last word on each hour, by its number from MIDNIGHT."""
        hours = {(hour.start - MIDNIGHT) // 3600: hour for hour in self.hours}
        return {number: hour for number, hour in sorted(hours.items()) if not hour.is_empty}

    def means(self):
        return {number: hour.raw.get("pm25") for number, hour in self.last_hours().items()}

    def settle(self, routine=0):
        while self.fleet.reports_due:
            self.fleet.report_next()
        changes = self.fleet.take_changes()
        if self.snapshots:
            self.snapshots.save(self.fleet, changes, routine)
        self.retained += self.renderer.events(changes.events)
        self.hours += [hour for _, hour in changes.hours]
