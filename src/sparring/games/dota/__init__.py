"""Dota 2, 1v1 mid."""

from sparring.games.plugin import Plugin

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    simulator=f"{__name__}.simulator.server:serve_simulator",
    extra="dota",
)
