"""Builds the engines' config from the settings, and rejects anything that would hang or crash an engine."""

import os
import re
from pathlib import Path

import vizdoom

from sparring.core.errors import SparringError
from sparring.games.doom.observation import VARIABLES
from sparring.games.doom.protocol import EngineConfig
from sparring.games.doom.scenario import Scenario, known_names, read_scenario
from sparring.games.doom.settings import GameSettings
from sparring.games.doom.wad import read_wad
from sparring.settings import suggest

_DEFAULT_WAD = "multi_deathmatch"
_SHIPPED = (Path(vizdoom.scenarios_path), Path(vizdoom.root_path))
_SCREENS = ([160, 120], [200, 150], [256, 192], [320, 240], [400, 300], [512, 384], [640, 480])  # all 4:3
_RENDERING = {"hud": True, "crosshair": True, "weapon": True, "decals": False, "particles": False}
_ALWAYS_ON = ("sv_forcerespawn", "sv_noautoaim", "sv_respawnprotect", "sv_spawnfarthest", "sv_noexit", "sv_nomonsters")
_ON_UNLESS_BUTTON = {"sv_nojump": "JUMP", "sv_nocrouch": "CROUCH", "sv_nofreelook": "LOOK_"}


def make_engine_config(settings: GameSettings) -> tuple[EngineConfig, list[str]]:
    """Returns the config, and the game variables that the `.cfg` file adds to the observation."""
    scenario, folder = Scenario(), Path()
    if settings.config:
        path = _find("game.config", settings.config, ".cfg", folder)
        if path.suffix.lower() != ".cfg":
            raise SparringError(f"game.config is {path}; it must be a ViZDoom config, named NAME.cfg")
        scenario, folder = read_scenario(path), path.parent
    game_wad, wad, map_name = _choose_map(settings, scenario, folder)
    try:
        buttons = known_names(scenario.buttons or list(settings.buttons), vizdoom.Button, "button")
    except ValueError as error:
        raise SparringError(f"game.buttons: {error}") from None
    forbidden = [rule for rule, word in _ON_UNLESS_BUTTON.items() if not any(word in button for button in buttons)]
    server_rules = dict.fromkeys([*_ALWAYS_ON, *forbidden], "1") | {"viz_respawn_delay": str(settings.respawn_s)}
    server_rules |= scenario.server_rules
    width, height = settings.resolution
    is_default_wad = wad is not None and wad.samefile(_SHIPPED[0] / f"{_DEFAULT_WAD}.wad")
    config = EngineConfig(
        game_wad=str(game_wad),
        wad=str(wad or ""),
        map=map_name,
        skill=scenario.skill,
        server_rules=server_rules,
        rendering=_RENDERING | scenario.rendering,
        screen=next(screen for screen in _SCREENS if screen[0] >= width and screen[1] >= height),
        buttons=buttons,
        variables=list(dict.fromkeys([*VARIABLES, *scenario.variables])),
        frame_skip=settings.frame_skip,
        cuts_script=is_default_wad and server_rules["sv_noexit"] == "1",
    )
    return config, scenario.variables


def _choose_map(settings: GameSettings, scenario: Scenario, folder: Path) -> tuple[Path, Path | None, str]:
    """Returns the game's WAD, the add-on WAD if there is one, and the map's name."""
    game_wad = _find("doom_game_path", scenario.game_wad, ".wad", folder) if scenario.game_wad else None
    if settings.wad:
        path = _find("game.wad", settings.wad, ".wad", Path())
    elif scenario.wad:
        path = _find("doom_scenario_path", scenario.wad, ".wad", folder)
    else:
        path = game_wad or _find("game.wad", _DEFAULT_WAD, ".wad", Path())
    wad = read_wad(path)
    # The engine could read a name with other characters as an argument or a command.
    playable = {name: starts for name, starts in wad.starts.items() if starts and re.fullmatch(r"\w+", name, re.ASCII)}
    if not playable:
        raise SparringError(f"{path} has no map with deathmatch starts; choose another game.wad, such as cig")
    name = (settings.map or scenario.map or next(iter(playable))).lower()
    if name not in playable:
        fault = "has no deathmatch start" if wad.starts.get(name) == 0 else "is not there"
        raise SparringError(f"game.map is {name!r}, which {fault} in {path}; {suggest(name, playable)}")
    if (total := max(settings.players) + settings.bots) > playable[name]:
        raise SparringError(
            f"game.players and game.bots come to {total}, but {name} of {path} has {playable[name]} deathmatch starts; "
            "lower them, or choose a larger map such as game.wad=cig"
        )
    if wad.is_game:
        return path, None, name
    if game_wad and not read_wad(game_wad).is_game:
        raise SparringError(f"doom_game_path is {game_wad}, which is not a whole game; give it as doom_scenario_path")
    freedoom = "freedoom1" if re.fullmatch(r"e\dm\d", name) else "freedoom2"
    return game_wad or _SHIPPED[1] / f"{freedoom}.wad", path, name


def _find(key: str, name: str, suffix: str, folder: Path) -> Path:
    """Looks for a file relative to `folder`, and then among the files that ViZDoom ships."""
    is_bare = Path(name).name == name
    shipped = [place / (name.removesuffix(suffix) + suffix) for place in _SHIPPED if is_bare]
    for path in (folder / name, *shipped):
        if os.path.isfile(path):
            return path.absolute()
    if not is_bare:
        raise SparringError(f"{key} is {name}, but there is no such file")
    names = sorted(path.stem for place in _SHIPPED for path in place.glob(f"*{suffix}"))
    raise SparringError(
        f"{key} is {name!r}, which is neither a file nor one that ViZDoom ships; {suggest(name, names)}"
    )
