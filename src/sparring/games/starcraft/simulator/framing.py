"""The simulator's arrays as the protocol's frames and terrain."""

from collections.abc import Mapping

import numpy as np

from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.moment import NOBODY
from sparring.games.starcraft.protocol.frames import NO_UNIT, WALKTILE, Flag, Order, OrderType, Unit, UnitCommand, Vec2
from sparring.games.starcraft.protocol.messages import HandshakeServer, Player
from sparring.games.starcraft.scenario import MAP_PIXELS, Scenario
from sparring.games.starcraft.simulator.records import LAG_FRAMES
from sparring.games.starcraft.units import KINDS

MAP_WALKTILES = MAP_PIXELS // WALKTILE
NO_CREEP = bytes((MAP_WALKTILES // 4) ** 2 // 8)
NEVER_COMMANDED = UnitCommand(0, UnitCommandType.NONE, NO_UNIT, -1, -1, 0)
PLAYER_NAMES = ("Player 0", "Player 1")
_NEUTRAL, _NO_RACE, _NO_UPGRADE, _SEEN_BY_BOTH = 11, 7, 61, 0b11
_UNDER_ATTACK_FRAMES = 10


def handshake(scenario: Scenario, map_name: str, player: int, battle_frames: int) -> HandshakeServer:
    """The map is flat and open."""
    races = [int(KINDS["race"][army[0]]) for army in scenario.armies]
    players = [Player(number, races[number], name, number != player) for number, name in enumerate(PLAYER_NAMES)]
    return HandshakeServer(
        lag_frames=LAG_FRAMES,
        map_size=Vec2(MAP_WALKTILES, MAP_WALKTILES),
        ground_height_data=bytes(MAP_WALKTILES**2),
        walkable_data=b"\1" * MAP_WALKTILES**2,
        map_name=map_name,
        is_replay=False,
        player_id=player,
        neutral_id=_NEUTRAL,
        battle_frame_count=battle_frames,
        buildable_data=b"\1" * MAP_WALKTILES**2,
        start_locations=tuple(Vec2(x // WALKTILE, y // WALKTILE) for x, y in scenario.spawns),
        players=(*players, Player(_NEUTRAL, _NO_RACE, "Neutral", False)),
    )


def units_by_player(
    records: np.ndarray, moment: np.ndarray, ids: np.ndarray, commands: Mapping[int, UnitCommand], frame: int
) -> dict[int, tuple[Unit, ...]]:
    """`records`, their `moment` and their `ids` are [U]. A player with no units is left out."""
    units: dict[int, tuple[Unit, ...]] = {}
    for slot in np.flatnonzero(moment["health"] > 0).tolist():
        unit, seen = (dict(zip(row.dtype.names, row.item(), strict=True)) for row in (records[slot], moment[slot]))
        target = NO_UNIT if unit["target"] == NOBODY else int(ids[unit["target"]])
        shown = _unit(unit | seen, int(ids[slot]), target, commands.get(slot, NEVER_COMMANDED), frame)
        units[shown.playerId] = (*units.get(shown.playerId, ()), shown)
    return units


def _unit(unit: dict, number: int, target: int, command: UnitCommand, frame: int) -> Unit:
    x, y, cooldown = int(unit["x"]), int(unit["y"]), int(unit["cooldown"])
    aim = (unit["aim_x"], unit["aim_y"]) if unit["walks"] or target != NO_UNIT else (x, y)
    flags = {
        Flag.COMPLETED | Flag.DETECTED | Flag.TARGETABLE: True,
        Flag.FLYING: unit["flies"],
        Flag.ATTACKING: target != NO_UNIT and not unit["walks"],
        Flag.ATTACK_FRAME: unit["rooted"] > 0,
        Flag.STARTING_ATTACK: unit["rooted"] == unit["attack_frames"],
        Flag.MOVING: unit["velocity_x"] or unit["velocity_y"],
        Flag.IDLE: unit["order"] == OrderType.PLAYER_GUARD,
        Flag.HOLDING_POSITION: unit["order"] == OrderType.HOLD_POSITION,
        Flag.UNDER_ATTACK: frame - unit["hurt_frame"] < _UNDER_ATTACK_FRAMES,
    }
    return Unit(
        id=number,
        x=x // WALKTILE,
        y=y // WALKTILE,
        health=int(unit["health"]),
        max_health=unit["max_health"],
        shield=int(unit["shield"]),
        max_shield=unit["max_shield"],
        maxCD=unit["ground_cooldown"],
        groundCD=cooldown,
        airCD=cooldown,
        flags=sum(flag for flag, is_set in flags.items() if is_set),
        visible=_SEEN_BY_BOTH,
        type=unit["type"],
        armor=unit["armour"],
        size=unit["bulk"],
        pixel_x=x,
        pixel_y=y,
        pixel_size_x=unit["width"],
        pixel_size_y=unit["height"],
        groundATK=unit["ground_damage"] * unit["hits"],
        airATK=unit["air_damage"] * unit["hits"],
        groundDmgType=unit["ground_damage_type"],
        airDmgType=unit["air_damage_type"],
        groundRange=unit["reach"] // WALKTILE,
        airRange=unit["reach"] // WALKTILE if unit["air_damage"] else 0,
        orders=(Order(unit["order_frame"], unit["order"], target, int(aim[0] // WALKTILE), int(aim[1] // WALKTILE)),),
        command=command,
        velocityX=unit["velocity_x"],
        velocityY=unit["velocity_y"],
        playerId=unit["player"],
        buildTechUpgradeType=_NO_UPGRADE,
        associatedUnit=NO_UNIT,
    )
