"""Encodes a simulated match as protocol messages, and decodes the protocol's orders."""

import math

import numpy as np

from sparring.compiling import Record
from sparring.games.dota.protocol import TEAM_IDS, TEAM_SIZE, HeroId, Message, OrderType, UnitType, WorldState
from sparring.games.dota.simulator import constants
from sparring.games.dota.simulator.engine import Engine
from sparring.games.dota.simulator.state import NOBODY, handle_of
from sparring.games.dota.simulator.visibility import facing_of
from sparring.games.dota.world import (
    IDLE,
    MAX_LEVEL,
    RAZES,
    SKILL_IDS,
    SKILLS,
    TICKS_PER_S,
    XP_FOR_LEVEL,
    Kind,
    no_orders,
)

_BEFORE_CREEPS, _IN_PROGRESS = 4, 5  # values of `game_state`
_SIDES = ("goodguys", "badguys")
_NAMES = ("hero_nevermore", "creep_{}_melee", "creep_{}_ranged", "{}_siege", "{}_tower1_mid", "{}_tower2_mid")
_TYPES = (UnitType.HERO, *[UnitType.LANE_CREEP] * 3, UnitType.TOWER, UnitType.TOWER)
_SKILL_NAMES = {name: skill for skill, name in enumerate(SKILLS)} | {f"nevermore_shadowraze{n}": 0 for n in (2, 3)}
_FIRST_SNIPER_SERIAL = 1 << 20


def world_state(engine: Engine, slot: int, team: int) -> Message:
    """Returns the state that `team` sees. As in the game, it omits the targets of the other team's units."""
    match, heroes = engine.matches[slot], engine.heroes[slot]
    tick, bodies = int(match["tick"]), engine.bodies[slot, : match["bodies"]]
    shots = engine.shots[slot, : match["shots"]]
    state = WorldState(
        team_id=TEAM_IDS[team],
        game_time=(tick - constants.FIRST_TICK) / TICKS_PER_S,
        dota_time=tick / TICKS_PER_S,
        game_state=_BEFORE_CREEPS if tick < 0 else _IN_PROGRESS,
    )
    for player_id in range(2 * TEAM_SIZE):
        side, pick = divmod(player_id, TEAM_SIZE)
        player = state.players.add(player_id=player_id, team_id=TEAM_IDS[side], hero_id=HeroId.SNIPER, is_alive=True)
        if not pick:
            player.hero_id, player.is_alive = HeroId.NEVERMORE, bool(bodies[side]["alive"])
            player.kills, player.deaths = heroes[side]["kills"], heroes[side]["deaths"]
            player.respawn_time = 0 if player.is_alive else (heroes[side]["respawns_at"] - tick) / TICKS_PER_S
    for index, body in enumerate(bodies):
        if index == team or (body["alive"] and (body["team"] == team or body["seen"])):
            unit = _add_unit(state, body, team, tick)
            if body["team"] == team and body["target"] != NOBODY:
                unit.attack_target_handle = handle_of(bodies[body["target"]]["serial"], team)
            for serial in shots["serial"][shots["target"] == index].tolist():
                unit.incoming_tracking_projectiles.add(caster_handle=handle_of(serial, team), is_attack=True)
            if body["unit_type"] == constants.HERO:
                _add_hero(unit, heroes[index], index, tick)
    _add_snipers(state, team)
    return state


def read_orders(actions: Message, player_id: int) -> np.ndarray:
    """[1] ORDER. Only the last move, attack or cast counts, and the last ability to train."""
    orders = no_orders(1)
    for action in actions:
        kind, goal = action.actionType, action.moveDirectly.location
        if action.player != player_id:
            continue
        if kind == OrderType.MOVE_DIRECTLY and math.isfinite(goal.x + goal.y):
            orders["kind"], orders["x"], orders["y"] = Kind.MOVE, goal.x, goal.y
        elif kind == OrderType.ATTACK_TARGET and action.attackTarget.target > 0:
            orders["kind"], orders["target"] = Kind.ATTACK, action.attackTarget.target
            orders["once"] = action.attackTarget.once
        elif kind == OrderType.CAST_NO_TARGET and 0 <= action.cast.abilitySlot < RAZES:
            orders["kind"], orders["slot"] = Kind.CAST, action.cast.abilitySlot
        elif kind == OrderType.TRAIN_ABILITY and action.trainAbility.ability in _SKILL_NAMES:
            orders["skill"] = _SKILL_NAMES[action.trainAbility.ability]
    return orders


def _add_unit(state: Message, body: Record, viewer: int, tick: int) -> Message:
    unit_type, team = int(body["unit_type"]), int(body["team"])
    return state.units.add(
        handle=handle_of(body["serial"], viewer),
        unit_type=_TYPES[unit_type],
        name="npc_dota_" + _NAMES[unit_type].format(_SIDES[team]),
        team_id=TEAM_IDS[team],
        level=body["level"],
        location={"x": body["x"], "y": body["y"], "z": constants.GROUND},
        is_alive=bool(body["alive"]),
        player_id=-1,
        facing=facing_of(body["ahead_x"], body["ahead_y"]),
        health=int(body["health"]),
        health_max=int(body["health_max"]),
        anim_activity=body["activity"],
        attack_damage=int(body["damage"]),
        attack_range=int(constants.STATS[unit_type]["reach"]),
        is_invulnerable=unit_type == constants.TOWER_2 or (unit_type == constants.TOWER and tick < 0),
    )


def _add_hero(unit: Message, hero: Record, team: int, tick: int) -> None:
    unit.player_id, unit.mana, unit.mana_max = team * TEAM_SIZE, int(hero["mana"]), int(hero["mana_max"])
    unit.xp_needed_to_level = XP_FOR_LEVEL[min(unit.level + 1, MAX_LEVEL)] - hero["xp"]
    unit.ability_points, unit.last_hits, unit.denies = hero["points"], hero["last_hits"], hero["denies"]
    for raze in range(RAZES):
        cooldown_s, level = max(hero["razes_ready_at"][raze] - tick, 0) / TICKS_PER_S, hero["skills"][0]
        unit.abilities.add(
            ability_id=SKILL_IDS[0] + raze,
            slot=raze,
            level=level,
            cooldown_remaining=cooldown_s,
            is_activated=True,
            is_in_ability_phase=bool(hero["order"] == Kind.CAST and hero["raze"] == raze),
            is_fully_castable=bool(level and not cooldown_s and hero["mana"] >= constants.RAZE_MANA),
        )
    for skill in range(1, len(SKILLS)):
        unit.abilities.add(ability_id=SKILL_IDS[skill], slot=RAZES - 1 + skill, level=hero["skills"][skill])


def _add_snipers(state: Message, team: int) -> None:
    """Adds the idle heroes that fill a team. They take no part in the rules, and the other team never sees them."""
    x, y = constants.FOUNTAINS[team]
    for player_id in range(team * TEAM_SIZE + 1, (team + 1) * TEAM_SIZE):
        state.units.add(
            handle=handle_of(_FIRST_SNIPER_SERIAL + player_id, team),
            unit_type=UnitType.HERO,
            name="npc_dota_hero_sniper",
            team_id=TEAM_IDS[team],
            level=1,
            location={"x": x, "y": y, "z": constants.GROUND},
            is_alive=True,
            player_id=player_id,
            health=520,
            health_max=520,
            anim_activity=IDLE,
            xp_needed_to_level=XP_FOR_LEVEL[2],
        )
