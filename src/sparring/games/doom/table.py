"""Plays one match after another on the same engines. It runs in a child process."""

import json
import os
import random
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import numpy as np
import vizdoom

from sparring.games.doom import engines
from sparring.games.doom.exchange import MAP_ENDED, RUNNING, STEP, TIME_UP, Exchange, Kind, Lineup
from sparring.games.doom.lockstep import Lockstep
from sparring.games.doom.observation import Sampler
from sparring.games.doom.recording import Recording
from sparring.games.doom.rules import TICS_PER_S, Rules

_FRAG_COUNTS = [getattr(vizdoom.GameVariable, f"PLAYER{number}_FRAGCOUNT") for number in range(1, 17)]
_OPENING_TICS = 3  # in which a map's scripts hand out weapons and move players
_BOT_TICS = 5 * TICS_PER_S


def serve(job: Mapping[str, Any], orders: IO[bytes], answers: IO[bytes]) -> None:
    rules = Rules(**job["rules"])
    exchange = Exchange(rules, *job["exchange"])
    os.close(exchange.file)
    table = None
    while order := orders.readline():
        if order != STEP:
            lineup = Lineup(**json.loads(order))
            table = table or Table(rules, exchange, lineup, job["source"])
            table.begin(lineup)
        assert table is not None
        answers.write(table.step() if order == STEP else RUNNING)


class Table:
    def __init__(self, rules: Rules, exchange: Exchange, lineup: Lineup, source: Mapping[str, str]) -> None:
        self._rules, self._exchange, self._lineup = rules, exchange, lineup
        self._sample = Sampler(rules.screen, *exchange.pixels.shape[2:4])
        agents, person = lineup.engines
        engines.prepare_folder(rules)
        self._engines = engines.connected_engines(rules, agents, person, lineup.seed, bool(lineup.record))
        self._host, self._agents = self._engines[0], self._engines[:agents]
        self._is_spectator = not agents and not person
        threads = ThreadPoolExecutor(len(self._engines))
        engines.start_engines(self._engines, threads)
        self._lockstep = Lockstep(self._engines, threads)
        self._recording = Recording(lineup.record, rules, source) if lineup.record else None
        self._all = [True] * len(self._engines)
        # A map that can end does so on any tic, and nothing can be read afterwards.
        self._reads_every_tic = rules.server_rules["sv_noexit"] != "1" or "dmflags" in rules.server_rules
        self._always_drawn = [self._reads_every_tic] * len(self._engines)
        self._always_drawn[0] |= bool(self._recording)
        if person:
            self._always_drawn[-1] = True
            engines.bind_keys(self._engines[-1])
        self._is_used = self._has_bots = False
        self._seats: list[int] = []  # of each agent's engine
        self._numbers: list[int] = []  # the engine's own for each player
        self._first_frags = np.zeros(0)

    def begin(self, lineup: Lineup) -> None:
        self._lineup, kinds = lineup, lineup.kinds
        self._open(kinds.count(Kind.BOT))
        self._seats = [seat for seat, kind in enumerate(kinds) if kind == Kind.AGENT]
        random.Random(lineup.seed).shuffle(self._seats)  # the host's input acts a tic sooner than the others'
        numbers = [int(engine.get_game_variable(vizdoom.GameVariable.PLAYER_NUMBER)) for engine in self._engines]
        by_seat, bot_numbers = dict(zip(self._seats, numbers, strict=False)), iter(range(len(numbers), 16))
        self._numbers = [
            next(bot_numbers) if kind == Kind.BOT else by_seat.get(seat, numbers[-1]) for seat, kind in enumerate(kinds)
        ]
        self._first_frags = self._frags()
        exchange, slot = self._exchange, lineup.slot
        exchange.variables[slot], exchange.frags[slot], exchange.tics[slot] = 0, np.nan, 0
        self._read()

    def step(self) -> bytes:
        exchange, lineup = self._exchange, self._lineup
        for engine, seat in zip(self._agents, self._seats, strict=True):
            engine.set_action(exchange.buttons[lineup.slot, seat].tolist())
        played = int(exchange.tics[lineup.slot])
        last = min(played + self._rules.frame_skip, lineup.tics)
        answer = TIME_UP if last == lineup.tics else RUNNING
        while played < last:
            played += 1
            self._lockstep.tic(self._all if played == last else self._always_drawn)
            if self._host.is_episode_finished():
                answer = MAP_ENDED
                break
            if self._recording:
                self._recording.add(self._host.get_state().screen_buffer)
            if played == last or self._reads_every_tic:
                self._read()
        exchange.tics[lineup.slot] = played
        if self._recording and answer != RUNNING:
            self._host.close()  # which writes the demo
            frags = exchange.frags[lineup.slot, : len(self._numbers)]
            self._recording.finish(lineup, self._numbers, self._first_frags, frags, played)
        return answer

    def _open(self, bots: int) -> None:
        """Brings the engines to the start of a match, with everyone in it."""
        if self._is_used:
            self._lockstep.reset()
        if self._has_bots:  # or they would return by themselves, one every 80 tics
            self._host.send_game_command("removebots")
        self._is_used, self._has_bots = True, bots > 0
        for engine in self._agents:
            engine.set_action([0.0] * len(self._rules.buttons))
        for _ in range(_OPENING_TICS):
            self._lockstep.tic(self._all)
        # Two players may be given the same start, which kills one of them.
        respawn_tics = (int(self._rules.server_rules["viz_respawn_delay"]) + 1) * TICS_PER_S
        self._wait(lambda: not any(engine.is_player_dead() for engine in self._engines), respawn_tics)
        for _ in range(bots):
            self._host.send_game_command("addbot")
        players = len(self._engines) + bots
        if not self._wait(lambda: self._host.get_server_state().player_count == players, _BOT_TICS):
            raise RuntimeError(f"{self._host.get_server_state().player_count} of {players} players joined the match")
        if self._is_spectator:
            self._host.send_game_command("spynext")  # a spectator looks through a bot's eyes
        if self._host.is_episode_finished():
            raise RuntimeError("the map ended as soon as it began")

    def _wait(self, is_done: Callable[[], bool], most_tics: int) -> bool:
        for _ in range(most_tics):
            if is_done():
                return True
            self._lockstep.tic(self._all)
        return False

    def _frags(self) -> np.ndarray:
        return np.array([self._host.get_game_variable(_FRAG_COUNTS[number]) for number in self._numbers])

    def _read(self) -> None:
        exchange, slot = self._exchange, self._lineup.slot
        is_filmed = exchange.filmed[slot]
        for engine, seat in zip(self._agents, self._seats, strict=True):
            state = engine.get_state()
            self._sample(state.screen_buffer, exchange.pixels[slot, seat])
            exchange.variables[slot, seat] = state.game_variables
            if is_filmed:
                exchange.screens[slot, seat] = state.screen_buffer
        if is_filmed and self._is_spectator:
            exchange.screens[slot, 0] = self._host.get_state().screen_buffer
        exchange.frags[slot, : len(self._numbers)] = self._frags() - self._first_frags
