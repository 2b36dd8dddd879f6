import numpy as np
import pytest
from sklearn.base import BaseEstimator

from edgeaq.errors import UserError
from edgeaq.models.card import Card, Input
from edgeaq.models.model import Model
from edgeaq.storage.atomic import write_files
from trainer.export import ExportError, check_output, export_model, write_model
from trainer.graph import converter
from trainer.report import Report

ROWS = np.random.default_rng(0).uniform(-2, 2, (30, 3))
REPORT = Report("Title", "Verdict", [])


def card_for(inputs):
    columns = [Input(name=f"x{index}", unit="", low=0, high=1) for index in range(inputs)]
    return Card(
        kind="test", method="test", seed=0, timezone="UTC", period=("", ""), inputs=columns, scores={}
    )


class Formula(BaseEstimator):
    """Predicts by one function and is exported by another."""

    def __init__(self, in_numpy, in_graph=None):
        self.in_numpy, self.in_graph = in_numpy, in_graph

    def predict(self, rows):
        return self.in_numpy(rows)


converter(Formula)(lambda formula, rows: (formula.in_graph or formula.in_numpy)(rows))


@pytest.mark.parametrize(
    "formula",
    [
        Formula(lambda x: 1 - np.arange(3) * x / 2 + x * x - 3),
        Formula(lambda x: x[:, 1:] + 2 * x[:, [2, 0]] + x[:, ::2]),
        Formula(lambda x: x.clip(-1, 1) + x.clip([0, -1, 0], [1, 0, 2])),
        Formula(lambda x: x @ [1, 2, 3] + 4, lambda x: x.affine([1, 2, 3], 4)),
        Formula(lambda x: np.c_[x, x.sum(axis=1)], lambda x: x.beside(x.sum())),
        Formula(lambda x: np.where(x > 0, 1, x), lambda x: x.apply("Greater", 0.0).where(1, x)),
        Formula(lambda x: x, lambda x: (x.cast(np.float64) + 1e9 - 1e9).cast(np.float32)),
    ],
)
def test_a_graph_computes_what_numpy_does(formula):
    served = Model(export_model(formula, card_for(3), ROWS), Card).run(ROWS)
    assert served.squeeze() == pytest.approx(formula.predict(ROWS), abs=1e-5)


def test_the_file_carries_its_card_and_is_the_same_every_time():
    first, second = (export_model(Formula(lambda x: x * 2), card_for(3), ROWS) for _ in range(2))
    assert first == second
    assert Model(first, Card).card == card_for(3)


@pytest.mark.parametrize(
    "in_graph",
    [lambda x: x * 1.01, lambda x: x[:, :2], lambda x: x.apply("Log").apply("Exp")],
    ids=["one percent off", "a column short", "NaN"],
)
def test_export_fails_unless_onnxruntime_reproduces_the_estimator(in_graph):
    with pytest.raises(ExportError, match="export failed"):
        export_model(Formula(lambda x: x, in_graph), card_for(3), ROWS)


def test_a_model_is_written_with_its_report_and_may_be_written_again(tmp_path):
    path = tmp_path / "roof.v2.onnx"
    for content in (b"first", b"second"):
        check_output(path)
        write_model(path, content, REPORT)
    assert path.read_bytes() == b"second"
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "roof.v2.html",
        "roof.v2.json",
        "roof.v2.onnx",
    ]


def test_a_failed_write_leaves_every_file_as_it_was(tmp_path):
    kept = tmp_path / "kept"
    kept.write_bytes(b"old")
    with pytest.raises(FileNotFoundError):
        write_files({kept: b"new", tmp_path / "absent" / "file": b""})
    assert list(tmp_path.iterdir()) == [kept]
    assert kept.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("model.csv", "must end in .onnx"),
        ("absent/model.onnx", "cannot write in the folder"),
        ("folder.onnx", "it is a folder"),
        ("readings.onnx", "would replace an input"),
        ("index.onnx", "index.html, which is not one"),
    ],
)
def test_a_bad_output_path_is_refused(tmp_path, name, message):
    (tmp_path / "folder.onnx").mkdir()
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(UserError, match=message):
        check_output(tmp_path / name, tmp_path / "readings.json")
