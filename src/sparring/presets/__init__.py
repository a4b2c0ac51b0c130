"""Presets, and under `defaults/` what changes for a kind of game. TOML files only."""
