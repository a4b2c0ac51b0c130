"""Fast, trustworthy self-play training for multiplayer games.

The names in `__all__` are the public API. All else is private, and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring.algorithms.batch import TensorBatch
    from sparring.algorithms.learner import Learner
    from sparring.algorithms.mappo import MAPPOLearner
    from sparring.algorithms.ppo import PPOLearner
    from sparring.algorithms.registry import Algorithm
    from sparring.api import check, list_games, open_dashboard, run_cluster, serve, simulate, watch, work
    from sparring.cli.tool import run_tool
    from sparring.core.errors import SparringError
    from sparring.core.game import Game, Setups, Status, Step
    from sparring.core.scene import Box, Disc, Line, Picture, Sketch, Stage, Text
    from sparring.core.search import CopiesStates, Successors
    from sparring.core.spec import Categorical, Continuous, Entities, GameSpec, Grid, Image, Mode, Vector, View
    from sparring.evaluation.matches import match, tournament
    from sparring.evaluation.own_loop import load
    from sparring.evaluation.returns import evaluate
    from sparring.export.exporting import export_policy
    from sparring.games.adapters.own import make_batched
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
    from sparring.league.report import standings
    from sparring.training.callbacks import Callback
    from sparring.training.changing import set_settings
    from sparring.training.contributors import add_contributor, list_contributors, revoke_contributor
    from sparring.training.exploitability import exploitability
    from sparring.training.imitation import clone, record
    from sparring.training.runs import resume, train
    from sparring.training.status import status
    from sparring.training.sweeps.sweep import sweep

__all__ = [
    "Algorithm",
    "Box",
    "Callback",
    "Categorical",
    "Continuous",
    "CopiesStates",
    "Disc",
    "Entities",
    "ExportRequest",
    "Game",
    "GameOptions",
    "GameSpec",
    "Grid",
    "Image",
    "ImportRequest",
    "Importer",
    "Learner",
    "Line",
    "MAPPOLearner",
    "Mode",
    "ModelView",
    "OnnxImport",
    "PPOLearner",
    "Picture",
    "Plugin",
    "Setups",
    "Sketch",
    "SparringError",
    "Stage",
    "Status",
    "Step",
    "Successors",
    "TensorBatch",
    "Text",
    "Tool",
    "Turn",
    "UnknownViewError",
    "Vector",
    "View",
    "add_contributor",
    "check",
    "clone",
    "evaluate",
    "exploitability",
    "export_policy",
    "list_contributors",
    "list_games",
    "load",
    "make_batched",
    "match",
    "open_dashboard",
    "record",
    "resume",
    "revoke_contributor",
    "run_cluster",
    "run_tool",
    "serve",
    "set_settings",
    "simple_spec",
    "simulate",
    "standings",
    "status",
    "sweep",
    "tournament",
    "train",
    "watch",
    "work",
]

# Each is loaded on first use: `--help` and a user's game need no torch.
_MODULES = {
    "core.errors": "SparringError",
    "core.game": "Game Setups Status Step",
    "core.scene": "Box Disc Line Picture Sketch Stage Text",
    "core.search": "CopiesStates Successors",
    "core.spec": "Categorical Continuous Entities GameSpec Grid Image Mode Vector View",
    "games.plugin": "ExportRequest Importer ImportRequest ModelView OnnxImport Plugin Tool UnknownViewError",
    "games.adapters.plain": "Turn simple_spec",
    "games.common.options": "GameOptions",
    "games.adapters.own": "make_batched",
    "algorithms.registry": "Algorithm",
    "api": "check list_games open_dashboard run_cluster serve simulate watch work",
    "cli.tool": "run_tool",
    "training.callbacks": "Callback",
    "training.status": "status",
    "training.changing": "set_settings",
    "training.contributors": "add_contributor list_contributors revoke_contributor",
    "league.report": "standings",
    "algorithms.learner": "Learner",
    "algorithms.batch": "TensorBatch",
    "algorithms.ppo": "PPOLearner",
    "algorithms.mappo": "MAPPOLearner",
    "evaluation.matches": "match tournament",
    "evaluation.returns": "evaluate",
    "evaluation.own_loop": "load",
    "export.exporting": "export_policy",
    "training.runs": "resume train",
    "training.imitation": "clone record",
    "training.exploitability": "exploitability",
    "training.sweeps.sweep": "sweep",
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
