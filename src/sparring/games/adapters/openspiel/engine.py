"""Plays an OpenSpiel game by calling its engine for each move."""

from typing import Any

import numpy as np

from sparring.core.errors import GAME_EXCEPTIONS
from sparring.core.game import Arrays, Setups, Status
from sparring.core.spec import DEFAULT
from sparring.games.adapters.openspiel.base import OpenSpielGame, next_uniform, seed_rng
from sparring.games.adapters.openspiel.loading import ACTION, CHANCE, OBSERVATION, SIMULTANEOUS, TERMINAL, LoadedGame
from sparring.games.adapters.openspiel.successors import chance_outcome
from sparring.games.common.slots import SlotGame, rank_teams


class EngineGame(SlotGame, OpenSpielGame):
    def __init__(self, loaded: LoadedGame, slots: int) -> None:
        super().__init__(loaded.spec, slots)
        self._loaded = loaded
        self._states: list[Any] = [None] * slots
        self._rng_states = [0] * slots
        self._returns = np.zeros((slots, loaded.players))
        self.observations[DEFAULT][OBSERVATION][:, :, loaded.tensor_size :] = np.eye(loaded.players)
        tensors = self.observations[DEFAULT][OBSERVATION][:, :, : loaded.tensor_size]
        self._tensors = [row for match in tensors for row in match]  # by mover

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        errors: dict[int, BaseException] = {}
        rows = zip(self.each(matches), setups.seed.tolist(), seed_rng(setups.seed).tolist(), strict=True)
        for slot, seed, rng_state in rows:
            try:
                self._states[slot], self._rng_states[slot] = self._loaded.new_state(seed), rng_state
            except GAME_EXCEPTIONS as error:
                errors[slot] = error
        self._returns[matches] = 0
        self._advance(matches, errors)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        states, acting, chosen = self._states, self.acting[matches], actions[DEFAULT][ACTION]
        errors: dict[int, BaseException] = {}
        if self._loaded.simultaneous:
            for slot, movers, row in zip(self.each(matches), acting.tolist(), chosen.tolist(), strict=True):
                try:
                    self._loaded.apply(states[slot], {seat: action for seat, action in enumerate(row) if movers[seat]})
                except GAME_EXCEPTIONS as error:
                    errors[slot] = error
        else:
            for slot, action in zip(self.each(matches), chosen[acting].tolist(), strict=True):
                try:
                    states[slot].apply_action(action)
                except GAME_EXCEPTIONS as error:
                    errors[slot] = error
        self._advance(matches, errors)

    def state_of(self, match: int) -> Any:
        return self._states[match]

    def _advance(self, matches: np.ndarray, errors: dict[int, BaseException]) -> None:
        """Plays chance nodes until a seat must move, and writes the rows. For speed, it stores them after the loop."""
        loaded, states, tensors, read = self._loaded, self._states, self._tensors, self._read
        players, has_step_rewards = loaded.players, loaded.has_step_rewards
        movers, counts, ended, rewarded, returns = [], [], [], [], []
        legal: list[int] = []
        for slot in self.each(np.setdiff1d(matches, list(errors)) if errors else matches):
            state = states[slot]
            try:
                player = state.current_player()
                while player == CHANCE:
                    self._rng_states[slot], uniform = next_uniform(self._rng_states[slot])
                    state.apply_action(chance_outcome(state, uniform))
                    player = state.current_player()
                if has_step_rewards or player == TERMINAL:
                    returns += state.returns()
                    rewarded.append(slot)
                    if player == TERMINAL:
                        ended.append(slot)
                        continue
                for seat in range(players) if player == SIMULTANEOUS else (player,):
                    if actions := state.legal_actions(seat):
                        mover = slot * players + seat
                        tensors[mover][...] = read(state, seat)
                        movers.append(mover)
                        counts.append(len(actions))
                        legal += actions
            except GAME_EXCEPTIONS as error:
                errors[slot] = error
        self.clear(matches)
        if movers:
            rows, masks = np.array(movers), self.masks[DEFAULT][ACTION].reshape(-1, loaded.choices)
            self.acting.reshape(-1)[rows] = True
            masks[rows] = False
            masks[rows.repeat(counts), legal] = True
        if rewarded:
            rows, totals = np.array(rewarded), np.array(returns).reshape(-1, players)
            self.rewards[rows, :, 0] = totals - self._returns[rows]
            self._returns[rows] = totals
        if ended:
            rows = np.array(ended)
            self.status[rows] = Status.TERMINATED
            self.ranks[rows] = rank_teams(self._returns[rows], loaded.teams)
        self.fail(errors)
