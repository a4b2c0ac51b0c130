"""Moves trajectories, weights and results between processes and machines."""
