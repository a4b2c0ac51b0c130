"""Whether a match is played on a simulator or in the real game."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.options import REAL_GAME, SIMULATOR
from sparring.games.registry import local_keys_of, options_of


def played_on(table: Mapping[str, Any]) -> str:
    """One of "simulator" and "real game", or "environment" for a user's own game or a library's."""
    return options_of(table).played_on()


def is_real_game(table: Mapping[str, Any]) -> bool:
    """`table` may be a stranger's, or unreadable. Only its local keys count, so nothing that it names is imported."""
    with suppress(SparringError):
        name = str(table.get("name"))
        local = {key: table[key] for key in local_keys_of(name) if key in table}
        return bool(local) and played_on({"name": name, **local}) == REAL_GAME
    return False


def require_chosen_simulator(table: Mapping[str, Any], who: str) -> None:
    """For `who`, of the real game. Of the local keys, `table` must hold only those that the user wrote."""
    options = options_of(table)
    if options.simulator_choice and options.played_on() == SIMULATOR:
        key, value = options.simulator_choice
        if key not in table:
            raise SparringError(
                f"{who} on the real game, and this would play {table['name']}'s simulator; set game.{key} for the "
                f"real game, or choose the simulator with --set 'game.{key}={value}'"
            )
