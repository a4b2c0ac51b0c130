"""A player file is TOML that names a player, and says what the player's own file does not."""

from pathlib import Path
from typing import Any

from pydantic import Field

from sparring.core.errors import SparringError
from sparring.run.loading import read_toml
from sparring.settings import Settings, parse_settings

SUFFIX = ".toml"


class PlayerFile(Settings):
    player: str = Field(min_length=1)
    """Any other PLAYER. A relative path is taken from this file's folder."""
    allow: tuple[str, ...] = ()
    """Code that the player's own file may name: MODULE:NAME, or a whole module or package."""
    game: dict[str, Any] = Field(default_factory=dict)
    """Keys of the `[game]` table that it was trained with."""


def read_player_file(path: Path) -> PlayerFile:
    table = read_toml(path)
    if "player" not in table:
        raise SparringError(f'{path} names no player; begin it with player = "PATH", or give it as --game')
    try:
        card = parse_settings(PlayerFile, table)
    except SparringError as error:
        raise SparringError(f"{path}: {error}") from None
    if card.player.lower().endswith(SUFFIX):
        raise SparringError(f"{path} names another player file; name the player itself")
    return card
