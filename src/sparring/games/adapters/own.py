"""`MODULE:FACTORY`: a user's own game, in any form that there is an adapter for."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import Field

from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.core.spec import GameSpec
from sparring.games.adapters.batching import BatchedGame
from sparring.games.adapters.loading import load_factory, with_args
from sparring.games.options import GameOptions


class GameSettings(GameOptions):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the factory."""


def make(target: str, settings: GameSettings, slots: int) -> Game:
    factory = load_factory(target)
    if _takes_slots(factory):
        game = with_args(factory, {**settings.args, "slots": slots})()
        _require(target, game, ("start", "send", "poll", "abort", "close"))
        return game
    build = with_args(factory, settings.args)
    first = build()
    # Going by the classes' names keeps both libraries optional.
    libraries = {kind.__module__.partition(".")[0] for kind in type(first).__mro__}
    if "pettingzoo" in libraries:
        from sparring.games.adapters import pettingzoo

        return pettingzoo.adapt(first, build, pettingzoo.GameSettings(), slots)
    if "rlgym" in libraries:
        from sparring.games.adapters import rlgym

        return rlgym.adapt(first, build, rlgym.GameSettings(), slots)
    _require(target, first, ("reset", "step"))
    return BatchedGame(first, build, slots)


def _takes_slots(factory: Callable[..., Any]) -> bool:
    try:
        return "slots" in inspect.signature(factory).parameters
    except ValueError:  # compiled code may have no signature
        return False


def _require(target: str, game: object, methods: tuple[str, ...]) -> None:
    missing = [f"method {name}" for name in methods if not callable(getattr(game, name, None))]
    if not isinstance(getattr(game, "spec", None), GameSpec):
        missing.insert(0, "spec (a sparring.GameSpec)")
    if missing:
        raise SparringError(
            f"{target} returned a {type(game).__name__}, which has no {', '.join(missing)}; return a plain game, a "
            "PettingZoo or RLGym environment or, from a factory with a `slots` argument, a batched game"
        )
