"""`pettingzoo:MODULE[:FACTORY]`: a PettingZoo environment, parallel or turn-based."""

import os
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import conversions, wrappers

from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.games.adapters.pettingzoo.layout import AgentLayout, GameSettings, known_teams
from sparring.games.adapters.pettingzoo.matches import ParallelMatch, TurnBasedMatch
from sparring.games.adapters.rendering import RenderPool
from sparring.games.adapters.teams import TeamCheckedGame, infer_teams
from sparring.games.common.loading import with_args
from sparring.own_code.importing import find_factory, load_module

__all__ = ["GameSettings", "adapt", "make"]

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # pygame prints it to stdout, which is kept for results
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # and SDL would swallow the signal that stops an actor

# These guard against moves that the adapter never makes, and they can cost more than the game does.
_CHECK_WRAPPERS = (
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.ClipOutOfBoundsWrapper,
    wrappers.OrderEnforcingWrapper,
    wrappers.TerminateIllegalWrapper,
)


def make(target: str, settings: GameSettings, slots: int) -> Game:
    module_name, _, factory = target.partition(":")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # PettingZoo warns when its game modules are imported
        module = load_module(module_name)
    if factory:
        build = with_args(find_factory(module, factory), settings.args)
        return adapt(build(), build, settings, slots)
    first, build = _native_form(module, settings.args)
    return adapt(first, build, settings, slots)


def adapt(first: Any, build: Callable[..., Any], settings: GameSettings, slots: int) -> Game:
    """Makes a batched game from the environment `first`, and from `build`, which makes more like it."""
    if not isinstance(first, AECEnv | ParallelEnv):
        raise SparringError(f"the factory returned a {type(first).__name__}; it must return an AECEnv or a ParallelEnv")
    first = _without_checks(first)
    kind = ParallelMatch if isinstance(first, ParallelEnv) else TurnBasedMatch
    renderers = RenderPool(first, lambda **more: _without_checks(build(**more)))

    def game(layout: AgentLayout, slots: int) -> Game:
        def match(env: Any) -> Any:
            return kind(env, layout, renderers)

        return TeamCheckedGame(match(first), lambda: match(_without_checks(build())), slots, layout.settings)

    layout = AgentLayout(first, settings)
    if settings.team_setting is None:
        found: dict[str, Any]
        if settings.rank_by != "total_reward":  # a user who says how to rank the agents means them to be rivals
            found = {"teams": "alone"}
        elif known := known_teams(first):
            found = {"teams": known}
        else:
            found = infer_teams(game(layout, 1), [str(agent) for agent in layout.agents])
        layout = AgentLayout(first, settings.model_copy(update=found))
    return game(layout, slots)


def _native_form(module: ModuleType, args: dict[str, Any]) -> tuple[Any, Callable[..., Any]]:
    """Returns an environment and its factory, parallel or turn-based as it was written, since conversions are slow."""
    names = [name for name in ("parallel_env", "env", "raw_env") if callable(getattr(module, name, None))]
    if not names:
        name = module.__name__
        raise SparringError(f"module {name!r} has no parallel_env, env or raw_env; write pettingzoo:{name}:FACTORY")
    factory = with_args(getattr(module, names[0]), args)
    try:
        first = factory()
    except AssertionError as error:
        if "is_parallelizable" not in str(error) or len(names) == 1:
            raise
        factory = with_args(getattr(module, names[1]), args)
        first = factory()
    return _unconverted(first), lambda **more: _unconverted(factory(**more))


def _unconverted(env: Any) -> Any:
    env = _without_checks(env)
    if type(env) is conversions.aec_to_parallel_wrapper:
        return _unconverted(env.aec_env)
    return _unconverted(env.env) if type(env) is conversions.parallel_to_aec_wrapper else env


def _without_checks(env: Any) -> Any:
    while type(env) in _CHECK_WRAPPERS:
        env = env.env
    # This conversion asks every agent for an action, and then drops all but one.
    return _without_checks(env.aec_env) if type(env) is conversions.turn_based_aec_to_parallel_wrapper else env
