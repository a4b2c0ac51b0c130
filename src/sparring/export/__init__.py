"""Exports players: as ONNX files, and in the formats that plugins add."""

ONNX = "onnx"  # the built-in format
