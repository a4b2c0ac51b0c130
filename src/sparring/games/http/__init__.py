"""Games that call the trainer over HTTP."""

from sparring.games.plugin import Plugin

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    discover_settings=f"{__name__}.game:declared_settings",
    extra="http",
)
