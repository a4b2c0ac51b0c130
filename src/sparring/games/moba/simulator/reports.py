"""A simulated battle as the game's frames: in full, and then as deltas."""

from typing import Any

import numpy as np

from sparring.games.moba import facts
from sparring.games.moba.moment import Moment
from sparring.games.moba.protocol.frames import ITEM_KEYS, SKILL_KEYS, point_text
from sparring.games.moba.simulator.rules import BEGAN
from sparring.games.moba.simulator.world import World

Fields = dict[str, Any]
_SILENT_HERO = 101  # its basic attacks name no target, as the real game's sometimes do not
_UNCHANGING = dict.fromkeys(("attspeed", "mag", "attpen", "magpen", "attpenrate", "magpenrate"), 0) | {"vis3": False}
_COMMON_SKILLS = dict(zip(SKILL_KEYS[facts.SLOTS :], facts.COMMON_SKILL_IDS, strict=True))
_MID_LANE = [["(58.1, 0.0, -0.1)", "(16.9, 0.0, 1.0)", "(-17.4, 0.0, -0.2)", "(-56.5, 0.0, 1.7)"]]
# The ids of a building of team 0 and of its opposite, its x and z, and its health. Only the outer mid towers fight.
_BUILDINGS = [
    (1, 5, -57400, -2310, 1500),
    (2, 3, -57460, 2210, 1500),
    (4, 6, -75680, 0, 16000),
    (7, 8, -62400, -150, 3750),
    (9, 24, -17640, -53540, 1700),
    (10, 25, -41710, -30310, 1500),
    (11, 26, -52300, -17540, 1300),
    (15, 18, -17110, 2080, 1700),
    (16, 19, -32930, -2020, 1500),
    (17, 20, -46840, 0, 1300),
    (21, 12, -17700, 53840, 1700),
    (22, 13, -41550, 30230, 1500),
    (23, 14, -52330, 17430, 1300),
]
_SCENERY = {
    str(number): {"state": "in", "cfgID": kind, "pos": point_text(side * x, -80, side * z), "hp": hp, "maxhp": hp}
    | {"chrtype": 2, "att": 130, flag: False}
    for *numbers, x, z, hp in _BUILDINGS
    for number, side, kind, flag in zip(numbers, (1, -1), ("964", "974"), ("vis1", "vis2"), strict=True)
}


class Reporter:
    """For one match."""

    def __init__(self, world: World, match: int, battle_id: int) -> None:
        self._world, self._match, self._battle_id = world, match, battle_id
        self._units: dict[str, Fields] = {}
        self._fallen: set[str] = set()

    @property
    def state(self) -> Fields:
        """Every unit in full, as of the last frame."""
        return {key: unit for key, unit in (_SCENERY | self._units).items() if key not in self._fallen}

    def frame(self, moment: Moment, row: int) -> Fields:
        """`moment` has the match in this row."""
        old, new = self._units, self._describe(moment, row)
        self._units = new
        frame: Fields = {
            "wldstatic": {"ID": self._battle_id},
            "wldruntime": {"State": 1, "tick": float(moment.tick[row])},
        }
        if not old:
            return frame | {"waypoint": _MID_LANE} | dict(sorted(self.state.items(), key=lambda item: int(item[0])))
        for key in old.keys() - new.keys():
            frame[key] = {"state": "out"}
        for key, unit in new.items():
            was = old.get(key, {})
            delta = {name: value for name, value in unit.items() if was.get(name) != value}
            delta |= {name: {"ID": 0.0, "NUM": 0.0} for name in was.keys() - unit.keys()}  # items that were sold
            if delta:
                frame[key] = delta
        return frame | self._events(moment.units[row])

    def _describe(self, moment: Moment, row: int) -> dict[str, Fields]:
        layout, bodies = self._world.layout, self._world.bodies[self._match]
        self._fallen |= {key for key, unit in self._units.items() if unit["chrtype"] == 2 and not unit["hp"]}
        looks = zip(*(bodies[name].tolist() for name in ("face_x", "face_z", "moving", "speed", "regen")), strict=True)
        units = {}
        for n, (unit, (face_x, face_z, moving, speed, regen)) in enumerate(
            zip(moment.units[row].tolist(), looks, strict=True)
        ):
            number, kind, team, x, z, hp, maxhp, att, visible, _ = unit
            if not number or str(number) in self._fallen:
                continue
            units[str(number)] = {
                "state": "in",
                "cfgID": str(kind),
                "pos": point_text(x, 0, z),
                "fwd": point_text(face_x, 0, face_z),
                "hp": hp,
                "maxhp": maxhp,
                "speed": speed,
                "moving": moving,
                "chrtype": 0 if n < layout.heroes else 2 if n < layout.first_minion else 1,
                "att": att,
                "Hprec": regen,
                "vis2" if team else "vis1": bool(visible),
                **_UNCHANGING,
                **(_hero(moment.heroes[row, n], kind) if n < layout.heroes else {}),
            }
        return units

    def _events(self, units: np.ndarray) -> Fields:
        world, kinds = self._world, dict(zip(units["id"].tolist(), units["kind"].tolist(), strict=True))
        attacks, hits, damages = [], [], []
        events = world.events[self._match, : world.battles["events"][self._match]]
        for what, owner, slot, goal, damage, x, z in events.tolist():
            kind = kinds.get(owner, 0)
            skill = facts.RECALL_ID if slot == facts.RECALL else _skill_id(kind, slot)
            if what != BEGAN:
                hits.append({"atker": owner, "tgt": str(goal), "skill": skill})
                damages.append({"atker": owner, "tgt": str(goal), "dmg": damage, "skillslot": slot})
            elif kind == _SILENT_HERO and slot == facts.BASIC:
                attacks.append({"atker": owner, "skill": skill})
            else:
                aim = {} if goal else {"tgtpos": point_text(x, 0, z)}
                attacks.append({"atker": owner, "skill": skill, "defer": goal, **aim})
        named = {"attackinfos": attacks, "hitinfos": hits, "dmginfos": damages}
        return {name: own for name, own in named.items() if own}


def _skill_id(kind: int, slot: int) -> int:
    return kind * 100 + slot * 10


def _hero(hero: np.void, kind: int) -> Fields:
    fields: Fields = {name: int(hero[name]) for name in ("mp", "maxmp", "gold")} | {"movelock": bool(hero["locked"])}
    columns = (hero[name].tolist() for name in ("cooldown", "longest", "cost", "usable", "upgradable"))
    for slot, (cooldown, longest, cost, usable, up) in enumerate(zip(*columns, strict=True)):
        skill = {"ID": _skill_id(kind, slot), "MaxCD": longest, "Cost": cost, "canuse": bool(usable), "up": bool(up)}
        fields[SKILL_KEYS[slot]] = skill | {"CD": cooldown} if cooldown else skill
    for key, number in _COMMON_SKILLS.items():
        fields[key] = {"ID": number, "canuse": number == facts.RECALL_ID and not hero["recalling"]}
    items = zip(ITEM_KEYS, hero["items"].tolist(), strict=True)
    return fields | {key: {"ID": float(item), "NUM": 1.0} for key, item in items if item}
