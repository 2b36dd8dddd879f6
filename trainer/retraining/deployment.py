"""Puts a model in the place of another, and brings the other back."""

from pathlib import Path

from edgeaq.errors import UserError
from edgeaq.models.card import Card
from edgeaq.models.model import Model
from edgeaq.storage.atomic import write_files
from trainer.export import REPORT_SUFFIXES

# Endings after the whole name, so that no station's own model can bear one.
PREVIOUS = ".previous"
REJECTED = ".rejected"


def with_ending(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def files_of(model: Path) -> list[Path]:
    """Its report's page and figures, and last the model itself, which the daemon watches."""
    return [*map(model.with_suffix, REPORT_SUFFIXES), model]


def install(model: Path, contents: list[bytes], beaten: bytes | None) -> None:
    """`contents` go by `files_of`. `beaten` lost the trial, and must still be in place."""
    if (model.read_bytes() if model.exists() else None) != beaten:
        raise UserError("the file changed during the trial, and is left alone")
    _replace(model, dict(zip(files_of(model), contents, strict=True)), PREVIOUS)


def roll_back(model: Path) -> str:
    """Returns the name of the model that is back. The one that goes is kept, and holds off retraining."""
    previous = with_ending(model, PREVIOUS)
    if not previous.exists():
        raise UserError(f"there is no earlier model to bring back: {previous} does not exist")
    name = Model.load(previous, Card).name
    kept = {path: earlier for path in files_of(model) if (earlier := with_ending(path, PREVIOUS)).exists()}
    _replace(model, {path: earlier.read_bytes() for path, earlier in kept.items()}, REJECTED)
    for earlier in kept.values():
        earlier.unlink()
    return name


def _replace(model: Path, contents: dict[Path, bytes], ending: str) -> None:
    """The outgoing files are copied, not moved, so that the model's path is never empty."""
    outgoing = {with_ending(path, ending): path.read_bytes() for path in files_of(model) if path.exists()}
    write_files(outgoing | contents)
    for path in files_of(model):  # a report that is left over would describe another model
        if path not in contents:
            path.unlink(missing_ok=True)
        if with_ending(path, ending) not in outgoing:
            with_ending(path, ending).unlink(missing_ok=True)
