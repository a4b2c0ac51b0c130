"""Many matches in one set of arrays, and the compiled kernel that plays them. Shapes: M matches."""

import numpy as np

from sparring.compiling import compiler, rule
from sparring.games.dota import world
from sparring.games.dota.simulator import figures
from sparring.games.dota.simulator.bot import think
from sparring.games.dota.simulator.combat import fly_shots
from sparring.games.dota.simulator.creeps import play_unit, send_waves, spawn
from sparring.games.dota.simulator.heroes import create_hero, obey, play_hero
from sparring.games.dota.simulator.sight import lift_fog, look
from sparring.games.dota.simulator.state import (
    BODIES,
    BODY,
    GUARDS,
    HERO_STATE,
    MATCH,
    NOBODY,
    SHOT,
    SHOTS,
    TOWERS,
    Lane,
    handle_of,
)
from sparring.games.dota.world import OWN, TICKS_PER_STEP, TOWER_SPOTS, UNIT, Control, World, no_orders

_BOT, _AGENT = int(Control.BOT), int(Control.AGENT)
_compiled = compiler(__file__, world, nogil=True)


class Engine:
    def __init__(self, slots: int) -> None:
        self.matches = np.zeros(slots, MATCH)
        self.bodies = np.zeros((slots, BODIES), BODY)
        self.heroes = np.zeros((slots, 2), HERO_STATE)
        self.shots = np.zeros((slots, SHOTS), SHOT)
        self._state = (self.matches, self.bodies, self.heroes, self.shots)
        self._own = np.zeros((slots, 2), OWN)
        self._units = np.zeros((slots, 2, BODIES), UNIT)

    def start(self, slots: np.ndarray, seeds: np.ndarray, controls: np.ndarray) -> None:  # [M], [M], [M, 2]
        for array in (self.matches, self.bodies, self.heroes):
            array[slots] = 0
        self.matches["dice"][slots] = [np.random.default_rng(seed).integers(1, 2**31 - 1) for seed in seeds.tolist()]
        self.heroes["control"][slots] = controls
        self.advance(slots, no_orders(len(slots), 2), 0)

    def advance(self, slots: np.ndarray, orders: np.ndarray, ticks: int) -> None:
        """Give the agents' heroes their `orders` [M, 2], and play on. A match that is won stands still."""
        _advance_all(*self._state, np.ascontiguousarray(slots, np.int64), orders, ticks)

    def bot_orders(self, slots: np.ndarray) -> np.ndarray:
        """[M, 2] ORDER: what the bot would tell each hero now, found by letting it play one tick of a copy."""
        matches, bodies, heroes, shots = (array.take(slots, 0) for array in self._state)
        heroes["control"], heroes["points"] = _BOT, 0
        orders = no_orders(len(slots), 2)
        _advance_all(matches, bodies, heroes, shots, np.arange(len(slots), dtype=np.int64), orders, 1)
        orders["kind"], orders["slot"] = heroes["order"], heroes["raze"]
        orders["x"], orders["y"] = heroes["goal_x"], heroes["goal_y"]
        orders["target"] = handle_of(np.take_along_axis(bodies["serial"], bodies["target"][:, :2], 1), np.arange(2))
        self.heroes["retreating"][slots] = heroes["retreating"]  # all that the bot remembers
        return orders

    def look(self, slots: np.ndarray) -> World:
        """Radiant's and then Dire's view of each match. It is valid until the next call."""
        width = _look_at_all(*self._state, np.ascontiguousarray(slots, np.int64), self._own, self._units)
        count = len(slots)
        return World(self._own[:count].reshape(-1), self._units[:count].reshape(-1, BODIES)[:, :width])


@rule
def _set_up(lane: Lane) -> None:
    lane.match.tick, lane.match.winner = figures.FIRST_TICK, NOBODY
    for team in range(2):
        create_hero(lane, team)
        spawn(lane, TOWERS + team, figures.TOWER, team, TOWER_SPOTS[team, 0], TOWER_SPOTS[team, 1])
        spawn(lane, GUARDS + team, figures.GUARD, team, figures.GUARD_SPOTS[team, 0], figures.GUARD_SPOTS[team, 1])


@rule
def _play_tick(lane: Lane) -> None:
    match = lane.match
    if match.tick % TICKS_PER_STEP == 0:
        for team in range(2):
            if lane.heroes[team].control == _BOT:
                think(lane, team)
    match.tick += 1
    if match.tick >= 0 and match.tick % figures.WAVE_TICKS == 0:
        send_waves(lane)
    first = match.dice % 2  # so that neither team always wins a tie
    for team in (first, 1 - first):
        play_hero(lane, team)
    for place in range(TOWERS, match.bodies):
        if lane.bodies[place].alive:
            play_unit(lane, place)
    fly_shots(lane)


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
        lane = Lane(matches[slot], bodies[slot], heroes[slot], shots[slot])
        if lane.match.bodies == 0:
            _set_up(lane)
        for team in range(2):
            if lane.heroes[team].control == _AGENT:
                obey(lane, team, orders[row, team])
        for played in range(1, ticks + 1):
            if lane.match.winner != NOBODY:
                break
            _play_tick(lane)
            if played < ticks and lane.match.tick % TICKS_PER_STEP == 0:
                lift_fog(lane)
        lift_fog(lane)


@_compiled
def _look_at_all(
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
        lane = Lane(matches[slot], bodies[slot], heroes[slot], shots[slot])
        for team in range(2):
            width = max(width, look(lane, team, own[row, team], units[row, team]))
    return width
