"""Moves reports, weights and the plan between machines through Redis, which may be wiped without harm to the run."""
