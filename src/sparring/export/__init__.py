"""Players as ONNX files."""
