"""Converts orders to the game's commands, and back. Every value of a command is a string."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.games.http.bodies import as_object, invalid
from sparring.games.moba.constants import FIRST_HERO_ID
from sparring.games.moba.protocol.frames import point_text, read_int, read_point
from sparring.games.moba.snapshot import ATTACK, CAST, HOLD, MOVE, ORDER

Command = dict[str, str]
RESTART = ({"hero_id": str(FIRST_HERO_ID), "action": "RESTART"},)
_UPGRADES = {  # in the order of their fields
    "ADDGOLD": ("gold", "gold"),
    "ADDLV": ("levels", "lv"),
    "UPDATE": ("upgrade", "skillid"),
    "BUY": ("buy", "itemid"),
    "SELL": ("sell", "itemid"),
}
_KINDS = {"MOVE": MOVE, "ATTACK": ATTACK, "CAST": CAST, "HOLD": HOLD}
_WALK_AHEAD, _AIM_AHEAD = 15_000, 4000  # where a command gives only a direction


def to_commands(heroes: np.ndarray, orders: np.ndarray) -> list[Command]:
    """`heroes` is [H] UNIT, and `orders` [H]."""
    commands = []
    places = zip(heroes["id"].tolist(), heroes["x"].tolist(), heroes["z"].tolist(), strict=True)
    for (number, own_x, own_z), (kind, slot, target, x, z, *upgrades) in zip(places, orders.tolist(), strict=True):
        hero = {"hero_id": str(number)}
        for (action, (_, key)), value in zip(_UPGRADES.items(), upgrades, strict=True):
            if value:
                commands.append(hero | {"action": action, key: str(value)})
        if kind == MOVE:
            commands.append(hero | {"action": "MOVE", "pos": point_text(x, 0, z)})
        elif kind == ATTACK:
            commands.append(hero | {"action": "ATTACK", "tgtid": str(target)})
        elif kind == CAST:
            aim = {"tgtpos": point_text(x, 0, z), "fwd": point_text(x - own_x, 0, z - own_z)}
            cast = {"action": "CAST", "skillid": str(slot), "tgtid": str(target)}
            commands.append(hero | cast | ({} if target == number else aim))
    return commands


@dataclass(frozen=True)
class Instructions:
    """The parsed commands of one reply."""

    orders: np.ndarray  # [H] ORDER
    upgrades: list[np.ndarray]  # [H] ORDER each, to be done in turn
    automatic: dict[int, bool]  # by seat: the game's own bot takes it over, or gives it back
    restart: bool


def read_commands(commands: Any, heroes: np.ndarray) -> Instructions:
    """Raises `Refusal` for whatever the real game's protocol does not have."""
    if not isinstance(commands, list):
        raise invalid("cmd", commands, "a list")
    seats = {number: seat for seat, number in enumerate(heroes["id"].tolist())}
    orders, rounds, automatic, restart = np.zeros(len(heroes), ORDER), list[np.ndarray](), {}, False
    for command in commands:
        if not all(isinstance(value, str) for value in as_object(command, "a command").values()):
            raise invalid("a command", command, "an object of strings")
        seat, action = seats.get(read_int(command.get("hero_id"), "hero_id")), command.get("action")
        if seat is None:
            raise invalid("hero_id", command["hero_id"], "one of the battle's heroes")
        if action in _UPGRADES:
            field, key = _UPGRADES[action]
            if not rounds or rounds[-1][field][seat]:
                rounds.append(np.zeros(len(heroes), ORDER))
            rounds[-1][field][seat] = read_int(command.get(key), key)
        elif action in _KINDS:
            _read_order(command, heroes[seat], orders[seat])
            automatic[seat] = False
        elif action == "AUTO":
            automatic[seat] = True
        elif action == "RESTART":
            restart = True
        else:
            raise invalid("action", action, f"one of {', '.join([*_KINDS, *_UPGRADES])}, AUTO or RESTART")
    return Instructions(orders, rounds, automatic, restart)


def _read_order(command: Command, hero: np.void, order: np.void) -> None:
    kind = order["kind"] = _KINDS[command["action"]]
    order["slot"] = read_int(command.get("skillid"), "skillid") if kind == CAST else 0
    order["target"] = read_int(command.get("tgtid", None if kind == ATTACK else 0), "tgtid")
    key, (x, z) = "pos" if kind == MOVE else "tgtpos", (int(hero["x"]), int(hero["z"]))
    if key in command or (kind == MOVE and "fwd" not in command):
        x, _, z = read_point(command.get(key), key)
    elif "fwd" in command:
        dx, _, dz = read_point(command["fwd"], "fwd")
        scale = (_WALK_AHEAD if kind == MOVE else _AIM_AHEAD) / max(math.hypot(dx, dz), 1)
        x, z = x + round(dx * scale), z + round(dz * scale)
    order["x"], order["z"] = x, z
