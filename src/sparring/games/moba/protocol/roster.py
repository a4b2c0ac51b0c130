"""From a battle's merged state to a row of a `Moment`."""

from typing import Any

from sparring.games.moba import facts
from sparring.games.moba.facts import SLOTS
from sparring.games.moba.moment import NONE, Layout, Moment
from sparring.games.moba.protocol.frames import ITEM_KEYS, LARGEST_NUMBER, SKILL_KEYS, Attack, Frame, Unit
from sparring.games.moba.protocol.merging import BattleState

_MID_LANE = (36_000, 14_000)  # how far from the centre a minion is of interest
_TOWER_SLACK = 1000
_EMPTY = (0, 0, 0, 0, 0, 0, 0, 0, 0, NONE)
_NO_SKILL: dict[str, Any] = {}
_NO_BLOW = (0, 0, 0)


class Roster:
    """One match, from its first frame."""

    def __init__(self, layout: Layout, first: Frame) -> None:
        self.state = BattleState(first)
        self._layout, self.frame = layout, first
        units = self.state.units
        heroes = sorted(self.state.hero_ids, key=lambda number: (-units[number]["team"], number))
        teams = [units[number]["team"] for number in heroes if "hp" in units[number]]
        self.is_playable = teams == layout.teams.tolist() and len(teams) == len(heroes)
        self._rows = {number: seat for seat, number in enumerate(heroes)}
        self._free_rows = list(range(layout.rows - 1, layout.first_minion - 1, -1))
        self._blank = [_EMPTY] * layout.rows
        for seat, facing in enumerate(layout.facing.tolist() if layout.is_lane else ()):
            x, z = (int(-facing * place) for place in facts.OUTER_TOWER)
            self._blank[layout.heroes + seat] = (0, 0, 1 - seat, x, z, *_EMPTY[5:])
            for number, unit in units.items():
                if (
                    number < facts.FIRST_HERO_ID
                    and max(abs(unit["pos"][0] - x), abs(unit["pos"][2] - z)) < _TOWER_SLACK
                ):
                    self._rows[number] = layout.heroes + seat

    def advance(self, frame: Frame) -> None:
        self.state.merge(frame)
        self.frame = frame

    def write(self, moment: Moment, place: int) -> None:
        layout, frame, units, rows = self._layout, self.frame, self.state.units, self._rows
        self._deal_rows()
        strikers, blows = self._blows()
        shown = list(self._blank)
        for number, row in rows.items():
            unit = units[number]
            is_in = unit["state"] == "in"
            if is_in or row < layout.heroes or unit.get("hp", 0) <= 0:
                (x, _, z), team, get = unit["pos"], unit["team"], unit.get
                visible = is_in and get("vis2" if team else "vis1", True)
                figures = get("hp", 0), get("maxhp", 0), get("att", 0)
                shown[row] = (number, get("cfgID", 0), team, x, z, *figures, visible, strikers.get(row, NONE))
        heroes = [unit[0] for unit in shown[: layout.heroes]]
        moment.tick[place], moment.units[place] = frame.tick, shown
        moment.heroes[place] = [_hero(units[n], [a for a in frame.attacks if a.atker == n]) for n in heroes]
        moment.blows[place] = _NO_BLOW
        for (seat, row), blow in blows.items():
            moment.blows[place, seat, row] = tuple(blow)

    def _deal_rows(self) -> None:
        units, rows = self.state.units, self._rows
        for number in [number for number in rows if number not in units]:
            if (row := rows.pop(number)) >= self._layout.first_minion:
                self._free_rows.append(row)
        for number in sorted(units.keys() - rows.keys()) if self._free_rows else ():
            unit = units[number]
            is_near = abs(unit["pos"][0]) <= _MID_LANE[0] and abs(unit["pos"][2]) <= _MID_LANE[1]
            if is_near and unit.get("cfgID") in facts.MINION_GOLD and self._free_rows:
                rows[number] = self._free_rows.pop()

    def _blows(self) -> tuple[dict[int, int], dict[tuple[int, int], list[int]]]:
        """The last striker of each row, and each hero's BLOW on each row."""
        rows, heroes = self._rows, self._layout.heroes
        strikers: dict[int, int] = {}
        blows: dict[tuple[int, int], list[int]] = {}
        for atker, tgt, amount, slot in self.frame.damages:
            if tgt in rows and amount > 0:
                seat = rows.get(atker, heroes)
                strikers[rows[tgt]] = seat if seat < heroes else NONE
                if seat < heroes:
                    blow = blows.setdefault((seat, rows[tgt]), [0, 0, 0])
                    blow[:2] = min(blow[0] + amount, LARGEST_NUMBER // 100), slot if 0 <= slot < SLOTS else facts.BASIC
        for atker, tgt, skill in self.frame.hits:
            if tgt in rows and rows.get(atker, heroes) < heroes and 0 <= (slot := slot_of(skill)) < SLOTS:
                blows.setdefault((rows[atker], rows[tgt]), [0, 0, 0])[2] |= 1 << slot
        return strikers, blows


def slot_of(skill: int) -> int:
    """NONE for a skill that is none of a policy's choices."""
    if skill == facts.RECALL_ID:
        return facts.RECALL
    slot = skill // 10 % 10
    return slot if slot < SLOTS and skill not in facts.COMMON_SKILL_IDS else NONE


def _hero(unit: Unit, attacks: list[Attack]) -> tuple[Any, ...]:
    skills, get = [unit.get(key, _NO_SKILL) for key in SKILL_KEYS[:SLOTS]], unit.get
    cast, attack = max(((slot_of(a.skill), a) for a in attacks), key=lambda pair: pair[0], default=(NONE, None))
    target, aim = (attack.defer, attack.tgtpos) if attack and cast != NONE else (0, None)
    recalling = not get(SKILL_KEYS[facts.RECALL], _NO_SKILL).get("canuse", True)
    return (
        *(get(key, 0) for key in ("mp", "maxmp", "gold", "speed", "movelock")),
        *(recalling, cast, target),
        *((1, aim[0], aim[2]) if aim else (0, 0, 0)),
        *([skill.get(key, 0) for skill in skills] for key in ("CD", "MaxCD", "Cost", "canuse", "up")),
        [get(key, _NO_SKILL).get("ID", 0) for key in ITEM_KEYS],
    )
