"""Plays matches into trajectories."""
