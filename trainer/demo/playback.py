"""Replays readings through a broker and the real daemon, and prints what comes back."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.mqtt.session import Session
from edgeaq.times import hour_start
from trainer.demo.broker import EmbeddedBroker
from trainer.demo.preparing import Demo
from trainer.metrics import rmse

SHOW_EVERY = 4  # hours
PAUSE = 0.005  # seconds between readings
PATIENCE = 30.0
QUIET = 1.5  # seconds after which the daemon has said all


class Screen:
    """Prints hours and forecasts as they arrive, and keeps the hours for the closing score."""

    def __init__(self, demo: Demo) -> None:
        self.is_online = False
        self.answers = 0
        self.hours: list[tuple[float, float, float]] = []  # reference, raw, calibrated
        self._demo = demo
        self._raw: defaultdict[int, list[float]] = defaultdict(list)
        self._last_issue = ""

    def take(self, topic: str, content: dict[str, Any]) -> None:
        kind = topic.rpartition("/")[2]
        if kind == "status":
            self.is_online = content["state"] == "online"
        elif kind == "reading":
            self.answers += 1
            start = hour_start(datetime.fromisoformat(content["time"]).timestamp(), self._demo.zone)
            self._raw[start].append(content["pm25_raw"])
        elif kind == "index":
            self._show_hour(content)
        elif kind == "forecast" and content["days"] and content["issued"] != self._last_issue:
            self._show_forecast(content)

    def _show_hour(self, index: dict[str, Any]) -> None:
        start, calibrated = datetime.fromisoformat(index["hour"]["start"]), index["hour"]["pm25"]
        reference = self._demo.reference.get(int(start.timestamp()))
        if calibrated is None or reference is None:
            return
        raw, current = fmean(self._raw[int(start.timestamp())]), index["current"]
        self.hours.append((reference, raw, calibrated))
        if (start.hour + 1) % SHOW_EVERY == 0:
            grade = current["category_english"] or ""
            print(
                f"{start:%Y-%m-%d %H:%M} {raw:8.1f} {calibrated:11.1f} {reference:10.1f}   {grade}",
                flush=True,
            )

    def _show_forecast(self, forecast: dict[str, Any]) -> None:
        self._last_issue = forecast["issued"]
        issued = datetime.fromisoformat(forecast["issued"])
        print(f"  forecast issued {issued:%Y-%m-%d %H:%M}, by {forecast['model']}:")
        for day in forecast["days"]:
            grade = f"level {day['level']}, {day['category_english']} ({max(day['probabilities']):.0%})"
            print(f"    {day['date']}  {grade}, about {day['pm25']:.0f} µg/m³", flush=True)


def show(demo: Demo, scratch: Path) -> None:
    screen = Screen(demo)
    with EmbeddedBroker() as broker, Session(Broker(url=broker.url)) as session:

        def listen(seconds: float) -> None:
            for message in session.messages(seconds):
                screen.take(message.topic, json.loads(message.payload))

        def listen_until(condition: Callable[[], bool]) -> None:
            end = time.monotonic() + PATIENCE
            while not condition():
                if daemon.poll() is not None or time.monotonic() > end:
                    raise UserError(f"the daemon does not answer: {(scratch / 'log').read_text()}")
                listen(0.05)

        session.subscribe(["edgeaq/#"])
        with _daemon(_config(demo, broker.url), scratch) as daemon:
            listen_until(lambda: screen.is_online)
            print(f"Replaying {len(demo.readings)} unseen readings through {broker.url} and the daemon.")
            print(f"\n{'hourly PM2.5, µg/m³':20} {'raw':>4} {'calibrated':>11} {'reference':>10}   grade")
            for moment, row in demo.readings.iterrows():
                session.publish(
                    "sensors/demo", json.dumps({"time": moment.isoformat(), **row.dropna()}).encode()
                )
                listen(PAUSE)
            listen_until(lambda: screen.answers >= len(demo.readings))
            listen(QUIET)
    if screen.hours:
        reference, raw, calibrated = zip(*screen.hours, strict=True)
        print(
            f"\nRMSE over these {len(reference)} hours: raw {rmse(reference, raw):.1f} µg/m³, "
            f"calibrated {rmse(reference, calibrated):.1f} µg/m³."
        )


def _config(demo: Demo, url: str) -> str:
    def lines(**settings: object) -> str:
        return "".join(
            f"{key} = {json.dumps(str(value), ensure_ascii=False)}\n"
            for key, value in settings.items()
            if value
        )

    top = lines(timezone=demo.zone.key, scale=demo.scale, state_dir="state", max_backlog="unlimited")
    models = lines(
        calibration=demo.calibration.absolute(), forecast=demo.forecast and demo.forecast.absolute()
    )
    source = lines(format="json", topic="sensors/{station}", basis=demo.basis)
    return f"{top}[broker]\n{lines(url=url)}[[source]]\n{source}{models}"


@contextmanager
def _daemon(config: str, scratch: Path) -> Iterator[subprocess.Popen[bytes]]:
    (scratch / "edgeaq.toml").write_text(config, "utf-8")
    words = [sys.executable, "-m", "edgeaq", "run", "--config", "edgeaq.toml"]
    with (scratch / "log").open("wb") as log, subprocess.Popen(words, cwd=scratch, stderr=log) as daemon:
        try:
            yield daemon
        finally:
            daemon.terminate()
