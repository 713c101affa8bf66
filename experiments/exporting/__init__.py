"""A trained run as one ONNX file, which needs nothing of reacharm."""
