"""The real daemon on an embedded broker, with a client that plays the sensors and the monitors."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import pandas as pd

from edgeaq.calibration.monitors import Monitor
from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.messages.monitor import monitor_message
from edgeaq.messages.topics import Kind, Topics
from edgeaq.mqtt.session import Session
from trainer.demo.broker import EmbeddedBroker

PATIENCE = 30.0  # seconds
TOPICS = Topics("edgeaq", "demo")


def settings(**keys: object) -> str:
    """Return lines of TOML for the keys that have a value."""
    plain = {key: str(value.absolute()) if isinstance(value, Path) else value for key, value in keys.items()}
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in plain.items() if value
    )


class Testbed:
    """`top`, `source` and `tables` are lines of the config."""

    def __init__(self, folder: Path, top: str, source: str = "", tables: str = "") -> None:
        self._folder = folder
        self._parts = top, source, tables
        self._listeners: dict[str, Callable[[bytes], None]] = {}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._unanswered = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.url = stack.enter_context(EmbeddedBroker()).url
            self._session = stack.enter_context(Session(Broker(url=self.url)))
            self._stack = stack
            self._write_config()
            self._session.subscribe([TOPICS.every_station("reading")])
            self.start("run", "subscribed")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self, command: str, ready: str) -> None:
        """Start an edgeaq command on the config, and wait until its log has the word `ready`."""
        self._processes[command] = self._stack.enter_context(_running(command, self._folder))
        self.listen_until(lambda: ready in self._log(command))

    def restart_daemon(self) -> None:
        self._processes["run"].terminate()
        self._processes["run"].wait()
        self.start("run", "subscribed")

    def on(self, kind: Kind, listener: Callable[[bytes], None]) -> None:
        """Pass the payload of each station's message of this kind to `listener`."""
        self._listeners[kind] = listener
        self._session.subscribe([TOPICS.every_station(kind)])

    def send_reading(self, station: str, moment: pd.Timestamp, values: Mapping[str, float]) -> None:
        present = {name: value for name, value in values.items() if value == value}
        self._session.publish(
            f"sensors/{station}", json.dumps({"time": moment.isoformat(), **present}).encode()
        )
        self._unanswered += 1

    def send_monitor(self, monitor: Monitor) -> None:
        self._session.publish(*monitor_message(monitor, TOPICS))

    def listen(self, seconds: float) -> None:
        for message in self._session.messages(seconds):
            kind = message.topic.rpartition("/")[2]
            self._unanswered -= kind == "reading"
            if message.payload and kind in self._listeners:
                self._listeners[kind](bytes(message.payload))
        for command, process in self._processes.items():
            if process.poll() is not None:
                raise UserError(f"`edgeaq {command}` has stopped: {self._log(command)}")

    def listen_until(self, condition: Callable[[], bool]) -> None:
        end = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > end:
                raise UserError(f"the daemon does not answer: {self._log('run')}")
            self.listen(0.005)

    def await_answers(self) -> None:
        self.listen_until(lambda: self._unanswered <= 0)

    def _log(self, command: str) -> str:
        return (self._folder / f"{command}.log").read_text("utf-8", "replace")

    def _write_config(self) -> None:
        top, source, tables = self._parts
        self._folder.mkdir()
        (self._folder / "edgeaq.toml").write_text(
            f"{top}{settings(state_dir='state', max_backlog='unlimited')}"
            f"[broker]\n{settings(url=self.url)}"
            f"[[source]]\n{settings(format='json', topic='sensors/{station}')}{source}{tables}",
            "utf-8",
        )


@contextmanager
def _running(command: str, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    words = [sys.executable, "-m", "edgeaq", command, "--config", "edgeaq.toml"]
    with (
        (folder / f"{command}.log").open("wb") as log,
        subprocess.Popen(words, cwd=folder, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
