"""Whole games behind the `Game` interface. Each player is a seat, and a user's class says what it sees and does."""

import itertools
import secrets
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np

from sparring.core.errors import GAME_EXCEPTIONS, GameError, SparringError
from sparring.core.game import NO_BOT, Arrays, Setups, Status, Step
from sparring.core.scene import Disc, Shape, Sketch, Stage
from sparring.core.spec import DEFAULT, GameSpec
from sparring.games.adapters.batching import store_seat
from sparring.games.adapters.plain import simple_spec
from sparring.games.common.slots import SlotGame
from sparring.games.starcraft import commands
from sparring.games.starcraft.commands import Command
from sparring.games.starcraft.drawing import BACKGROUND, TEAMS
from sparring.games.starcraft.protocol.frames import FRAMES_PER_S, WALKTILE
from sparring.games.starcraft.remote.pool import ServerPool
from sparring.games.starcraft.remote.whole_game import GameConnection
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.state import State
from sparring.games.starcraft.units import MAP_REVEALER
from sparring.own_code.importing import load_factory

_MEMBERS = ("observation", "action", "observe", "act")
_MOST_SHAPES = 1000


class Commander(Protocol):
    """One player of one game. It may also have `mask(state)` and `reward(before, after)`."""

    observation: Any  # a space, or a dict of them
    action: Any

    def observe(self, state: State) -> Any: ...

    def act(self, state: State, action: Any) -> Iterable[Command]: ...


class WholeGames(SlotGame):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self._settings, self._factory = settings, load_factory(settings.whole_game)
        sample = self._factory()
        if missing := [name for name in _MEMBERS if not hasattr(sample, name)]:
            raise SparringError(
                f"game.whole_game ({settings.whole_game}) has no {', '.join(missing)}; see docs/starcraft.md"
            )
        plain = simple_spec(observation=sample.observation, action=sample.action)
        super().__init__(GameSpec(plain.views, plain.modes, {"reward": 1.0, "win": 1.0}, bots=("scripted",)), slots)
        self.stats = {name: np.zeros(slots) for name in ("seconds", "timed_out")}
        self._most_steps = settings.most_steps
        self._steps, self._is_bot = np.zeros(slots, int), np.zeros((slots, 2), bool)
        self._commanders: dict[int, dict[int, Commander]] = {}  # by slot and seat
        self._states: dict[int, dict[int, State]] = {}
        self._pool: ServerPool[GameConnection] | None = None
        self._stack = ExitStack()

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self._pool = self._pool or self._open()
        self._steps[matches], self._is_bot[matches] = 0, setups.bots != NO_BOT
        for slot in matches.tolist():
            self._commanders[slot] = {seat: self._factory() for seat in (0, 1) if not self._is_bot[slot, seat]}
            self._states[slot] = {}
        self._pool.start(matches, setups.seed, setups.bots, setups.rated)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        self.phases.require_waiting(matches)
        self._steps[matches] += 1
        self.phases.stop(matches)  # until the server answers
        errors = {}
        for row, slot in enumerate(matches.tolist()):
            assert self._pool
            try:
                orders = {seat: self._orders(slot, seat, actions[DEFAULT], row) for seat in self._states[slot]}
            except GAME_EXCEPTIONS as error:
                errors[slot] = error
            else:
                self._pool.step(slot).send(orders)
        self.fail(errors)

    def poll(self, timeout: float) -> Step:
        ready, failed = self._pool.take_ready(timeout) if self._pool else ({}, [])
        self.clear(np.array([*ready, *failed], int))
        self.status[failed] = Status.ABORTED
        for slot, connection in ready.items():
            self._write(slot, connection.states)
        step = super().poll(timeout)
        self.abort(step.matches[step.status != Status.RUNNING])
        return step

    def abort(self, matches: np.ndarray) -> None:
        super().abort(matches)
        if self._pool:
            self._pool.abort(matches)

    def close(self) -> None:
        super().close()
        self._pool = None
        self._stack.close()

    def stage(self, match: int) -> Stage:
        width, height = (side * WALKTILE for side in next(iter(self._states[match].values())).game.map_size)
        return Stage((0, -height, width, 0), BACKGROUND, teams=TEAMS)

    def scene(self, match: int) -> Sketch:
        """What either client knows of the two players' units."""
        states = self._states[match]
        sides = {seat: state.own_units for seat, state in states.items()}
        sides = {1 - seat: state.enemy_units for seat, state in states.items()} | sides
        shapes: list[Shape] = [
            Disc(
                unit.pixel_x,
                -unit.pixel_y,
                max(unit.pixel_size_x + unit.pixel_size_y, 0) / 4,
                colour=seat,
                id=2 * unit.id + seat,
                bar=min(max(unit.health / max(unit.max_health, 1), 0), 1),
            )
            for seat, units in sides.items()
            for unit in units[: _MOST_SHAPES // 2]
            if unit.type != MAP_REVEALER
        ]
        return Sketch(shapes, seconds=self._seconds(match))

    def _open(self) -> ServerPool[GameConnection]:
        settings = self._settings
        if not settings.servers:
            from sparring.games.starcraft.simulator.server import serving

            servers = (
                serving(settings, "127.0.0.1", 0, seeds=itertools.count(secrets.randbits(30))) for _ in self._steps
            )
            pairs = tuple("+".join(self._stack.enter_context(server)) for server in servers)
            settings = settings.model_copy(update={"servers": pairs})
        pool = ServerPool(settings, GameConnection)
        self._stack.callback(pool.close)
        return pool

    def _orders(self, slot: int, seat: int, heads: Arrays, row: int) -> list[Command]:
        state = self._states[slot][seat]
        if self._is_bot[slot, seat]:
            return attack_closest(state)
        action = {name: array[row, seat] for name, array in heads.items()}
        orders = self._commanders[slot][seat].act(state, action if len(action) > 1 else next(iter(action.values())))
        if orders is None:
            raise GameError(f"act of {self._settings.whole_game} returned None; return a list of commands")
        return list(orders)

    def _write(self, slot: int, states: dict[int, State]) -> None:
        before, self._states[slot] = self._states[slot], states
        ended = [(seat, state.game_won) for seat, state in states.items() if state.game_ended]
        for seat, commander in self._commanders[slot].items():
            if before and hasattr(commander, "reward"):
                self.rewards[slot, seat, 0] = commander.reward(before[seat], states[seat])
            if not ended:
                store_seat(self.observations[DEFAULT], slot, seat, commander.observe(states[seat]), "observation")
                mask = commander.mask(states[seat]) if hasattr(commander, "mask") else {}
                store_seat(self.masks[DEFAULT], slot, seat, mask, "mask")
        self.ranks[slot] = 0
        if ended:
            for seat, has_won in ended:  # a lone client knows only its own result
                self.ranks[slot, seat] = not has_won
                self.ranks[slot, 1 - seat] |= has_won
            self.status[slot], self.rewards[slot, :, 1] = Status.TERMINATED, self.ranks[slot, ::-1] - self.ranks[slot]
        elif self._steps[slot] >= self._most_steps:
            self.status[slot] = Status.TRUNCATED
        else:
            self.acting[slot] = ~self._is_bot[slot]
        self.stats["seconds"][slot], self.stats["timed_out"][slot] = self._seconds(slot), not ended

    def _seconds(self, slot: int) -> float:
        return int(self._steps[slot]) * self._settings.frames_per_step / FRAMES_PER_S


def attack_closest(state: State) -> list[Command]:
    """The bot `scripted`, where both players have a client. It builds nothing."""
    enemies = [unit for unit in state.enemy_units if unit.type != MAP_REVEALER]
    return [
        commands.attack(unit.id, min(enemies, key=lambda enemy: (enemy.x - unit.x) ** 2 + (enemy.y - unit.y) ** 2).id)
        for unit in state.own_units
        if enemies and (unit.groundATK or unit.airATK)
    ]
