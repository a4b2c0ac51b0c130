"""Merges a battle's deltas into its full state, and tells a new match from the next frame of an old one."""

from collections import OrderedDict
from enum import Enum, auto

from sparring.games.moba.facts import FIRST_HERO_ID, FRAME_MS
from sparring.games.moba.protocol.frames import ITEM_KEYS, MOST_UNITS, SKILL_KEYS, Frame, Unit

_REMEMBERED_BATTLES = 16_384
_SKILLS, _ITEMS = frozenset(SKILL_KEYS), frozenset(ITEM_KEYS)


class BattleState:
    """Each unit also has a `team`. A unit's dict is replaced and never changed, so a shallow copy is a snapshot."""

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


class Arrival(Enum):
    NO_TICK = auto()
    NEW_MATCH = auto()
    NEXT_FRAME = auto()
    REPEAT = auto()  # of the last frame, as when its reply was lost
    UNMERGEABLE = auto()


class LifeCycle:
    def __init__(self) -> None:
        self._last_ticks: OrderedDict[str, int] = OrderedDict()

    def classify(self, frame: Frame, previous: Frame | None) -> Arrival:
        """`previous` is the last frame of its battle's match, if one is running."""
        if frame.tick is None:
            return Arrival.NO_TICK
        last = self._last_ticks.get(frame.key, -1)
        if frame.tick < last or (previous is None and frame.tick <= FRAME_MS):
            return Arrival.NEW_MATCH
        if previous is None:
            return Arrival.UNMERGEABLE
        return Arrival.REPEAT if frame == previous else Arrival.NEXT_FRAME

    def note(self, frame: Frame) -> None:
        ticks = self._last_ticks
        last = ticks.pop(frame.key, -1)
        # After a restart a first frame must count as lower, even if the old match had got no further.
        ticks[frame.key] = max(last, FRAME_MS + 1) if frame.tick is None else frame.tick
        if len(ticks) > _REMEMBERED_BATTLES:
            ticks.popitem(last=False)
