"""A player file is TOML that names a player, and states what the player's own file does not record."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from sparring.config.toml_files import read_user_toml, with_source_line
from sparring.core.errors import SparringError
from sparring.games.plugin import ModelView
from sparring.settings import Fraction, Settings, parse_settings

SUFFIX = ".toml"


class PlayerFile(Settings):
    player: str = Field(min_length=1)
    """Any other PLAYER. A relative path is taken from this file's folder."""
    allow: tuple[str, ...] = ()
    """Code that the player's own file may name: MODULE:NAME, or a whole module or package."""
    game: dict[str, Any] = Field(default_factory=dict)
    """Keys of the `[game]` table that it was trained with."""
    obs_standardizer: Literal[False] | Path | None = None
    """For an imported checkpoint: false if its inputs were not standardised, else the JSON file of the statistics."""
    handicap: Fraction = 0
    """The chance, at each decision, of a uniformly random legal action."""

    @field_validator("obs_standardizer", mode="before")
    @classmethod
    def _is_false_or_a_file(cls, value: Any) -> Any:
        if value is not False and not (isinstance(value, str) and value):
            raise ValueError("it must be false, or the path of a JSON file with the standardiser's statistics")
        return value


def read_player_file(path: Path) -> PlayerFile:
    table = read_user_toml(path, ("player", "allow", "obs_standardizer", "handicap"))
    if "player" not in table:
        raise SparringError(f'{path} names no player; begin it with player = "PATH", or give it as --game')
    try:
        stated = parse_settings(PlayerFile, table)
    except SparringError as error:
        raise with_source_line(error, path, otherwise=f"{path}: ") from None
    if stated.player.lower().endswith(SUFFIX):
        raise SparringError(f"{path} names another player file; name the player itself")
    if stated.obs_standardizer:
        return stated.model_copy(update={"obs_standardizer": path.parent / stated.obs_standardizer.expanduser()})
    return stated


def ask_for_player_file(
    model: str, view: ModelView, standardiser: Literal[False] | Path | None = None
) -> SparringError:
    """An error whose message ends with the player file to fill in. `standardiser` is what the user has stated."""
    lines, table = [_line("player", model)], {"name": view.table["name"]} | view.table
    if "obs_standardizer" in view.missing:
        lines.append(_line("obs_standardizer", False, "or, if it had one, the JSON file of its mean, var and count"))
    elif standardiser is not None:
        lines.append(_line("obs_standardizer", standardiser and str(standardiser.absolute())))
    lines += ["", "[game]", *(_line(key, value, view.notes.get(key)) for key, value in table.items())]
    missing = ", ".join(view.missing)
    return SparringError(
        f"{model} does not record how it was trained ({missing}), and with other settings it would play worse. Save "
        "this player file as NAME.toml, correct each value to what your training script had, and give that file as the "
        "player (see docs/outside-players.md):\n\n" + "\n".join(lines)
    )


def as_toml(value: Any) -> str:
    """`value` as one line of TOML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)


def _line(key: str, value: Any, note: str | None = None) -> str:
    return f"{key} = {as_toml(value)}" + (f"  # {note}" if note else "")
