"""The promises of docs/reliability.md, with real processes."""

import math
import random
import re
import signal
import socket
import time

import pytest

from edgeaq.calibration.monitors import Monitor
from edgeaq.config.sections import Broker
from edgeaq.messages.monitor import monitor_message
from edgeaq.messages.topics import Topics
from edgeaq.mqtt.session import Session
from edgeaq.storage.archive import stored_hours
from edgeaq.times import HOUR
from tests.processes import OPEN, Peer, eventually, stamp, write_config

READINGS = "edgeaq/+/reading"
STATUS = "edgeaq/daemons/+/status"
START = (int(time.time()) // HOUR - 40) * HOUR


def send(peer, numbers, step=10):
    """Readings whose PM2.5 is their number, once the broker has them all."""
    sent = [peer.send("sensors/roof", {"time": stamp(START + step * n), "pm25": n / 10}) for n in numbers]
    sent[-1].wait_for_publish()


def answered(peer):
    return [round(answer["pm25_raw"] * 10) for answer in peer.payloads(READINGS)]


def two_brokers(new_mosquitto, tmp_path, top=""):
    source, output = new_mosquitto(), new_mosquitto()
    return source, output, write_config(tmp_path, output.url, top, source=f"broker.url = '{source.url}'")


def test_bad_messages_are_counted_and_stop_nothing(broker, new_daemon, tmp_path):
    daemon = new_daemon(write_config(tmp_path, broker.url))
    bad = [b"\xff\xfe\0", b'{"pm25": "x"}', b'{"pm25": 1e999}', b"[" * 50_000, b" " * 2_000_000] * 5
    with Peer(broker) as peer:
        for payload in bad:
            peer.send("sensors/broken", payload)
        send(peer, [7])
        assert peer.wait_for(READINGS)[0]["pm25"] == 0.7
        peer.wait_for(STATUS, where=lambda status: status["counts"].get("refused") == len(bad))
    assert daemon.log.count("refused a message") == 10


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_every_reading_is_answered_across_kills(new_mosquitto, new_daemon, tmp_path, protocol):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url, broker=f"protocol = '{protocol}'"))
    with Peer(broker) as peer:
        for first in (0, 600, 1200):
            send(peer, range(first, first + 600))
            daemon.kill()
            daemon.start()
        eventually(lambda: set(answered(peer)) == set(range(1800)))
        seen = set()
        for answer in peer.payloads(READINGS):
            assert answer["time"] not in seen or "redelivered" in answer["flags"]
            seen.add(answer["time"])


def test_a_lone_reading_is_acknowledged_though_no_other_follows(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        send(peer, range(50))
        peer.wait_for("edgeaq/roof/health")
        send(peer, [50])
        peer.wait_for(READINGS, 51)
        time.sleep(2.5)  # for a tick
        daemon.kill()
        daemon.start()
        send(peer, [51])
        eventually(lambda: 51 in answered(peer))
        assert answered(peer) == list(range(52))


def test_a_broker_that_sends_one_message_at_a_time_is_not_kept_waiting(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto(f"{OPEN}\nmax_inflight_messages 1")
    new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        send(peer, range(100))  # at one a tick, these would outlast the wait
        assert peer.wait_for(READINGS, 100)


def test_it_reconnects_and_resubscribes_after_the_broker_lost_its_memory(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        send(peer, [1])
        peer.wait_for("edgeaq/roof/health")
    broker.process.kill()
    broker.process.wait()
    broker.start()
    eventually(lambda: daemon.log.count("subscribed") == 2)
    with Peer(broker) as peer:
        peer.wait_for("edgeaq/roof/health")
        send(peer, [2])
        assert peer.wait_for(READINGS, where=lambda answer: answer["pm25"] == 0.2)


def test_results_wait_on_disk_through_a_kill_and_drain_in_order(new_mosquitto, new_daemon, tmp_path):
    source, output, config = two_brokers(new_mosquitto, tmp_path)
    daemon = new_daemon(config, until="subscribed to sensors")
    with Peer(source) as sensors, Peer(output) as subscriber:
        output.stop()
        eventually(lambda: "connection is lost" in daemon.log)
        send(sensors, range(1500))
        eventually(lambda: len(list(stored_hours(tmp_path / "state", "roof"))) == 4)
        daemon.kill()
        output.start()
        daemon.start()
        send(sensors, range(1500, 1600))
        eventually(lambda: 1599 in answered(subscriber))
        assert list(dict.fromkeys(answered(subscriber))) == list(range(1600))


def test_a_broker_that_is_away_holds_up_no_other_brokers_stations(new_mosquitto, new_daemon, tmp_path):
    home, away = new_mosquitto(), new_mosquitto()
    away.stop()
    far = f"[[source]]\nformat = 'json'\ntopic = 'far/{{station}}'\nbroker.url = '{away.url}'"
    new_daemon(write_config(tmp_path, home.url, tables=far))
    with Peer(home) as peer:
        peer.send("sensors/roof", {"pm25": 300})
        assert peer.wait_for("edgeaq/roof/now", seconds=10)[0]["pm25"] == 300


def test_a_packet_that_cannot_be_read_costs_only_the_connection(new_daemon, tmp_path):
    connack, puback_with_unknown_reason = b"\x20\x03\0\0\0", b"\x40\x03\0\x01\x81"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        daemon = new_daemon(write_config(tmp_path, url, broker="protocol = '5'"), until="models")
        with server.accept()[0] as connection:
            connection.sendall(connack + puback_with_unknown_reason)
            server.accept()[0].close()
    assert "a packet from it cannot be read" in daemon.log


def test_an_overflow_drops_the_oldest_and_is_counted(new_mosquitto, new_daemon, tmp_path):
    source, output, config = two_brokers(new_mosquitto, tmp_path, top="max_outbox = 50")
    daemon = new_daemon(config, until="subscribed to sensors")
    with Peer(source) as sensors, Peer(output) as subscriber:
        output.stop()
        eventually(lambda: "connection is lost" in daemon.log)
        send(sensors, range(200))
        eventually(lambda: "outbox is full" in daemon.log)
        output.start()
        eventually(lambda: 199 in answered(subscriber))
        status = subscriber.wait_for(
            STATUS, where=lambda status: "outbox_overflow" in status.get("counts", ())
        )[-1]
        lost = status["counts"]["outbox_overflow"]
        assert answered(subscriber) == list(range(lost, 200))
        assert "outbox_overflow" in [fault["flag"] for fault in status["faults"]]


def test_a_restart_keeps_the_open_hour_and_the_forecast(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        send(peer, range(6 * 30 + 3), step=600)
        peer.wait_for("edgeaq/roof/index", 30)
        peer.wait_for("edgeaq/roof/health")
        forecasts = peer.wait_for("edgeaq/roof/forecast")
        daemon.stop()
        daemon.start()
        assert peer.wait_for("edgeaq/roof/forecast", len(forecasts) + 1)[-1] == forecasts[-1]
        send(peer, range(6 * 30 + 2, 6 * 31 + 1), step=600)
        hour = peer.wait_for("edgeaq/roof/index", 31)[-1]["hour"]
        assert (hour["pm25"], hour["completeness"]) == (18.25, 1)
        assert sum("duplicate" in answer["flags"] for answer in peer.payloads(READINGS)) == 1


def test_overlapping_and_earlier_subscriptions_bring_no_second_answer(new_mosquitto, new_daemon, tmp_path):
    broker, roof = new_mosquitto(), "[[source]]\nformat = 'json'\ntopic = 'sensors/roof'"
    config = write_config(tmp_path, broker.url, broker="protocol = '5'")
    config.write_text(config.read_text().replace("sensors/{station}", "+/roof"))
    new_daemon(config).stop()
    new_daemon(write_config(tmp_path, broker.url, broker="protocol = '5'", tables=roof))
    with Peer(broker) as peer:
        for pm25 in (1, 2):
            peer.send("sensors/roof", {"pm25": pm25})
        peer.wait_for(READINGS, where=lambda answer: answer["pm25"] == 2)
        assert answered(peer) == [10, 20]


def test_an_ignored_station_is_retired_and_its_retained_messages_cleared(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        send(peer, [1])
        peer.wait_for("edgeaq/roof/health")
        daemon.stop()
        write_config(tmp_path, broker.url, tables="[station.roof]\nignore = true")
        daemon.start()
        send(peer, [2])
        eventually(lambda: [m for m in peer.received if m.topic == "edgeaq/roof/health" and not m.payload])
        assert answered(peer) == [1]


def test_two_daemons_share_a_broker_and_each_has_a_last_will(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    first, _ = (new_daemon(write_config(tmp_path / name, broker.url)) for name in "ab")
    with Peer(broker) as peer:
        send(peer, [1])
        peer.wait_for(READINGS, 2)
        first.kill()
        peer.wait_for(STATUS, where=lambda status: status["state"] == "offline")
        states = {status["daemon"]: status["state"] for status in peer.payloads(STATUS)}
        assert sorted(states.values()) == ["offline", "online"]


def test_a_reload_takes_a_good_config_and_refuses_a_bad_one(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        write_config(
            tmp_path, broker.url, top="home_assistant = true", tables="[[source]]\nformat = 'tasmota'"
        )
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: "tele/" in daemon.log)
        write_config(tmp_path, broker.url, zone="Mars/Olympus")
        daemon.process.send_signal(signal.SIGHUP)
        assert (
            "Mars/Olympus"
            in peer.wait_for(STATUS, where=lambda status: status["faults"])[0]["faults"][0]["reason"]
        )
        with Peer(broker, "homeassistant/device/#") as home_assistant:
            peer.send("tele/shed/SENSOR", {"SDS0X1": {"PM2.5": 7.3}})
            assert peer.wait_for("edgeaq/shed/reading")[0]["pm25"] == 7.3
            home_assistant.wait_for("homeassistant/device/+/config")
            home_assistant.send("homeassistant/status", "online")
            home_assistant.wait_for("homeassistant/device/+/config", 2)


def test_a_kill_costs_no_reading_of_the_open_hour_or_of_a_backlog(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url))
    with Peer(broker) as peer:
        for first, last in ((0, 30), (30, 200), (200, 241)):
            send(peer, range(first, last), step=60)
            eventually(lambda: last - 1 in answered(peer))  # noqa: B023
            daemon.kill()
            daemon.start()
    daemon.stop()
    means = [means["pm25"] for _, means in stored_hours(tmp_path / "state", "roof")]
    assert means == [2.95, 8.95, 14.95, 20.95]


def test_two_daemons_of_one_name_say_so(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    with Peer(broker) as peer:
        daemons = [
            new_daemon(write_config(tmp_path / each, broker.url, top="name = 'twin'")) for each in "ab"
        ]
        peer.wait_for(STATUS, where=lambda status: "name_in_use" in str(status.get("faults")))
    assert any("give each its own `name`" in daemon.log for daemon in daemons)


def test_retained_topics_that_no_longer_apply_are_removed(new_mosquitto, new_daemon, tmp_path):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url, top="home_assistant = true\nname = 'old'"))
    with Peer(broker, "#") as peer:
        send(peer, range(6 * 30), step=600)
        peer.wait_for("edgeaq/roof/forecast")
        peer.wait_for("homeassistant/device/+/config")
        daemon.stop()
        write_config(tmp_path, broker.url, top="name = 'new'", source="indoor = true")
        daemon.start()
        peer.wait_for("edgeaq/roof/health", where=lambda health: health["daemon"] == "new")
    with Session(Broker(url=broker.url)) as session:
        topics = {message.topic for message in session.retained(["#"])}
    assert {"edgeaq/roof/health", "edgeaq/daemons/new/status"} <= topics
    assert not [topic for topic in topics if re.search("homeassistant|forecast|hourly|/old/", topic)]


def test_the_keep_alive_that_an_mqtt_5_broker_sets_is_obeyed(new_mosquitto):
    broker = new_mosquitto("allow_anonymous true\nmax_keepalive 10")
    with Session(Broker(url=broker.url, protocol="5")) as session:
        assert session._client.keepalive == 10


def test_a_station_with_no_model_is_calibrated_from_a_monitor_and_stays_so(
    new_mosquitto, new_daemon, tmp_path
):
    broker, dice = new_mosquitto(), random.Random(0)
    daemon = new_daemon(write_config(tmp_path, broker.url, tables="[monitors]"))
    air = {START - hours * HOUR: 40 + 25 * math.sin(hours / 7) + dice.random() for hours in range(200, 0, -1)}
    with Peer(broker) as peer:
        for start, pm25 in air.items():
            peer.send("sensors/roof", {"time": stamp(start), "pm25": 2 * pm25})
        peer.wait_for(READINGS, len(air))
        topic, payload, _ = monitor_message(
            Monitor("hall", "Town hall").with_hours(air), Topics("edgeaq", "")
        )
        peer.send(topic, payload)  # not retained, so the restarted daemon has only what it stored

        def model_of_a_new_reading():
            count = len(peer.payloads(READINGS))
            peer.send("sensors/roof", {"pm25": 80 + dice.random()})
            return peer.wait_for(READINGS, count + 1)[-1]["model"]

        eventually(lambda: model_of_a_new_reading() == "auto")
        health = peer.wait_for("edgeaq/roof/health", where=lambda health: health["model"] == "auto")[-1]
        assert health["calibration"]["monitors"][0]["name"] == "Town hall"
        daemon.stop()
        daemon.start()
        assert model_of_a_new_reading() == "auto"
        assert peer.payloads(READINGS)[-1]["pm25"] == pytest.approx(40, abs=10)
