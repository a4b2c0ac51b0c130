"""The MOBA that calls the trainer over HTTP."""

from sparring.games.plugin import Plugin

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    tools=f"{__name__}.tools:TOOLS",
    simulator=f"{__name__}.simulator.client:calling",
    extra="moba",
)
