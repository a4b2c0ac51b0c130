"""Loads the OpenSpiel game that `[MODULE:]NAME[(PARAMETERS)]` names, and works out its spec."""

import contextlib
import json
import os
import random
import re
import traceback
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, Literal

import numpy as np
import pyspiel
from open_spiel.python.observation import make_observation
from pydantic import Field

from sparring.core.errors import GAME_EXCEPTIONS, SparringError, describe
from sparring.core.spec import Categorical, Grid, Vector
from sparring.games.adapters.openspiel.crash_check import crash_reason
from sparring.games.adapters.plain import simple_spec
from sparring.games.adapters.teams import Teams, read_teams
from sparring.games.common.loading import split_game_string
from sparring.games.common.options import GameOptions
from sparring.own_code.importing import load_module
from sparring.settings import suggest

_MAX_REASON_CHARS = 300
OBSERVATION, ACTION = "observation", "action"
CHANCE, SIMULTANEOUS = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.SIMULTANEOUS)
TERMINAL = int(pyspiel.PlayerId.TERMINAL)
_TYPE = pyspiel.GameType
_SAMPLED_MATCHES, _SAMPLED_MOVES = 3, 50  # few, since some games take a second to score a match
# An OpenSpiel game type does not record partners, so the games that have them are listed.
_COOPERATIVE = {"lewis_signaling", "trade_comm"}
_PARTNERSHIPS = {"bridge", "euchre", "python_team_dominoes", "spades", "tiny_bridge_4p"}


class GameSettings(GameOptions):
    args: dict[str, Any] = Field(default_factory=dict)
    """The game's parameters. They override those given as NAME(key=value)."""
    teams: list[list[int]] | Literal["alone", "together"] | None = None
    """The players of each team, such as [[0, 2], [1, 3]], or "alone" or "together". By default, the game's own."""


class LoadedGame:
    """An OpenSpiel game and its spec. A seat sees the game's tensor, then its own number one-hot, which many omit."""

    def __init__(self, target: str, settings: GameSettings) -> None:
        self.game, self.name, self.parameters = _load(target, settings.args)
        kind = self.game.get_type()
        if kind.dynamics == _TYPE.Dynamics.MEAN_FIELD:
            raise SparringError(f"openspiel:{target} is a mean-field game; choose a sequential or simultaneous one")
        if not (kind.provides_information_state_tensor or kind.provides_observation_tensor):
            raise SparringError(f"openspiel:{target} has no tensor for a network to read; choose a game that has one")
        self.players: int = self.game.num_players()
        self.choices: int = self.game.num_distinct_actions()
        self.simultaneous = kind.dynamics == _TYPE.Dynamics.SIMULTANEOUS
        self.samples_chance = kind.chance_mode == _TYPE.ChanceMode.SAMPLED_STOCHASTIC  # and lists no outcomes
        self.has_step_rewards = kind.reward_model == _TYPE.RewardModel.REWARDS
        self._seed_keys = [key for key in ("rng_seed", "seed") if key in kind.parameter_specification]
        hidden = self.hides_state = kind.information != _TYPE.Information.PERFECT_INFORMATION
        use_info_state = kind.provides_information_state_tensor and (hidden or not kind.provides_observation_tensor)
        self.tensor_name = "information_state_tensor" if use_info_state else "observation_tensor"
        self.tensor = getattr(pyspiel.State, self.tensor_name)
        try:
            with _silence_stderr():
                sample = self._sample_tensors()
        except GAME_EXCEPTIONS as error:
            raise SparringError(f"OpenSpiel cannot play {target}: {_explain(error, settings.args)}") from None
        self.tensor_size: int = sample.shape[1]
        self.size = self.tensor_size + self.players
        self.team_setting: Any = self._known_teams(target) if settings.teams is None else settings.teams
        self.teams = read_teams(self.team_setting, range(self.players))
        shape = [] if use_info_state else self._observation_shape()
        is_board = len(shape) == 3 and min(shape[1:]) >= 3 and np.prod(shape) == self.tensor_size
        grid = Grid(shape[1], shape[2], shape[0], channels_first=True) if is_board else None
        self.spec = simple_spec(
            players=self.players,
            teams=self.teams,
            observation=Vector(self.size, normalise=bool(np.abs(sample).max() > 1), grid=grid),
            action=Categorical(self.choices),
            hidden_information=hidden or self.simultaneous,
        )

    def new_state(self, seed: int) -> Any:
        if self.samples_chance and self._seed_keys:  # such a game takes its seed only when it is loaded
            seeds = dict.fromkeys(self._seed_keys, seed)
            return pyspiel.load_game(self.game.get_type().short_name, self.parameters | seeds).new_initial_state()
        return self.game.new_initial_state()

    def legal_actions(self, state: Any) -> dict[int, list[int]]:
        """The legal actions of each seat that must move. `state` is neither a chance node nor terminal."""
        player = state.current_player()
        seats = range(self.players) if player == SIMULTANEOUS else [player]
        return {seat: legal for seat in seats if (legal := state.legal_actions(seat))}

    def apply(self, state: Any, moves: dict[int, int]) -> None:
        if state.is_simultaneous_node():
            state.apply_actions([moves.get(seat, pyspiel.INVALID_ACTION) for seat in range(self.players)])
        else:
            state.apply_action(*moves.values())

    def tensor_reader(self) -> Callable[[Any, int], Any]:
        """As `tensor`, but several times as fast for the engine's own games. Each call overwrites the last result."""
        wraps_a_game = any(isinstance(value, dict) for value in self.game.get_parameters().values())
        is_native = type(self.game).__module__.partition(".")[0] == "pyspiel"
        if wraps_a_game or not is_native:  # a Python game's observer may differ
            return self.tensor
        kind = pyspiel.IIGObservationType(perfect_recall=True) if self.tensor_name.startswith("information") else None
        observation = make_observation(self.game, kind)

        def read(state: Any, seat: int) -> np.ndarray:
            observation.set_from(state, seat)
            return observation.tensor

        return read

    def observe(self, state: Any, seat: int) -> np.ndarray:  # [size]
        observation = np.zeros(self.size, np.float32)
        observation[: self.tensor_size] = self.tensor(state, seat)
        observation[self.tensor_size + seat] = 1
        return observation

    def _known_teams(self, target: str) -> Teams:
        names = set(re.findall(r"\w+", target))  # includes the names of the games that it wraps
        if self.game.get_type().utility == _TYPE.Utility.IDENTICAL or names & _COOPERATIVE:
            return "together"
        return [[0, 2], [1, 3]] if names & _PARTNERSHIPS and self.players == 4 else "alone"

    def _observation_shape(self) -> list[int]:
        """A game written in Python begins a match to answer, and may raise in a few of them."""
        for _ in range(_SAMPLED_MATCHES):
            with contextlib.suppress(*GAME_EXCEPTIONS):
                return list(self.game.observation_tensor_shape())
        return []

    def _sample_tensors(self) -> np.ndarray:  # [N, tensor_size]
        """Tensors from random play, which is the same every time so that the spec is too."""
        rng = random.Random(0)
        tensors: list[list[float]] = []
        errors = 0
        for seed in range(1, 1 + _SAMPLED_MATCHES):
            try:
                tensors += self._sample_match(seed, rng)
            except GAME_EXCEPTIONS as error:  # a game written in Python may raise in only a few matches
                if (errors := errors + 1) == _SAMPLED_MATCHES or _is_engine_error(error):
                    raise
        if not tensors:
            raise RuntimeError("its matches end before anyone moves")
        return np.array(tensors, np.float32)

    def _sample_match(self, seed: int, rng: random.Random) -> list[list[float]]:
        state, moves, tensors = self.new_state(seed), 0, []
        while not state.is_terminal() and moves < _SAMPLED_MOVES:
            if state.is_chance_node():
                state.apply_action(rng.choice(state.chance_outcomes())[0])
                continue
            legal = self.legal_actions(state)
            if any(actions[-1] >= self.choices for actions in legal.values()):
                raise RuntimeError(f"it has legal actions beyond its num_distinct_actions, {self.choices}")
            tensors += [self.tensor(state, seat) for seat in legal]
            self.apply(state, {seat: rng.choice(actions) for seat, actions in legal.items()})
            moves += 1
        return tensors


def _load(target: str, args: dict[str, Any]) -> tuple[Any, str, dict[str, Any]]:
    """Returns the game, its registered name and its parameters."""
    module, name, rest = split_game_string(target)
    own = None if module is None else load_module(module)
    try:
        with _silence_stderr():
            parameters = _checked(pyspiel.game_parameters_from_string(name + rest) | args | {"name": name}, own)
            name = parameters.pop("name")
            if parameters and own is None and (crash := crash_reason(name, json.dumps(parameters))):
                raise RuntimeError(crash)
            return pyspiel.load_game(name, parameters), name, parameters
    except SparringError:
        raise
    except GAME_EXCEPTIONS as error:
        raise SparringError(f"OpenSpiel cannot load {target}: {_explain(error, args)}") from None


def _is_engine_error(error: BaseException) -> bool:
    """Whether OpenSpiel's C++ engine raised `error`, and not a game written in Python."""
    return os.path.dirname(traceback.extract_tb(error.__traceback__)[-1].filename) == os.path.dirname(__file__)


def _explain(error: BaseException, args: dict[str, Any]) -> str:
    """Says in one line where a game written in Python raised, or what the engine's error was."""
    if not _is_engine_error(error):
        return describe(error)
    reason = " ".join(str(error).split())[:_MAX_REASON_CHARS]
    return f"{reason}; check its parameters{' in game.args' if args else ''}"


def _checked(parameters: dict[str, Any], own: ModuleType | None, outer: str = "") -> dict[str, Any]:
    """Checks a game's name and parameters, and those of the games that it wraps. `own` is the user's module."""
    name = parameters["name"] if own is None else _registered_name(own, parameters["name"])
    if name not in pyspiel.registered_names():
        import open_spiel.python.games  # noqa: F401  (slow; it registers the games that are written in Python)
    known = {kind.short_name: kind.parameter_specification for kind in pyspiel.registered_games()}
    if name not in known:
        hint = "" if own else f" (one of your own is named openspiel:MODULE:{outer + '(...)' if outer else 'NAME'})"
        raise SparringError(f"OpenSpiel has no game {name!r}{hint}; {suggest(name, known)}")
    checked = parameters | {"name": name}
    for key, value in parameters.items():
        if key != "name" and key not in known[name]:
            raise SparringError(f"openspiel:{name} has no parameter {key!r}; {suggest(key, known[name])}")
        if isinstance(value, dict) and "name" in value:
            checked[key] = _checked(value, own, outer or name)
        elif isinstance(known[name].get(key), float) and type(value) is int:
            checked[key] = float(value)
    return checked


def own_module(game: Any) -> str | None:
    """The module that defines a user's game. None for one of OpenSpiel's."""
    module = type(game).__module__
    return None if module.partition(".")[0] in ("pyspiel", "open_spiel") else module


def module_to_import(name: str, parameters: dict[str, Any]) -> str | None:
    """The user's module that defines this game, or one that it wraps."""
    wrapped = [dict(value) for value in parameters.values() if isinstance(value, dict) and "name" in value]
    modules = (module_to_import(inner.pop("name"), inner) for inner in wrapped)
    return own_module(pyspiel.load_game(name, parameters)) or next(filter(None, modules), None)


def _registered_name(module: ModuleType, name: str) -> str:
    """`name` is the game's short name or its class's. A game that its module does not register is registered here."""
    if name in pyspiel.registered_names():
        return name
    classes = {
        key: kind for key, kind in vars(module).items() if isinstance(kind, type) and issubclass(kind, pyspiel.Game)
    }
    for key in [name] if name in classes else classes:
        try:
            kind = classes[key]().get_type()
        except (TypeError, LookupError) as error:
            if key == name:
                fix = f"register it, and write openspiel:{module.__name__}:SHORT_NAME"
                raise SparringError(f"{name} cannot be made without parameters ({error}); {fix}") from None
            continue
        if name in (key, kind.short_name):
            if kind.short_name not in pyspiel.registered_names():
                pyspiel.register_game(kind, classes[key])
            return kind.short_name
    return name


@contextlib.contextmanager
def _silence_stderr() -> Iterator[None]:
    """OpenSpiel prints each error before it raises it, so the user would see it twice."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
