"""The subset of dotaservice's messages that sparring uses, built at run time and identical on the wire.

It uses proto2, because zero values, such as player 0, must be written. Fields that are not listed here are skipped.
"""

from enum import IntEnum
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "DotaService"
TEAM_IDS = (2, 3)  # Radiant and Dire, which are teams 0 and 1 everywhere else
TEAM_SIZE = 5
ONE_ON_ONE_MID = 21
MAX_MESSAGE_BYTES = 1 << 20  # a state of a 5v5 game has about 35 kB


class Reply(IntEnum):
    OK = 0
    RESOURCE_EXHAUSTED = 8  # the game stopped, and no winner was found
    FAILED_PRECONDITION = 9
    OUT_OF_RANGE = 11
    RADIANT_WIN = 12
    DIRE_WIN = 13


WINS = (Reply.RADIANT_WIN, Reply.DIRE_WIN)


class HostMode(IntEnum):
    DEDICATED = 0
    GUI = 1
    GUI_MENU = 2


class HeroId(IntEnum):
    NEVERMORE = 11
    SNIPER = 35


class UnitType(IntEnum):
    HERO = 1
    CREEP_HERO = 2
    LANE_CREEP = 3
    TOWER = 6


class OrderType(IntEnum):
    NONE = 0
    ATTACK_TARGET = 4
    CAST_NO_TARGET = 8
    TRAIN_ABILITY = 11
    MOVE_DIRECTLY = 62


# Each field is its name, its number and its type, which ends in ! if it is required and in * if it repeats. An enum
# is an int32 on the wire. Declaring it so keeps a value that we do not know, which proto2 would turn into the default.
_MESSAGES = {
    "GameConfig": """game_id 1 string, host_timescale 2 uint32, ticks_per_observation 3 uint32!, host_mode 5 int32,
        game_mode 6 int32, hero_picks 7 HeroPick*""",
    "HeroPick": "team_id 1 int32!, hero_id 2 int32!, control_mode 3 int32!",
    "InitialObservation": """status 1 int32, world_state_radiant 2 WorldState, world_state_dire 3 WorldState,
        players 4 LobbyPlayer*""",
    "LobbyPlayer": "id 1 uint32, team_id 2 uint32, is_bot 3 bool, hero 4 string",
    "ObserveConfig": "team_id 1 int32!",
    "Observation": "status 1 int32!, team_id 2 int32, world_state 3 WorldState",
    "Actions": "actions 1 Orders!, team_id 2 int32!",
    "Empty": "",
    "WorldState": """team_id 1 uint32, game_time 2 float, dota_time 3 float, game_state 4 uint32, players 10 Player*,
        units 11 Unit*""",
    "Vector": "x 1 float!, y 2 float!, z 3 float!",
    "Player": """player_id 1 int32, hero_id 2 uint32, is_alive 3 bool, respawn_time 4 float, kills 5 uint32,
        deaths 6 uint32, team_id 8 uint32""",
    "Unit": """handle 1 uint32, unit_type 2 int32, name 3 string, team_id 4 uint32, level 5 uint32, location 6 Vector,
        is_alive 7 bool, player_id 8 int32, facing 11 int32, health 20 int32, health_max 21 int32, mana 25 int32,
        mana_max 26 int32, anim_activity 35 int32, attack_damage 43 int32, attack_range 44 int32,
        attack_target_handle 49 uint32, is_attack_immune 70 bool, is_invulnerable 78 bool, abilities 90 Ability*,
        incoming_tracking_projectiles 93 Projectile*, is_illusion 111 bool, xp_needed_to_level 120 uint32,
        ability_points 121 uint32, last_hits 124 uint32, denies 125 uint32""",
    "Ability": """ability_id 2 uint32, slot 3 uint32, level 6 uint32, cooldown_remaining 12 float, is_activated 20 bool,
        is_in_ability_phase 22 bool, is_channeling 23 bool, is_fully_castable 25 bool""",
    "Projectile": "caster_handle 1 uint32, is_attack 8 bool",
    "Orders": "dota_time 1 float, actions 2 Order*",
    "Order": """actionType 1 int32!, player 2 int32, actionDelay 10 int32, attackTarget 104 AttackTarget, cast 108 Cast,
        trainAbility 111 TrainAbility, moveDirectly 156 MoveToLocation""",
    "AttackTarget": "target 2 int32!, once 3 bool",
    "Cast": "abilitySlot 2 int32!",
    "TrainAbility": "ability 1 string!",
    "MoveToLocation": "location 2 Vector!",
}
_DEFAULTS = {
    "GameConfig.host_timescale": "1",
    "GameConfig.game_mode": "11",
    "Orders.dota_time": "-100",
    "Order.player": "-1",
}


def _build() -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    labels = {"!": kinds.LABEL_REQUIRED, "*": kinds.LABEL_REPEATED}
    file = descriptor_pb2.FileDescriptorProto(name="sparring_dota.proto", syntax="proto2")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for name, number, marked in (entry.split() for entry in fields.split(",") if entry):
            field = declared.field.add(
                name=name, number=int(number), label=labels.get(marked[-1], kinds.LABEL_OPTIONAL)
            )
            kind = marked.rstrip("!*")
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if f"{message}.{name}" in _DEFAULTS:
                field.default_value = _DEFAULTS[f"{message}.{name}"]
    pool = descriptor_pool.DescriptorPool()  # a private pool, so that dotaservice's stubs can be imported too
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _MESSAGES}


Message = Any
_CLASSES = _build()
GameConfig, InitialObservation = _CLASSES["GameConfig"], _CLASSES["InitialObservation"]
ObserveConfig, Observation = _CLASSES["ObserveConfig"], _CLASSES["Observation"]
Actions, Empty, WorldState = _CLASSES["Actions"], _CLASSES["Empty"], _CLASSES["WorldState"]

# Each method's request and reply.
METHODS = {"reset": (GameConfig, InitialObservation), "observe": (ObserveConfig, Observation), "act": (Actions, Empty)}
