"""Drives a fleet with no broker, store or clock."""

import json
from math import inf
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import Estimate
from edgeaq.formats import Decoder
from edgeaq.messages.topics import Topics
from edgeaq.readings.arrival import Arrival
from edgeaq.scales import SCALES
from edgeaq.stations.fleet import Fleet, Plan
from edgeaq.stations.station import Profile
from tests.processes import stamp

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
    def __init__(self, decoder=None, max_backlog=inf, max_stations=100, listed=(), zone=ZONE, **profile):
        self.profile = Profile(zone, SCALES["cn-2026"], **profile)
        references = {"monitor": ["roof"]} if self.profile.follows else {}
        plan = Plan(
            Topics("edgeaq", "test"),
            lambda *_: self.profile,
            listed,
            references,
            (),
            max_backlog,
            max_stations,
        )
        self.fleet = Fleet(plan)
        self.decoders = [("source", decoder or Decoder("json", "sensors/{station}"))]
        self.bulletins, self.hours = [], []

    def take(self, topic, payload, arrival):
        """The answers to one message."""
        self.fleet.take(topic, json.dumps(payload).encode(), arrival, self.decoders)
        answers = [json.loads(message.payload) for message in self.fleet.answers()]
        self._settle()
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
        self._settle()

    def published(self, kind):
        return [json.loads(message.payload) for message in self.bulletins if message.topic.endswith(kind)]

    def faults(self, station="roof"):
        return [fault["flag"] for fault in self.fleet.stations[station].health()["faults"]]

    def _settle(self):
        while self.fleet.chores:
            self.fleet.do_chore()
        changes = self.fleet.take_changes()
        self.bulletins += changes.bulletins
        self.hours += [hour for _, hour in changes.hours]
