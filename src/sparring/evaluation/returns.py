"""`sparring evaluate`: a player's mean return, in all and by team or role. Shapes: N matches, S seats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.core.intervals import mean_interval
from sparring.evaluation.seating import GameSource, choose_game, load_players, open_runner
from sparring.games.registry import played_on
from sparring.rollout.series import play_series
from sparring.settings import whole_number


@dataclass(frozen=True)
class MeanReturn:
    """`low` to `high` is the mean's 95% interval over matches."""

    mean_return: float
    low: float
    high: float


@dataclass(frozen=True)
class Evaluation(MeanReturn):
    """A match's return is the mean over the player's seats, under the game's default reward weights."""

    mean_length: float  # decisions of a seat
    matches: int
    teams: dict[str, MeanReturn]
    roles: dict[str, MeanReturn]
    played_on: str


def evaluate(
    player: Where,
    *,
    against: Where | None = None,
    game: GameSource | None = None,
    matches: int = 100,
    seed: int = 0,
    mode: str | None = None,
    greedy: bool = False,
    settings: Mapping[str, Any] | None = None,
    allow_changed_code: bool = False,
) -> Evaluation:
    """The player takes every seat. With `against`, it takes each team in turn, and that player takes the others."""
    matches, seed = whole_number("matches", matches), whole_number("seed", seed)
    if matches == 1:
        raise SparringError("matches is 1; an interval needs at least 2")
    players = load_players([player] if against is None else [player, against], game, settings)
    table = choose_game(players, game, settings, allow_changed_code)
    with open_runner(players, table, matches, seed, mode, greedy, contested=against is not None) as opened:
        runner, seated, index = opened
        runner.rewards.weigh(runner.spec.rewards)
        series = play_series(runner, seated[0], seated[-1], index, matches, mirrored=False)
    seating = list(runner.spec.modes.values())[index]
    teams, returns = np.array(seating.teams), series.seat_returns[:, : seating.seats]
    own = np.ones_like(returns, bool) if against is None else teams == series.sides[:, None]  # [N, S]

    def mean_of(seats: np.ndarray) -> MeanReturn:  # [N, S]
        played = seats.any(axis=1)
        return MeanReturn(*mean_interval(returns[played].mean(axis=1, where=seats[played])))

    def by(groups: tuple[str, ...]) -> dict[str, MeanReturn]:
        seats = {name: own & (np.array(groups) == name) for name in groups}
        return {name: mean_of(where) for name, where in seats.items() if where.any()}

    return Evaluation(
        **vars(mean_of(own)),
        mean_length=float(series.lengths.mean()),
        matches=matches,
        teams=by(tuple(f"team{team}" for team in seating.teams)),
        roles=by(seating.roles),
        played_on=played_on(table),
    )
