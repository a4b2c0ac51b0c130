"""Search in a plain game that has a method `copy(seed)`. Shapes: n states, S seats, R reward terms."""

import random
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sparring.core.errors import GAME_EXCEPTIONS, GameError, describe
from sparring.core.search import ENDED, Successors
from sparring.core.spec import Mode
from sparring.games.adapters.batching import BatchedGame, store_rewards, store_seat
from sparring.games.adapters.plain import PlainGame, Turn
from sparring.games.common.loading import warn_once

_TRIED_MATCHES, _TRIED_MOVES = 20, 300  # of random play in each mode, to check `copy` and to look for chance


class _UnsearchableError(GameError):
    pass


class CopyingGame(BatchedGame):
    """A state is a plain game."""

    _has_chance = False

    def search_obstacle(self) -> str | None:
        return self._obstacle

    def state_of(self, match: int) -> Any:
        return self.game_in(match)

    def successors(
        self, states: Sequence[Any], movers: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> Successors:
        found, seeds = Successors.ended(self.spec, len(states)), rng.integers(2**31, size=len(states))
        found.by_chance[:] = self._has_chance
        moves = zip(states, movers.tolist(), actions.tolist(), seeds.tolist(), strict=True)
        for row, (state, mover, action, seed) in enumerate(moves):
            try:
                found.states[row] = state.copy(seed)
                self._store(found, row, found.states[row].step({mover: action}))
            except GAME_EXCEPTIONS as error:  # a match that really makes this move is aborted, with its traceback
                found.legal[row], found.rewards[row] = False, 0
                warn_once(f"{describe(error)}; the search takes such a move as a draw")
        return found

    def _store(self, found: Successors, row: int, turn: Turn) -> None:
        if turn.rewards is not None:
            seats = range(self.spec.seats if hasattr(turn.rewards, "items") else len(turn.rewards))
            store_rewards(found.rewards[row], seats, self._terms, turn.rewards)
        if turn.terminated or turn.truncated:
            return
        if len(turn.observations) != 1:
            raise _UnsearchableError(f"{len(turn.observations)} seats move in one of its turns, and not one")
        ((seat, observation),) = turn.observations.items()
        store_seat(
            {name: array[:, None] for name, array in found.observations.items()}, row, 0, observation, "observation"
        )
        mask = (turn.masks or {}).get(seat, True)
        found.legal[row] = next(iter(mask.values()), True) if isinstance(mask, dict) else mask
        found.movers[row] = seat

    @cached_property
    def _obstacle(self) -> str | None:
        game, rng = self._factory(), np.random.default_rng(0)
        try:
            for name, mode in self.spec.modes.items():
                for seed in range(_TRIED_MATCHES):
                    turn = game.reset(seed, **{"mode": name} if len(self.spec.modes) > 1 else {})
                    self._try_match(game, turn, mode, rng)
        except _UnsearchableError as error:
            return str(error)
        except GAME_EXCEPTIONS as error:
            return f"stepping a copy of it failed: {describe(error)}"
        finally:
            getattr(game, "close", lambda: None)()
        return None

    def _try_match(self, game: Any, turn: Turn, mode: Mode, rng: np.random.Generator) -> None:
        now = self._as_row(turn)
        for _ in range(_TRIED_MOVES):
            if now.movers[0] == ENDED:
                return
            move = {int(now.movers[0]): int(rng.choice(np.flatnonzero(now.legal[0])))}
            seed = int(rng.integers(2**31 - 1))
            copies = [game.copy(own) for own in (seed, seed, seed + 1)]
            if (first := copies[0]) is game or type(first) is not type(game):
                raise _UnsearchableError("its copy(seed) must return a new game")
            now, repeated, reseeded = (self._as_row(copy.step(dict(move))) for copy in copies)
            if not _are_equal(now, repeated):
                raise _UnsearchableError(
                    "two copies with one seed played differently; copy(seed) must share nothing that step changes, "
                    "and draw all later chance from the seed"
                )
            if not _are_equal(now, reseeded):
                self._has_chance = True
            elif _generator_states(first) and _generator_states(first) == _generator_states(copies[2]):
                raise _UnsearchableError(
                    "its copy(seed) keeps the random generator, so it would foresee chance; reseed it"
                )
            by_team = [now.rewards[0, : mode.seats][np.equal(mode.teams, team)].mean(0) for team in set(mode.teams)]
            if mode.team_count > 1 and not np.allclose(sum(by_team), 0, atol=1e-4 * np.abs(by_team).max()):
                raise _UnsearchableError("it is not zero-sum; at each turn, the teams' rewards must add up to 0")
            game = first

    def _as_row(self, turn: Turn) -> Successors:
        self._store(found := Successors.ended(self.spec, 1), 0, turn)
        return found


def batched(first: PlainGame, factory: Callable[[], PlainGame], slots: int) -> BatchedGame:
    return (CopyingGame if callable(getattr(first, "copy", None)) else BatchedGame)(first, factory, slots)


def _are_equal(first: Successors, second: Successors) -> bool:
    arrays = ((own.movers, own.rewards, own.legal, *own.observations.values()) for own in (first, second))
    return all(map(np.array_equal, *arrays))


def _generator_states(game: Any) -> list[Any]:
    attributes = list(getattr(game, "__dict__", {}).values())
    states = [str(own.bit_generator.state) for own in attributes if isinstance(own, np.random.Generator)]
    return states + [own.getstate() for own in attributes if isinstance(own, random.Random)]
