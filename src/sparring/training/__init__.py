"""Wires a run together and supervises its processes."""
