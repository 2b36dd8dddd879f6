"""Reads the TOML file and has pydantic check it. Paths in it are relative to its own folder."""

import sys
import tomllib
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from edgeaq.config.sections import Broker, Config, OutlookSettings, Source, StationSettings
from edgeaq.config.values import Section
from edgeaq.errors import UserError

AnySection = TypeVar("AnySection", bound=Section)

HOMES: dict[str, Any] = {
    "under [outlook]": OutlookSettings,
    "under [station.NAME]": StationSettings,
    "under [[source]]": Source,
    "under [broker]": Broker,
    "at the top, above every table": Config,
}


def load_config(path: Path) -> Config:
    try:
        return validate(Config, tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
    except OSError as error:
        raise UserError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, which TOML requires: save it again as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def validate(kind: type[AnySection], table: dict[str, Any], folder: Path, *under: str) -> AnySection:
    """A section from its table, which stands `under` these keys."""
    try:
        return TypeAdapter(kind).validate_python(table, context=folder)
    except ValidationError as error:
        raise UserError("; ".join(_explain(fault, under) for fault in error.errors())) from None


def _explain(fault: ErrorDetails, under: tuple[str, ...]) -> str:
    """One fault with its key, and never its value, which may be a password."""
    parts = (*under, *fault["loc"])
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    if fault["type"] == "missing":
        return f"{key} is required"
    if fault["type"] == "unexpected_keyword_argument":
        return f"{key} is not a setting{_hint(str(parts[-1]))}"
    if fault["type"] == "dataclass_type":
        return f"{key} must be a table"
    if fault["type"] in ("list_type", "tuple_type") and key in ("source", "retrain.job"):
        return f"write [[{key}]], with double brackets"
    return f"{key}: {fault['msg'].removeprefix('Value error, ')}".lstrip(": ")


def _hint(key: str) -> str:
    known = {field.name: home for home, kind in HOMES.items() for field in fields(kind)}
    if key in known:
        return f" here: it belongs {known[key]}"
    return "".join(f" (did you mean {match}?)" for match in get_close_matches(key.lower(), known, 1))


if __name__ == "__main__":  # the other end of config_child
    try:
        sys.stdout.buffer.write(msgspec.msgpack.encode(load_config(Path(sys.argv[1])), enc_hook=str))
    except UserError as refusal:
        sys.exit(str(refusal))
