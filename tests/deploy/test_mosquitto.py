"""The shipped Mosquitto config and access rules, with the real daemon."""

import json
import re
import shutil
import subprocess
import time

import pytest

from edgeaq.cli import main
from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.formats import FORMATS, Decoder
from edgeaq.formats.wills import WILL_LAYOUTS, will_reader
from edgeaq.mqtt.session import Session
from tests.deploy.shipped import DEPLOY
from tests.processes import Peer, stamp, write_config

USERS = ("edgeaq", "sensor", "monitor", "subscriber")
READINGS = "edgeaq/+/reading"


@pytest.fixture
def broker(new_mosquitto, tmp_path):
    """Only the folder and the listener differ from what is shipped. Every user has the same password."""
    shutil.copy(DEPLOY / "mosquitto" / "edgeaq.acl", tmp_path)
    (tmp_path / "password").write_text("secret\n")
    (tmp_path / "edgeaq.passwords").write_text("".join(f"{user}:secret\n" for user in USERS))
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "edgeaq.passwords"], check=True)
    settings = (DEPLOY / "mosquitto" / "edgeaq.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    return new_mosquitto(re.sub(r"^listener .*", "", settings, flags=re.MULTILINE))


@pytest.fixture
def config(broker, tmp_path):
    login = 'username = "edgeaq"\npassword_file = "password"'
    return write_config(tmp_path, broker.url, top="home_assistant = true", broker=login)


@pytest.fixture
def session(broker, tmp_path):
    """Over MQTT 5, which tells of a refused message."""
    return lambda user: Session(
        Broker(url=broker.url, protocol="5", username=user, password_file=tmp_path / "password")
    )


def peer(broker, user, topic="#"):
    return Peer(broker, topic, lambda client: client.username_pw_set(user, "secret"))


def test_a_reading_reaches_the_subscriber_and_the_sensor_hears_nothing(broker, config, new_daemon, capsys):
    new_daemon(config)
    with peer(broker, "sensor") as sensor, peer(broker, "subscriber") as subscriber:
        sensor.send("sensors/roof", {"pm25": 12})
        assert subscriber.wait_for(READINGS)[0]["pm25_raw"] == 12
        subscriber.wait_for("homeassistant/device/+/config")
        subscriber.wait_for("edgeaq/roof/health")
        assert main(["status", "--config", str(config)]) == 0
        assert "roof" in capsys.readouterr().out
        assert not subscriber.payloads("sensors/#")
        assert not sensor.received


def test_nobody_gets_in_without_a_login(broker):
    with pytest.raises(UserError, match="refused the login"), Session(Broker(url=broker.url)):
        pass


def test_each_topic_has_only_its_own_writers(session):
    writers = {
        "sensors/roof": {"sensor"},
        "reference/roof": {"monitor"},
        "edgeaq/roof/reading": {"edgeaq"},
        "edgeaq/outlook": {"edgeaq"},
        "edgeaq/monitors/1": {"edgeaq"},
        "edgeaq/roof/alert": {"edgeaq"},
        "airrohr/1": {"edgeaq", "sensor"},
        "roof/status": {"sensor"},
        "edgeaq/sensor/pm/state": {"edgeaq"},
        "homeassistant/device/roof/config": {"edgeaq"},
        "homeassistant/status": {"edgeaq", "subscriber"},
    }

    def may_write(user, topic):
        with session(user) as visitor:
            try:
                visitor.publish(topic, b"{}")
            except UserError:
                return False
        return True

    assert {topic: {user for user in USERS if may_write(user, topic)} for topic in writers} == writers


def test_the_daemon_hears_every_local_format_its_wills_a_monitor_and_home_assistant(broker, session):
    filters = [topic for name in FORMATS if name != "tts" for topic in Decoder(name).subscriptions]
    filters += [will_reader(name, None).subscription for name in WILL_LAYOUTS]
    senders = {re.sub("[+#]", "roof", topic): "sensor" for topic in filters}
    senders |= {"reference/roof": "monitor", "homeassistant/status": "subscriber"}
    for topic, user in senders.items():
        with session(user) as sender:
            sender.publish(topic, b"{}", retain=True)
    with session("edgeaq") as daemon:
        assert {message.topic for message in daemon.retained(["#"])} == senders.keys()


def test_a_backlog_outlasts_the_daemons_absence_and_the_brokers_restart(broker, config, new_daemon):
    backlog, first = 2000, int(time.time()) - 4000  # by default Mosquitto keeps 1,000, and none at QoS 0
    new_daemon(config).stop()
    with peer(broker, "sensor") as sensor:
        for second in range(backlog):
            reading = json.dumps({"pm25": 12, "time": stamp(first + second)})
            sensor.client.publish("sensors/roof", reading, qos=second % 2)
        sensor.send("sensors/last", {}).wait_for_publish()
    broker.stop()
    broker.start()
    with peer(broker, "subscriber", READINGS) as subscriber:
        new_daemon(config, until="connected")
        assert len({reading["time"] for reading in subscriber.wait_for(READINGS, backlog)}) == backlog
