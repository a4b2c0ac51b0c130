"""`rlgym:MODULE:FACTORY`: an RLGym 2 environment with the user's own components."""

import contextlib
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field
from rlgym.api import RLGym

from sparring.core.errors import GameError, SparringError
from sparring.core.game import Game
from sparring.core.spec import DEFAULT, Categorical, Continuous, GameSpec, Head, Mode, Vector, View
from sparring.games.adapters.batching import BatchedGame
from sparring.games.adapters.loading import load_factory, with_args
from sparring.games.adapters.rlgym.showing import Showing
from sparring.games.adapters.spaces import ActionCoder, kind_of
from sparring.games.options import GameOptions
from sparring.games.plain import Turn
from sparring.settings import Count

_PROBES = 64  # resets that look for team sizes
_MOST_RESETS = 5_000  # to come upon the sizes that a match asks for


class GameSettings(GameOptions):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the factory."""
    max_steps: Count = Field(default=10_000, ge=1)
    """Truncate a match after this many steps."""


def make(target: str, settings: GameSettings, slots: int) -> Game:
    build = with_args(load_factory(target), settings.args)
    return adapt(build(), build, settings, slots)


def adapt(first: Any, build: Callable[[], Any], settings: GameSettings, slots: int) -> Game:
    """`first` is an environment, and `build` makes more like it."""
    if not isinstance(first, RLGym):
        raise SparringError(f"the factory returned a {type(first).__name__}; it must return an rlgym.api.RLGym")
    spec, controls = _probe(first)

    def match(env: Any) -> _Match:
        return _Match(env, spec, controls, settings.max_steps)

    return BatchedGame(match(first), lambda: match(build()), slots)


@dataclass(frozen=True)
class _Controls:
    heads: dict[str, Head]
    decode: Callable[[Any], Any]


def _controls(space: Any) -> _Controls:
    """RLGym leaves a space's type open. Its own parsers say ("discrete", 90), and others use Gymnasium's."""
    if isinstance(space, int | np.integer):
        space = ("discrete", space)
    if not isinstance(space, tuple | list):
        coder = ActionCoder(space)
        if kind_of(space) == "Discrete":
            return _Controls(coder.heads, lambda action: np.array([coder.decode(action)]))
        return _Controls(coder.heads, coder.decode)
    kind, sizes = (str(space[0]).replace("_", "").lower(), np.ravel(space[1]).tolist()) if len(space) == 2 else ("", [])
    if kind in ("continuous", "real", "box"):
        return _Controls({"action": Continuous(int(np.prod(sizes)))}, lambda action: action.reshape(sizes))
    if kind in ("discrete", "multidiscrete") and len(sizes) == 1:
        return _Controls({"action": Categorical(sizes[0], masked=False)}, lambda action: np.array([action]))
    if kind in ("discrete", "multidiscrete"):
        heads: dict[str, Head] = {
            f"action_{index}": Categorical(size, masked=False) for index, size in enumerate(sizes)
        }
        return _Controls(heads, lambda action: np.array([action[name] for name in heads]))
    raise SparringError(
        f"get_action_space returned {space!r}; return ('discrete', N), ('multi_discrete', [N, ...]), "
        "('continuous', N) or a Gymnasium space"
    )


def _sides(env: Any) -> dict[int, list[Any]]:
    """The agents of each side, blue first. In a game with no cars, each agent is a side."""
    cars = getattr(env.state, "cars", None)
    sides: dict[int, list[Any]] = {}
    for index, agent in enumerate(env.agents):
        sides.setdefault(cars[agent].team_num if cars else index, []).append(agent)
    return dict(sorted(sides.items()))


def _mode_name(sides: dict[int, list[Any]]) -> str:
    return "v".join(str(len(agents)) for agents in sides.values()) + ("v0" if len(sides) == 1 else "")


def _probe(env: Any) -> tuple[GameSpec, dict[str, _Controls]]:
    """A mode for each set of team sizes that the state mutator comes up with, and the controls of each view."""
    found: dict[str, list[tuple[int, View, _Controls]]] = {}
    with _seeded(0):
        for _ in range(_PROBES):
            observations, sides = env.reset(), _sides(env)
            if not sides:
                raise SparringError("the environment has no agents; add a mutator such as FixedTeamSizeMutator")
            if _mode_name(sides) in found:
                continue
            seats = found[_mode_name(sides)] = []
            for team, agents in enumerate(sides.values()):
                for agent in agents:
                    own = _controls(env.action_space(agent))
                    size = len(_flat(observations[agent]))  # the declared size may be -1
                    seats.append((team, View({"observation": Vector(size)}, own.heads), own))
    views: dict[str, View] = {}
    controls, modes = {}, {}
    for mode in sorted(found):
        names = []
        for _, view, own in found[mode]:
            unused = f"view_{len(views)}" if views else DEFAULT
            names.append(next((name for name, known in views.items() if known == view), unused))
            views[names[-1]], controls[names[-1]] = view, own
        modes[mode] = Mode(tuple(team for team, _, _ in found[mode]), tuple(names))
    return GameSpec(views, modes), controls


def _flat(observation: Any) -> np.ndarray:
    """One vector from an array, or from a tuple or dict of arrays."""
    if isinstance(observation, tuple | dict):
        parts = observation.values() if isinstance(observation, dict) else observation
        return np.concatenate([_flat(part) for part in parts])
    return np.ravel(observation)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """RLGym takes no seed: its mutators draw from the global generators. Borrow those, and put them back."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class _Match(Showing):
    def __init__(self, env: Any, spec: GameSpec, controls: dict[str, _Controls], max_steps: int) -> None:
        super().__init__(env, spec)
        self.spec = spec
        self._controls = controls
        self._max_steps = max_steps

    def reset(self, seed: int, mode: str | None = None) -> Turn:
        mode = mode or next(iter(self.spec.modes))
        with _seeded(seed):
            for _ in range(_MOST_RESETS):  # the mutator picks the sizes, so ask until they are this mode's
                observations, sides = self._env.reset(), _sides(self._env)
                if _mode_name(sides) == mode:
                    break
            else:
                raise GameError(f"the state mutator no longer sets up {mode}; it must keep offering each team size")
        self._agents = [agent for agents in sides.values() for agent in agents]
        self._decoders = [self._controls[view].decode for view in self.spec.modes[mode].views]
        self._goals = dict.fromkeys(sides, 0)
        self._ball_in_goal = False
        self._steps, self._first_tick = 0, getattr(self._env.state, "tick_count", 0)
        return Turn(self._by_seat(observations))

    def step(self, actions: dict[int, Any]) -> Turn:
        moves = {self._agents[seat]: self._decoders[seat](action) for seat, action in actions.items()}
        observations, rewards, terminations, truncations = self._env.step(moves)
        self._steps += 1
        scorer = getattr(self._env.state, "scoring_team", None)
        if scorer in self._goals and not self._ball_in_goal:  # if play goes on, the ball may stay there a while
            self._goals[scorer] += 1
        self._ball_in_goal = scorer is not None
        turn = Turn(
            self._by_seat(observations),
            rewards=[rewards[agent] for agent in self._agents],
            terminated=any(terminations.values()),
            truncated=any(truncations.values()) or self._steps >= self._max_steps,
        )
        if (turn.terminated or turn.truncated) and hasattr(self._env.state, "scoring_team"):
            goals = list(self._goals.values())
            turn.ranks = [sum(other > own for other in goals) for own in goals]
            turn.stats = {"goals": sum(goals)}
        return turn

    def close(self) -> None:
        self._env.close()

    def _by_seat(self, observations: dict[Any, Any]) -> dict[int, np.ndarray]:
        return {seat: _flat(observations[agent]) for seat, agent in enumerate(self._agents)}
