"""From a device's messages, through the real daemon and broker, to Home Assistant and a webhook."""

import json
import subprocess
import sys
import time

from tests.alerts.test_home_assistant import HomeAssistant
from tests.processes import Peer, eventually, stamp, write_config
from tests.providers.service import serving

TABLES = """
[[source]]
format = "tasmota"
[station.kitchen]
display_name = "Küche"
indoor = true
"""


def send_minutes(peer, station, figures, end):
    for minutes_ago, pm25 in reversed(list(enumerate(reversed(figures)))):
        peer.send(f"sensors/{station}", {"time": stamp(end - 60 * minutes_ago), "pm25": pm25, "humidity": 50})


def shown_by_home_assistant(peer):
    """Discovery comes first, as Home Assistant then subscribes and gets what is retained."""
    assistant, messages = HomeAssistant(time.time), [each for each in list(peer.received) if each.payload]
    for message in messages:
        if message.topic.startswith("homeassistant/device/"):
            assistant.discover(message.payload)
    for message in messages:
        if message.topic.startswith("edgeaq/"):
            assistant.hear(message.topic, json.loads(message.payload))
    return assistant.shown()


def test_a_plume_reaches_the_webhook_once_though_the_daemon_is_killed(broker, new_daemon, tmp_path):
    with serving(lambda request: b"") as service, Peer(broker) as peer:
        (tmp_path / "hook").write_text(service.url)
        tables = '[web]\nlisten = "127.0.0.1:0"\n[alerts]\nwebhook_url_file = "hook"'
        config = write_config(tmp_path, broker.url, tables=tables)
        daemon, now = new_daemon(config), int(time.time())
        send_minutes(peer, "past", [300] * 30 + [8] * 10, now)
        send_minutes(peer, "wild", [8] * 9 + [900], now)
        send_minutes(peer, "roof", [8] * 10 + [300] * 4, now)
        (raised,) = peer.wait_for("edgeaq/+/alert", where=lambda message: message["active"])
        daemon.kill()
        daemon.start()
        assert peer.wait_for("edgeaq/roof/alert", 2, lambda message: message["active"])[-1] == raised
        with subprocess.Popen([sys.executable, "-m", "edgeaq", "web", "--config", config]) as web:
            try:
                (request,) = eventually(lambda: service.requests, 60)
            finally:
                web.terminate()
        assert {message["station"] for message in peer.payloads("edgeaq/+/alert") if message["active"]} == {
            "roof"
        }
    assert json.loads(request.body)["title"] == "Bad air at roof"


def test_home_assistant_follows_readings_the_index_and_a_devices_will(broker, new_daemon, tmp_path):
    new_daemon(write_config(tmp_path, broker.url, "home_assistant = true", tables=TABLES))
    with Peer(broker, "#") as peer:
        now = int(time.time())
        for minutes_ago in range(180, -1, -5):
            reading = {"SDS0X1": {"PM2.5": 40 + minutes_ago % 2, "PM10": 55}, "Epoch": now - 60 * minutes_ago}
            peer.send("tele/kitchen/SENSOR", reading)
        expected = {"pm25": "40.0", "pm10": "55.0", "category_now": "良", "category": "良", "problem": "OFF"}
        eventually(lambda: expected.items() <= shown_by_home_assistant(peer).items())
        assert "tomorrow" not in shown_by_home_assistant(peer)
        peer.send("tele/kitchen/LWT", "Offline")
        eventually(lambda: shown_by_home_assistant(peer).keys() == {"air_alert", "problem"})
