"""`MODULE:FACTORY`: a user's own game, in any form that there is an adapter for."""

import inspect
from collections.abc import Callable
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.core.spec import GameSpec
from sparring.games.adapters.batching import missing_members
from sparring.games.adapters.copying import batched
from sparring.games.adapters.plain import PlainGame
from sparring.games.adapters.teams import AdapterOptions
from sparring.games.common.loading import checked_factory, with_args
from sparring.own_code.importing import load_factory
from sparring.settings import Positive, parse_settings


class GameSettings(AdapterOptions):
    max_steps: Positive | None = None
    """For a library's environment, as in its adapter."""
    max_image_side: Positive | None = None
    """Likewise."""


def make_batched(factory: Callable[[], PlainGame], slots: int) -> Game:
    """Turns a game of the plain form into a batched `Game` with `slots` matches, as a plugin's `make` must return.

    `factory` takes no arguments and returns a new plain game each time. It is called once for each slot that is used.
    """
    build = checked_factory(factory, {})
    first = build()
    if missing := missing_members(first, ("reset", "step")):
        raise SparringError(f"the factory returned a {type(first).__name__}, which has no {missing}")
    return batched(first, build, slots)


def make(target: str, settings: GameSettings, slots: int) -> Game:
    factory = load_factory(target)
    passed = settings.model_dump(exclude={"args"}, exclude_none=True)
    if isinstance(factory, type) and "pyspiel" in _libraries(factory):
        raise SparringError(f"{target} is an OpenSpiel game; name it openspiel:{target}")
    if _takes_slots(factory):
        _refuse_settings(target, passed)
        game = with_args(factory, {**settings.args, "slots": slots})()
        _require_members(target, game, ("start", "send", "poll", "abort", "close"))
        return game
    build = with_args(factory, settings.args)
    first = build()
    libraries = _libraries(type(first))
    if "pettingzoo" in libraries:
        from sparring.games.adapters import pettingzoo

        return pettingzoo.adapt(first, build, parse_settings(pettingzoo.GameSettings, passed, "game."), slots)
    has_spec = isinstance(getattr(first, "spec", None), GameSpec)
    if "gymnasium" in libraries and not (has_spec or hasattr(first, "rlgym_env")):
        from sparring.games.adapters import gymnasium

        return gymnasium.adapt(first, build, parse_settings(gymnasium.GameSettings, passed, "game."), slots)
    if "rlgym" in libraries or (hasattr(first, "rlgym_env") and not has_spec):
        from sparring.games.adapters import rlgym

        return rlgym.adapt(first, build, parse_settings(rlgym.GameSettings, passed, "game."), slots)
    if "pyspiel" in libraries:
        name = f"openspiel:{target.partition(':')[0]}:{first.get_type().short_name}"
        raise SparringError(f"{target} returned an OpenSpiel game; name it {name}")
    _require_members(target, first, ("reset", "step"))
    game = batched(first, build, slots)
    if passed:
        game.close()
        _refuse_settings(target, passed)
    return game


def _libraries(kind: type) -> set[str]:
    """The packages that define `kind` and its bases. Unlike `isinstance`, this needs none of them to be installed."""
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


def _refuse_settings(target: str, passed: dict[str, Any]) -> None:
    for key in passed:
        reason = f"the spec of {target} gives its teams" if "teams" in key else f"{target} is no library's environment"
        raise SparringError(f"{reason}; leave game.{key} unset")


def _takes_slots(factory: Callable[..., Any]) -> bool:
    try:
        return "slots" in inspect.signature(factory).parameters
    except ValueError:  # compiled code may have no signature
        return False


def _require_members(target: str, game: object, methods: tuple[str, ...]) -> None:
    if missing := missing_members(game, methods):
        raise SparringError(
            f"{target} returned a {type(game).__name__}, which has no {missing}; return a plain game, a "
            "PettingZoo, Gymnasium or RLGym environment or, from a factory with a `slots` argument, a batched game"
        )
