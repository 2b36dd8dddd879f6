"""Print the JSON Schema of a message, generated from the code that makes it."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from edgeaq.forecast import ForecastMessage, OutlookMessage
from edgeaq.messages.health import HealthMessage, StatusMessage
from edgeaq.messages.index import IndexMessage
from edgeaq.messages.reading import ReadingMessage

MESSAGES: dict[str, Any] = {
    "reading": ReadingMessage,
    "index": IndexMessage,
    "forecast": ForecastMessage,
    "health": HealthMessage,
    "status": StatusMessage,
    "outlook": OutlookMessage,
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
