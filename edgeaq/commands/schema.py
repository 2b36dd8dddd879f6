"""Print the JSON Schema of a message, generated from the code that makes it."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from edgeaq.messages.alert import AlertMessage
from edgeaq.messages.forecast import ForecastMessage, HourlyMessage
from edgeaq.messages.health import HealthMessage
from edgeaq.messages.index import IndexMessage
from edgeaq.messages.monitor import MonitorMessage
from edgeaq.messages.now import NowMessage
from edgeaq.messages.outlook import OutlookMessage
from edgeaq.messages.reading import ReadingMessage
from edgeaq.messages.status import StatusMessage

MESSAGES: dict[str, type] = {
    "reading": ReadingMessage,
    "now": NowMessage,
    "index": IndexMessage,
    "forecast": ForecastMessage,
    "hourly": HourlyMessage,
    "alert": AlertMessage,
    "health": HealthMessage,
    "status": StatusMessage,
    "outlook": OutlookMessage,
    "monitor": MonitorMessage,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("message", choices=MESSAGES)


def run(args: Namespace) -> None:
    print(json.dumps(json_schema(args.message), indent=2, ensure_ascii=False))


def json_schema(message: str) -> dict[str, Any]:
    # A TypedDict takes its config only from what holds it, so it is wrapped in a list and unwrapped again.
    kind = MESSAGES[message]
    listed = TypeAdapter(list[kind], config=ConfigDict(use_attribute_docstrings=True)).json_schema()  # type: ignore[valid-type]
    definitions = listed["$defs"]
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **definitions.pop(kind.__name__)}
    return schema | ({"$defs": definitions} if definitions else {})
