"""An example plugin. Install it with `pip install ./examples/plugin`, then run `sparring train tug --minutes 0.5`."""

from sparring import Plugin

# Sparring loads every plugin to list the games, so this names its code as text and imports none of it.
PLUGIN = Plugin(
    settings="sparring_tug.game:TugSettings",
    make="sparring_tug.game:make",
    presets="sparring_tug.presets",
    tools="sparring_tug.game:TOOLS",
)
