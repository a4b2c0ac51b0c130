"""Configures and starts engines, in a child process whose working directory is its own."""

import os
import socket
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Executor, as_completed
from pathlib import Path

import vizdoom
from vizdoom import DoomGame

from sparring.games.doom.janitor import note_engines, unlink_shared_memory
from sparring.games.doom.rules import Rules

DEMO_FILE = "demo.lmp"
_WINDOW = (800, 600)
_PERSON_KEYS = {"w": "+forward", "s": "+back", "a": "+moveleft", "d": "+moveright", "e": "+use"}
_PATIENCE_S = 86400  # the owner's watchdog decides when to give up
# The script of `multi_deathmatch` places the players and waits a tic. Then it leaves whoever joined with 15 health,
# and makes the first killer exit, for which the engine kills it. These are the bytes of that wait, and of `terminate`.
_WAIT, _TERMINATE = bytes.fromhex("05b0 a70137"), bytes.fromhex("05b0 010000")


def prepare_folder(rules: Rules) -> None:
    """Files get fixed names here, so no path of the user's is ever among an engine's arguments."""
    Path("_vizdoom").mkdir()  # engines that race to make it crash
    links = {"game.wad": rules.game_wad, "map.wad": rules.wad, "bots.cfg": f"{vizdoom.root_path}/bots.cfg"}
    for name, target in links.items():
        if target:
            Path(name).symlink_to(target)
    if rules.cuts_script:
        Path("map.wad").unlink()
        Path("map.wad").write_bytes(Path(rules.wad).read_bytes().replace(_WAIT, _TERMINATE))


def new_engine(rules: Rules, screen: Sequence[int]) -> DoomGame:
    engine = DoomGame()
    engine.set_doom_game_path("./game.wad")
    if rules.wad:
        engine.set_doom_scenario_path("./map.wad")
    engine.set_doom_map(rules.map)
    engine.set_doom_skill(rules.skill)
    engine.set_window_visible(False)
    engine.set_screen_resolution(getattr(vizdoom.ScreenResolution, "RES_{}X{}".format(*screen)))
    engine.set_screen_format(vizdoom.ScreenFormat.RGB24)
    for name, shown in rules.rendering.items():
        getattr(engine, f"set_render_{name}")(shown)
    engine.set_available_buttons([getattr(vizdoom.Button, name) for name in rules.buttons])
    engine.set_available_game_variables([getattr(vizdoom.GameVariable, name) for name in rules.variables])
    return engine


def connected_engines(rules: Rules, agents: int, person: bool, seed: int, record: bool) -> list[DoomGame]:
    """The agents' engines, then the person's. The first hosts; where only bots play, it is a spectator."""
    engines = [new_engine(rules, rules.screen) for _ in range(agents if agents or person else 1)]
    if person:
        engines.append(_person_engine(rules))
    elif not agents:
        engines[0].add_game_args("+viz_spectator 1 +bot_observer 1 +bot_allowspy 1")  # or bots would shoot at it
    host, port = engines[0], _free_port()
    host.set_seed(seed)
    host.add_game_args(f"-host {len(engines)} -port {port} -deathmatch +viz_bots_path bots.cfg +bot_next_color 0")
    host.add_game_args(" ".join(f"+{name} {value}" for name, value in rules.server_rules.items()))
    if record:
        host.add_game_args(f"-record {DEMO_FILE}")
    for engine in engines[1:]:
        engine.add_game_args(f"-join 127.0.0.1:{port}")
    for number, engine in enumerate(engines):
        engine.add_game_args(f"+name Player{number + 1} +colorset 0 +viz_connect_timeout {_PATIENCE_S}")
    return engines


def start_engines(engines: Sequence[DoomGame], threads: Executor) -> None:
    """A failed start can crash this process, so the engines' files are noted for the janitor as soon as they exist."""
    starts = []
    for engine in engines:
        starts.append(threads.submit(engine.init))
        while sys.platform == "linux" and note_engines(Path(), os.getpid()) < len(starts):
            if any(start.done() for start in starts):
                break
            time.sleep(0.002)
    for start in as_completed(starts):
        start.result()
    note_engines(Path(), os.getpid())
    unlink_shared_memory(Path())  # both sides have them open by now


def bind_keys(engine: DoomGame) -> None:
    for key, command in _PERSON_KEYS.items():
        engine.send_game_command(f"bind {key} {command}")


def _person_engine(rules: Rules) -> DoomGame:
    engine = new_engine(rules, _WINDOW)
    engine.set_mode(vizdoom.Mode.SPECTATOR)
    engine.set_window_visible(True)
    engine.set_render_messages(True)
    engine.set_available_buttons(list(vizdoom.Button.__members__.values()))
    return engine


def _free_port() -> int:
    """Another process may take it first. The start then fails, and is tried again."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
