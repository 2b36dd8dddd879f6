"""Runs a graph in onnxruntime."""

import os

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edgeaq.errors import UserError


class OnnxRunner:
    def __init__(self, content: bytes) -> None:
        self._session = open_session(content)
        self._input = self._session.get_inputs()[0].name
        self._outputs = [self._session.get_outputs()[0].name]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._session.run(self._outputs, {self._input: rows})[0]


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
