"""Captured MQTT traffic: one JSON object a line, with `time`, `topic`, `payload`, `retain` and `broker`."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from edgeaq.errors import BadMessage, UserError
from edgeaq.formats.payloads import parse_json
from edgeaq.times import local


class Captured(NamedTuple):
    time: float  # of its arrival
    topic: str
    payload: bytes
    retain: bool = False
    broker: str | None = None  # the url, of any but the output broker

    def line(self) -> str:
        text = self.payload.decode(errors="surrogateescape")  # bytes that are no UTF-8 survive as escapes
        return json.dumps(self._asdict() | {"time": local(self.time, UTC).isoformat(), "payload": text})


def read_recording(lines: Iterable[bytes]) -> Iterator[Captured]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = parse_json(line)
            time = datetime.fromisoformat(fields["time"])
            if time.tzinfo is None:
                raise ValueError("its time has no offset")
            payload = fields["payload"].encode(errors="surrogateescape")
            captured = Captured(
                time.timestamp(),
                str(fields["topic"]),
                payload,
                bool(fields.get("retain")),
                fields.get("broker"),
            )
        except (BadMessage, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = (
                f"it has no {error}"
                if isinstance(error, KeyError)
                else str(error).replace("the payload", "it")
            )
            raise UserError(f"line {number} is not a message as `edgeaq record` writes it: {cause}") from None
        yield captured
