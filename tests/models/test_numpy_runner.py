"""Without onnxruntime, a model must give the same answers."""

import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgeaq.errors import UserError
from edgeaq.models.card import Card, read_card
from edgeaq.models.numpy_runner import OPERATORS, NumpyRunner
from edgeaq.models.onnx_runner import OnnxRunner
from tests.calibration.stations import colocation, table
from tests.processes import Peer, write_config
from tests.test_comparison import daily_study, short_searches  # noqa: F401
from trainer.calibration import methods as calibration
from trainer.calibration import train_calibration
from trainer.forecast import methods as forecast
from trainer.forecast.training import train_forecast

ROOT = Path(__file__).parents[2]
KEPT_MODELS = sorted(path for folder in ("edgeaq", "tests") for path in (ROOT / folder).rglob("*.onnx"))

EXPRESSIONS = [
    *(f"y = {name}(x)" for name in ("Abs", "Exp", "Identity", "Log", "Relu", "Sigmoid", "Sqrt", "Tanh")),
    *(f"y = {name}(x, row)" for name in ("Add", "Div", "Max", "Min", "Mul", "Sub")),
    *(f"y = {name}<axis = 1>(x)" for name in ("Hardmax", "Softmax")),
    *(f"c = {name}(x, row) y = Where(c, x, half)" for name in ("Greater", "Less")),
    "z = Log(x) c = IsNaN(z) y = Cast<to = 1>(c)",
    "y = Clip(x, half, two)",
    "y = Concat<axis = 1>(x, x)",
    "y = Gather<axis = 1>(x, pair)",
    "y = Gemm(x, matrix, half)",
    "y = ReduceSum(x, one)",
    "y = Slice(x, one, last, one, one)",
    "y = Tile(x, pair)",
]
CONSTANTS = (
    "float[3] row = {-1, 0, 2}, float half = {0.5}, float two = {2}, float[3, 2] matrix = {1, 2, 3, 4, 5, 6},"
    "int64[2] pair = {1, 2}, int64[1] one = {1}, int64[1] last = {9223372036854775807}"
)


def graph_of(expression, opset=18):
    text = f'<ir_version: 8, opset_import: ["": {opset}]> g (float[N, 3] x) => (float[?, ?] y)'
    return onnx.parser.parse_model(f"{text} <{CONSTANTS}> {{ {expression} }}")


def assert_same_answers(content):
    """On ordinary rows, on rows far outside the training range, and on rows with missing inputs."""
    ours, theirs, noise = NumpyRunner(content), OnnxRunner(content), np.random.default_rng(0)
    assert ours.metadata == theirs.metadata
    low, high = np.transpose([(each.low, each.high) for each in read_card(ours.metadata, Card).inputs])
    ordinary = noise.uniform(low, high, (200, len(low)))
    gappy = np.where(noise.random(ordinary.shape) < 0.1, np.nan, ordinary)
    for rows in (ordinary[:1], ordinary, ordinary * 10, gappy):
        rows = rows.astype(np.float32)
        expected = theirs.run(rows)
        if np.isfinite(expected).all():  # a graph that takes no missing input is never given one
            np.testing.assert_allclose(ours.run(rows), expected, rtol=1e-3, atol=1e-3)
        else:
            assert np.isnan(rows).any()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_each_operator_gives_what_onnxruntime_does(expression):
    content = graph_of(expression).SerializeToString()
    rows = np.array([[0.3, -1.5, 2], [1, 1, 0], [-200, 200, 7]], np.float32)
    expected = OnnxRunner(content).run(rows)
    np.testing.assert_allclose(NumpyRunner(content).run(rows), expected, rtol=1e-5, atol=1e-6, strict=True)


def test_no_operator_goes_untested():
    assert {node.op_type for each in EXPRESSIONS for node in graph_of(each).graph.node} == OPERATORS.keys()


@pytest.mark.parametrize("method", calibration.METHODS)
def test_every_calibration_method(method):
    assert_same_answers(train_calibration([table(colocation(days=10))], method=method).content)


@pytest.mark.usefixtures("short_searches")
@pytest.mark.parametrize("method", forecast.METHODS)
def test_every_forecast_method(method):
    days = np.tile([20.0, 90, 130], 40) + np.random.default_rng(0).uniform(-5, 5, 120)
    assert_same_answers(train_forecast(daily_study(days), method).content)


@pytest.mark.parametrize("path", KEPT_MODELS, ids=lambda path: path.name)
def test_the_shipped_and_the_released_models(path):
    assert_same_answers(path.read_bytes())


@pytest.mark.parametrize(
    ("graph", "cause"), [(graph_of("y = Erf(x)"), "Erf"), (graph_of("y = Abs(x)", 21), "21")]
)
def test_a_graph_that_needs_onnxruntime_says_so(graph, cause):
    with pytest.raises(UserError, match=f"needs onnxruntime.*{cause}"):
        NumpyRunner(graph.SerializeToString())


def test_weights_are_read_from_raw_bytes_but_never_from_another_file(tmp_path):
    graph = graph_of("y = Add(x, w)")
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(3, np.float32), "w"))
    assert NumpyRunner(graph.SerializeToString()).run(np.ones((1, 3), np.float32)).tolist() == [[2, 2, 2]]
    onnx.save(graph, tmp_path / "model.onnx", save_as_external_data=True, location="other", size_threshold=0)
    with pytest.raises(UserError, match="another file"):
        NumpyRunner((tmp_path / "model.onnx").read_bytes())


def test_a_damaged_file_is_a_users_error():
    content, noise = graph_of("y = Gemm(x, matrix, half)").SerializeToString(), random.Random(0)
    for end in range(len(content)):
        with pytest.raises(UserError):
            NumpyRunner(content[:end])
    for _ in range(1000):
        damaged = bytearray(content)
        damaged[noise.randrange(len(content))] = noise.randrange(256)
        with suppress(UserError):
            NumpyRunner(bytes(damaged))


def test_a_daemon_without_onnxruntime_calibrates_alike(broker, new_daemon, calibration_file, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnxruntime'] = None")
    without = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    with Peer(broker) as peer:
        for name, env in (("with", None), ("without", without)):
            source = f'calibration = "{calibration_file}"'
            new_daemon(
                write_config(tmp_path / name, broker.url, f'prefix = "edgeaq/{name}"', source), env=env
            )
        peer.send("sensors/roof", {"pm25": 80, "humidity": 70, "temperature": 12})
        first, second = peer.wait_for("edgeaq/+/roof/reading", 2)
    assert first["model"] == second["model"] is not None
    assert first["pm25"] == pytest.approx(second["pm25"], abs=0.011)
