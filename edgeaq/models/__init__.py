"""The ONNX model file, its card, and running it."""
