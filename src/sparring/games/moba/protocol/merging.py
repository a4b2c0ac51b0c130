"""Merges a battle's delta frames into its full state, writes that as a snapshot, and detects new matches."""

from collections import OrderedDict
from enum import Enum, auto
from typing import Any

from sparring.games.moba import constants
from sparring.games.moba.constants import FIRST_HERO_ID, FRAME_MS, SLOTS
from sparring.games.moba.protocol.frames import ITEM_KEYS, LARGEST_NUMBER, MOST_UNITS, SKILL_KEYS, Attack, Frame, Unit
from sparring.games.moba.snapshot import NONE, Layout, Snapshot

_REMEMBERED_BATTLES = 16_384
_SKILLS, _ITEMS = frozenset(SKILL_KEYS), frozenset(ITEM_KEYS)
_MID_LANE = (36_000, 14_000)  # minions further than this from the centre are ignored
_TOWER_SLACK = 1000
_EMPTY = (0, 0, 0, 0, 0, 0, 0, 0, 0, NONE)
_NO_SKILL: dict[str, Any] = {}
_NO_DAMAGE = (0, 0, 0)


class BattleState:
    """The merged units, each with an added `team`. A unit's dict is never mutated, so a shallow copy stays valid."""

    def __init__(self, first: Frame) -> None:
        self.units: dict[int, Unit] = {}
        self.hero_ids: list[int] = []
        self._leaving: list[int] = []
        self.merge(first)

    def merge(self, frame: Frame) -> None:
        units, dropped, self._leaving = self.units, self._leaving, []
        for number in dropped:
            del units[number]
        for number, delta in frame.units.items():
            old = units.get(number)
            if old is None:
                is_new = delta.get("state") == "in" and "pos" in delta and number not in dropped
                if not is_new or not number or len(units) >= MOST_UNITS:
                    continue
                old = {"team": int(delta["pos"][0] >= 0)}
                if number >= FIRST_HERO_ID and not _SKILLS.isdisjoint(delta):
                    self.hero_ids.append(number)
            unit = units[number] = old | delta
            for key in _SKILLS.intersection(delta, old):
                unit[key] = old[key] | delta[key]
            for key in _ITEMS.intersection(delta):
                if not delta[key].get("ID") or delta[key].get("NUM") == 0:
                    del unit[key]
            if (unit.get("hp", 1) <= 0 or unit["state"] == "out") and number not in self.hero_ids:
                self._leaving.append(number)


class FrameKind(Enum):
    NO_TICK = auto()
    NEW_MATCH = auto()
    NEXT_FRAME = auto()
    REPEAT = auto()  # of the last frame, as when its reply was lost
    UNMERGEABLE = auto()


class FrameClassifier:
    """Tells the first frame of a new match from a later frame or a retry, by each battle's last tick."""

    def __init__(self) -> None:
        self._last_ticks: OrderedDict[str, int] = OrderedDict()

    def classify(self, frame: Frame, previous: Frame | None) -> FrameKind:
        """`previous` is the last frame of its battle's match, if one is running."""
        if frame.tick is None:
            return FrameKind.NO_TICK
        last = self._last_ticks.get(frame.key, -1)
        if frame.tick < last or (previous is None and frame.tick <= FRAME_MS):
            return FrameKind.NEW_MATCH
        if previous is None:
            return FrameKind.UNMERGEABLE
        return FrameKind.REPEAT if frame == previous else FrameKind.NEXT_FRAME

    def record(self, frame: Frame) -> None:
        ticks = self._last_ticks
        last = ticks.pop(frame.key, -1)
        # After a restart a first frame must count as lower, even if the old match had got no further.
        ticks[frame.key] = max(last, FRAME_MS + 1) if frame.tick is None else frame.tick
        if len(ticks) > _REMEMBERED_BATTLES:
            ticks.popitem(last=False)


class SnapshotBuilder:
    """Follows one match from its first frame, gives each unit a row, and writes snapshots."""

    def __init__(self, layout: Layout, first: Frame) -> None:
        self.state = BattleState(first)
        self.layout, self.frame = layout, first
        units = self.state.units
        heroes = sorted(self.state.hero_ids, key=lambda number: (-units[number]["team"], number))
        teams = [units[number]["team"] for number in heroes if "hp" in units[number]]
        self.is_playable = teams == layout.teams.tolist() and len(teams) == len(heroes)
        self._rows = {number: seat for seat, number in enumerate(heroes)}
        self._free_rows = list(range(layout.rows - 1, layout.first_minion - 1, -1))
        self._blank = [_EMPTY] * layout.rows
        for seat, facing in enumerate(layout.facing.tolist() if layout.is_lane else ()):
            x, z = (int(-facing * place) for place in constants.OUTER_TOWER)
            self._blank[layout.heroes + seat] = (0, 0, 1 - seat, x, z, *_EMPTY[5:])
            for number, unit in units.items():
                distance = max(abs(unit["pos"][0] - x), abs(unit["pos"][2] - z))
                if number < constants.FIRST_HERO_ID and distance < _TOWER_SLACK:
                    self._rows[number] = layout.heroes + seat

    def advance(self, frame: Frame) -> None:
        self.state.merge(frame)
        self.frame = frame

    def write(self, snapshot: Snapshot, place: int) -> None:
        layout, frame, units, rows = self.layout, self.frame, self.state.units, self._rows
        self._assign_rows()
        strikers, damages = self._damages()
        records = list(self._blank)
        for number, row in rows.items():
            unit = units[number]
            is_in = unit["state"] == "in"
            if is_in or row < layout.heroes or unit.get("hp", 0) <= 0:
                (x, _, z), team, get = unit["pos"], unit["team"], unit.get
                visible = is_in and get("vis2" if team else "vis1", True)
                stats = get("hp", 0), get("maxhp", 0), get("att", 0)
                records[row] = (number, get("cfgID", 0), team, x, z, *stats, visible, strikers.get(row, NONE))
        heroes = [unit[0] for unit in records[: layout.heroes]]
        snapshot.tick[place], snapshot.units[place] = frame.tick, records
        snapshot.heroes[place] = [_hero(units[n], [a for a in frame.attacks if a.atker == n]) for n in heroes]
        snapshot.damages[place] = _NO_DAMAGE
        for (seat, row), dealt in damages.items():
            snapshot.damages[place, seat, row] = tuple(dealt)

    def _assign_rows(self) -> None:
        units, rows = self.state.units, self._rows
        for number in [number for number in rows if number not in units]:
            if (row := rows.pop(number)) >= self.layout.first_minion:
                self._free_rows.append(row)
        for number in sorted(units.keys() - rows.keys()) if self._free_rows else ():
            unit = units[number]
            is_near = abs(unit["pos"][0]) <= _MID_LANE[0] and abs(unit["pos"][2]) <= _MID_LANE[1]
            if is_near and unit.get("cfgID") in constants.MINION_GOLD and self._free_rows:
                rows[number] = self._free_rows.pop()

    def _damages(self) -> tuple[dict[int, int], dict[tuple[int, int], list[int]]]:
        """The last striker of each row, and each hero's DAMAGE on each row."""
        rows, heroes = self._rows, self.layout.heroes
        strikers: dict[int, int] = {}
        damages: dict[tuple[int, int], list[int]] = {}
        for atker, tgt, amount, slot in self.frame.damages:
            if tgt in rows and amount > 0:
                seat = rows.get(atker, heroes)
                strikers[rows[tgt]] = seat if seat < heroes else NONE
                if seat < heroes:
                    dealt = damages.setdefault((seat, rows[tgt]), [0, 0, 0])
                    dealt[:2] = (
                        min(dealt[0] + amount, LARGEST_NUMBER // 100),
                        slot if 0 <= slot < SLOTS else constants.BASIC,
                    )
        for atker, tgt, skill in self.frame.hits:
            if tgt in rows and rows.get(atker, heroes) < heroes and 0 <= (slot := slot_of(skill)) < SLOTS:
                damages.setdefault((rows[atker], rows[tgt]), [0, 0, 0])[2] |= 1 << slot
        return strikers, damages


def slot_of(skill: int) -> int:
    """The slot of a skill's id, or NONE if a policy cannot choose that skill."""
    if skill == constants.RECALL_ID:
        return constants.RECALL
    slot = skill // 10 % 10
    return slot if slot < SLOTS and skill not in constants.COMMON_SKILL_IDS else NONE


def _hero(unit: Unit, attacks: list[Attack]) -> tuple[Any, ...]:
    skills, get = [unit.get(key, _NO_SKILL) for key in SKILL_KEYS[:SLOTS]], unit.get
    cast, attack = max(((slot_of(a.skill), a) for a in attacks), key=lambda pair: pair[0], default=(NONE, None))
    target, aim = (attack.defer, attack.tgtpos) if attack and cast != NONE else (0, None)
    recalling = not get(SKILL_KEYS[constants.RECALL], _NO_SKILL).get("canuse", True)
    return (
        *(get(key, 0) for key in ("mp", "maxmp", "gold", "speed", "movelock")),
        *(recalling, cast, target),
        *((1, aim[0], aim[2]) if aim else (0, 0, 0)),
        *([skill.get(key, 0) for skill in skills] for key in ("CD", "MaxCD", "Cost", "canuse", "up")),
        [get(key, _NO_SKILL).get("ID", 0) for key in ITEM_KEYS],
    )
