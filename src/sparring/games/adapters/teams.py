"""The `game.teams` setting, for games whose library does not say who plays with whom."""

from collections.abc import Sequence
from typing import Literal

from sparring.core.errors import SparringError
from sparring.games.common.options import GameOptions

Teams = list[list[int | str]] | Literal["alone", "together"]


class TeamOptions(GameOptions):
    teams: Teams | Literal["roles"] | None = None
    """The players of each team, or "alone", "together" or "roles". By default the game's rewards decide."""
    assumed_teams: Teams | None = None
    """A run stores here what random play suggested. Without `teams` these hold, until rewards contradict them."""


def read_teams(
    setting: Sequence[Sequence[object]] | str, players: Sequence[object], roles: Sequence[str] = ()
) -> tuple[int, ...]:
    """Each player's team."""
    if setting == "alone":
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
