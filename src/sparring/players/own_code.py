"""Refuses a player whose weights were trained with code that has since been edited.

No code is run that seating the player would not run.
"""

from collections.abc import Iterable

from sparring.games.fingerprints.check import CodeCheck, Table
from sparring.games.registry import named_module
from sparring.players.external import Contender
from sparring.players.loading import Player


def require_same_code(players: Iterable[Player], host: Table, check: CodeCheck) -> None:
    """Checks players that are about to be seated in the game `host`."""
    for player in players:
        if player.contender and (stored := player.contender.fingerprint):
            check.require_same(player.name, stored, _table_for(player.vetted(host), host), trusted=player.trusted)


def renew_import(label: str, contender: Contender, host: Table, check: CodeCheck) -> bool:
    """Checks a league's copy of an imported player. True if a change was allowed, so that it must be stored again."""
    table = _table_for(contender, host)
    is_same = check.require_same(label, contender.fingerprint, table, trusted=False)
    if contender.fingerprint:  # the league's files are trusted, so they must not keep untrusted arguments
        contender.fingerprint = check.take(table)
    return not is_same


def _table_for(contender: Contender, host: Table) -> Table:
    """In a plugin's game a player keeps its own view. In any other it gets the host's."""
    return contender.game if contender.game.get("name") == host["name"] and not named_module(host["name"]) else host
