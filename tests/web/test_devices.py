import json
import signal
import time
from datetime import UTC, datetime

import pytest

from edgeaq.config.file import load_config
from edgeaq.messages.message import Message
from edgeaq.storage.held_readings import HeldReadings
from edgeaq.storage.reader import read_only
from edgeaq.web.devices import DeviceFormat
from tests.processes import Peer, eventually, write_config
from tests.providers.service import serving
from tests.web.stage import AIRROHR

SOURCES = "".join(
    f'[[source]]\nformat = "{name}"\n' for name in ("airrohr", "purpleair", "ecowitt", "airgradient")
)
TABLES = f'{SOURCES}[web]\nlisten = "127.0.0.1:0"\n'
PASSKEY = "00112233445566778899AABBCCDDEEFF"
ECOWITT = (
    f"PASSKEY={PASSKEY}&dateutc=now&tempf=63.9&humidity=76&pm25_ch1=7.0&pm25_avg_24h_ch1=9.4&pm25_ch3=21.0"
    "&pm25_co2=3.5&tf_co2=68.0"
).encode()


def purpleair(sensor):
    now = f"{datetime.now(UTC):%Y/%m/%dT%H:%M:%Sz}"
    keys = {"SensorId": sensor, "DateTime": now, "pm2_5_atm": 7.0, "pm2_5_atm_b": 8.0, "current_humidity": 40}
    return json.dumps(keys).encode()


def test_uploads_and_polled_devices_become_stations(broker, new_daemon, new_web, tmp_path):
    replies = {"/measures/current": b'{"serialno": "aabbcc", "pm02": 9.5}', "/json": purpleair("44:17:b")}
    with serving(lambda request: replies[request.path]) as device, Peer(broker, "ecowitt/#") as peer:
        polls = "".join(
            f'[[web.poll]]\nformat = "{name}"\nurl = "{device.url}"\n'
            for name in ("airgradient", "purpleair")
        )
        config = write_config(tmp_path, broker.url, tables=TABLES + polls)
        new_daemon(config)
        web = new_web(config)
        for name, body in {
            "airrohr": AIRROHR,
            "purpleair": purpleair("44:17:a"),
            "ecowitt/": ECOWITT,
        }.items():
            assert web.ask(f"/ingest/{name}", body) == (200, "OK")
        expected = {"1234567": 7.3, "44:17:a": 7.5, "44:17:b": 7.5, "aabbcc": 9.5}
        expected |= {"ecowitt-ddeeff-ch1": 7, "ecowitt-ddeeff-ch3": 21, "ecowitt-ddeeff-co2": 3.5}
        eventually(
            lambda: {each["station"]: each["pm25_raw"] for each in web.json("/api/stations")} == expected
        )
        assert PASSKEY not in str(peer.wait_for("ecowitt/#", 3))
    assert "ignored the message" not in web.log


def test_readings_outlast_an_outage_and_a_kill_with_their_arrival_times(
    new_mosquitto, new_daemon, new_web, tmp_path
):
    broker = new_mosquitto()
    config = write_config(tmp_path, broker.url, tables=TABLES)
    new_daemon(config)
    web = new_web(config)
    with Peer(broker) as peer:
        broker.stop()
        times = [time.time()]
        for value in (b"1.0", b"2.0", b"3.0"):
            assert web.ask("/ingest/airrohr", AIRROHR.replace(b"7.30", value))[0] == 200
            times.append(time.time())
        web.kill()
        web.start()
        assert web.json("/api/status")["held_readings"] == 3
        broker.start()
        readings = peer.wait_for("edgeaq/1234567/reading", 3)
    assert [reading["pm25_raw"] for reading in readings] == [1, 2, 3]
    for reading, before, after in zip(readings, times, times[1:], strict=False):
        assert before - 0.001 <= datetime.fromisoformat(reading["time"]).timestamp() <= after
    eventually(lambda: web.json("/api/status")["held_readings"] == 0)
    web.stop()


def test_readings_wait_for_a_stopped_daemon_and_never_overrun_the_brokers_queue(
    new_mosquitto, new_daemon, new_web, tmp_path
):
    broker = new_mosquitto("allow_anonymous true")  # which queues only 1,000 messages for a client
    config, count = write_config(tmp_path, broker.url, tables=TABLES), 3000
    daemon = new_daemon(config)
    daemon.stop()
    airrohr, start = DeviceFormat(load_config(config), "airrohr"), int(time.time()) - count
    earlier = [airrohr.messages(AIRROHR, start + second)[0] for second in range(count - 1)]
    web = new_web(config)
    eventually(lambda: web.json("/api/status")["daemon"] == "offline")
    assert web.ask("/ingest/airrohr", AIRROHR.replace(b"1234567", b"7"))[0] == 200
    assert web.json("/api/status")["held_readings"] == 1
    web.stop()
    HeldReadings(tmp_path / "state").append("airrohr", earlier)

    daemon.start()
    with Peer(broker, "edgeaq/daemons/+/status") as peer:
        peer.wait_for("#", where=lambda status: status["state"] == "online")
    daemon.process.send_signal(signal.SIGSTOP)  # as busy as a small device can be
    web.start()
    eventually(lambda: web.json("/api/status")["held_readings"] < count)
    time.sleep(1.5)
    assert count - web.json("/api/status")["held_readings"] < 1000
    daemon.process.send_signal(signal.SIGCONT)
    eventually(lambda: web.json("/api/status")["held_readings"] == 0)
    latest = f'timestamp_seconds{{station="1234567"}} {start + count - 2}\n'
    eventually(lambda: latest in web.ask("/metrics")[1])
    daemon.stop()
    with read_only(tmp_path / "state") as database:
        assert database.execute("SELECT sum(readings) FROM hour_logs").fetchone() == (count,)


def test_a_reading_that_the_access_list_drops_is_held_and_holds_up_no_other_format(
    new_mosquitto, new_web, tmp_path
):
    (tmp_path / "acl").write_text(
        "topic readwrite edgeaq/#\ntopic read airrohr/#\ntopic readwrite ecowitt/#\n"
    )
    broker = new_mosquitto(f"allow_anonymous true\nacl_file {tmp_path / 'acl'}")
    with Peer(broker, "ecowitt/#") as peer:
        peer.send("edgeaq/daemons/home/status", {"state": "online", "daemon": "home"}, retain=True)
        web = new_web(write_config(tmp_path, broker.url, 'name = "home"', tables=TABLES))
        assert web.ask("/ingest/airrohr", AIRROHR)[0] == web.ask("/ingest/ecowitt", ECOWITT)[0] == 200
        peer.wait_for("ecowitt/#", 3)
    (fault,) = eventually(lambda: web.json("/api/status")["faults"])
    assert "write airrohr/#" in fault["reason"]
    eventually(lambda: web.json("/api/status")["held_readings"] == 1)


def test_a_device_that_gives_no_reading_is_a_fault_until_it_does(broker, new_web, tmp_path):
    with serving(lambda request: b"<html>") as device:
        poll = f'[[web.poll]]\nformat = "airgradient"\nurl = "{device.url}"\nevery = "1s"'
        web = new_web(write_config(tmp_path, broker.url, tables=TABLES + poll))
        (fault,) = eventually(lambda: web.json("/api/status")["faults"])
        assert (fault["flag"], "not JSON" in fault["reason"]) == ("poll_fails", True)
        device.answer = lambda request: b'{"serialno": "aabbcc", "pm02": 9.5}'
        eventually(lambda: not web.json("/api/status")["faults"])


@pytest.fixture
def cut_off(new_site):
    site = new_site('[[source]]\nformat = "airrohr"\n[[source]]\nformat = "ecowitt"')
    site.parts.connection.trouble = "away"
    return site


@pytest.mark.parametrize(
    ("name", "body", "status", "complaint"),
    [
        ("airrohr", b"hello", 400, "not JSON"),
        ("airrohr", b'{"esp8266id": "1"}', 400, "no measurement"),
        ("airrohr", AIRROHR.replace(b"esp8266id", b"other"), 400, "the device's id"),
        ("airrohr", AIRROHR.replace(b"1234567", b"1" * 65), 400, "the device's id"),
        ("airrohr", b'{"a":' + b"[" * 999, 400, "nested"),
        ("ecowitt", b"ID=1&PASSWORD=2", 400, "not Wunderground"),
        ("ecowitt", b"PASSKEY=1&tempf=60", 400, "no measurement"),
        ("purpleair", b"{}", 404, 'format = "purpleair"'),
        ("tasmota", b"{}", 404, "airrohr, purpleair"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_upload_is_refused_with_its_reason(cut_off, caplog, name, body, status, complaint):
    reply = cut_off.client.post(f"/ingest/{name}", data=body)
    assert (reply.status_code, complaint in reply.text, complaint in caplog.text) == (status, True, True)
    assert not cut_off.parts.forwarder.held.counts


def test_an_id_stays_one_topic_level_and_may_come_from_the_header(cut_off):
    cut_off.client.post("/ingest/airrohr", data=AIRROHR.replace(b"1234567", b"../#"))
    cut_off.client.post(
        "/ingest/airrohr", data=AIRROHR.replace(b"esp8266id", b"x"), headers={"X-Sensor": "esp32-89"}
    )
    held = cut_off.parts.forwarder.held.oldest("airrohr", 9).values()
    assert [message.topic for message in held] == ["airrohr/..%2F%23", "airrohr/89"]


def test_an_upload_that_neither_broker_nor_disk_takes_is_not_answered_with_success(cut_off):
    cut_off.config.state_dir.write_text("a file, where a folder should be")
    assert cut_off.client.post("/ingest/airrohr", data=AIRROHR).status_code == 503
    assert "holding_fails" in cut_off.get("/api/status").text


def test_a_damaged_queue_is_set_aside_and_the_reading_is_still_held(cut_off):
    held = cut_off.parts.forwarder.held
    held.path.parent.mkdir(parents=True)
    held.path.write_bytes(b"rubbish" * 1000)
    assert cut_off.client.post("/ingest/airrohr", data=AIRROHR).status_code == 200
    assert (held.counts, len(list(held.path.parent.glob("damaged-*")))) == ({"airrohr": 1}, 1)


def test_a_full_queue_drops_the_oldest_of_the_longest_line(tmp_path):
    held = HeldReadings(tmp_path, capacity=3)
    for name, payload in [("rare", b"1"), ("busy", b"2"), ("busy", b"3"), ("busy", b"4")]:
        held.append(name, [Message(name, payload)])
    assert held.counts == {"rare": 1, "busy": 2}
    assert [message.payload for message in held.oldest("busy", 9).values()] == [b"3", b"4"]
