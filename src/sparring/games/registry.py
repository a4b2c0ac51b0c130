"""Finds a game's plugin by its name, and turns a `[game]` table into a game."""

import logging
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from pkgutil import resolve_name
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Advises, AdvisesAsAnyBot, Game, SharesRecordings, TranslatesViews
from sparring.core.game_source import is_library_game
from sparring.core.masking import register_secrets
from sparring.core.secret_args import SECRET_KEY, secrets_in, with_values
from sparring.core.spec import GameSpec
from sparring.games.common.extras import require_extra
from sparring.games.common.options import REAL_GAME, SIMULATOR, GameOptions
from sparring.games.plugin import CodeInSettings, ExportRequest, Importer, ModelView, Plugin, Tool
from sparring.own_code.importing import defining_module
from sparring.settings import parse_settings, suggest

log = logging.getLogger(__name__)

_OWN = "sparring.games.adapters:OWN"  # makes a MODULE:FACTORY, which has no adapter's prefix


@cache
def plugins() -> dict[str, Plugin]:
    """The installed plugins by name, sparring's own first. Another package cannot replace or break those."""
    found: dict[str, Plugin] = {}
    points = metadata.entry_points(group="sparring.games")
    for point in sorted(points, key=lambda point: (not point.value.startswith("sparring.games."), point.name)):
        try:
            if not isinstance(plugin := point.load(), Plugin):
                raise TypeError("it is not a sparring.Plugin")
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
    plugin, target, settings = _load_with_secrets(table)
    return resolve_name(plugin.make)(target, settings, slots)


def options_of(table: Mapping[str, Any]) -> GameOptions:
    return _load(table)[2]


def without_local_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` without the keys that concern only one machine. Nothing that `table` names is imported."""
    return _without(table, local_keys_of(str(table.get("name"))))


def without_run_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    name = str(table.get("name"))
    return _without(table, _settings_class(name).run_keys if name in _games() else ())


def local_keys_of(name: str) -> tuple[str, ...]:
    return _settings_class(name).local_keys if name in _games() else ()


def user_code_of(table: Mapping[str, Any]) -> tuple[str, ...]:
    """Each MODULE:NAME in the settings of a plugin's game. None of them is imported."""
    return options_of(table).user_code() if str(table.get("name")) in _games() else ()


def code_in_settings(table: Mapping[str, Any]) -> CodeInSettings | None:
    plugin = _games().get(str(table.get("name")))
    return plugin.code_in_settings if plugin else None


def importers() -> list[Importer]:
    """Those of other packages come first, because a built-in importer may claim every file that has its suffix."""
    return [importer for plugin in reversed(plugins().values()) for importer in plugin.importers]


def onnx_view(
    name: str, stated: Mapping[str, Any], inputs: int | None, actions: int | None, *, guess: bool = False
) -> ModelView:
    """The view of another tool's ONNX model in the game `name`. See `Plugin.onnx_view`."""
    view = _plugin(name)[0].onnx_view
    return resolve_name(view)(stated, inputs, actions, guess=guess) if view else ModelView(dict(stated))


def export_formats() -> dict[str, str]:
    """Each format that a plugin adds, and its exporter as MODULE:NAME. If two add the same, the first keeps it."""
    return dict(ChainMap(*(dict(plugin.exporters) for plugin in plugins().values())))


def load_exporter(name: str) -> Callable[[ExportRequest], None]:
    formats = export_formats()
    if name not in formats:
        raise SparringError(f"no installed game adds the format {name!r}; {suggest(name, formats)}")
    return resolve_name(formats[name])


def slots_for(table: Mapping[str, Any], wanted: int) -> int:
    options = options_of(table)
    return options.slots_needed() or min(wanted, options.most_matches() or wanted)


def is_called_by_game(table: Mapping[str, Any]) -> bool:
    """Whether the real game is the client, and sparring the server."""
    return options_of(table).listening() is not None


def listening_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table`, changed so that the game waits for the real game to call it."""
    if (options := options_of(table).listening()) is None:
        raise SparringError(f"{table['name']} does not call its players over HTTP, so it cannot be served")
    return _table_of(table["name"], options)


def declared_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Like `complete_game_table`, plus the settings that are detected, so that all processes play the same game.

    Examples are the spec that a client declares, which this waits for, and the teams of a library's game.
    """
    plugin, target, options = _load(table)
    _refuse_secret_in_name(table["name"])
    declared = _table_of(table["name"], options)
    if plugin.discover_settings:
        return declared | resolve_name(plugin.discover_settings)(target, _load_with_secrets(table)[2])
    return declared if table["name"] in _games() else declared | getattr(closed_game(table), "found_settings", {})


def trained_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Completes a stored table: if it could state teams and does not, each seat was its own team.

    This makes the game, so the code that the table names must be trusted.
    """
    if table.get("name") in _games() or table.keys() & {"teams", "assumed_teams"}:
        return dict(table)
    alone = {**table, "teams": "alone"}
    try:
        closed_game(alone)
    except SparringError:  # the game fixes its own teams, or has a fault that a later call will report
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
    return closed_game(table).spec


def gives_advice(table: Mapping[str, Any], *, is_first_bot: bool = True) -> bool:
    game = closed_game(table)
    return isinstance(game, Advises if is_first_bot else AdvisesAsAnyBot) and bool(game.spec.bots)


def translates_views(table: Mapping[str, Any]) -> bool:
    return isinstance(closed_game(table), TranslatesViews)


def recording_game(table: Mapping[str, Any]) -> SharesRecordings | None:
    """A closed game that stores the recordings of workers, if these settings want any."""
    game = closed_game(table) if table["name"] in _games() else None
    return game if isinstance(game, SharesRecordings) and game.wanted_recordings() else None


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
    return defining_module(target) if plugin.names_factory and ":" in target else named_module(name)


def is_stock_game(name: str) -> bool:
    """Whether the game runs only the code of a plugin, of OpenSpiel or of a game that ships with PettingZoo."""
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
    """`table` may be untrusted or invalid. Only its local keys are read, so nothing that it names is imported."""
    with suppress(SparringError):
        name = str(table.get("name"))
        local = {key: table[key] for key in local_keys_of(name) if key in table}
        return bool(local) and played_on({"name": name, **local}) == REAL_GAME
    return False


def require_chosen_simulator(table: Mapping[str, Any], who: str) -> None:
    """Refuses to play a simulator that the user did not choose. `who` opens the message, as in "NAME was trained".

    The only local keys in `table` must be those that the user wrote.
    """
    options = options_of(table)
    if options.simulator_choice and options.played_on() == SIMULATOR:
        key, value = options.simulator_choice
        if key not in table:
            raise SparringError(
                f"{who} on the real game, and this would play {table['name']}'s simulator; set game.{key} for the "
                f"real game, or choose the simulator with --set 'game.{key}={value}'"
            )


def closed_game(table: Mapping[str, Any]) -> Game:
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


def _load_with_secrets(table: Mapping[str, Any]) -> tuple[Plugin, str, GameOptions]:
    """Like `_load`, with secrets filled in. These settings must go to the game and nowhere else."""
    plugin, target, options = _load(table)
    if "args" in table:
        options = options.model_copy(update={"args": with_values(table)["args"]})
    return plugin, target, options


def _load(table: Mapping[str, Any]) -> tuple[Plugin, str, GameOptions]:
    name = table.get("name")
    if not isinstance(name, str):
        raise SparringError('game.name is missing; add name = "GAME" under [game] (`sparring games` lists the names)')
    plugin, target = _plugin(name)
    options = {key: value for key, value in table.items() if key != "name"}
    register_secrets(secrets_in(table))
    return plugin, target, parse_settings(_settings_class(name), options, "game.")
