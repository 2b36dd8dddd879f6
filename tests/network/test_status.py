"""`edgeaq status`, on retained messages at a real broker."""

import json
import time

import pytest

from edgeaq.mqtt.session import Session
from edgeaq.times import HOUR
from tests.network.stores import steady
from tests.processes import stamp

LOW = {"flag": "reads_low", "reason": "check the inlet"}
MONITOR = {"id": "m", "name": "Park", "distance_km": 2.04, "weight": 1.0, "problem": None, "credit": "UBA"}
LEARNED = {"state": "calibrated", "gain": 0.714, "offset": 1.2, "hours": 300, "monitors": [MONITOR]}


@pytest.fixture
def retain(operator, broker):
    """Publishes a fleet of three, and then anything further."""
    operator.configure(broker.url, top="name = 'hub'")
    now = int(time.time())
    hours = steady(203, 40, start=(now // HOUR - 202) * HOUR)
    operator.store({"attic": hours[:100] + hours[142:], "yard": hours})
    air = {"expires": stamp(now + HOUR), "pm25": 41.26, "level": 2, "category_english": "Good"}
    with Session(operator.config.broker) as session:

        def publish(topic, content):
            session.publish(f"edgeaq/{topic}", json.dumps(content).encode(), retain=True)

        publish("daemons/hub/status", {"daemon": "hub", "state": "online"})
        for name, more in {
            "attic": {"calibration": LEARNED},
            "a\x1b[2J": {},
            "yard": {"faults": [LOW]},
        }.items():
            health = {"station": name, "state": "online", "daemon": "hub", "last_seen": "then", **more}
            publish(f"{name[:1] if more == {} else name}/health", health)
        publish("attic/now", air)
        publish("yard/now", air | {"expires": stamp(now - 60)})
        yield publish


def test_faults_come_first_and_stale_air_is_not_shown(operator, retain):
    retain("junk/health", [1, 2])
    retain("odd/health", {"station": "odd", "state": "online", "daemon": "hub", "faults": 3})
    assert operator.run("status").splitlines() == [
        "daemon hub: online",
        "",
        "STATION   STATE   PM2.5  LEVEL   UPTIME  LAST SEEN  MODEL  FAULTS",
        "yard      online  -      -       100.0%  then       -      reads_low",
        r"a\x1b[2J  online  -      -       -       then       -      -",
        "attic     online  41.3   2 Good  75.0%   then       -      -",
        "  reads_low: check the inlet",
        "",
        "STATION  CALIBRATION  GAIN  OFFSET  HOURS  MONITORS",
        "attic    calibrated   0.71  +1.2    300    Park (2.0 km, 100%)",
        "  UBA",
    ]


def test_json_holds_the_same(operator, retain):
    yard, _, attic = json.loads(operator.run("status", "--json"))["stations"]
    assert yard["faults"] == [LOW]
    assert [attic[key] for key in ("pm25", "level", "uptime", "calibration")] == [41.26, 2, 0.75, LEARNED]


def test_nothing_is_current_while_the_daemon_is_offline(operator, retain):
    retain("daemons/hub/status", {"daemon": "hub", "state": "offline"})
    stations = json.loads(operator.run("status", "--json", status=1))["stations"]
    assert {(each["state"], each["pm25"]) for each in stations} == {("unknown", None)}
