"""Models that are ONNX files."""
