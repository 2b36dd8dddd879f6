"""Real brokers, daemons and clients for the tests, all on loopback."""

import getpass
import json
import shutil
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime

from paho.mqtt.client import CallbackAPIVersion, Client, topic_matches_sub

from trainer.demo.broker import free_port

MOSQUITTO = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")
OPEN = "allow_anonymous true\nmax_queued_messages 100000"


def eventually(condition, seconds=30):
    """The first truthy result of `condition`."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.02)
    return result


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def write_config(folder, url, top="", source="", broker="", tables="", zone="Asia/Shanghai"):
    """A config with one `json` source on sensors/{station}; each part takes further lines."""
    folder.mkdir(exist_ok=True)
    path = folder / "edgeaq.toml"
    path.write_text(
        f'timezone = "{zone}"\nscale = "cn-2026"\nstate_dir = "state"\n{top}\n'
        f'[broker]\nurl = "{url}"\n{broker}\n'
        f'[[source]]\nformat = "json"\ntopic = "sensors/{{station}}"\n{source}\n{tables}\n'
    )
    return path


class Mosquitto:
    def __init__(self, folder, settings=OPEN):
        folder.mkdir()
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = folder / "mosquitto.conf"
        self.config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.config], stderr=subprocess.DEVNULL)
        eventually(self._listens)
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    __enter__, __exit__ = start, stop

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Daemon:
    def __init__(self, config, until="subscribed", wrapper=(), env=None):
        self.words = [*wrapper, sys.executable, "-m", "edgeaq", "run", "--config", config]
        self.log_file, self.until, self.env = config.with_suffix(".log"), until, env

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self):
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(self.words, stderr=log, env=self.env)
        eventually(lambda: self.until in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0, self.log

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, kill


class Peer:
    """The sensors and a subscriber in one. Its session outlasts the broker's restarts."""

    def __init__(self, broker, topic="edgeaq/#", prepare=lambda client: None):
        self.received = []
        self.client = Client(CallbackAPIVersion.VERSION2, f"peer-{id(self)}", clean_session=False)
        subscribed = []
        self.client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.on_message = lambda _c, _u, message: self.received.append(message)
        self.client.reconnect_delay_set(1, 1)
        prepare(self.client)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        eventually(lambda: subscribed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def send(self, topic, payload, retain=False):
        body = payload if isinstance(payload, bytes | str) else json.dumps(payload)
        return self.client.publish(topic, body, 1, retain)

    def payloads(self, topic):
        return [
            json.loads(m.payload)
            for m in list(self.received)
            if m.payload and topic_matches_sub(topic, m.topic)
        ]

    def wait_for(self, topic, count=1, where=lambda payload: True, seconds=30):
        """The payloads on `topic` that satisfy `where`, once there are `count` of them."""

        def enough():
            found = [payload for payload in self.payloads(topic) if where(payload)]
            return found if len(found) >= count else None

        return eventually(enough, seconds)
