"""Versions, results, ratings and matchmaking."""
