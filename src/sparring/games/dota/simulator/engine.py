"""Many matches in one set of arrays, and the compiled kernel that plays them. Shapes: M matches."""

import numpy as np

from sparring.compiling import compiler, rule
from sparring.games.dota import world
from sparring.games.dota.simulator.bot import play_bot
from sparring.games.dota.simulator.combat import move_shots
from sparring.games.dota.simulator.constants import FIRST_TICK, TOWER, TOWER_2, TOWER_2_SPOTS, WAVE_TICKS
from sparring.games.dota.simulator.creeps import play_unit, send_waves, spawn
from sparring.games.dota.simulator.heroes import apply_order, create_hero, play_hero
from sparring.games.dota.simulator.state import (
    BODIES,
    BODY,
    HERO_STATE,
    MATCH,
    NOBODY,
    SECOND_TOWERS,
    SHOT,
    SHOTS,
    TOWERS,
    MatchState,
    handle_of,
)
from sparring.games.dota.simulator.visibility import update_visibility, write_world
from sparring.games.dota.world import OWN, TICKS_PER_STEP, TOWER_SPOTS, UNIT, Control, World, no_orders

_BOT, _AGENT = int(Control.BOT), int(Control.AGENT)
_compiled = compiler(__file__, world, nogil=True)


class Engine:
    def __init__(self, slots: int) -> None:
        self.matches = np.zeros(slots, MATCH)
        self.bodies = np.zeros((slots, BODIES), BODY)
        self.heroes = np.zeros((slots, 2), HERO_STATE)
        self.shots = np.zeros((slots, SHOTS), SHOT)
        self._arrays = (self.matches, self.bodies, self.heroes, self.shots)
        self._own = np.zeros((slots, 2), OWN)
        self._units = np.zeros((slots, 2, BODIES), UNIT)

    def start(self, slots: np.ndarray, seeds: np.ndarray, controls: np.ndarray) -> None:  # [M], [M], [M, 2]
        for array in (self.matches, self.bodies, self.heroes):
            array[slots] = 0
        self.matches["rng_state"][slots] = [
            np.random.default_rng(seed).integers(1, 2**31 - 1) for seed in seeds.tolist()
        ]
        self.heroes["control"][slots] = controls
        self.advance(slots, no_orders(len(slots), 2), 0)

    def advance(self, slots: np.ndarray, orders: np.ndarray, ticks: int) -> None:
        """Gives the agents' heroes their `orders` [M, 2], and plays `ticks` ticks. A match stops once it is won."""
        _advance_all(*self._arrays, np.ascontiguousarray(slots, np.int64), orders, ticks)

    def bot_orders(self, slots: np.ndarray) -> np.ndarray:
        """[M, 2] ORDER: what the bot would order each hero to do now. It plays one tick on a copy to find out."""
        matches, bodies, heroes, shots = (array.take(slots, 0) for array in self._arrays)
        heroes["control"], heroes["points"] = _BOT, 0
        orders = no_orders(len(slots), 2)
        _advance_all(matches, bodies, heroes, shots, np.arange(len(slots), dtype=np.int64), orders, 1)
        orders["kind"], orders["slot"] = heroes["order"], heroes["raze"]
        orders["x"], orders["y"] = heroes["goal_x"], heroes["goal_y"]
        orders["target"] = handle_of(np.take_along_axis(bodies["serial"], bodies["target"][:, :2], 1), np.arange(2))
        self.heroes["retreating"][slots] = heroes["retreating"]  # the bot's only memory
        return orders

    def observe(self, slots: np.ndarray) -> World:
        """Returns Radiant's and then Dire's view of each match. The next call overwrites the arrays."""
        width = _observe_all(*self._arrays, np.ascontiguousarray(slots, np.int64), self._own, self._units)
        count = len(slots)
        return World(self._own[:count].reshape(-1), self._units[:count].reshape(-1, BODIES)[:, :width])


@rule
def _set_up(state: MatchState) -> None:
    state.match.tick, state.match.winner = FIRST_TICK, NOBODY
    for team in range(2):
        create_hero(state, team)
        spawn(state, TOWERS + team, TOWER, team, TOWER_SPOTS[team, 0], TOWER_SPOTS[team, 1])
        spawn(state, SECOND_TOWERS + team, TOWER_2, team, TOWER_2_SPOTS[team, 0], TOWER_2_SPOTS[team, 1])


@rule
def _play_tick(state: MatchState) -> None:
    match = state.match
    if match.tick % TICKS_PER_STEP == 0:
        for team in range(2):
            if state.heroes[team].control == _BOT:
                play_bot(state, team)
    match.tick += 1
    if match.tick >= 0 and match.tick % WAVE_TICKS == 0:
        send_waves(state)
    first = match.rng_state % 2  # so that neither team always wins a tie
    for team in (first, 1 - first):
        play_hero(state, team)
    for index in range(TOWERS, match.bodies):
        if state.bodies[index].alive:
            play_unit(state, index)
    move_shots(state)


@_compiled
def _advance_all(
    matches: np.ndarray,
    bodies: np.ndarray,
    heroes: np.ndarray,
    shots: np.ndarray,
    slots: np.ndarray,
    orders: np.ndarray,
    ticks: int,
) -> None:
    for row, slot in enumerate(slots):
        state = MatchState(matches[slot], bodies[slot], heroes[slot], shots[slot])
        if state.match.bodies == 0:
            _set_up(state)
        for team in range(2):
            if state.heroes[team].control == _AGENT:
                apply_order(state, team, orders[row, team])
        for played in range(1, ticks + 1):
            if state.match.winner != NOBODY:
                break
            _play_tick(state)
            if played < ticks and state.match.tick % TICKS_PER_STEP == 0:
                update_visibility(state)
        update_visibility(state)


@_compiled
def _observe_all(
    matches: np.ndarray,
    bodies: np.ndarray,
    heroes: np.ndarray,
    shots: np.ndarray,
    slots: np.ndarray,
    own: np.ndarray,
    units: np.ndarray,
) -> int:
    width = 1
    for row, slot in enumerate(slots):
        state = MatchState(matches[slot], bodies[slot], heroes[slot], shots[slot])
        for team in range(2):
            width = max(width, write_world(state, team, own[row, team], units[row, team]))
    return width
