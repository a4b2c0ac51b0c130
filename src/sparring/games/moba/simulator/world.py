"""Many simulated battles. Shapes: as in `moment`."""

import numpy as np

from sparring.games.moba import facts
from sparring.games.moba.moment import NONE, Layout, Moment
from sparring.games.moba.simulator import engine, growth, rules


class World:
    def __init__(self, layout: Layout, line_up: tuple[int, ...], slots: int) -> None:
        self.layout = layout
        self._moment = Moment.empty(layout, slots)
        self.battles = np.zeros(slots, rules.BATTLE)
        self.bodies = np.zeros((slots, layout.rows), rules.BODY)
        self.events = np.zeros((slots, rules.MOST_EVENTS), rules.EVENT)  # of the last frame; `battles` has the count
        self._shots = np.zeros((slots, rules.MOST_SHOTS), rules.SHOT)
        kinds = facts.hero_rows(np.array(line_up))
        self._skills, self._stats = rules.SKILLS[kinds], rules.HERO_STATS[kinds]
        self._wave = rules.WAVE if layout.is_lane else rules.WAVE[:0]
        self._opening, self._opening_bodies = Moment.empty(layout, 1), np.zeros(layout.rows, rules.BODY)
        self._place_heroes(line_up)
        if layout.is_lane:
            self._place_towers()

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._moment[matches], self.bodies[matches] = self._opening, self._opening_bodies
        battles = np.zeros(len(matches), rules.BATTLE)
        mixed = seeds.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)  # near seeds must part at once
        battles["dice"] = 1 + mixed % (2**31 - 2)
        battles["next_id"], battles["next_wave"] = facts.FIRST_HERO_ID + self.layout.heroes, rules.FIRST_WAVE
        self.battles[matches] = battles
        self._moment.tick[matches] = np.where(mixed % 4 == 0, rules.STEP_MS, facts.FRAME_MS)
        self._grow(matches.astype(np.int64))

    def do_chores(self, matches: np.ndarray, orders: np.ndarray) -> None:
        growth.do_chores(self._moment.heroes, self.bodies, matches.astype(np.int64), orders, rules.ITEMS)

    def play(self, matches: np.ndarray, orders: np.ndarray) -> None:
        """One frame, after `orders` [M, H]."""
        moment, matches = self._moment, matches.astype(np.int64)
        self.do_chores(matches, orders)
        shown = moment.tick, moment.units, moment.heroes, moment.blows
        hidden = self.battles, self.bodies, self._shots, self.events
        engine.play(shown, hidden, matches, orders, self._skills, self._wave)
        self._grow(matches)

    def moment(self, matches: np.ndarray) -> Moment:
        """A copy, as the game would show it."""
        moment = self._moment[matches]
        moment.units["hp"][self.bodies["veil"][matches] > 0] = 1
        return moment

    def _grow(self, matches: np.ndarray) -> None:
        growth.grow(self._moment.units, self._moment.heroes, self.bodies, matches, self._stats, rules.ITEMS)

    def _place_heroes(self, line_up: tuple[int, ...]) -> None:
        layout, heroes = self.layout, self._opening.heroes[0]
        units, bodies = self._opening.units[0, : layout.heroes], self._opening_bodies[: layout.heroes]
        self._opening.units["striker"] = heroes["cast"] = NONE
        units["id"], units["kind"], units["team"] = facts.FIRST_HERO_ID + layout.seats, line_up, layout.teams
        units["x"], units["z"] = (
            -facts.BASE_X * layout.facing,
            1000 * (layout.seats % layout.team_size - layout.team_size // 2),
        )
        units["hp"] = units["maxhp"] = self._stats["hp"]
        heroes["gold"], heroes["cost"] = rules.START_GOLD, self._skills["cost"]
        heroes["longest"] = self._skills["cooldown"]
        bodies["level"] = bodies["ranks"][:, facts.BASIC] = 1
        bodies["reach"], bodies["regen"] = self._stats["reach"], self._stats["regen"]
        bodies["period"], bodies["face_x"] = self._skills["cooldown"][:, facts.BASIC], 1000 * layout.facing

    def _place_towers(self) -> None:
        layout = self.layout
        rows = slice(layout.heroes, layout.first_minion)
        units, bodies = self._opening.units[0, rows], self._opening_bodies[rows]
        units["id"], units["kind"], units["team"] = rules.TOWER_IDS, rules.TOWER_KINDS, layout.teams
        units["x"], units["z"] = -np.outer(facts.OUTER_TOWER, layout.facing)
        units["hp"] = units["maxhp"] = rules.TOWER_HP
        units["att"], units["visible"] = rules.TOWER_ATT, 1
        bodies["reach"], bodies["period"] = facts.TOWER_REACH, rules.TOWER_PERIOD
