"""Calibrated PM2.5 and graded forecasts for low-cost air stations: the part that runs on the device."""

import os

# onnxruntime reports to its vendor unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.2.0"
