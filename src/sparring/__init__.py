"""Fast, trustworthy self-play training for multiplayer games.

The names in `__all__` are the public API. All else is private, and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring.core.errors import SparringError
    from sparring.core.game import Game, Setups, Status, Step
    from sparring.core.scene import Box, Disc, Line, Picture, Sketch, Stage
    from sparring.core.spec import Categorical, Continuous, Entities, GameSpec, Image, Mode, Vector, View
    from sparring.evaluation.matches import match
    from sparring.games.adapters.batching import make_batched
    from sparring.games.adapters.plain import Turn, simple_spec
    from sparring.games.common.options import GameOptions
    from sparring.games.plugin import (
        ExportRequest,
        Importer,
        ImportRequest,
        ModelView,
        OnnxImport,
        Plugin,
        Tool,
        UnknownViewError,
    )
    from sparring.training.runs import resume, train
    from sparring.training.status import status

__all__ = [
    "Box",
    "Categorical",
    "Continuous",
    "Disc",
    "Entities",
    "ExportRequest",
    "Game",
    "GameOptions",
    "GameSpec",
    "Image",
    "ImportRequest",
    "Importer",
    "Line",
    "Mode",
    "ModelView",
    "OnnxImport",
    "Picture",
    "Plugin",
    "Setups",
    "Sketch",
    "SparringError",
    "Stage",
    "Status",
    "Step",
    "Tool",
    "Turn",
    "UnknownViewError",
    "Vector",
    "View",
    "make_batched",
    "match",
    "resume",
    "simple_spec",
    "status",
    "train",
]

# Lightest first, and loaded on first use: `--help` and a user's game need no torch.
_MODULES = (
    "core.errors",
    "core.spec",
    "core.game",
    "core.scene",
    "games.plugin",
    "games.adapters.plain",
    "games.common.options",
    "games.adapters.batching",
    "training.status",
    "training.runs",
    "evaluation.matches",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        found = getattr(importlib.import_module(f"{__name__}.{module}"), name, None)
        if found is not None:
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
