"""Loads an OpenSpiel game, and decides what its seats see."""

import random
import re
from typing import Any, Literal

import numpy as np
import pyspiel
from pydantic import Field

from sparring.core.errors import CAUGHT, SparringError
from sparring.core.spec import Categorical, Vector
from sparring.games.adapters.openspiel.loading import explain, is_engines, load, quiet
from sparring.games.adapters.plain import simple_spec
from sparring.games.adapters.teams import Teams, read_teams
from sparring.games.common.options import GameOptions

OBSERVATION, ACTION = "observation", "action"
CHANCE, SIMULTANEOUS = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.SIMULTANEOUS)
TERMINAL = int(pyspiel.PlayerId.TERMINAL)
_TYPE = pyspiel.GameType
_SAMPLED_MATCHES, _SAMPLED_MOVES = 3, 50  # few, since some games take a second to score a match
# A game's type does not tell of these.
_COOPERATIVE = {"lewis_signaling", "trade_comm"}
_PARTNERSHIPS = {"bridge", "euchre", "python_team_dominoes", "spades", "tiny_bridge_4p"}


class GameSettings(GameOptions):
    args: dict[str, Any] = Field(default_factory=dict)
    """The game's parameters. They override those given as NAME(key=value)."""
    teams: list[list[int]] | Literal["alone", "together"] | None = None
    """The players of each team, such as [[0, 2], [1, 3]], or "alone" or "together". By default, the game's own."""


class Rules:
    """A loaded game. A seat sees the game's tensor and then its own number, one-hot: many tensors leave that out."""

    def __init__(self, target: str, settings: GameSettings) -> None:
        self.game, self.name, self.parameters = load(target, settings.args)
        kind = self.game.get_type()
        if kind.dynamics == _TYPE.Dynamics.MEAN_FIELD:
            raise SparringError(f"openspiel:{target} is a mean-field game; choose a sequential or simultaneous one")
        if not (kind.provides_information_state_tensor or kind.provides_observation_tensor):
            raise SparringError(f"openspiel:{target} has no tensor for a network to read; choose a game that has one")
        self.players: int = self.game.num_players()
        self.choices: int = self.game.num_distinct_actions()
        self.simultaneous = kind.dynamics == _TYPE.Dynamics.SIMULTANEOUS
        self.rolls_own_dice = kind.chance_mode == _TYPE.ChanceMode.SAMPLED_STOCHASTIC
        self.pays_midway = kind.reward_model == _TYPE.RewardModel.REWARDS
        self._seed_keys = [key for key in ("rng_seed", "seed") if key in kind.parameter_specification]
        hidden = self.hides_state = kind.information != _TYPE.Information.PERFECT_INFORMATION
        recall = kind.provides_information_state_tensor and (hidden or not kind.provides_observation_tensor)
        self.tensor = pyspiel.State.information_state_tensor if recall else pyspiel.State.observation_tensor
        try:
            with quiet():
                sample = self._sample_tensors()
        except CAUGHT as error:
            raise SparringError(f"OpenSpiel cannot play {target}: {explain(error, settings.args)}") from None
        self.tensor_size: int = sample.shape[1]
        self.size = self.tensor_size + self.players
        self.team_setting: Any = self._known_teams(target) if settings.teams is None else settings.teams
        self.teams = read_teams(self.team_setting, range(self.players))
        self.spec = simple_spec(
            players=self.players,
            teams=self.teams,
            observation=Vector(self.size, normalise=bool(np.abs(sample).max() > 1)),
            action=Categorical(self.choices),
            hidden_information=hidden or self.simultaneous,
        )

    def new_state(self, seed: int) -> Any:
        if self.rolls_own_dice and self._seed_keys:  # such a game takes its seed only when it is loaded
            seeds = dict.fromkeys(self._seed_keys, seed)
            return pyspiel.load_game(self.game.get_type().short_name, self.parameters | seeds).new_initial_state()
        return self.game.new_initial_state()

    def legal_actions(self, state: Any) -> dict[int, list[int]]:
        """Of each seat that must move in `state`, which is neither chance nor the end."""
        player = state.current_player()
        seats = range(self.players) if player == SIMULTANEOUS else [player]
        return {seat: legal for seat in seats if (legal := state.legal_actions(seat))}

    def apply(self, state: Any, moves: dict[int, int]) -> None:
        if state.is_simultaneous_node():
            state.apply_actions([moves.get(seat, pyspiel.INVALID_ACTION) for seat in range(self.players)])
        else:
            state.apply_action(*moves.values())

    def observe(self, state: Any, seat: int) -> np.ndarray:  # [size]
        observation = np.zeros(self.size, np.float32)
        observation[: self.tensor_size] = self.tensor(state, seat)
        observation[self.tensor_size + seat] = 1
        return observation

    def _known_teams(self, target: str) -> Teams:
        names = set(re.findall(r"\w+", target))  # with those of the games that it wraps
        if self.game.get_type().utility == _TYPE.Utility.IDENTICAL or names & _COOPERATIVE:
            return "together"
        return [[0, 2], [1, 3]] if names & _PARTNERSHIPS and self.players == 4 else "alone"

    def _sample_tensors(self) -> np.ndarray:  # [N, tensor_size]
        """Tensors from random play, which is the same every time so that the spec is too."""
        rng = random.Random(0)
        tensors: list[list[float]] = []
        errors = 0
        for seed in range(1, 1 + _SAMPLED_MATCHES):
            try:
                tensors += self._sample_match(seed, rng)
            except CAUGHT as error:  # one of a game in Python may be rare
                if (errors := errors + 1) == _SAMPLED_MATCHES or is_engines(error):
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
