"""A model is one ONNX file that describes itself in a card."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Generic

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edgeaq.errors import UserError
from edgeaq.models.card import AnyCard, read_card

MAX_BYTES = 64_000_000


class Model(Generic[AnyCard]):
    """A graph from float32 rows, one column per input of its card, to one float32 table."""

    def __init__(self, content: bytes, card_type: type[AnyCard]) -> None:
        self._session = open_session(content)
        self._input = self._session.get_inputs()[0].name
        self._outputs = [self._session.get_outputs()[0].name]
        self.card = read_card(self._session.get_modelmeta().custom_metadata_map, card_type)
        self.name = f"{self.card.method}-{hashlib.sha256(content).hexdigest()[:8]}"
        try:
            probe = self.run([[(column.low + column.high) / 2 for column in self.card.inputs]])
        except Exception as error:  # onnxruntime's errors share no narrower class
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
        return self._session.run(self._outputs, {self._input: np.asarray(rows, np.float32)})[0]


def open_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # further threads would spin
    # Graphs this small gain no speed from these, which cost megabytes.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4  # its errors reach the user as exceptions
    # ONNX lets a graph name files to read its weights from. Nothing can be found below the null device.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        return onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=0
        )
    except Exception as error:
        raise UserError(f"it is not a whole, self-contained ONNX file ({str(error).strip()})") from None
