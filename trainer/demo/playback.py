"""Replays readings through a broker and the real daemon, and prints what comes back."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean

from edgeaq.messages.forecast import ForecastMessage
from edgeaq.messages.index import IndexMessage
from edgeaq.messages.reading import ReadingMessage
from edgeaq.times import hour_start
from trainer.demo.models import Demo
from trainer.demo.testbed import Testbed, settings
from trainer.metrics import rmse

SHOW_EVERY = 4  # hours
PAUSE = 0.005  # seconds between readings
QUIET = 1.5  # seconds after which the daemon has said all


class Transcript:
    """Prints hours and forecasts as they arrive, and keeps the hours for the closing score."""

    def __init__(self, demo: Demo) -> None:
        self.hours: list[tuple[float, float, float]] = []  # reference, raw, calibrated
        self._demo = demo
        self._raw: defaultdict[int, list[float]] = defaultdict(list)
        self._last_issue = ""

    def take_reading(self, payload: bytes) -> None:
        reading: ReadingMessage = json.loads(payload)
        if reading["pm25_raw"] is not None:
            start = hour_start(datetime.fromisoformat(reading["time"]).timestamp(), self._demo.zone)
            self._raw[start].append(reading["pm25_raw"])

    def take_index(self, payload: bytes) -> None:
        index: IndexMessage = json.loads(payload)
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

    def take_forecast(self, payload: bytes) -> None:
        forecast: ForecastMessage = json.loads(payload)
        if not forecast["days"] or forecast["issued"] == self._last_issue:
            return
        self._last_issue = forecast["issued"]
        issued = datetime.fromisoformat(forecast["issued"])
        print(f"  forecast issued {issued:%Y-%m-%d %H:%M}, by {forecast['model']}:")
        for day in forecast["days"]:
            chance = day["probabilities"][day["level"] - 1]
            grade = f"level {day['level']}, {day['category_english']} ({chance:.0%})"
            print(f"    {day['date']}  {grade}, about {day['pm25']:.0f} µg/m³", flush=True)


def replay(demo: Demo, folder: Path) -> None:
    transcript = Transcript(demo)
    top = settings(timezone=demo.zone.key, scale=demo.scale)
    source = settings(basis=demo.basis, calibration=demo.calibration, forecast=demo.forecast)
    with Testbed(folder, top, source) as testbed:
        testbed.on("reading", transcript.take_reading)
        testbed.on("index", transcript.take_index)
        testbed.on("forecast", transcript.take_forecast)
        print(f"Replaying {len(demo.readings)} unseen readings through {testbed.url} and the daemon.")
        print(f"\n{'hourly PM2.5, µg/m³':20} {'raw':>4} {'calibrated':>11} {'reference':>10}   grade")
        for moment, row in demo.readings.iterrows():
            testbed.send_reading("demo", moment, row.to_dict())
            testbed.listen(PAUSE)
        testbed.await_answers()
        testbed.listen(QUIET)
    if transcript.hours:
        reference, raw, calibrated = zip(*transcript.hours, strict=True)
        print(
            f"\nRMSE over these {len(reference)} hours: raw {rmse(reference, raw):.1f} µg/m³, "
            f"calibrated {rmse(reference, calibrated):.1f} µg/m³."
        )
