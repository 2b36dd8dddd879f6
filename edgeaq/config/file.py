"""Reads the config file, and explains its mistakes. Paths in it are relative to its own folder."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from edgeaq.config.alerts import AlertSettings
from edgeaq.config.monitors import MonitorSettings
from edgeaq.config.reading import Mistake, Mistakes, read_value
from edgeaq.config.sections import Broker, Config, OutlookSettings, Source, StationSettings
from edgeaq.config.values import Section
from edgeaq.config.web import WebSettings
from edgeaq.errors import UserError

AnySection = TypeVar("AnySection", bound=Section)

FIND_A_CONFIG = ". Name yours with --config, or write a first one with `edgeaq discover`"
TABLE_LISTS = ("source", "retrain.job", "web.poll")
HOMES: dict[str, Any] = {
    "under [alerts]": AlertSettings,
    "under [web]": WebSettings,
    "under [monitors]": MonitorSettings,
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
        advice = FIND_A_CONFIG if isinstance(error, FileNotFoundError) else ""
        raise UserError(f"cannot read the config {path}: {error.strerror}{advice}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, which TOML requires: save it again as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def validate(kind: type[AnySection], table: Mapping[str, object], folder: Path, *under: str) -> AnySection:
    """Return a section from its table, which stands `under` these keys in a config in `folder`."""
    try:
        return read_value(kind, table, folder, under)
    except Mistakes as mistakes:
        raise UserError("; ".join(map(_explain, mistakes.found))) from None


def _explain(mistake: Mistake) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in mistake.key)
    key = "".join(parts).lstrip(".")
    match mistake.kind:
        case "missing":
            return f"{key} is required"
        case "unknown":
            return f"{key} is not a setting{_hint(str(mistake.key[-1]))}"
        case "not_a_table":
            return f"{key} must be a table"
        case "not_a_list" if key in TABLE_LISTS:
            return f"write [[{key}]], with double brackets"
        case "not_a_list":
            return f"{key} must be a list in square brackets"
    return f"{key}: {mistake.reason}".lstrip(": ")


def _hint(key: str) -> str:
    from difflib import get_close_matches  # only a mistake needs it, so the daemon does not hold it

    known = {field.name: home for home, kind in HOMES.items() for field in fields(kind)}
    if key in known:
        return f" here: it belongs {known[key]}"
    return "".join(f" (did you mean {match}?)" for match in get_close_matches(key.lower(), known, 1))
