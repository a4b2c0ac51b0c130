"""Builds a config from layers: defaults, the kind of game, a preset, a TOML file, then `--set`."""

import inspect
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib import resources
from pathlib import Path, PureWindowsPath
from typing import Any

from sparring.algorithms.registry import ALGORITHMS
from sparring.config.inherited import fit_inherited, with_view_kept, without_clashing
from sparring.config.settings import Config
from sparring.config.teachers import WITH_TEACHER, teacher_in, with_teacher_in_league
from sparring.config.toml_files import read_toml as read_toml
from sparring.config.toml_files import read_user_toml
from sparring.core.errors import SparringError
from sparring.core.search import mcts_simulations, require_mcts_bot, require_searchable
from sparring.core.spec import Continuous, GameSpec, Grid, Image, Vector
from sparring.games.common.extras import require_extra
from sparring.games.registry import (
    adapter_forms,
    closed_game,
    declared_table,
    game_spec,
    gives_advice,
    plugins,
    preset_files,
    trained_table,
)
from sparring.models.architecture import RESIDUAL
from sparring.own_code.store import name_of
from sparring.schedules import is_schedule_table
from sparring.settings import SettingError, parse_settings, suggest

Table = dict[str, Any]
# What a stored run has if it does not say, whatever a new run gets.
WHERE_NOT_STORED: Table = {
    "policy": {"encoder": "", "sharpening": 1},
    "ppo": {"optimiser": "adam", "entropy_limit": 1, "log_barrier": 0},
}


def presets() -> dict[str, str]:
    """Each preset's name, and the comment on its first line."""
    return {name: file.read_text("utf-8").partition("\n")[0].lstrip("# ") for name, file in preset_files().items()}


def game_name(game: Any) -> str:
    """A GAME as text. In Python it may also be a path, a class or a function."""
    if isinstance(game, str | os.PathLike):
        return name_of(os.fspath(game))
    if not (inspect.isclass(game) or inspect.isroutine(inspect.unwrap(game)) or isinstance(game, partial)):
        raise SparringError(
            f"the game is an instance of {type(game).__name__}, and each match needs its own; give its class, or a "
            "function that makes one"
        )
    return name_of(game)


def game_source(game: str) -> Table:
    """What a GAME argument says: a preset, a TOML file, or only a game's name."""
    return {key: value for key, value in _layers_of(game).items() if key != WITH_TEACHER}


def _layers_of(game: str) -> Table:
    if game in preset_files():
        table = tomllib.loads(preset_files()[game].read_text("utf-8"))
        return merge(_layers_of(table.pop("preset")), table) if "preset" in table else table
    if _is_file(game):
        table = read_user_toml(Path(game), ("preset",))
        if not isinstance(table.get("game", {}), dict):
            raise SparringError(f'{game}: game must be a table; write preset = "NAME", or name = "NAME" under [game]')
        if "preset" not in table:
            return table
        preset = table.pop("preset")
        if not isinstance(preset, str) or preset not in preset_files():
            raise SparringError(f"{game}: unknown preset {preset!r}; {suggest(str(preset), presets())}")
        return merge(_layers_of(preset), table)
    if ":" not in game and game not in plugins():
        raise SparringError(f"unknown game {game!r}; {suggest(game, [*presets(), *adapter_forms()])}")
    return {"game": {"name": game}}


def user_table(game: str) -> Table:
    """What the user's own file says, without its preset. Empty if the GAME argument is no file."""
    table = read_toml(Path(game)) if game not in preset_files() and _is_file(game) else {}
    return {key: value for key, value in table.items() if key != "preset"}


def resolve_new(game: str, table: Table, overrides: Mapping[str, Any], *, has_weights: bool) -> tuple[Config, GameSpec]:
    """For a new run, whose `table` comes from the GAME argument `game`."""
    typed = apply_overrides(user_table(game), overrides)
    if teacher_in(typed):
        suited = _layers_of(game).get(WITH_TEACHER, {})
        suited = {key: own for key, own in suited.items() if not (has_weights and key in ("policy", "game"))}
        table = merge(merge(table, suited), user_table(game))
    return resolve_config(apply_overrides(table, overrides), typed, has_weights=has_weights)


def resolve_resumed(stored: Table, overrides: Mapping[str, Any]) -> tuple[Config, GameSpec]:
    table, typed = apply_overrides(merge(WHERE_NOT_STORED, stored), overrides), apply_overrides({}, overrides)
    game = with_view_kept(trained_table(_game_of(table)), stored["game"], typed.get("game", {}))
    return resolve_config(table | {"game": game}, typed, has_weights=True)


def resolve_config(table: Table, typed: Table | None = None, *, has_weights: bool = False) -> tuple[Config, GameSpec]:
    """Check `table` against its game, and fill in every default. The rest of it gives way to the `typed` part."""
    typed = table if typed is None else typed
    try:  # before the game is made, which may wait for a client
        parse_settings(Config, table)
    except SettingError as error:
        if not error.is_across_keys:  # that may pass once the defaults are in and fitted
            raise
    try:
        spec = game_spec(game := declared_table(_game_of(table)))
    except SparringError as error:
        if (without := without_clashing(_game_of(table), _game_of(typed), error)) is None:
            raise
        spec = game_spec(game := declared_table(without))
    defaults: Table = {"rewards": dict(spec.rewards)}
    table = with_teacher_in_league(table, typed, spec)
    for kind in [*["teacher"] * bool(teacher_in(table)), *_kinds_of(spec)]:
        defaults = merge(
            defaults,
            tomllib.loads((resources.files("sparring.config") / "defaults" / f"{kind}.toml").read_text("utf-8")),
        )
    if algorithm := ALGORITHMS.get(str(table.get("algorithm"))):
        defaults = merge(defaults, algorithm.defaults)
    fitted = fit_inherited(merge(defaults, table), typed, spec, has_weights=has_weights)
    config = parse_settings(Config, fitted | {"game": game})
    require_fit(config, spec)
    return config.with_own_defaults(), spec


def require_fit(config: Config, spec: GameSpec) -> None:
    """Refuses settings that the game cannot honour."""
    league, game = config.league, config.game
    if config.policy.encoder == RESIDUAL and not _grids(spec):
        raise SparringError(f'policy.encoder is {RESIDUAL}, but {game["name"]} observes no grid; set it to ""')
    _require_known("rewards", config.rewards, spec.rewards)
    _require_known("league.modes", league.modes, spec.modes)
    for name in league.validation:
        known = ["random", "scripted", *spec.bots, *league.imports]
        if name not in known and not mcts_simulations(name):
            raise SparringError(f"league.validation names {name!r}; {suggest(name, known)}")
    if league.scripted and not spec.bots:
        raise SparringError(
            f"league.scripted is {league.scripted}, but {game['name']} has no scripted bot; set it to 0"
        )
    if config.chosen_algorithm.planner:
        require_searchable(closed_game(game), config.algorithm)
        require_extra("search", config.algorithm)
    config.require_playable(spec, game["name"])
    if any(config.guidance.rate) and not gives_advice(game):
        raise SparringError(f"{game['name']} has no bot that can guide a seat; set guidance.rate to 0")
    teacher = config.teacher.player
    for name in filter(mcts_simulations, (*league.validation, teacher)):
        require_mcts_bot(closed_game(game), name)
    is_bot = teacher and teacher not in league.imports and not mcts_simulations(teacher)
    if is_bot and not gives_advice(game, is_first_bot=teacher == "scripted"):
        raise SparringError(f"{game['name']} has no bot {teacher} that can label a seat; give another teacher")


def parse_assignments(assignments: Iterable[str]) -> Table:
    """`KEY=VALUE` texts as dotted keys and their values. A value is TOML, or else plain text."""
    values = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not all(key.split(".")):
            raise SparringError(f"{assignment!r} is not KEY=VALUE, as in ppo.epochs=2")
        values[key] = _parse_value(text)
    return values


def parse_lists(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """`KEY=V1,V2` texts as dotted keys and their values. A comma inside brackets or quotes belongs to a value."""
    lists: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not all(key.split(".")):
            raise SparringError(f"{assignment!r} is not KEY=V1,V2, as in ppo.epochs=1,2,4 with no spaces")
        items, depth = [""], 0
        for token in re.findall(r"\"[^\"]*\"|'[^']*'|.", text):
            depth += (token in "[{(") - (token in "]})")
            items = [*items, ""] if token == "," and not depth else [*items[:-1], items[-1] + token]
        lists.setdefault(key, []).extend(_parse_value(item.strip()) for item in items)
    return lists


def apply_overrides(table: Table, overrides: Mapping[str, Any]) -> Table:
    for key, value in overrides.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = merge(table, value)
    return table


def merge(base: Table, top: Table) -> Table:
    merged = dict(base)
    for key, value in top.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict) and not is_schedule_table(value)
        merged[key] = merge(base[key], value) if both_tables else value
    return merged


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key and its value."""
    for key, value in table.items():
        if isinstance(value, Mapping) and not is_schedule_table(value):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def changed_keys(before: Table, after: Table) -> Table:
    old, new = dict(dotted(before)), dict(dotted(after))
    return {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}


def _game_of(table: Table) -> Table:
    return parse_settings(Config, {"game": table.get("game", {})}).game


def _is_file(game: str) -> bool:
    return game.lower().endswith(".toml") or os.path.isfile(game) or PureWindowsPath(game).is_absolute()


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        if re.fullmatch(r"\[[^][]*\]", text):  # the shell has eaten the quotes of ["1v1", "2v2"]
            return [_parse_value(item.strip()) for item in text[1:-1].split(",")]
        return text


def _kinds_of(spec: GameSpec) -> list[str]:
    pixels = any(isinstance(space, Image) for view in spec.views.values() for space in view.observations.values())
    continuous = any(isinstance(head, Continuous) for view in spec.views.values() for head in view.actions.values())
    board = any(grid.height * grid.width > 9 for grid in _grids(spec)) and not spec.hidden_information
    kinds = {
        "board": board,
        "single-agent": spec.seats == 1 and not (pixels or board),
        "cooperative": spec.seats > 1 and spec.teams == 1,
        "pixels": pixels,
        "hidden-information": spec.hidden_information,
        "continuous": continuous,
    }
    return [kind for kind, applies in kinds.items() if applies]


def _grids(spec: GameSpec) -> list[Grid]:
    spaces = (space for view in spec.views.values() for space in view.observations.values())
    return [space.grid for space in spaces if isinstance(space, Vector) and space.grid]


def _require_known(table: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            key = f"{table}.{name}"
            raise SparringError(f"unknown key {key}; {suggest(key, [f'{table}.{other}' for other in known])}")
