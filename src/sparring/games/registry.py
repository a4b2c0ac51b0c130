"""Finds a game's plugin by its name, and turns a `[game]` table into a game."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from pkgutil import resolve_name
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Advises, Game
from sparring.core.game_source import is_library_game
from sparring.core.masking import remember
from sparring.core.secret_args import SECRET_KEY, secrets_in, with_values
from sparring.core.spec import GameSpec
from sparring.games.common.extras import require_extra
from sparring.games.common.loading import home_of
from sparring.games.common.options import REAL_GAME, SIMULATOR, GameOptions
from sparring.games.plugin import Plugin, Tool
from sparring.settings import parse_settings, suggest

log = logging.getLogger(__name__)

_OWN = "sparring.games.adapters:OWN"  # the plugin of a name whose prefix is no adapter's


@cache
def plugins() -> dict[str, Plugin]:
    """The installed plugins by name, sparring's own first. Another package can neither replace nor break those."""
    found: dict[str, Plugin] = {}
    points = metadata.entry_points(group="sparring.games")
    for point in sorted(points, key=lambda point: (not point.value.startswith("sparring.games."), point.name)):
        try:
            if not isinstance(plugin := point.load(), Plugin):
                raise TypeError("it is no sparring.Plugin")
            if found.setdefault(point.name, plugin) is not plugin:
                raise ValueError("another game has that name")
        except Exception as error:
            log.warning("the game %s is left out, because %s cannot be used: %s", point.name, point.value, error)
    if not found:
        raise SparringError("no game is registered, so sparring is not fully installed; install it again with pip")
    return found


def preset_files() -> dict[str, Traversable]:
    found: dict[str, Traversable] = {}
    for plugin in plugins().values():
        for file in resources.files(plugin.presets).iterdir() if plugin.presets else ():
            if file.name.endswith(".toml"):
                found.setdefault(file.name.removesuffix(".toml"), file)
    return dict(sorted(found.items()))


def adapter_forms() -> dict[str, str]:
    """Each form of a game's name that has a colon, and what it means."""
    return {
        form: meaning for plugin in (*plugins().values(), resolve_name(_OWN)) for form, meaning in plugin.forms.items()
    }


def make_game(table: Mapping[str, Any], slots: int) -> Game:
    """`table` is the config's `[game]`: `name`, and that game's settings. Nothing starts before the first match."""
    plugin, target, settings = _load_with_values(table)
    return resolve_name(plugin.make)(target, settings, slots)


def options_of(table: Mapping[str, Any]) -> GameOptions:
    return _load(table)[2]


def without_local_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` less what concerns only the machine that it was written on. It imports nothing that `table` names."""
    return _without(table, local_keys_of(str(table.get("name"))))


def without_run_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    name = str(table.get("name"))
    return _without(table, _settings_class(name).run_keys if name in _games() else ())


def local_keys_of(name: str) -> tuple[str, ...]:
    return _settings_class(name).local_keys if name in _games() else ()


def user_code_of(table: Mapping[str, Any]) -> tuple[str, ...]:
    """Each MODULE:NAME in a built-in game's settings. It imports none of them."""
    return options_of(table).user_code() if str(table.get("name")) in _games() else ()


def home_of_outsiders() -> str:
    return "rocket"


def outside_table(name: str, kind: str, inputs: int | None, actions: int | None) -> dict[str, Any]:
    """The `[game]` table that gives a model of this `kind`, "nexto" or "rlgym", and these sizes its view."""
    if name != home_of_outsiders():
        raise SparringError(f"{name} has no view for a model of the kind {kind}")
    return {"name": name, **resolve_name("sparring.games.rocket.importers.views:outside_table")(kind, inputs, actions)}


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
    plugin, target, options = _load(table)
    _refuse_secret_in_name(table["name"])
    declared = _table_of(table["name"], options)
    if plugin.discover_settings:
        return declared | resolve_name(plugin.discover_settings)(target, _load_with_values(table)[2])
    return declared if table["name"] in _games() else declared | getattr(_closed_game(table), "found_settings", {})


def trained_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """For a table that a run or a policy file stored. If it could state teams and does not, each played alone.

    It makes the game, so the code that the table names must be trusted.
    """
    if table.get("name") in _games() or table.keys() & {"teams", "assumed_teams"}:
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
    plugin, _, options = _load(table)
    if not plugin.simulator:
        raise SparringError(f"{table['name']} has no simulator to serve; `sparring train` runs it directly")
    return resolve_name(plugin.simulator)(options, host, port)


def tools_of(name: str) -> dict[str, Tool]:
    tools = {game: plugin.tools for game, plugin in plugins().items() if plugin.tools}
    if name not in tools:
        raise SparringError(f"{name!r} has no tools; {suggest(name, tools)}")
    _require_installed(name)
    return resolve_name(tools[name])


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
    plugin, target = _plugin(name)
    return plugin.module_in(target)


def factory_home(name: str) -> str | None:
    """The module that defines the factory in a game's name, which need not be the one that the name gives."""
    plugin, target = _plugin(name)
    return home_of(target) if plugin.names_factory and ":" in target else named_module(name)


def is_stock_game(name: str) -> bool:
    """Whether it runs no code but ours, OpenSpiel's or that of one of PettingZoo's own games."""
    return named_module(name) is None or is_library_game(name)


def exact_exploitability(table: Mapping[str, Any], probabilities: Callable[..., np.ndarray]) -> float | None:
    """None unless the game can work it out. `probabilities(seat, observations, masks)` gives [N, choices]."""
    measure = _load(table)[0].exact_exploitability
    return resolve_name(measure)(with_values(table), probabilities) if measure else None


def extra_for(name: str) -> str | None:
    return _plugin(name)[0].extra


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


def _games() -> dict[str, Plugin]:
    """The plugins that are one game each, and not adapters."""
    return {name: plugin for name, plugin in plugins().items() if not plugin.forms}


def _plugin(name: str) -> tuple[Plugin, str]:
    """The plugin that makes the game `name`, and the target that it is given."""
    prefix, colon, target = name.partition(":")
    if not colon:
        if name not in _games():
            raise SparringError(f"unknown game {name!r}; {suggest(name, [*_games(), *adapter_forms()])}")
        return _games()[name], ""
    adapter = plugins().get(prefix)
    return (adapter, target) if adapter and adapter.forms else (resolve_name(_OWN), name)


def _require_installed(name: str) -> None:
    if extra := extra_for(name):
        require_extra(extra, name)


def _settings_class(name: str) -> type[GameOptions]:
    _require_installed(name)
    return resolve_name(_plugin(name)[0].settings)


def _refuse_secret_in_name(name: str) -> None:
    """An OpenSpiel game's name may hold its parameters, and a name is shown everywhere."""
    for key, value in re.findall(r"[(,](\w+)=([^,()]*)", name) if not is_stock_game(name) else ():
        if "://" in value or (SECRET_KEY.search(key) and len(value) > 3):
            raise SparringError(f"the game's name is shared, and its {key} may be a secret; set it as game.args.{key}")


def _load_with_values(table: Mapping[str, Any]) -> tuple[Plugin, str, GameOptions]:
    """Settings with their secrets in them, which must go to the game and nowhere else."""
    plugin, target, options = _load(table)
    if "args" in table:
        options = options.model_copy(update={"args": with_values(table)["args"]})
    return plugin, target, options


def _load(table: Mapping[str, Any]) -> tuple[Plugin, str, GameOptions]:
    name = table.get("name")
    if not isinstance(name, str):
        raise SparringError('game.name is missing; give one such as name = "rocket" under [game]')
    plugin, target = _plugin(name)
    options = {key: value for key, value in table.items() if key != "name"}
    remember(secrets_in(table))
    return plugin, target, parse_settings(_settings_class(name), options, "game.")
