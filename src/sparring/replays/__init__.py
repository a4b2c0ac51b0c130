"""Replays of matches: their records, their file format, and a run's replay store. Nothing here imports torch."""
