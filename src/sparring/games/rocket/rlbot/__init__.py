"""A Rocket League agent as a complete bot for RLBot v5."""

from sparring.games.rocket.rlbot.folder import export_rlbot

__all__ = ["export_rlbot"]
