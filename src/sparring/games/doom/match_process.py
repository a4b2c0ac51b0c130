"""Plays one match after another on the same engines. This runs in a child process."""

import json
import os
import random
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import numpy as np
import vizdoom

from sparring.games.doom import engines, protocol
from sparring.games.doom.observation import Resizer
from sparring.games.doom.protocol import TICS_PER_S, EngineConfig, MatchSetup, PlayerKind, SharedArrays
from sparring.games.doom.recording import Recording

_FRAG_COUNTS = [getattr(vizdoom.GameVariable, f"PLAYER{number}_FRAGCOUNT") for number in range(1, 17)]
_OPENING_TICS = 3  # during which a map's scripts hand out weapons and move players
_BOT_JOIN_TICS = 5 * TICS_PER_S


def serve(job: Mapping[str, Any], commands: IO[bytes], replies: IO[bytes]) -> None:
    """Carries out the parent's commands until its pipe closes."""
    config = EngineConfig(**job["config"])
    shared = SharedArrays(config, *job["shared"])
    os.close(shared.file)
    process = None
    while command := commands.readline():
        if command != protocol.STEP:
            setup = MatchSetup(**json.loads(command))
            process = process or MatchProcess(config, shared, setup, job["source"])
            process.begin(setup)
        assert process is not None
        replies.write(process.step() if command == protocol.STEP else protocol.RUNNING)


class MatchProcess:
    def __init__(
        self, config: EngineConfig, shared: SharedArrays, setup: MatchSetup, source: Mapping[str, str]
    ) -> None:
        self._config, self._shared, self._setup = config, shared, setup
        self._resize = Resizer(config.screen, *shared.pixels.shape[2:4])
        agents, person = setup.engines
        engines.prepare_folder(config)
        self._engines = engines.connected_engines(config, agents, person, setup.seed, bool(setup.record))
        self._host, self._agents = self._engines[0], self._engines[:agents]
        self._is_spectator = not agents and not person
        threads = ThreadPoolExecutor(len(self._engines))
        engines.start_engines(self._engines, threads)
        self._lockstep = engines.Lockstep(self._engines, threads)
        self._recording = Recording(setup.record, config, source) if setup.record else None
        self._all_drawn = [True] * len(self._engines)
        # A map with an exit can end on any tic, and nothing can be read after that.
        self._reads_every_tic = config.server_rules["sv_noexit"] != "1" or "dmflags" in config.server_rules
        self._always_drawn = [self._reads_every_tic] * len(self._engines)
        self._always_drawn[0] |= bool(self._recording)
        if person:
            self._always_drawn[-1] = True
            engines.bind_keys(self._engines[-1])
        self._is_used = self._has_bots = False
        self._seats: list[int] = []  # the seat of each agent's engine
        self._player_numbers: list[int] = []  # the engine's number for each player
        self._first_frags = np.zeros(0)

    def begin(self, setup: MatchSetup) -> None:
        self._setup, kinds = setup, setup.kinds
        self._reset(kinds.count(PlayerKind.BOT))
        self._seats = [seat for seat, kind in enumerate(kinds) if kind == PlayerKind.AGENT]
        random.Random(setup.seed).shuffle(self._seats)  # the host's input acts a tic sooner than the others'
        numbers = [int(engine.get_game_variable(vizdoom.GameVariable.PLAYER_NUMBER)) for engine in self._engines]
        by_seat, bot_numbers = dict(zip(self._seats, numbers, strict=False)), iter(range(len(numbers), 16))
        self._player_numbers = [
            next(bot_numbers) if kind == PlayerKind.BOT else by_seat.get(seat, numbers[-1])
            for seat, kind in enumerate(kinds)
        ]
        self._first_frags = self._frags()
        shared, slot = self._shared, setup.slot
        shared.variables[slot], shared.frags[slot], shared.tics[slot] = 0, np.nan, 0
        self._write_state()

    def step(self) -> bytes:
        shared, setup = self._shared, self._setup
        for engine, seat in zip(self._agents, self._seats, strict=True):
            engine.set_action(shared.buttons[setup.slot, seat].tolist())
        played = int(shared.tics[setup.slot])
        last = min(played + self._config.frame_skip, setup.tics)
        reply = protocol.TIME_UP if last == setup.tics else protocol.RUNNING
        while played < last:
            played += 1
            self._lockstep.tic(self._all_drawn if played == last else self._always_drawn)
            if self._host.is_episode_finished():
                reply = protocol.MAP_ENDED
                break
            if self._recording:
                self._recording.add(self._host.get_state().screen_buffer)
            if played == last or self._reads_every_tic:
                self._write_state()
        shared.tics[setup.slot] = played
        if self._recording and reply != protocol.RUNNING:
            self._host.close()  # this writes the demo
            frags = shared.frags[setup.slot, : len(self._player_numbers)]
            self._recording.finish(setup, self._player_numbers, self._first_frags, frags, played)
        return reply

    def _reset(self, bots: int) -> None:
        """Brings the engines to the start of a match in which every player has joined."""
        if self._is_used:
            self._lockstep.reset()
        if self._has_bots:  # otherwise they rejoin by themselves, one every 80 tics
            self._host.send_game_command("removebots")
        self._is_used, self._has_bots = True, bots > 0
        for engine in self._agents:
            engine.set_action([0.0] * len(self._config.buttons))
        for _ in range(_OPENING_TICS):
            self._lockstep.tic(self._all_drawn)
        # Two players may be given the same start, which kills one of them.
        respawn_tics = (int(self._config.server_rules["viz_respawn_delay"]) + 1) * TICS_PER_S
        self._play_until(lambda: not any(engine.is_player_dead() for engine in self._engines), respawn_tics)
        for _ in range(bots):
            self._host.send_game_command("addbot")
        players = len(self._engines) + bots
        if not self._play_until(lambda: self._host.get_server_state().player_count == players, _BOT_JOIN_TICS):
            raise RuntimeError(f"{self._host.get_server_state().player_count} of {players} players joined the match")
        if self._is_spectator:
            self._host.send_game_command("spynext")  # show a bot's view
        if self._host.is_episode_finished():
            raise RuntimeError("the map ended as soon as it began")

    def _play_until(self, is_done: Callable[[], bool], max_tics: int) -> bool:
        for _ in range(max_tics):
            if is_done():
                return True
            self._lockstep.tic(self._all_drawn)
        return False

    def _frags(self) -> np.ndarray:
        return np.array([self._host.get_game_variable(_FRAG_COUNTS[number]) for number in self._player_numbers])

    def _write_state(self) -> None:
        shared, slot = self._shared, self._setup.slot
        is_captured = shared.captured[slot]
        for engine, seat in zip(self._agents, self._seats, strict=True):
            state = engine.get_state()
            self._resize(state.screen_buffer, shared.pixels[slot, seat])
            shared.variables[slot, seat] = state.game_variables
            if is_captured:
                shared.screens[slot, seat] = state.screen_buffer
        if is_captured and self._is_spectator:
            shared.screens[slot, 0] = self._host.get_state().screen_buffer
        shared.frags[slot, : len(self._player_numbers)] = self._frags() - self._first_frags
