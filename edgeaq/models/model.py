"""A model is one ONNX file that describes itself in a card."""

import hashlib
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Generic

import numpy as np
from numpy.typing import NDArray

from edgeaq.errors import UserError
from edgeaq.models.card import AnyCard, read_card

# onnxruntime has no build for 32-bit systems. Only the runner that is used is imported, to save memory.
if TYPE_CHECKING or find_spec("onnxruntime"):
    from edgeaq.models.onnx_runner import OnnxRunner as Runner
else:
    from edgeaq.models.numpy_runner import NumpyRunner as Runner

MAX_BYTES = 64_000_000


class Model(Generic[AnyCard]):
    """A graph from float32 rows, one column per input of its card, to one float32 table."""

    def __init__(self, content: bytes, card_type: type[AnyCard]) -> None:
        self._runner = Runner(content)
        self.card = read_card(self._runner.metadata, card_type)
        self.name = f"{self.card.method}-{hashlib.sha256(content).hexdigest()[:8]}"
        try:
            probe = self.run([[(column.low + column.high) / 2 for column in self.card.inputs]])
        except Exception as error:  # a runner's errors share no narrower class
            raise UserError(f"its graph does not fit its card: {error}") from None
        if not np.isfinite(probe).all():
            raise UserError("its graph gives no number for ordinary inputs")

    @classmethod
    def load(cls, path: Path, card_type: type[AnyCard]) -> "Model[AnyCard]":
        try:
            with path.open("rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_BYTES:
                    raise UserError(f"it is larger than {MAX_BYTES // 1_000_000} MB")
                return cls(file.read(MAX_BYTES), card_type)
        except OSError as error:
            raise UserError(f"cannot read the model {path}: {error.strerror}") from None
        except UserError as error:
            raise UserError(f"cannot use the model {path}: {error}") from None

    def run(self, rows: Sequence[Sequence[float]] | NDArray[np.floating]) -> NDArray[np.float32]:
        return self._runner.run(np.asarray(rows, np.float32))
