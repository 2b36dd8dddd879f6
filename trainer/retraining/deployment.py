"""Puts a model in the place of another, and brings earlier ones back."""

import json
from collections.abc import Sequence
from pathlib import Path

from edgeaq.errors import UserError
from edgeaq.models.card import Card
from edgeaq.models.model import Model
from edgeaq.storage.atomic import write_files
from trainer.export import REPORT_SUFFIXES

# Endings after the whole name, so that no station's own model can bear one.
PREVIOUS = ".previous"
REJECTED = ".rejected"
GENERATIONS = 8  # kept under each ending: two months of weekly runs
RUN = "retrained"  # the key under which a winner's report names the start of the run that installed it

Generation = list[bytes | None]  # the contents of `files_of`, or None for a file that is missing


def with_ending(path: Path, ending: str, age: int = 1) -> Path:
    """Return M.onnx.previous for the newest generation, M.onnx.previous.2 for the one before, and so on."""
    return path.with_name(path.name + ending + (f".{age}" if age > 1 else ""))


def files_of(model: Path) -> list[Path]:
    """Return its report's page and figures, and last the model itself, which the daemon watches."""
    return [*map(model.with_suffix, REPORT_SUFFIXES), model]


def install(model: Path, contents: Sequence[bytes], beaten: bytes | None) -> None:
    """Write `contents`, which go by `files_of`. `beaten` lost the trial, and must still be in place."""
    outgoing = _read(files_of(model))
    if outgoing[-1] != beaten:
        raise UserError("the file changed during the trial, and is left alone")
    earlier = _placed(model, PREVIOUS, [outgoing, *_kept(model, PREVIOUS)]) if beaten else {}
    _write(earlier | dict(zip(files_of(model), contents, strict=True)))


def earlier_name(model: Path, steps: int) -> str:
    """Return the name of the model that `roll_back` would bring back. Raise UserError if there is none."""
    earlier, count = with_ending(model, PREVIOUS, steps), len(_kept(model, PREVIOUS))
    if not count:
        raise UserError(
            f"there is no earlier model to bring back: {with_ending(model, PREVIOUS)} does not exist"
        )
    if count < steps:
        raise UserError(f"{model} can go back by {count} at the most, and not by {steps}")
    return Model.load(earlier, Card).name


def roll_back(model: Path, steps: int) -> None:
    """Bring back the model of `steps` replacements ago. Those that go are kept, and hold off retraining."""
    generations = [_read(files_of(model)), *_kept(model, PREVIOUS)]
    rejected = [*reversed(generations[:steps]), *_kept(model, REJECTED)]
    _write(
        _placed(model, REJECTED, [each for each in rejected if each[-1]])
        | dict(zip(files_of(model), generations[steps], strict=True))
        | _placed(model, PREVIOUS, generations[steps + 1 :])
    )


def installing_run(model: Path) -> str:
    """Return the start of the retraining run that installed a model, or "" if its report names none."""
    try:
        return str(json.loads(model.with_suffix(".json").read_bytes())[RUN])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def _read(paths: Sequence[Path]) -> Generation:
    return [path.read_bytes() if path.exists() else None for path in paths]


def _kept(model: Path, ending: str) -> list[Generation]:
    """Return the generations under an ending, the newest first, as far as they go without a gap."""
    generations: list[Generation] = []
    while with_ending(model, ending, age := len(generations) + 1).exists():
        generations.append(_read([with_ending(path, ending, age) for path in files_of(model)]))
    return generations


def _placed(model: Path, ending: str, generations: list[Generation]) -> dict[Path, bytes | None]:
    """Return what each file under an ending should hold. The oldest come first, so a crash loses no other."""
    return {
        with_ending(path, ending, age): generations[age - 1][place] if age <= len(generations) else None
        for age in range(GENERATIONS, 0, -1)
        for place, path in enumerate(files_of(model))
    }


def _write(contents: dict[Path, bytes | None]) -> None:
    """Files are copied and not moved, so that the model's path is never empty."""
    write_files({path: content for path, content in contents.items() if content is not None})
    for path, content in contents.items():
        if content is None:  # a report that is left over would describe another model
            path.unlink(missing_ok=True)
