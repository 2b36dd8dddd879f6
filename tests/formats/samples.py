"""Messages composed to match each firmware's source, with made-up ids and values."""

import json
from pathlib import Path

from edgeaq.formats import Decoder

SAMPLES = [
    json.loads(line) for line in Path(__file__).with_name("payloads.jsonl").read_text("utf-8").splitlines()
]
MOMENT = 1_773_475_500  # 2026-03-14T08:05:00Z


def encoded(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def decode(format, topic, payload, pattern=None, **options):
    return Decoder(format, pattern, **options).decode(topic, encoded(payload))
