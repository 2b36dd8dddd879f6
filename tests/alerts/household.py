"""Drives one station's watch as the daemon does, with no broker, store or clock."""

from zoneinfo import ZoneInfo

from msgspec import json

from edgeaq.messages.alert import alert_message
from edgeaq.messages.now import now_message
from edgeaq.scales import SCALES
from edgeaq.stations.watch import Conditions, Watch
from edgeaq.storage.parts import watch as stored

ZONE = ZoneInfo("Europe/Berlin")
NOON = 1_773_486_000  # on 14 March 2026 in ZONE


class Household:
    def __init__(self, scale="eu-2024", patience=900, is_indoor=False):
        self.watch = Watch(SCALES[scale], ZONE)
        self.patience, self.is_indoor = patience, is_indoor
        self.time, self.next_tick = NOON, NOON + 30
        self.flags, self.outdoor = [], None
        self.nows, self.alerts = [], []

    def send(self, *figures, every=60, delay=0, **values):
        for pm25 in figures:
            self.wait(every)
            if self.watch.hear(self.time - delay, self.time, pm25, pm25, values):
                self.review()

    def wait(self, seconds):
        end = self.time + seconds
        while self.next_tick <= end:
            self.time, self.next_tick = self.next_tick, self.next_tick + 60
            if self.watch.air.time:
                self.review()
        self.time = end

    def review(self):
        faults = [{"flag": flag, "reason": f"it is {flag}"} for flag in self.flags]
        settings = self.watch.scale, ZONE, self.is_indoor
        for event in self.watch.review(self.time, self.patience, faults, self.outdoor):
            if isinstance(event, Conditions):
                self.nows.append(now_message(event, *settings))
            else:
                self.alerts.append(alert_message("roof", event, *settings))

    def restart(self):
        old = self.watch
        self.watch = stored.load(json.decode(json.encode(stored.dump(old)), type=stored.StoredWatch))
        self.watch.configure(old.scale, old.zone, old.alert_level)

    @property
    def now(self):
        return self.nows[-1]

    @property
    def active(self):
        return [alert["subject"] for alert in self.alerts[-1]["active"]]

    @property
    def raised(self):
        """The distinct alerts so far, each as its subject and its start."""
        return {(alert["subject"], alert["since"]) for each in self.alerts for alert in each["active"]}
