"""Players as ONNX files and as RLBot bots."""
