"""CPU time to decode one typical message of each format, and to make one index message.

Usage: python benchmarks/formats.py
"""

import json
import time
import timeit
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from edgeaq.formats import FORMATS, Decoder
from edgeaq.messages.index import index_message
from edgeaq.quantities import POLLUTANTS, WEATHER
from edgeaq.readings.history import History
from edgeaq.readings.means import Hour
from edgeaq.scales import SCALES
from edgeaq.stations.index import indices_of
from edgeaq.times import HOUR

SAMPLES = Path(__file__).parents[1] / "tests" / "formats" / "payloads.jsonl"
ZONE = ZoneInfo("Asia/Shanghai")
START = 1_773_475_200


def microseconds(call, number=2000):
    return min(timeit.repeat(call, timer=time.process_time, number=number, repeat=15)) / number * 1e6


def typical_messages():
    """Each format's first sample. That of json has a time and eleven numbers."""
    flat = {"time": "2026-03-14T16:05:00+08:00"} | dict.fromkeys((*POLLUTANTS, *WEATHER), 41.25)
    samples = [json.loads(line) for line in SAMPLES.read_text("utf-8").splitlines()]
    first = {sample["format"]: (sample["topic"], sample["payload"]) for sample in reversed(samples)}
    return first | {"json": ("sensors/roof", json.dumps(flat))}


def index(scale, history, hour):
    return index_message(indices_of(scale, ZONE, history, hour, True), ZONE)


def main():
    messages = typical_messages()
    for name in FORMATS:
        topic, payload = messages[name]
        decode = partial(Decoder(name, device_zone=ZONE).decode, topic, payload.encode())
        print(f"decode {name:12} {microseconds(decode):6.1f} µs")
    for pollutants in (("pm25",), POLLUTANTS):
        history = History()
        for age in range(72):
            history.add(START - age * HOUR, dict.fromkeys(pollutants, 40 + age % 7))
        hour = Hour(START, {"pm25": 50}, 1, 60, {"pm25": 40})
        slowest = max(microseconds(partial(index, scale, history, hour), 100) for scale in SCALES.values())
        print(f"index of {len(pollutants)} pollutant(s), slowest scale {slowest:6.1f} µs")


if __name__ == "__main__":
    main()
