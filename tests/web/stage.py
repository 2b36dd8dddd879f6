"""A web process, and the stored hours and messages of made-up stations for it to show."""

import json
import re
import sys
import time
from contextlib import closing
from datetime import date, timedelta
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from edgeaq.storage.schema import upsert
from edgeaq.storage.store import Store
from edgeaq.times import HOUR
from tests.processes import Daemon, stamp

TOKEN = "the-owner-has-this-token"
AWKWARD = '=<img src=x onerror="document.title=1">/Küche\\\'\n#%+'


class Web(Daemon):
    """A running `edgeaq web`. Its config must listen on port 0, or on a free one."""

    def __init__(self, config):
        super().__init__(config, until="serving on")
        self.words = [sys.executable, "-m", "edgeaq", "web", "--config", config]
        self.log_file = config.with_suffix(".web.log")

    @property
    def url(self):
        return re.search(r"serving on (\S+)", self.log)[1]

    def ask(self, path, body=None, **headers):
        """The status and the text of the reply."""
        try:
            reply = build_opener(ProxyHandler({})).open(Request(self.url + path, body, headers), timeout=30)
        except HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.read().decode()

    def json(self, path):
        return json.loads(self.ask(path, Authorization=f"Bearer {TOKEN}")[1])


def store_hours(state_dir, station, pm25_by_start, completeness=1.0, model="ga-bp-1"):
    """Stores hours whose raw value is half as high again, and whose interval is 20% either way."""
    rows = [
        (station, start, completeness, 60, json.dumps({"pm25": 1.5 * pm25}), json.dumps({"pm25": pm25}))
        + ((0.8 * pm25, 1.2 * pm25, model, "") if model else (None, None, None, "uncalibrated"))
        for start, pm25 in pm25_by_start.items()
    ]
    with closing(Store(state_dir)) as store:
        assert store.write((upsert("hours"), rows))


def hours_before(values, end=None):
    """The values by the starts of consecutive hours, of which the last has just ended. None is a gap."""
    first = int((end or time.time()) // HOUR - len(values)) * HOUR
    return {first + number * HOUR: pm25 for number, pm25 in enumerate(values) if pm25 is not None}


def messages(pm25, age=30, level=None, faults=(), state="online", **now):
    """A station's reading, now and health, by kind."""
    moment = time.time() - age
    values = {"time": stamp(moment), "pm25": pm25, "pm25_raw": 1.5 * (pm25 or 1)}
    bounds = {"pm25_low": pm25 and 0.8 * pm25, "pm25_high": pm25 and 1.2 * pm25}
    return {
        "reading": values | bounds | {"flags": []},
        "now": values | {"expires": stamp(moment + 1500), "pm25_recent": pm25, "level": level} | now,
        "health": {
            "state": state,
            "last_seen": stamp(moment),
            "model": "ga-bp-1",
            "daemon": "home",
            "faults": [{"flag": flag, "reason": f"{flag} means that: check the cable"} for flag in faults],
        },
    }


def forecasts(today: date, age=0):
    """A station's forecast and hourly messages, by kind."""
    issued = time.time() - age
    day = {"level": 2, "category_english": "Good", "probabilities": [0.2, 0.5, 0.2, 0.1, 0, 0]}
    day |= {"chance_polluted": 0.3, "pm25": 47.0, "pm25_low": 21.0, "pm25_high": 88.0}
    hours = hours_before([40.0] * 24, issued + 24 * HOUR)
    return {
        "forecast": {
            "issued": stamp(issued),
            "valid_until": stamp(issued + 24 * HOUR),
            "scale": "cn-2026",
            "model": "auto-1",
            "days": [day | {"date": str(today + timedelta(lead)), "lead": lead} for lead in (1, 2, 3)],
            "record": [{"lead": 1, "days": 40, "hit_rate": 0.65, "hit_rate_persistence": 0.45}],
        },
        "hourly": {
            "valid_until": stamp(issued + HOUR),
            "hours": [
                {"time": stamp(start), "pm25": pm25, "pm25_low": 30, "pm25_high": 55}
                for start, pm25 in hours.items()
            ],
        },
    }


ONLINE = {"state": "online", "daemon": "home", "counts": {"readings": 7}}

AIRROHR = json.dumps(
    {"esp8266id": "1234567", "sensordatavalues": [{"value_type": "SDS_P2", "value": "7.30"}]}
).encode()
