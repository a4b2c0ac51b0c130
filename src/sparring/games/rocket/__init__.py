"""Rocket League on RocketSim, batched over many arenas."""

from sparring.games.plugin import Plugin

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    extra="rocket",
)
