"""Parses and checks a frame from a request's text. Keys keep the game's names, and unknown keys are dropped."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from sparring.games.http.bodies import Refusal, as_object, invalid, json_object

MOST_UNITS, MOST_EVENTS = 1024, 4096
LARGEST_NUMBER = 10**9
_LONGEST_ID, _MOST_BUFFS = 40, 256
_POINT = re.compile(r"\s*\(?" + ",".join([r"\s*([-+]?\d{1,8})(?:\.\d*)?\s*"] * 3) + r"\)?\s*", re.ASCII)

Unit = dict[str, Any]
Point = tuple[int, int, int]


class Attack(NamedTuple):
    atker: int
    skill: int
    defer: int  # 0 if it has no target
    tgtpos: Point | None


class Hit(NamedTuple):
    atker: int
    tgt: int
    skill: int


class Damage(NamedTuple):
    atker: int
    tgt: int
    dmg: int
    skillslot: int


@dataclass(frozen=True)
class Frame:
    battle: int | str  # as it was sent
    tick: int | None  # None while the game restarts
    text: str = field(compare=False)
    units: dict[int, Unit] = field(default_factory=dict)
    attacks: list[Attack] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    damages: list[Damage] = field(default_factory=list)

    @property
    def key(self) -> str:
        return str(self.battle)


def read_frame(text: str) -> Frame:
    data = json_object(text)
    battle = _battle_id(as_object(data.get("wldstatic"), "wldstatic").get("ID"), text)
    tick = as_object(data.get("wldruntime") or {}, "wldruntime").get("tick")
    if tick is None or (tick := read_int(tick, "wldruntime.tick")) < 0:
        return Frame(battle, None, text)
    named = [key for key in data if key.isascii() and key.isdecimal()]
    if len(named) > MOST_UNITS:
        raise Refusal(f"the frame has {len(named)} units; at most {MOST_UNITS} can be in a battle")
    units = {read_int(key, "a unit's id"): _fields(data[key], _UNIT, f"unit {key}") for key in named}
    attacks, hits, damages = (_events(data, name) for name in ("attackinfos", "hitinfos", "dmginfos"))
    return Frame(
        battle,
        tick,
        text,
        units,
        [Attack(e.get("atker", 0), e.get("skill", 0), e.get("defer", 0), e.get("tgtpos")) for e in attacks],
        [Hit(e.get("atker", 0), e.get("tgt", 0), e.get("skill", 0)) for e in hits],
        [Damage(e.get("atker", 0), e.get("tgt", 0), e.get("dmg", 0), e.get("skillslot", 0)) for e in damages],
    )


def read_int(value: Any, what: str) -> int:
    """Reads an integer, which the game may also send as a float or a string."""
    try:
        number = value if type(value) is int else float(value)
        if type(value) is not bool and abs(number) <= LARGEST_NUMBER and number == int(number):
            return int(number)
    except (TypeError, ValueError, OverflowError):
        pass
    raise invalid(what, value, f"a whole number within {LARGEST_NUMBER:,} of 0")


def read_point(value: Any, what: str) -> Point:
    found = _POINT.fullmatch(value) if isinstance(value, str) and len(value) < 100 else None
    if found is None:
        raise invalid(what, value, 'a point such as "( 17110, -80, -2080)"')
    return int(found[1]), int(found[2]), int(found[3])


def point_text(x: int, y: int, z: int) -> str:
    return f"( {x}, {y}, {z})"


def _battle_id(value: Any, text: str) -> int | str:
    if isinstance(value, float):  # its last digits may be lost, so read them from the text
        try:
            exact = json.loads(text, parse_float=Decimal)["wldstatic"]["ID"]
            value = int(exact) if abs(exact) < 2**63 and exact == int(exact) else value
        except (RecursionError, ValueError, ArithmeticError):
            pass
    if type(value) is int or (isinstance(value, str) and 0 < len(value) <= _LONGEST_ID and value.isprintable()):
        return value
    raise invalid("wldstatic.ID", value, "an integer of up to 64 bits")


def _fields(value: Any, readers: dict[str, Callable[[Any, str], Any]], what: str) -> dict[str, Any]:
    entries = as_object(value, what).items()
    try:
        return {key: readers[key](entry, key) for key, entry in entries if key in readers and entry is not None}
    except Refusal as refusal:
        raise Refusal(f"{what}: {refusal}") from None


def _events(data: dict[str, Any], name: str) -> list[dict[str, Any]]:
    events = data.get(name) or []
    if not isinstance(events, list) or len(events) > MOST_EVENTS:
        raise invalid(name, events, f"a list of at most {MOST_EVENTS} events")
    return [_fields(event, _EVENT, f"an event of {name}") for event in events]


def _flag(value: Any, what: str) -> bool:
    if value not in (0, 1):
        raise invalid(what, value, "true or false")
    return bool(value)


def _state(value: Any, what: str) -> str:
    if value not in ("in", "out"):
        raise invalid(what, value, '"in" or "out"')
    return value


def _skill(value: Any, what: str) -> dict[str, Any]:
    return {"CD": 0} | _fields(value, _SKILL, what)


def _equipment(value: Any, what: str) -> dict[str, Any]:
    return _fields(value, {"ID": read_int, "NUM": read_int}, what)


def _buffs(value: Any, what: str) -> list[int]:
    if not isinstance(value, list) or len(value) > _MOST_BUFFS:
        raise invalid(what, value, f"a list of at most {_MOST_BUFFS} ids")
    return [read_int(buff, "a buff") for buff in value]


SKILL_KEYS = tuple(f"Skill{slot}" for slot in range(9))
ITEM_KEYS = tuple(f"equip{slot}" for slot in range(8))
_NUMBERS = (
    "cfgID hp maxhp mp maxmp speed moving chrtype gold att attspeed mag attpen magpen attpenrate magpenrate Hprec"
)
_Readers = dict[str, Callable[[Any, str], Any]]
_SKILL: _Readers = {**dict.fromkeys(("ID", "MaxCD", "CD", "Cost"), read_int), "canuse": _flag, "up": _flag}
_EVENT: _Readers = {
    **dict.fromkeys(("atker", "defer", "tgt", "skill", "dmg", "skillslot"), read_int),
    "tgtpos": read_point,
}
_UNIT: _Readers = {
    **dict.fromkeys(_NUMBERS.split(), read_int),
    **dict.fromkeys(("movelock", "vis1", "vis2", "vis3"), _flag),
    **dict.fromkeys(SKILL_KEYS, _skill),
    **dict.fromkeys(ITEM_KEYS, _equipment),
    "state": _state,
    "pos": read_point,
    "fwd": read_point,
    "buff": _buffs,
}
