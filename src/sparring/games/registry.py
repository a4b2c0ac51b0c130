"""Turns a game's name and its `[game]` table into a game."""

import importlib
import importlib.util
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Advises, Game
from sparring.core.game_source import is_library_game
from sparring.core.masking import remember
from sparring.core.secret_args import SECRET_KEY, secrets_in, with_values
from sparring.core.spec import GameSpec
from sparring.games.adapters.loading import home_of, split_game_string
from sparring.games.extras import require_extra
from sparring.games.options import GameOptions
from sparring.games.tools import Tool
from sparring.settings import parse_settings, suggest


@dataclass(frozen=True)
class _Family:
    """`module` has `GameSettings`, and `make(target, settings, slots) -> Game`. `target` follows the prefix.

    It may add `exact_exploitability(table, probabilities)` and `found_settings(target, settings)`. All else that is
    optional is a method of `GameOptions`.
    """

    module: str
    extra: str | None = None
    imports_target: bool = False  # the target begins with the name of a Python module
    hosts_outsiders: bool = False  # Nexto and RLGym's policies play it, through its `outside_table`


_BUILT_IN = {
    "rocket": _Family("sparring.games.rocket.game", "rocket", hosts_outsiders=True),
    "doom": _Family("sparring.games.doom.game", "doom"),
    "dota": _Family("sparring.games.dota.game", "dota"),
    "starcraft": _Family("sparring.games.starcraft.game", "starcraft"),
    "moba": _Family("sparring.games.moba.game", "moba"),
    "http": _Family("sparring.games.http.game", "http"),
}
_ADAPTERS = {
    "openspiel": _Family("sparring.games.adapters.openspiel", "openspiel"),
    "pettingzoo": _Family("sparring.games.adapters.pettingzoo", "pettingzoo", imports_target=True),
    "rlgym": _Family("sparring.games.adapters.rlgym", "rocket", imports_target=True),
}
_OWN = _Family("sparring.games.adapters.own", imports_target=True)

ADAPTER_FORMS = {
    "openspiel:NAME": "any OpenSpiel game, such as openspiel:kuhn_poker",
    "openspiel:MODULE:NAME": "an OpenSpiel game of your own, written in Python",
    "pettingzoo:MODULE[:FACTORY]": "a PettingZoo environment, parallel or turn-based",
    "rlgym:MODULE:FACTORY": "an RLGym 2 environment with your own components",
    "MODULE:FACTORY": "your own game",
}


def make_game(table: Mapping[str, Any], slots: int) -> Game:
    """`table` is the config's `[game]`: `name`, and that game's settings. Nothing starts before the first match."""
    module, target, settings = _load_with_values(table)
    return module.make(target, settings, slots)


def options_of(table: Mapping[str, Any]) -> GameOptions:
    return _load(table)[2]


def without_local_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` less what concerns only the machine that it was written on. It imports nothing that `table` names."""
    return _without(table, local_keys_of(str(table.get("name"))))


def without_run_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    name = str(table.get("name"))
    return _without(table, _module(name).GameSettings.run_keys if name in _BUILT_IN else ())


def local_keys_of(name: str) -> tuple[str, ...]:
    return _module(name).GameSettings.local_keys if name in _BUILT_IN else ()


def user_code_of(table: Mapping[str, Any]) -> tuple[str, ...]:
    """Each MODULE:NAME in a built-in game's settings. It imports none of them."""
    return options_of(table).user_code() if str(table.get("name")) in _BUILT_IN else ()


def home_of_outsiders() -> str:
    return next(name for name, family in _BUILT_IN.items() if family.hosts_outsiders)


def outside_table(name: str, kind: str, inputs: int | None, actions: int | None) -> dict[str, Any]:
    """The `[game]` table that gives a model of this `kind`, "nexto" or "rlgym", and these sizes its view."""
    if not _family(name)[0].hosts_outsiders:
        raise SparringError(f"{name} has no view for a model of the kind {kind}")
    return {"name": name, **_module(name).outside_table(kind, inputs, actions)}


def slots_for(table: Mapping[str, Any], wanted: int) -> int:
    options = options_of(table)
    return options.slots_needed() or min(wanted, options.most_matches() or wanted)


def is_caller(table: Mapping[str, Any]) -> bool:
    """Whether the real game is the client, and sparring the server."""
    return options_of(table).listening() is not None


def listening_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` as it must be for the game to wait for callers."""
    if (options := options_of(table).listening()) is None:
        raise SparringError(f"{table['name']} does not call its players over HTTP, so it cannot be served")
    return _table_of(table["name"], options)


def declared_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """As `complete_game_table`, and with what has to be found out, so that every process of a run plays one game.

    That is the spec that a client declares, which it waits for, or the teams of a library's game.
    """
    module, target, options = _load(table)
    _refuse_secret_in_name(table["name"])
    declared = _table_of(table["name"], options.declared_by_client())
    if hasattr(module, "found_settings"):
        return declared | module.found_settings(target, _load_with_values(table)[2])
    return declared if table["name"] in _BUILT_IN else declared | getattr(_closed_game(table), "found_settings", {})


def trained_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """For a table that a run or a policy file stored. If it could state teams and does not, each played alone.

    It makes the game, so the code that the table names must be trusted.
    """
    if table.get("name") in _BUILT_IN or table.keys() & {"teams", "assumed_teams"}:
        return dict(table)
    alone = {**table, "teams": "alone"}
    try:
        _closed_game(alone)
    except SparringError:  # it has teams of its own, or a fault that will show again
        return dict(table)
    return alone


def actors_for(table: Mapping[str, Any], wanted: int) -> int:
    return min(wanted, options_of(table).most_actors() or wanted)


def actor_share(table: Mapping[str, Any], actor: int, actors: int) -> dict[str, Any]:
    options = options_of(table).share(actor, actors)
    return _table_of(table["name"], options)


def serve_simulator(table: Mapping[str, Any], host: str, port: int | None) -> AbstractContextManager[list[str]]:
    if (serving := options_of(table).serve_simulator(host, port)) is None:
        raise SparringError(f"{table['name']} has no simulator to serve; `sparring train` runs it directly")
    return serving


def tools_of(name: str) -> dict[str, Tool]:
    having = [game for game in _BUILT_IN if importlib.util.find_spec(f"sparring.games.{game}.tools")]
    if name not in having:
        raise SparringError(f"{name!r} has no tools; {suggest(name, having)}")
    require_extra(name, name)
    return importlib.import_module(f"sparring.games.{name}.tools").TOOLS


def game_spec(table: Mapping[str, Any]) -> GameSpec:
    return _closed_game(table).spec


def gives_advice(table: Mapping[str, Any]) -> bool:
    game = _closed_game(table)
    return isinstance(game, Advises) and bool(game.spec.bots)


def complete_game_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table`, checked, with every default filled in."""
    options = options_of(table)
    return _table_of(table["name"], options)


def named_module(name: str) -> str | None:
    """The module that loading this game would import by name, if any."""
    family, target = _family(name)
    if family is _ADAPTERS["openspiel"]:
        return split_game_string(target)[0]
    return target.partition(":")[0] if family.imports_target else None


def factory_home(name: str) -> str | None:
    """The module that defines the factory in a game's name, which need not be the one that the name gives."""
    family, target = _family(name)
    return home_of(target) if family.imports_target and ":" in target else named_module(name)


def is_stock_game(name: str) -> bool:
    """Whether it runs no code but ours, OpenSpiel's or that of one of PettingZoo's own games."""
    return named_module(name) is None or is_library_game(name)


def exact_exploitability(table: Mapping[str, Any], probabilities: Callable[..., np.ndarray]) -> float | None:
    """None unless the game can work it out. `probabilities(seat, observations, masks)` gives [N, choices]."""
    measure = getattr(_load(table)[0], "exact_exploitability", None)
    return measure(with_values(table), probabilities) if measure else None


def extra_for(name: str) -> str | None:
    return _family(name)[0].extra


def _closed_game(table: Mapping[str, Any]) -> Game:
    game = make_game(table, 1)
    game.close()
    return game


def _table_of(name: str, options: GameOptions) -> dict[str, Any]:
    return {"name": name, **options.model_dump(mode="json", exclude_none=True)}


def _without(table: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """`keys` may be dotted."""
    kept = {key: value for key, value in table.items() if key not in keys}
    for outer, _, inner in (key.partition(".") for key in keys):
        if isinstance(kept.get(outer), Mapping):
            kept[outer] = _without(kept[outer], [inner])
    return kept


def _family(name: str) -> tuple[_Family, str]:
    prefix, colon, target = name.partition(":")
    if not colon:
        if name not in _BUILT_IN:
            raise SparringError(f"unknown game {name!r}; {suggest(name, [*_BUILT_IN, *ADAPTER_FORMS])}")
        return _BUILT_IN[name], ""
    return (_ADAPTERS[prefix], target) if prefix in _ADAPTERS else (_OWN, name)


def _module(name: str) -> ModuleType:
    family = _family(name)[0]
    if family.extra:
        require_extra(family.extra, name)
    return importlib.import_module(family.module)


def _refuse_secret_in_name(name: str) -> None:
    """An OpenSpiel game's name may hold its parameters, and a name is shown everywhere."""
    for key, value in re.findall(r"[(,](\w+)=([^,()]*)", name) if not is_stock_game(name) else ():
        if "://" in value or (SECRET_KEY.search(key) and len(value) > 3):
            raise SparringError(f"the game's name is shared, and its {key} may be a secret; set it as game.args.{key}")


def _load_with_values(table: Mapping[str, Any]) -> tuple[ModuleType, str, GameOptions]:
    """Settings with their secrets in them, which must go to the game and nowhere else."""
    module, target, options = _load(table)
    if "args" in table:
        options = options.model_copy(update={"args": with_values(table)["args"]})
    return module, target, options


def _load(table: Mapping[str, Any]) -> tuple[ModuleType, str, GameOptions]:
    name = table.get("name")
    if not isinstance(name, str):
        raise SparringError('game.name is missing; give one such as name = "rocket" under [game]')
    module, target = _module(name), _family(name)[1]
    options = {key: value for key, value in table.items() if key != "name"}
    remember(secrets_in(table))
    return module, target, parse_settings(module.GameSettings, options, "game.")
