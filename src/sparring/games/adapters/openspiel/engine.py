"""Plays an OpenSpiel game by calling its engine for each move."""

import struct
from typing import Any

import numpy as np

from sparring.core.errors import CAUGHT
from sparring.core.game import Arrays, Setups, Status
from sparring.core.spec import DEFAULT
from sparring.games.adapters.openspiel.dice import roll, seed_dice
from sparring.games.adapters.openspiel.rules import ACTION, CHANCE, OBSERVATION, SIMULTANEOUS, TERMINAL, Rules
from sparring.games.adapters.openspiel.showing import Showing
from sparring.games.common.slots import SlotGame, rank_teams


class EngineGame(SlotGame, Showing):
    def __init__(self, rules: Rules, slots: int) -> None:
        super().__init__(rules.spec, slots)
        self._rules = rules
        self._states: list[Any] = [None] * slots
        self._dice = [0] * slots
        self._returns = np.zeros((slots, rules.players))
        self.observations[DEFAULT][OBSERVATION][:, :, rules.tensor_size :] = np.eye(rules.players)
        # The engine gives lists, and `struct` writes those into an array several times faster than NumPy does.
        self._pack = struct.Struct(f"{rules.tensor_size}f").pack_into

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        errors: dict[int, BaseException] = {}
        rows = zip(self.each(matches), setups.seed.tolist(), seed_dice(setups.seed).tolist(), strict=True)
        for slot, seed, dice in rows:
            try:
                self._states[slot], self._dice[slot] = self._rules.new_state(seed), dice
            except CAUGHT as error:
                errors[slot] = error
        self._returns[matches] = 0
        self._advance(matches, errors)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        states, acting, chosen = self._states, self.acting[matches], actions[DEFAULT][ACTION]
        errors: dict[int, BaseException] = {}
        if self._rules.simultaneous:
            for slot, movers, row in zip(self.each(matches), acting.tolist(), chosen.tolist(), strict=True):
                try:
                    self._rules.apply(states[slot], {seat: action for seat, action in enumerate(row) if movers[seat]})
                except CAUGHT as error:
                    errors[slot] = error
        else:
            for slot, action in zip(self.each(matches), chosen[acting].tolist(), strict=True):
                try:
                    states[slot].apply_action(action)
                except CAUGHT as error:
                    errors[slot] = error
        self._advance(matches, errors)

    def state_of(self, match: int) -> Any:
        return self._states[match]

    def _advance(self, matches: np.ndarray, errors: dict[int, BaseException]) -> None:
        """Play chance until someone must move, and write the rows. The loop gathers lists, which are stored in bulk."""
        rules, states, pack = self._rules, self._states, self._pack
        players, tensor, row_bytes, pays_midway = rules.players, rules.tensor, 4 * rules.size, rules.pays_midway
        memory = self.observations[DEFAULT][OBSERVATION].data.cast("B")
        movers, counts, ended, paid, returns = [], [], [], [], []
        legal: list[int] = []
        for slot in self.each(np.setdiff1d(matches, list(errors)) if errors else matches):
            state = states[slot]
            try:
                player = state.current_player()
                while player == CHANCE:
                    self._dice[slot], remaining = roll(self._dice[slot])
                    for outcome, probability in state.chance_outcomes():  # noqa: B007 (the last takes the rest)
                        remaining -= probability
                        if remaining < 0:
                            break
                    state.apply_action(outcome)
                    player = state.current_player()
                if pays_midway or player == TERMINAL:
                    returns += state.returns()
                    paid.append(slot)
                    if player == TERMINAL:
                        ended.append(slot)
                        continue
                for seat in range(players) if player == SIMULTANEOUS else (player,):
                    if actions := state.legal_actions(seat):
                        mover = slot * players + seat
                        pack(memory, mover * row_bytes, *tensor(state, seat))
                        movers.append(mover)
                        counts.append(len(actions))
                        legal += actions
            except CAUGHT as error:
                errors[slot] = error
        self.clear(matches)
        if movers:
            rows, masks = np.array(movers), self.masks[DEFAULT][ACTION].reshape(-1, rules.choices)
            self.acting.reshape(-1)[rows] = True
            masks[rows] = False
            masks[rows.repeat(counts), legal] = True
        if paid:
            rows, totals = np.array(paid), np.array(returns).reshape(-1, players)
            self.rewards[rows, :, 0] = totals - self._returns[rows]
            self._returns[rows] = totals
        if ended:
            rows = np.array(ended)
            self.status[rows] = Status.TERMINATED
            self.ranks[rows] = rank_teams(self._returns[rows], rules.teams)
        self.fail(errors)
