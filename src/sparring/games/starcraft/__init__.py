"""StarCraft: Brood War through TorchCraft. The names in `__all__` are public, for scripting games and replays."""

import importlib
from typing import TYPE_CHECKING, Any

from sparring.games.plugin import Plugin

if TYPE_CHECKING:
    from sparring.games.starcraft import commands
    from sparring.games.starcraft.client import Client, ServerError
    from sparring.games.starcraft.protocol.frames import Flag, Frame, Unit
    from sparring.games.starcraft.replays import Replay, ReplayWriter, Terrain, read_replay
    from sparring.games.starcraft.state import State

__all__ = [
    "Client",
    "Flag",
    "Frame",
    "Replay",
    "ReplayWriter",
    "ServerError",
    "State",
    "Terrain",
    "Unit",
    "commands",
    "read_replay",
]

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    tools=f"{__name__}.tools:TOOLS",
    simulator=f"{__name__}.simulator.server:serving",
    extra="starcraft",
)


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that `PLUGIN` can be read without the `starcraft` extra."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    importlib.import_module("sparring.games.common.extras").require_extra("starcraft", "the TorchCraft client")
    if name == "commands":
        return importlib.import_module(f"{__name__}.commands")
    modules = (importlib.import_module(f"{__name__}.{path}") for path in ("protocol.frames", "client", "replays"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))
