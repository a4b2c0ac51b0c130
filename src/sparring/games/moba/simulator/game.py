"""Simulated battles in the real game's protocol: frames go out, and commands come in. Shapes: as in `snapshot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.games.moba import actions, constants
from sparring.games.moba.bots import scripted
from sparring.games.moba.orders import to_orders
from sparring.games.moba.protocol.commands import Instructions, read_commands
from sparring.games.moba.protocol.frames import ITEM_KEYS, SKILL_KEYS, point_text
from sparring.games.moba.rules import MatchRules
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.tables import BEGAN
from sparring.games.moba.simulator.world import World
from sparring.games.moba.snapshot import Snapshot
from sparring.games.moba.view import AgentView

Fields = dict[str, Any]
_UNTARGETED_HERO = 101  # its basic attacks name no target, as the real game's sometimes do not
_UNCHANGING = dict.fromkeys(("attspeed", "mag", "attpen", "magpen", "attpenrate", "magpenrate"), 0) | {"vis3": False}
_COMMON_SKILLS = dict(zip(SKILL_KEYS[constants.SLOTS :], constants.COMMON_SKILL_IDS, strict=True))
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


class SimulatedGame:
    """The scripted hero plays `settings.person`, as a stand-in, and any hero that was sent AUTO."""

    def __init__(self, settings: GameSettings, battle_ids: Sequence[int]) -> None:
        count, layout = len(battle_ids), settings.layout
        self.battle_ids, self.encoders = battle_ids, dict[int, FrameEncoder]()
        self._world, self._person = World(layout, settings.line_up, count), settings.person
        self._rules = MatchRules(layout, count, np.inf, 0)
        self._snapshot = Snapshot.empty(layout, count)
        self._automatic = np.zeros((count, layout.heroes), bool)

    def begin(self, match: int, seed: int) -> Fields:
        matches = np.array([match])
        self._world.reset(matches, np.array([seed]))
        self._rules.reset(matches)
        self._automatic[match] = False
        self.encoders[match] = FrameEncoder(self._world, match, self.battle_ids[match])
        return self._frames(matches)[0]

    def read(self, match: int, commands: Any) -> Instructions:
        return read_commands(commands, self._snapshot.units[match, : self._world.layout.heroes])

    def advance(self, matches: np.ndarray, instructions: Sequence[Instructions]) -> list[Fields]:
        orders = np.stack([own.orders for own in instructions], dtype=instructions[0].orders.dtype)
        for match, own in zip(matches.tolist(), instructions, strict=True):
            for seat, is_automatic in own.automatic.items():
                self._automatic[match, seat] = is_automatic
            for upgrades in own.upgrades:
                self._world.apply_upgrades(np.array([match]), upgrades[None])
        self._play_scripted(matches, orders)
        self._world.play(matches, orders)
        return self._frames(matches)

    def _play_scripted(self, matches: np.ndarray, orders: np.ndarray) -> None:
        layout = self._world.layout
        seats = self._automatic[matches] | (self._snapshot.units["id"][matches, : layout.heroes] == self._person)
        if seats.any():
            snapshot = self._snapshot[matches]
            view = AgentView(layout, snapshot, self._rules.step(matches, snapshot))
            own = to_orders(view, scripted(view, actions.legal(view)))
            own["gold"] = own["levels"] = 0  # only the server gives these
            orders[seats] = own[seats]

    def _frames(self, matches: np.ndarray) -> list[Fields]:
        snapshot = self._snapshot[matches] = self._world.snapshot(matches)
        return [self.encoders[match].frame(snapshot, row) for row, match in enumerate(matches.tolist())]


class FrameEncoder:
    """Encodes one match as frames: the first in full, and then deltas."""

    def __init__(self, world: World, match: int, battle_id: int) -> None:
        self._world, self._match, self._battle_id = world, match, battle_id
        self._units: dict[str, Fields] = {}
        self._fallen: set[str] = set()

    @property
    def state(self) -> Fields:
        """Every unit in full, as of the last frame."""
        return {key: unit for key, unit in (_SCENERY | self._units).items() if key not in self._fallen}

    def frame(self, snapshot: Snapshot, row: int) -> Fields:
        """The next frame, from this `row` of `snapshot`."""
        old, new = self._units, self._describe(snapshot, row)
        self._units = new
        frame: Fields = {
            "wldstatic": {"ID": self._battle_id},
            "wldruntime": {"State": 1, "tick": float(snapshot.tick[row])},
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
        return frame | self._events(snapshot.units[row])

    def _describe(self, snapshot: Snapshot, row: int) -> dict[str, Fields]:
        layout, bodies = self._world.layout, self._world.bodies[self._match]
        self._fallen |= {key for key, unit in self._units.items() if unit["chrtype"] == 2 and not unit["hp"]}
        looks = zip(*(bodies[name].tolist() for name in ("face_x", "face_z", "moving", "speed", "regen")), strict=True)
        rows, units = snapshot.units[row].tolist(), {}
        for n, (unit, (face_x, face_z, moving, speed, regen)) in enumerate(zip(rows, looks, strict=True)):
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
                **(_hero(snapshot.heroes[row, n], kind) if n < layout.heroes else {}),
            }
        return units

    def _events(self, units: np.ndarray) -> Fields:
        world, kinds = self._world, dict(zip(units["id"].tolist(), units["kind"].tolist(), strict=True))
        attacks, hits, damages = [], [], []
        events = world.events[self._match, : world.battles["events"][self._match]]
        for what, owner, slot, goal, damage, x, z in events.tolist():
            kind = kinds.get(owner, 0)
            skill = constants.RECALL_ID if slot == constants.RECALL else _skill_id(kind, slot)
            if what != BEGAN:
                hits.append({"atker": owner, "tgt": str(goal), "skill": skill})
                damages.append({"atker": owner, "tgt": str(goal), "dmg": damage, "skillslot": slot})
            elif kind == _UNTARGETED_HERO and slot == constants.BASIC:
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
        fields[key] = {"ID": number, "canuse": number == constants.RECALL_ID and not hero["recalling"]}
    items = zip(ITEM_KEYS, hero["items"].tolist(), strict=True)
    return fields | {key: {"ID": float(item), "NUM": 1.0} for key, item in items if item}
