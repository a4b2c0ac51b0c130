"""Multiplayer Doom on ViZDoom."""
