"""A batch of simulated battles, and the backend that steps it in this process. Shapes: as in `snapshot`."""

import numpy as np

from sparring.games.common.slots import PhasedGame
from sparring.games.moba import constants
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator import engine, tables
from sparring.games.moba.simulator.heroes import apply_upgrades, update_stats
from sparring.games.moba.snapshot import NONE, Layout, PollResult, Snapshot


class World:
    def __init__(self, layout: Layout, line_up: tuple[int, ...], slots: int) -> None:
        self.layout = layout
        self._snapshot = Snapshot.empty(layout, slots)
        self.battles = np.zeros(slots, tables.BATTLE)
        self.bodies = np.zeros((slots, layout.rows), tables.BODY)
        self.events = np.zeros((slots, tables.MOST_EVENTS), tables.EVENT)  # of the last frame; `battles` has the count
        self._shots = np.zeros((slots, tables.MOST_SHOTS), tables.SHOT)
        kinds = constants.hero_rows(np.array(line_up))
        self._skills, self._stats = tables.SKILLS[kinds], tables.HERO_STATS[kinds]
        self._wave = tables.WAVE if layout.is_lane else tables.WAVE[:0]
        self._initial, self._initial_bodies = Snapshot.empty(layout, 1), np.zeros(layout.rows, tables.BODY)
        self._place_heroes(line_up)
        if layout.is_lane:
            self._place_towers()

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._snapshot[matches], self.bodies[matches] = self._initial, self._initial_bodies
        battles = np.zeros(len(matches), tables.BATTLE)
        mixed = seeds.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)  # decorrelates close seeds
        battles["rng_state"] = 1 + mixed % (2**31 - 2)
        battles["next_id"], battles["next_wave"] = constants.FIRST_HERO_ID + self.layout.heroes, tables.FIRST_WAVE
        self.battles[matches] = battles
        self._snapshot.tick[matches] = np.where(mixed % 4 == 0, tables.STEP_MS, constants.FRAME_MS)
        self._update_stats(matches.astype(np.int64))

    def apply_upgrades(self, matches: np.ndarray, orders: np.ndarray) -> None:
        apply_upgrades(self._snapshot.heroes, self.bodies, matches.astype(np.int64), orders, tables.ITEMS)

    def play(self, matches: np.ndarray, orders: np.ndarray) -> None:
        """Applies `orders` [M, H], and plays one frame."""
        snapshot, matches = self._snapshot, matches.astype(np.int64)
        self.apply_upgrades(matches, orders)
        visible = snapshot.tick, snapshot.units, snapshot.heroes, snapshot.damages
        hidden = self.battles, self.bodies, self._shots, self.events
        engine.play(visible, hidden, matches, orders, self._skills, self._wave)
        self._update_stats(matches)

    def snapshot(self, matches: np.ndarray) -> Snapshot:
        """A copy of the state as the real game would report it: an immune hero shows 1 hp."""
        snapshot = self._snapshot[matches]
        snapshot.units["hp"][self.bodies["immunity"][matches] > 0] = 1
        return snapshot

    def _update_stats(self, matches: np.ndarray) -> None:
        update_stats(self._snapshot.units, self._snapshot.heroes, self.bodies, matches, self._stats, tables.ITEMS)

    def _place_heroes(self, line_up: tuple[int, ...]) -> None:
        layout, heroes = self.layout, self._initial.heroes[0]
        units, bodies = self._initial.units[0, : layout.heroes], self._initial_bodies[: layout.heroes]
        self._initial.units["striker"] = heroes["cast"] = NONE
        units["id"], units["kind"], units["team"] = constants.FIRST_HERO_ID + layout.seats, line_up, layout.teams
        units["x"] = -constants.BASE_X * layout.facing
        units["z"] = 1000 * (layout.seats % layout.team_size - layout.team_size // 2)
        units["hp"] = units["maxhp"] = self._stats["hp"]
        heroes["gold"], heroes["cost"] = tables.START_GOLD, self._skills["cost"]
        heroes["longest"] = self._skills["cooldown"]
        bodies["level"] = bodies["ranks"][:, constants.BASIC] = 1
        bodies["reach"], bodies["regen"] = self._stats["reach"], self._stats["regen"]
        bodies["period"], bodies["face_x"] = self._skills["cooldown"][:, constants.BASIC], 1000 * layout.facing

    def _place_towers(self) -> None:
        layout = self.layout
        rows = slice(layout.heroes, layout.first_minion)
        units, bodies = self._initial.units[0, rows], self._initial_bodies[rows]
        units["id"], units["kind"], units["team"] = tables.TOWER_IDS, tables.TOWER_KINDS, layout.teams
        units["x"], units["z"] = -np.outer(constants.OUTER_TOWER, layout.facing)
        units["hp"] = units["maxhp"] = tables.TOWER_HP
        units["att"], units["visible"] = tables.TOWER_ATT, 1
        bodies["reach"], bodies["period"] = constants.TOWER_REACH, tables.TOWER_PERIOD


class DirectBattles(PhasedGame):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(slots)
        self._world = World(settings.layout, settings.line_up, slots)

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._world.reset(matches, seeds)
        self.phases.start(matches)

    def poll(self, timeout_s: float) -> PollResult:
        matches = self.phases.take_due()
        return PollResult(matches, self._world.snapshot(matches), matches[:0])

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        self._world.play(matches, orders)
        self.phases.send(matches)
