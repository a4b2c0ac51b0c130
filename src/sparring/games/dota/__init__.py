"""Dota 2, 1v1 mid."""
