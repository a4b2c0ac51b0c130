"""Configures, starts and steps the engines of one match. This runs in a child process, in its own working directory."""

import os
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future, as_completed
from pathlib import Path

import vizdoom
from vizdoom import DoomGame

from sparring.games.doom.cleanup import record_engine_ids, unlink_shared_memory
from sparring.games.doom.protocol import EngineConfig

DEMO_FILE = "demo.lmp"
_WINDOW = (800, 600)
_PERSON_KEYS = {"w": "+forward", "s": "+back", "a": "+moveleft", "d": "+moveright", "e": "+use"}
_CONNECT_TIMEOUT_S = 86400  # the owner's watchdog decides when to give up
_LATE_S, _LATE_AFTER_RESET_S = 0.2, 0.01
_UNSETTLED_TICS = 8  # after a reset or a late call
# The script of `multi_deathmatch` places the players and waits a tic. Then it gives joining players 15 health, and
# makes the first killer exit, which kills that player. These are the bytes of that wait, and of `terminate`.
_WAIT, _TERMINATE = bytes.fromhex("05b0 a70137"), bytes.fromhex("05b0 010000")


def prepare_folder(config: EngineConfig) -> None:
    """Links the files under fixed names, so that no path from the user appears in an engine's arguments."""
    Path("_vizdoom").mkdir()  # engines crash if they race to create it
    links = {"game.wad": config.game_wad, "map.wad": config.wad, "bots.cfg": f"{vizdoom.root_path}/bots.cfg"}
    for name, target in links.items():
        if target:
            Path(name).symlink_to(target)
    if config.cuts_script:
        Path("map.wad").unlink()
        Path("map.wad").write_bytes(Path(config.wad).read_bytes().replace(_WAIT, _TERMINATE))


def new_engine(config: EngineConfig, screen: Sequence[int]) -> DoomGame:
    engine = DoomGame()
    engine.set_doom_game_path("./game.wad")
    if config.wad:
        engine.set_doom_scenario_path("./map.wad")
    engine.set_doom_map(config.map)
    engine.set_doom_skill(config.skill)
    engine.set_window_visible(False)
    engine.set_screen_resolution(getattr(vizdoom.ScreenResolution, "RES_{}X{}".format(*screen)))
    engine.set_screen_format(vizdoom.ScreenFormat.RGB24)
    for name, shown in config.rendering.items():
        getattr(engine, f"set_render_{name}")(shown)
    engine.set_available_buttons([getattr(vizdoom.Button, name) for name in config.buttons])
    engine.set_available_game_variables([getattr(vizdoom.GameVariable, name) for name in config.variables])
    return engine


def connected_engines(config: EngineConfig, agents: int, person: bool, seed: int, record: bool) -> list[DoomGame]:
    """Returns the agents' engines, then the person's. The first is the host, and a spectator if only bots play."""
    engines = [new_engine(config, config.screen) for _ in range(agents if agents or person else 1)]
    if person:
        engines.append(_person_engine(config))
    elif not agents:
        engines[0].add_game_args("+viz_spectator 1 +bot_observer 1 +bot_allowspy 1")  # so that bots ignore it
    host, port = engines[0], _free_port()
    host.set_seed(seed)
    host.add_game_args(f"-host {len(engines)} -port {port} -deathmatch +viz_bots_path bots.cfg +bot_next_color 0")
    host.add_game_args(" ".join(f"+{name} {value}" for name, value in config.server_rules.items()))
    if record:
        host.add_game_args(f"-record {DEMO_FILE}")
    for engine in engines[1:]:
        engine.add_game_args(f"-join 127.0.0.1:{port}")
    for number, engine in enumerate(engines):
        engine.add_game_args(f"+name Player{number + 1} +colorset 0 +viz_connect_timeout {_CONNECT_TIMEOUT_S}")
    return engines


def start_engines(engines: Sequence[DoomGame], threads: Executor) -> None:
    """A failed start can crash this process, so each engine's id is recorded for clean-up as early as possible."""
    starts = []
    for engine in engines:
        starts.append(threads.submit(engine.init))
        while sys.platform == "linux" and record_engine_ids(Path(), os.getpid()) < len(starts):
            if any(start.done() for start in starts):
                break
            time.sleep(0.002)
    for start in as_completed(starts):
        start.result()
    record_engine_ids(Path(), os.getpid())
    unlink_shared_memory(Path())  # both sides have them open by now


def bind_keys(engine: DoomGame) -> None:
    for key, command in _PERSON_KEYS.items():
        engine.send_game_command(f"bind {key} {command}")


def _person_engine(config: EngineConfig) -> DoomGame:
    engine = new_engine(config, _WINDOW)
    engine.set_mode(vizdoom.Mode.SPECTATOR)
    engine.set_window_visible(True)
    engine.set_render_messages(True)
    engine.set_available_buttons(list(vizdoom.Button.__members__.values()))
    return engine


def _free_port() -> int:
    """Another process may take the port first. The start then fails and is retried."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Lockstep:
    """Advances the engines of one match together.

    An engine spins until it has every peer's input for the tic, so engines that are called at once waste most of their
    time. Called in turn, host first, none waits, because the clients send their input a tic ahead. They sometimes lose
    that lead, mostly in a reset, and the host's call then blocks. A watchdog thread therefore calls the next engine
    when one is late, which also restores the lead.
    """

    def __init__(self, engines: Sequence[DoomGame], threads: Executor) -> None:
        self._engines = engines
        self._threads = threads
        self._pending: deque[tuple[DoomGame, bool]] = deque()
        self._watchdog_calls: list[Future[None]] = []
        self._lock = threading.Lock()
        self._was_reset = threading.Event()
        self._tics = 0
        self._settled_at = _UNSETTLED_TICS
        threading.Thread(target=self._watch, daemon=True).start()

    def tic(self, drawn: Sequence[bool]) -> None:
        """Plays one tic. An engine's screen and variables are updated only if its entry in `drawn` is true."""
        self._tics += 1
        self._pending.extend(zip(self._engines, drawn, strict=True))
        while True:
            with self._lock:
                if not self._pending:
                    break
                engine, draws = self._pending.popleft()
            engine.advance_action(1, draws)
        while self._watchdog_calls:
            self._watchdog_calls.pop().result()

    def reset(self) -> None:
        for call in as_completed([self._threads.submit(engine.new_episode) for engine in self._engines]):
            call.result()
        self._settled_at = self._tics + _UNSETTLED_TICS
        self._was_reset.set()

    def _watch(self) -> None:
        while True:
            seen = self._tics, len(self._pending)
            if self._tics < self._settled_at:
                time.sleep(_LATE_AFTER_RESET_S)
            elif self._was_reset.wait(_LATE_S):
                self._was_reset.clear()
                continue
            with self._lock:
                if self._pending and seen == (self._tics, len(self._pending)):
                    engine, draws = self._pending.popleft()
                    self._watchdog_calls.append(self._threads.submit(engine.advance_action, 1, draws))
                    self._settled_at = self._tics + _UNSETTLED_TICS
