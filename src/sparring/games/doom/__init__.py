"""Multiplayer Doom on ViZDoom."""

from sparring.games.plugin import Plugin

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    tools=f"{__name__}.tools:TOOLS",
    extra="doom",
)
