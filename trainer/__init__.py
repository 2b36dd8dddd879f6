"""Fits, scores and exports edgeaq's models: the part that runs offline."""

import edgeaq  # noqa: F401  (switches onnxruntime's telemetry off before skl2onnx can import it)
