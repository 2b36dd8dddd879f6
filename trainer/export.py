"""From a fitted estimator to a verified model file, with its report beside it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from onnx import helper
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType

from edgeaq.errors import UserError
from edgeaq.models.card import CARD_KEY, Card
from edgeaq.models.model import Model
from edgeaq.storage.atomic import write_files
from trainer.graph import OPSET
from trainer.report import Report

TOLERANCE = 1e-3  # of an output's size, or of 1 for a smaller one: room for float32, none for a wrong graph
REPORT_SUFFIXES = (".html", ".json")


class ExportError(UserError):
    """onnxruntime does not reproduce the estimator."""


def export_model(estimator: Any, card: Card, rows: np.ndarray, method: str = "predict") -> bytes:
    """Return the model file, once the daemon's own loader has reproduced the estimator's `method` on `rows`.

    The same estimator and card always give the same bytes.
    """
    graph = convert_sklearn(
        estimator,
        name=card.method,  # the default is random
        initial_types=[("rows", FloatTensorType([None, len(card.inputs)]))],
        target_opset={"": OPSET, "ai.onnx.ml": 3},
    )
    graph.opset_import.sort(key=lambda opset: opset.domain)  # skl2onnx takes them from a set
    helper.set_model_props(graph, {CARD_KEY: msgspec.json.encode(card, enc_hook=float).decode()})
    content = graph.SerializeToString(deterministic=True)

    rows = np.asarray(rows, np.float32)
    expected = getattr(estimator, method)(rows.astype(float))
    _verify(Model(content, type(card)).run(rows), np.reshape(expected, (len(rows), -1)))
    return content


def _verify(served: np.ndarray, expected: np.ndarray) -> None:
    if served.shape != expected.shape:
        raise ExportError(
            f"export failed: the graph gives shape {served.shape}, the estimator {expected.shape}"
        )
    agrees = np.abs(served - expected) <= TOLERANCE * np.maximum(1, np.abs(expected))
    if not agrees.all():
        row, column = np.argwhere(~agrees)[0]
        raise ExportError(
            f"export failed: onnxruntime gives {served[row, column]:.6g} where the estimator gives "
            f"{expected[row, column]:.6g} (row {row}, output {column}); no model was written"
        )


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any time goes into training, a path that `write_model` could not or should not use."""
    if path.suffix != ".onnx":
        raise UserError(f"the model's name must end in .onnx, which {path} does not")
    _check_writable(path, inputs)
    for report in map(path.with_suffix, REPORT_SUFFIXES):
        check_report(report, *inputs)


def check_report(path: Path, *inputs: Path) -> None:
    """Refuse a path for a report if writing there would fail, or would replace anything but a report."""
    _check_writable(path, inputs)
    if path.exists() and not Report.is_in(path):
        raise UserError(f"the report would replace {path}, which is not one: choose another name")


def _check_writable(path: Path, inputs: Sequence[Path]) -> None:
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a folder")
    if path.resolve() in (source.resolve() for source in inputs):
        raise UserError(f"writing {path} would replace an input: choose another name")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UserError(f"cannot write in the folder {path.parent}: {error.strerror}") from None


def write_model(path: Path, content: bytes, report: Report) -> None:
    """Write M.html, M.json and, last, M.onnx."""
    page, figures = map(path.with_suffix, REPORT_SUFFIXES)
    write_files({page: report.html().encode(), figures: report.json().encode(), path: content})
