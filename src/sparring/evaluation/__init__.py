"""Matches outside training: `match`, `tournament`, `check` and `serve`."""
