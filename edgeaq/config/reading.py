"""Fills a section's dataclass from a TOML table, by the types and checks that its fields declare."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgspec

from edgeaq.config.values import Check, Section

Key = tuple[str | int, ...]  # the way to a value through tables and lists

_KINDS = {str: "text in quotes", Path: "a path in quotes", int: "a whole number", float: "a number"}


class Mistake(NamedTuple):
    """What is wrong with one key. It never repeats a refused value, which may be a password."""

    key: Key
    kind: Literal["missing", "unknown", "not_a_table", "not_a_list", "invalid"]
    reason: str = ""


class Mistakes(Exception):
    def __init__(self, *found: Mistake) -> None:
        self.found = found


def read_value(kind: Any, given: Any, folder: Path, key: Key) -> Any:
    """Return `given` as a value of the annotation `kind`, or raise Mistakes with all that is wrong in it."""
    origin, arguments = get_origin(kind), get_args(kind)
    try:
        if origin is Annotated:
            return _checked(arguments[0], arguments[1:], given, folder, key)
        if origin in (Union, UnionType) and len(arguments) == 2 and arguments[1] is NoneType:
            return None if given is None else read_value(arguments[0], given, folder, key)
        if origin in (list, tuple):
            return origin(_items(arguments[0], given, folder, key))
        if origin is dict:
            return _entries(arguments[0], arguments[1], given, folder, key)
        if isinstance(kind, type) and issubclass(kind, Section):
            return _section(kind, given, folder, key)
        return _single(kind, given)
    except ValueError as error:
        raise Mistakes(Mistake(key, "invalid", str(error))) from None


def _checked(kind: Any, checks: Iterable[Check], given: Any, folder: Path, key: Key) -> Any:
    def run(mode: str, value: Any) -> Any:
        for check in checks:
            if check.mode == mode:
                value = check.function(value, folder) if check.takes_folder else check.function(value)
        return value

    return run("after", read_value(kind, run("before", given), folder, key))


def _items(kind: Any, given: Any, folder: Path, key: Key) -> list[Any]:
    if not isinstance(given, list):
        raise Mistakes(Mistake(key, "not_a_list"))
    return _all(lambda number: read_value(kind, given[number], folder, (*key, number)), range(len(given)))


def _entries(name_kind: Any, kind: Any, given: Any, folder: Path, key: Key) -> dict[Any, Any]:
    def entry(name: str) -> tuple[Any, Any]:
        inner = (*key, name)
        return read_value(name_kind, name, folder, inner), read_value(kind, given[name], folder, inner)

    return dict(_all(entry, _table(given, key)))


def _section(kind: Any, given: Any, folder: Path, key: Key) -> Section:
    kinds, table = _annotations(kind), _table(given, key)

    def entry(name: str) -> tuple[str, Any]:
        if name not in table or name not in kinds:
            raise Mistakes(Mistake((*key, name), "unknown" if name in table else "missing"))
        return name, read_value(kinds[name], table[name], folder, (*key, name))

    required = [each.name for each in fields(kind) if each.default is each.default_factory is MISSING]
    return kind(**dict(_all(entry, dict.fromkeys([*required, *table]))))


def _single(kind: Any, given: Any) -> Any:
    if kind is Path:
        return Path(_single(str, given))
    if kind is str and type(given) in (int, float):  # such as a user name of digits
        return str(given)
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError:
        choices = ("true", "false") if kind is bool else get_args(kind)
        raise ValueError(f"must be {_KINDS.get(kind) or ' or '.join(map(str, choices))}") from None


def _table(given: Any, key: Key) -> Mapping[str, Any]:
    if not isinstance(given, dict):
        raise Mistakes(Mistake(key, "not_a_table"))
    return given


def _all(read: Callable[[Any], Any], parts: Iterable[Any]) -> list[Any]:
    """Return what `read` makes of each part. The mistakes of all parts are raised together."""
    values, found = [], list[Mistake]()
    for part in parts:
        try:
            values.append(read(part))
        except Mistakes as mistakes:
            found += mistakes.found
    if found:
        raise Mistakes(*found)
    return values


@cache
def _annotations(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {each.name: hints[each.name] for each in fields(kind)}
