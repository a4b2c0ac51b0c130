"""Moves chunks, weights and results between processes and machines."""
