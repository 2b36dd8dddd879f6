"""The model files that a config names. Each is loaded once, and again when it is replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from edgeaq.errors import Fault, UserError


class Named(Protocol):
    name: str


AnyModel = TypeVar("AnyModel", bound=Named)


@dataclass
class ModelFile(Generic[AnyModel]):
    """One model file. It keeps its last good model when a bad one takes the file's place."""

    path: str
    load: Callable[[str], AnyModel]
    station: str | None  # the only one that it serves
    model: AnyModel | None = None
    problem: str | None = None
    signature: object = ()

    @property
    def fault(self) -> Fault:
        return Fault(flag="model_refused" if self.signature else "model_missing", reason=str(self.problem))

    def refresh(self) -> bool:
        """Load the file if it has changed, and tell whether it had."""
        signature = signature_of(Path(self.path))
        if signature == self.signature:
            return False
        self.signature = signature
        try:
            self.model, self.problem = self.load(self.path), None
        except UserError as error:
            self.problem = f"{error}; {self.model.name} stays in use" if self.model else str(error)
        return True


def signature_of(path: Path) -> object:
    """Return a value that changes whenever the file does, and None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
