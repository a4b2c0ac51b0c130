"""Teams for games whose library does not say who plays with whom: from `game.teams`, or inferred from rewards.

Shapes: N matches, T steps with a reward, S seats.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sparring.core.errors import GameError, MatchError, SparringError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.spec import GameSpec, Mode
from sparring.games.adapters.batching import BatchedGame, zero_actions
from sparring.games.adapters.openings import random_action
from sparring.games.adapters.plain import PlainGame
from sparring.games.common.loading import warn_once
from sparring.games.common.options import GameOptions

Teams = list[list[int | str]] | Literal["alone", "together"]

_MIN_MATCHES, _ENOUGH_MATCHES, _MAX_MATCHES = 3, 32, 300
_MAX_MATCH_STEPS, _MAX_STEPS, _MAX_S = 1000, 10_000, 5.0
_FIX = 'set game.teams to "together" if they cooperate, to "alone" if they are rivals, or to the players of each team'


class AdapterOptions(GameOptions):
    """The settings that PettingZoo, RLGym and a user's own game share."""

    teams: Teams | Literal["roles"] | None = None
    """The players of each team, or "alone", "together" or "roles". By default the game's rewards decide."""
    assumed_teams: Teams | None = None
    """The teams that a run inferred from random play. They apply if `teams` is unset, until rewards contradict them."""
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the factory."""

    @property
    def team_setting(self) -> Teams | Literal["roles"] | None:
        """`teams` if it is set, and otherwise `assumed_teams`."""
        return self.assumed_teams if self.teams is None else self.teams


def read_teams(
    setting: Sequence[Sequence[object]] | str | None, players: Sequence[object], roles: Sequence[str] = ()
) -> tuple[int, ...]:
    """Each player's team. With no setting, each plays alone."""
    if setting is None or setting == "alone":
        return tuple(range(len(players)))
    if setting == "together":
        return (0,) * len(players)
    if setting == "roles":
        if not roles:
            raise SparringError('game.teams is "roles", but this game has none; list the players of each team')
        return tuple(list(dict.fromkeys(roles)).index(role) for role in roles)
    team_of = {str(player): team for team, group in enumerate(setting) for player in group}
    if not all(setting) or set(team_of) != set(map(str, players)) or sum(map(len, setting)) != len(players):
        raise SparringError(f"game.teams is {setting}; it must put each of {list(players)} in exactly one team")
    return tuple(team_of[str(player)] for player in players)


def infer_teams(game: Game, players: Sequence[int | str], mode: int = 0) -> dict[str, Teams]:
    """Plays `game` at random. Returns the setting `teams` if that settles them, and otherwise `assumed_teams`."""
    if len(players) == 1:
        return {"teams": "alone"}
    try:
        totals, rewards = _play_at_random(game, mode, len(players))
    except Exception:  # training will meet the same error, and reports it better
        return {"assumed_teams": "alone"}
    if not rewards.any():
        warn_once(f"random play earned no reward, so each player is taken to play alone; {_FIX}")
        return {"assumed_teams": "alone"}
    groups = _group_by_total(totals)
    if len(groups) == 1:
        return {"assumed_teams": "together"}
    opposed = _are_opposed(totals[:, [group[0] for group in groups]])
    if _close(rewards, rewards[:, :1]) or (not opposed and _are_correlated(rewards)):
        raise SparringError(f"the players' rewards are too alike to tell partners from rivals; {_FIX}")
    found: Teams = "alone" if len(groups) == len(players) else [[players[seat] for seat in group] for group in groups]
    if not opposed:
        warn_once(f"the players' rewards are neither shared nor opposed, so game.teams is {found!r}; {_FIX}")
    return {"teams" if found == "alone" else "assumed_teams": found}


class TeamCheckedGame(BatchedGame):
    """A batched game that raises an error if its rewards contradict `settings.assumed_teams`."""

    def __init__(
        self, first: PlainGame, factory: Callable[[], PlainGame], slots: int, settings: AdapterOptions
    ) -> None:
        super().__init__(first, factory, slots)
        self.found_settings = settings.model_dump(include={"teams", "assumed_teams"}, exclude_none=True)
        self._assumed = settings.assumed_teams if settings.teams is None else None
        self._shared_matches = 0

    def on_match_end(self, teams: Sequence[int], totals: np.ndarray) -> None:
        if self._assumed is None or not totals.any() or not np.isfinite(totals).all():
            return
        if not _close(totals, totals[[teams.index(team) for team in teams]]):
            raise GameError(f"players who were always paid alike, and so were made a team, now are not; {_FIX}")
        if self._assumed == "alone":
            self._shared_matches += 1
            if not _close(totals, totals[0]):
                self._assumed = None
            elif self._shared_matches >= _ENOUGH_MATCHES:
                raise GameError(f"the players were taken to be rivals, but every match pays them alike; {_FIX}")


def _play_at_random(game: Game, mode: int, seats: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each match's total rewards [N, S], and each step's rewards [T, S]."""
    spec, slot, rng = game.spec, np.zeros(1, int), np.random.default_rng(0)
    deadline = time.monotonic() + _MAX_S
    totals, rewards, steps = np.zeros((_MAX_MATCHES, seats)), [], 0
    played, errors = totals[:0], 0
    for seed in range(_MAX_MATCHES):
        match_rewards = []
        try:
            game.start(slot, Setups(slot + mode, slot + seed, np.full((1, spec.seats), NO_BOT), np.zeros(1, bool)))
            for length in range(1, _MAX_MATCH_STEPS + 1):
                step = game.poll(0)
                if step.rewards.any():
                    match_rewards.append(np.asarray_chkfinite(step.rewards[0, :seats, 0], float))
                if step.status[0] != Status.RUNNING or length == _MAX_MATCH_STEPS:
                    break
                game.send(slot, _random_actions(rng, spec, list(spec.modes.values())[mode], step))
        except MatchError:  # a rare error must not decide the teams
            if (errors := errors + 1) > _MIN_MATCHES + len(played):
                raise
            continue
        game.abort(slot)
        totals[len(played)] = sum(match_rewards)
        rewards += match_rewards
        steps, played = steps + length, totals[: len(played) + 1]
        if len(played) >= _MIN_MATCHES and (steps >= _MAX_STEPS or time.monotonic() > deadline):
            break
        # One difference proves that two seats are not partners. Equal totals prove nothing, so then play goes on.
        may_stop = len(played) == _ENOUGH_MATCHES or (len(played) == _MIN_MATCHES and _close(played.sum(1), 0))
        if may_stop and np.unique(played.round(5), axis=1).shape[1] == seats:
            break
    return played, np.array(rewards)


def _random_actions(rng: np.random.Generator, spec: GameSpec, mode: Mode, step: Step) -> dict[str, Arrays]:
    actions = zero_actions(spec, 1)
    for seat in np.flatnonzero(step.acting[0]).tolist():
        key = spec.view_of(mode, seat)
        masks = {name: array[0, seat] for name, array in step.masks[key].items()}
        for name, value in random_action(rng, spec.views[key], masks).items():
            actions[key][name][0, seat] = value
    return actions


def _group_by_total(totals: np.ndarray) -> list[list[int]]:
    """Groups the seats whose totals are always equal. A constant total, such as a time penalty, does not count."""
    groups: list[list[int]] = []
    for seat, own in enumerate(totals.T):
        partners = next((group for group in groups if _close(own, totals[:, group[0]])), None)
        if partners is None or _close(own, own[0]):
            groups.append([seat])
        else:
            partners.append(seat)
    return groups


def _are_opposed(totals: np.ndarray) -> bool:
    """The variance of a sum is that of its parts if they are independent, and 0 in a zero-sum game."""
    return bool(totals.sum(1).var() <= 0.7 * totals.var(0).sum() + 1e-12)


def _are_correlated(rewards: np.ndarray) -> bool:
    """True of a shared reward to which each seat adds a small part of its own."""
    return bool(rewards.std(0).all() and np.corrcoef(rewards.T).min() > 0.8)


def _close(first: Any, second: Any) -> bool:
    return np.allclose(first, second, rtol=1e-6, atol=1e-6)
