"""Exports a Rocket League policy as a complete bot for RLBot v5."""
