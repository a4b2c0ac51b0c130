"""Reads the `game.teams` setting."""

from collections.abc import Sequence

from sparring.core.errors import SparringError


def teams_from_lists(groups: Sequence[Sequence[object]], players: Sequence[object]) -> tuple[int, ...]:
    """Each player's team, from one list of players a team."""
    team_of = {player: team for team, group in enumerate(groups) for player in group}
    if not all(groups) or set(team_of) != set(players) or sum(map(len, groups)) != len(players):
        raise SparringError(f"game.teams is {groups}; it must put each of {list(players)} in exactly one team")
    return tuple(team_of[player] for player in players)
