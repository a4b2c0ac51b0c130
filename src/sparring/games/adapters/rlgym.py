"""`rlgym:MODULE:FACTORY`: an RLGym 2 environment with the user's own components."""

import contextlib
import inspect
import random
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field
from rlgym.api import RLGym

from sparring.core.errors import GAME_EXCEPTIONS, GameError, SparringError, is_fatal, raise_match_errors
from sparring.core.game import Game, Recipe
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, Categorical, Continuous, GameSpec, Head, Mode, Vector, View
from sparring.games.adapters.plain import Turn
from sparring.games.adapters.spaces import ActionCoder, kind_of
from sparring.games.adapters.teams import AdapterOptions, TeamCheckedGame, infer_teams, read_teams
from sparring.games.common.loading import warn_once, with_args
from sparring.games.rocket import keys
from sparring.games.rocket.drawing import FIELD, sketch_of
from sparring.games.rocket.state import CONTROLS, PADS, TICKS_PER_S, Car
from sparring.own_code.importing import load_factory
from sparring.settings import Count

_PROBES = 64  # resets that look for team sizes
_MAX_RESETS = 5_000  # to get the team sizes that a match asks for


class GameSettings(AdapterOptions):
    max_steps: Count = Field(default=10_000, ge=1)
    """Truncate a match after this many steps."""


def make(target: str, settings: GameSettings, slots: int) -> Game:
    build = with_args(load_factory(target), settings.args)
    return adapt(build(), build, settings, slots)


def adapt(first: Any, build: Callable[[], Any], settings: GameSettings, slots: int) -> Game:
    """Makes a batched game from the environment `first`, and from `build`, which makes more like it."""
    first = _unwrapped(first)

    def game(settings: GameSettings, slots: int) -> Game:
        spec, action_spaces = _probe(first, settings)

        def match(env: Any) -> _Match:
            return _Match(env, spec, action_spaces, settings)

        return TeamCheckedGame(match(first), lambda: match(_unwrapped(build())), slots, settings)

    made, has_teams = game(settings, slots), settings.team_setting is not None
    has_cars = bool(getattr(first.state, "cars", None))
    if has_cars and has_teams:
        made.close()
        raise SparringError("the cars give the teams of this environment; leave game.teams unset")
    if has_cars or has_teams:
        return made
    largest = [mode.seats for mode in made.spec.modes.values()].index(made.spec.seats)
    return game(settings.model_copy(update=infer_teams(made, range(made.spec.seats), largest)), slots)


def _unwrapped(env: Any) -> Any:
    """rlgym-ppo's wrapper only turns dicts into arrays, so it can be left out. A user's own may do more."""
    name = type(env).__name__
    if not isinstance(env, RLGym) and inspect.getattr_static(env, "rlgym_env", None) is not None:
        bases = [kind for kind in type(env).__mro__ if kind.__name__ == "RLGymV2GymWrapper"]
        for method in ("reset", "step"):
            if bases and getattr(type(env), method, None) is not getattr(bases[-1], method, None):
                raise SparringError(f"{name} has its own {method}, which would not run; move that into a component")
        if not bases and hasattr(env, "step"):
            warn_once(f"only the rlgym_env of {name} is played, and not its own reset and step")
        env = env.rlgym_env
    if not isinstance(env, RLGym):
        raise SparringError(
            f"the factory returned a {name}; it must return an rlgym.api.RLGym, or rlgym-ppo's wrapper of one"
        )
    return env


@dataclass(frozen=True)
class _ActionSpace:
    """It is also its seat's `Coder`."""

    heads: dict[str, Head]
    decode: Callable[[Any], Any]
    coder: ActionCoder | None = None  # for a Gymnasium space
    name: str = ""

    def encode(self, observation: Any, mask: Any) -> tuple[Any, Any, Callable[[Any], Any]]:
        return _flat(observation), None, self.decode

    def recipe(self) -> Recipe:
        actions = {
            name: {"to": [], "index": index, "first": 0}
            if isinstance(head, Categorical)
            else {"to": [], "low": [-1] * head.size, "high": [1] * head.size}
            for index, (name, head) in enumerate(self.heads.items())
        }
        inputs = {"observation": [{"from": [], "as": "flat", "start": 0}]}
        return {"name": self.name, "inputs": inputs, "actions": self.coder.recipe() if self.coder else actions}


def _action_space(space: Any) -> _ActionSpace:
    """RLGym leaves a space's type open. Its own parsers say ("discrete", 90), and others use Gymnasium's."""
    if isinstance(space, int | np.integer):
        space = ("discrete", space)
    if not isinstance(space, tuple | list):
        coder = ActionCoder(space)
        if kind_of(space) == "Discrete":
            return _ActionSpace(coder.heads, lambda action: np.array([coder.decode(action)]), coder)
        return _ActionSpace(coder.heads, coder.decode, coder)
    kind, sizes = (str(space[0]).replace("_", "").lower(), np.ravel(space[1]).tolist()) if len(space) == 2 else ("", [])
    if kind in ("continuous", "real", "box"):
        return _ActionSpace({"action": Continuous(int(np.prod(sizes)))}, lambda action: action.reshape(sizes))
    if kind in ("discrete", "multidiscrete") and len(sizes) == 1:
        return _ActionSpace({"action": Categorical(sizes[0], masked=False)}, lambda action: np.array([action]))
    if kind in ("discrete", "multidiscrete"):
        heads: dict[str, Head] = {
            f"action_{index}": Categorical(size, masked=False) for index, size in enumerate(sizes)
        }
        return _ActionSpace(heads, lambda action: np.array([action[name] for name in heads]))
    raise SparringError(
        f"get_action_space returned {space!r}; return ('discrete', N), ('multi_discrete', [N, ...]), "
        "('continuous', N) or a Gymnasium space"
    )


def _agents_by_team(env: Any, settings: GameSettings) -> dict[int, list[Any]]:
    """The agents of each team, blue first. With no cars, the settings give the teams by position in `env.agents`."""
    agents, cars = list(env.agents), getattr(env.state, "cars", None)
    if cars:
        teams = tuple(cars[agent].team_num for agent in agents)
    else:
        teams = read_teams(settings.team_setting, range(len(agents)))
    by_team: dict[int, list[Any]] = {}
    for agent, team in zip(agents, teams, strict=True):
        by_team.setdefault(team, []).append(agent)
    return dict(sorted(by_team.items()))


def _mode_name(by_team: dict[int, list[Any]]) -> str:
    return "v".join(str(len(agents)) for agents in by_team.values()) + ("v0" if len(by_team) == 1 else "")


def _probe(env: Any, settings: GameSettings) -> tuple[GameSpec, dict[str, list[_ActionSpace]]]:
    """Returns a spec with a mode for each set of team sizes that the mutator produces, and each seat's action space."""
    found: dict[str, list[tuple[int, View, _ActionSpace]]] = {}
    with _seeded(0):
        for probe in range(1, _PROBES + 1):
            try:
                observations = env.reset()
            except GAME_EXCEPTIONS as error:
                if is_fatal(error) or (probe == _PROBES and not found):
                    raise_match_errors({0: error})
                continue
            by_team = _agents_by_team(env, settings)
            if not by_team:
                raise SparringError("the environment has no agents; add a mutator such as FixedTeamSizeMutator")
            if _mode_name(by_team) in found:
                continue
            seats = found[_mode_name(by_team)] = []
            for team, agents in enumerate(by_team.values()):
                for agent in agents:
                    own = _action_space(env.action_space(agent))
                    size = len(_flat(observations[agent]))  # the declared size may be -1
                    seats.append((team, View({"observation": Vector(size)}, own.heads), own))
    views: dict[str, View] = {}
    action_spaces, modes = {}, {}
    for mode in sorted(found):
        names = []
        for _, view, _ in found[mode]:
            unused = f"view_{len(views)}" if views else DEFAULT
            names.append(next((name for name, known in views.items() if known == view), unused))
            views[names[-1]] = view
        action_spaces[mode] = [own for _, _, own in found[mode]]
        modes[mode] = Mode(tuple(team for team, _, _ in found[mode]), tuple(names))
    return GameSpec(views, modes), action_spaces


def _flat(observation: Any) -> np.ndarray:
    """One vector from an array, or from a tuple or dict of arrays."""
    if isinstance(observation, tuple | dict):
        parts = observation.values() if isinstance(observation, dict) else observation
        return np.concatenate([_flat(part) for part in parts])
    return np.ravel(observation)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """RLGym takes no seed: its mutators draw from the global generators. This seeds and restores them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class _Match:
    """One environment as a plain game. If it has cars, it is drawn and driven as the built-in Rocket League is."""

    def __init__(
        self, env: Any, spec: GameSpec, action_spaces: dict[str, list[_ActionSpace]], settings: GameSettings
    ) -> None:
        self.spec = spec
        self._env, self._action_spaces, self._settings = env, action_spaces, settings
        self._table = _lookup_table(env.action_parser, spec)
        self._agents: list[Any] = []  # by seat
        self._first_tick = 0

    def reset(self, seed: int, mode: str | None = None) -> Turn:
        mode = mode or next(iter(self.spec.modes))
        with _seeded(seed):
            for _ in range(_MAX_RESETS):  # the mutator picks the sizes, so reset until they are this mode's
                observations, by_team = self._env.reset(), _agents_by_team(self._env, self._settings)
                if _mode_name(by_team) == mode:
                    break
                if _mode_name(by_team) not in self.spec.modes:
                    warn_once(f"the state mutator sets up {_mode_name(by_team)} too rarely for it to be a mode")
            else:
                raise GameError(f"the state mutator no longer sets up {mode}; it must keep offering each team size")
        self._agents = [agent for agents in by_team.values() for agent in agents]
        self._decoders = [own.decode for own in self._action_spaces[mode]]
        self._goals = dict.fromkeys(by_team, 0)
        self._ball_in_goal = False
        self._steps, self._first_tick = 0, getattr(self._env.state, "tick_count", 0)
        return Turn(self._by_seat(observations))

    def step(self, actions: dict[int, Any]) -> Turn:
        moves = {self._agents[seat]: self._decoders[seat](action) for seat, action in actions.items()}
        observations, rewards, terminations, truncations = self._env.step(moves)
        self._steps += 1
        if set(self._env.agents) != set(self._agents):
            raise GameError(f"the agents changed from {self._agents} to {self._env.agents}; keep them until a reset")
        scorer = getattr(self._env.state, "scoring_team", None)
        if scorer in self._goals and not self._ball_in_goal:  # if play goes on, the ball may stay there a while
            self._goals[scorer] += 1
        self._ball_in_goal = scorer is not None
        # RLGym cannot go on without an agent, so if only some are terminated the others are truncated.
        left = [seat for seat, agent in enumerate(self._agents) if terminations.get(agent)]
        turn = Turn(
            {seat: seen for seat, seen in self._by_seat(observations).items() if seat not in left},
            rewards=[rewards[agent] for agent in self._agents],
            terminated=len(left) == len(self._agents),
            truncated=bool(left) or any(truncations.values()) or self._steps >= self._settings.max_steps,
        )
        turn.left = () if turn.terminated else left
        if (turn.terminated or turn.truncated) and hasattr(self._env.state, "scoring_team"):
            goals = list(self._goals.values())
            turn.ranks = [sum(other > own for other in goals) for own in goals]
            turn.stats = {"goals": sum(goals)}
        return turn

    def close(self) -> None:
        self._env.close()

    def stage(self) -> Stage:
        return FIELD if self._has_cars() else Stage()

    def scene(self) -> Sketch:
        if not self._has_cars():
            return Sketch()
        state = self._env.state
        cars = [state.cars[agent] for agent in self._agents]
        columns, teams = np.array([_columns_of(car) for car in cars]), [int(car.team_num) for car in cars]
        teams = [sorted(set(teams)).index(team) for team in teams]  # a lone orange team is team 0
        seconds = (state.tick_count - self._first_tick) / TICKS_PER_S
        return sketch_of(state.ball.position, columns, state.boost_pad_timers[:PADS], teams, seconds)

    def name_choices(self, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return [str(choice) if self._table is None else keys.name_of(self._table[choice]) for choice in choices]

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return {} if self._table is None else keys.LEGEND

    def action_for_keys(self, seat: int, held: Set[str]) -> Mapping[str, Any]:
        assert self._table is not None
        return {"action": keys.nearest_row(self._table, held, _columns_of(self._env.state.cars[self._agents[seat]]))}

    def _has_cars(self) -> bool:
        return hasattr(self._env.state, "boost_pad_timers")

    def coders(self, mode: str) -> list[_ActionSpace]:
        return self._action_spaces[mode]

    def _by_seat(self, observations: dict[Any, Any]) -> dict[int, np.ndarray]:
        return {seat: _flat(observations[agent]) for seat, agent in enumerate(self._agents)}


def _lookup_table(parser: Any, spec: GameSpec) -> np.ndarray | None:
    """The table of a `LookupTableAction` inside any wrappers. It is read directly, since parsing may change state."""
    while not hasattr(parser, "_lookup_table") and hasattr(parser, "parser"):
        parser = parser.parser
    table = getattr(parser, "_lookup_table", None)
    if not isinstance(table, np.ndarray):
        return None
    heads = [view.actions.get("action") for view in spec.views.values()]
    fits = all(isinstance(head, Categorical) and table.shape == (head.size, len(CONTROLS)) for head in heads)
    return table if fits else None


def _columns_of(car: Any) -> np.ndarray:
    """An RLGym car as a row of `Car`, with only the columns that drawing and the keys need."""
    columns = np.zeros(Car.COLUMNS, np.float32)
    columns[Car.POSITION], columns[Car.FORWARD] = car.physics.position, car.physics.forward
    columns[Car.BOOST], columns[Car.BOOSTING_S] = car.boost_amount, car.boost_active_time
    columns[Car.RESPAWN_S] = car.demo_respawn_timer
    columns[Car.ON_GROUND], columns[Car.HOLDING_JUMP] = car.on_ground, car.is_holding_jump
    return columns
