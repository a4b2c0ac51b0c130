"""Works out from a game's rewards who plays with whom. Shapes: N matches, T steps that paid somebody, S seats."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparring.core.errors import GameError, MatchError, SparringError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.spec import GameSpec, Mode, dtype_of
from sparring.games.adapters.batching import BatchedGame
from sparring.games.adapters.openings import random_action
from sparring.games.adapters.plain import PlainGame
from sparring.games.adapters.teams import TeamOptions, Teams
from sparring.games.common.notices import warn_once

_FEWEST_MATCHES, _ENOUGH_MATCHES, _MOST_MATCHES = 3, 32, 300
_MATCH_STEPS, _MOST_STEPS, _MOST_S = 1000, 10_000, 5.0
_CURE = 'set game.teams to "together" if they cooperate, to "alone" if they are rivals, or to the players of each team'


def infer_teams(game: Game, players: Sequence[int | str], mode: int = 0) -> dict[str, Teams]:
    """Settings, from random play of `game`: `teams` if that is proof, and `assumed_teams` if later play may differ."""
    if len(players) == 1:
        return {"teams": "alone"}
    try:
        totals, rewards = _play_at_random(game, mode, len(players))
    except Exception:  # real play will meet the same fault, and can say more about it
        return {"assumed_teams": "alone"}
    if not rewards.any():
        warn_once(f"random play earned no reward, so each player is taken to play alone; {_CURE}")
        return {"assumed_teams": "alone"}
    groups = _paid_alike(totals)
    if len(groups) == 1:
        return {"assumed_teams": "together"}
    opposed = _are_opposed(totals[:, [group[0] for group in groups]])
    if _alike(rewards, rewards[:, :1]) or (not opposed and _move_as_one(rewards)):
        raise SparringError(f"the players' rewards are too alike to tell partners from rivals; {_CURE}")
    found: Teams = "alone" if len(groups) == len(players) else [[players[seat] for seat in group] for group in groups]
    if not opposed:
        warn_once(f"the players' rewards are neither shared nor opposed, so game.teams is {found!r}; {_CURE}")
    return {"teams" if found == "alone" else "assumed_teams": found}


class InferredGame(BatchedGame):
    """Has the teams of `settings`, and stops if its rewards contradict those that were only assumed."""

    def __init__(self, first: PlainGame, factory: Callable[[], PlainGame], slots: int, settings: TeamOptions) -> None:
        super().__init__(first, factory, slots)
        self.found_settings = settings.model_dump(include={"teams", "assumed_teams"}, exclude_none=True)
        self._assumed = settings.assumed_teams if settings.teams is None else None
        self._shared_matches = 0

    def review(self, teams: Sequence[int], totals: np.ndarray) -> None:
        if self._assumed is None or not totals.any() or not np.isfinite(totals).all():
            return
        if not _alike(totals, totals[[teams.index(team) for team in teams]]):
            raise GameError(f"players who were always paid alike, and so were made a team, now are not; {_CURE}")
        if self._assumed == "alone":
            self._shared_matches += 1
            if not _alike(totals, totals[0]):
                self._assumed = None
            elif self._shared_matches >= _ENOUGH_MATCHES:
                raise GameError(f"the players were taken to be rivals, but every match pays them alike; {_CURE}")


def _play_at_random(game: Game, mode: int, seats: int) -> tuple[np.ndarray, np.ndarray]:  # [N, S], [T, S]
    spec, slot, rng = game.spec, np.zeros(1, int), np.random.default_rng(0)
    seating, deadline = list(spec.modes.values())[mode], time.monotonic() + _MOST_S
    totals, rewards, steps = np.zeros((_MOST_MATCHES, seats)), [], 0
    played, errors = totals[:0], 0
    for seed in range(_MOST_MATCHES):
        paid = []
        try:
            game.start(slot, Setups(slot + mode, slot + seed, np.full((1, spec.seats), NO_BOT), np.zeros(1, bool)))
            for length in range(1, _MATCH_STEPS + 1):
                step = game.poll(0)
                if step.rewards.any():
                    paid.append(np.asarray_chkfinite(step.rewards[0, :seats, 0], float))
                if step.status[0] != Status.RUNNING or length == _MATCH_STEPS:
                    break
                game.send(slot, _random_actions(rng, spec, seating, step))
        except MatchError:  # a rare fault must not decide the teams
            if (errors := errors + 1) > _FEWEST_MATCHES + len(played):
                raise
            continue
        game.abort(slot)
        totals[len(played)] = sum(paid)
        rewards += paid
        steps, played = steps + length, totals[: len(played) + 1]
        if len(played) >= _FEWEST_MATCHES and (steps >= _MOST_STEPS or time.monotonic() > deadline):
            break
        # Only equal pay is never proved, so only that needs every match.
        may_stop = len(played) == _ENOUGH_MATCHES or (len(played) == _FEWEST_MATCHES and _alike(played.sum(1), 0))
        if may_stop and np.unique(played.round(5), axis=1).shape[1] == seats:
            break
    return played, np.array(rewards)


def _random_actions(rng: np.random.Generator, spec: GameSpec, mode: Mode, step: Step) -> dict[str, Arrays]:
    actions = {
        key: {name: np.zeros((1, spec.seats, *head.shape), dtype_of(head)) for name, head in view.actions.items()}
        for key, view in spec.views.items()
    }
    for seat in np.flatnonzero(step.acting[0]).tolist():
        key = spec.view_of(mode, seat)
        masks = {name: array[0, seat] for name, array in step.masks[key].items()}
        for name, value in random_action(rng, spec.views[key], masks).items():
            actions[key][name][0, seat] = value
    return actions


def _paid_alike(totals: np.ndarray) -> list[list[int]]:
    """Groups of seats. A total that is the same in every match, such as a cost of time, shows no common cause."""
    groups: list[list[int]] = []
    for seat, own in enumerate(totals.T):
        mates = next((group for group in groups if _alike(own, totals[:, group[0]])), None)
        if mates is None or _alike(own, own[0]):
            groups.append([seat])
        else:
            mates.append(seat)
    return groups


def _are_opposed(totals: np.ndarray) -> bool:
    """The variance of a sum is that of its parts if they are independent, and 0 in a zero-sum game."""
    return bool(totals.sum(1).var() <= 0.7 * totals.var(0).sum() + 1e-12)


def _move_as_one(rewards: np.ndarray) -> bool:
    """As under a shared reward with a small part of each seat's own."""
    return bool(rewards.std(0).all() and np.corrcoef(rewards.T).min() > 0.8)


def _alike(first: Any, second: Any) -> bool:
    return np.allclose(first, second, rtol=1e-6, atol=1e-6)
