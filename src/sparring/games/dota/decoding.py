"""Decodes a world state into one team's `World`, and rejects corrupt states."""

import math

import numpy as np

from sparring.games.dota.protocol import TEAM_IDS, TEAM_SIZE, Message, UnitType
from sparring.games.dota.world import MAX_LEVEL, OWN, RAZES, SKILL_IDS, UNIT, Group, World, total_xp

MAX_UNITS = 2000  # a 5v5 game has about 100
_MAX_COORDINATE = 1e5  # the map ends near 8,300
_MAX_VALUE = 30_000
_CAST_DISTANCE = 1000  # the far raze reaches 950


class MatchFault(Exception):
    """The match cannot continue. The message gives the reason, for the log."""


def read_world(state: Message, team: int, player_id: int) -> World:
    """The state may omit a dead hero, a respawning hero or a fallen tower, or list it as not alive."""
    if not abs(state.dota_time) < _MAX_COORDINATE:
        raise MatchFault(f"a state is corrupt: its time is {state.dota_time}")
    if len(state.units) > MAX_UNITS:
        raise MatchFault(f"a state has {len(state.units):,} units, over the limit of {MAX_UNITS:,}")
    player = next((player for player in state.players if player.player_id == player_id), None)
    real = [unit for unit in state.units if not unit.is_illusion]  # an illusion has its hero's type and player
    hero = next((unit for unit in real if unit.unit_type == UnitType.HERO and unit.player_id == player_id), None)
    if player is None or (hero is None and player.is_alive and not player.deaths):
        raise MatchFault(f"the hero of player {player_id} is missing from the state at {state.dota_time:.1f} s")

    shooters = _shooters_of(hero) if hero else []
    hero_handle = hero.handle if hero else None
    others = [(unit, group) for unit in real if unit.is_alive and (group := _group_of(unit, TEAM_IDS[team]))]
    others.sort(key=lambda entry: entry[0].unit_type != UnitType.CREEP_HERO)
    units = np.zeros(1 + len(others), UNIT)
    if hero:
        units[0] = _read_unit(hero, Group.SELF if hero.is_alive else Group.UNSEEN, hero_handle, shooters)
    for row, (unit, group) in enumerate(others, start=1):
        units[row] = _read_unit(unit, group, hero_handle, shooters)

    own = np.zeros(1, OWN)
    own["time"], own["team"] = state.dota_time, team
    own["kills"], own["deaths"] = player.kills, player.deaths
    own["enemy_deaths"] = sum(other.deaths for other in state.players if _are_enemies(player, other))
    own["respawning"] = hero is None and player.is_alive
    own["tower_health"] = units["health"][units["group"] == Group.ALLIED_TOWER].max(initial=0)
    own["attacked_s"] = state.dota_time if hero and _attacks_enemy_hero(units) else -np.inf
    if hero:
        _read_hero(hero, own[0])
    return World(own, units[None])


def _are_enemies(player: Message, other: Message) -> bool:
    if player.team_id:
        return other.team_id != player.team_id
    return other.player_id // TEAM_SIZE != player.player_id // TEAM_SIZE  # older Dota has no team ids


def _attacks_enemy_hero(units: np.ndarray) -> bool:
    hero, enemies = units[0], units[units["group"] == Group.ENEMY_HEROES]
    near = np.hypot(enemies["x"] - hero["x"], enemies["y"] - hero["y"]) < _CAST_DISTANCE
    return bool((enemies["shot_by_self"] | near & hero["casting"]).any())


def _group_of(unit: Message, team_id: int) -> Group:
    allied = unit.team_id == team_id
    if unit.unit_type == UnitType.HERO:
        return Group.UNSEEN if allied else Group.ENEMY_HEROES
    if unit.unit_type in (UnitType.CREEP_HERO, UnitType.LANE_CREEP):
        return Group.ALLIED_CREEPS if allied else Group.ENEMY_CREEPS
    # A name that is not UTF-8 arrives as bytes.
    if unit.unit_type == UnitType.TOWER and isinstance(unit.name, str) and unit.name.endswith("1_mid"):
        return Group.ALLIED_TOWER if allied else Group.ENEMY_TOWER
    return Group.UNSEEN


def _shooters_of(unit: Message) -> list[int]:
    return [shot.caster_handle for shot in unit.incoming_tracking_projectiles if shot.is_attack]


def _read_unit(unit: Message, group: Group, hero_handle: int | None, hero_shooters: list[int]) -> tuple:
    """Returns the fields of `UNIT`, in order."""
    position, shooters = unit.location, _shooters_of(unit)
    values = (unit.health, unit.health_max, unit.mana, unit.mana_max, unit.attack_damage, unit.attack_range)
    counts = (unit.anim_activity, unit.level, len(shooters))
    if not math.hypot(position.x, position.y, position.z) < _MAX_COORDINATE:
        raise MatchFault(f"a state is corrupt: unit {unit.handle} is at {position.x}, {position.y}, {position.z}")
    if unit.health_max < 1 or unit.handle >= 2**31 or max(map(abs, values + counts)) > _MAX_VALUE:
        raise MatchFault(f"a state is corrupt: unit {unit.handle} has impossible values")
    return (
        unit.handle,
        unit.attack_target_handle,
        *(position.x, position.y, position.z),
        *values,
        unit.facing % 360,
        *counts,
        group,
        unit.is_invulnerable or unit.is_attack_immune,
        any(ability.is_in_ability_phase or ability.is_channeling for ability in unit.abilities),
        unit.handle in hero_shooters,
        hero_handle in shooters,
    )


def _read_hero(hero: Message, own: np.void) -> None:
    if not 1 <= hero.level <= MAX_LEVEL:
        raise MatchFault(f"a state is corrupt: the hero is at level {hero.level}")
    xp = total_xp(hero.level, hero.xp_needed_to_level)
    if max(abs(xp), hero.last_hits, hero.denies) > _MAX_VALUE:
        raise MatchFault("a state is corrupt: the hero has impossible experience, last hits or denies")
    own["alive"], own["placed"], own["xp"] = hero.is_alive, True, xp
    own["last_hits"], own["denies"], own["points"] = hero.last_hits, hero.denies, min(hero.ability_points, MAX_LEVEL)
    for ability in hero.abilities:
        if ability.ability_id in SKILL_IDS:
            own["skills"][SKILL_IDS.index(ability.ability_id)] = min(ability.level, 4)
        if ability.slot < RAZES:
            usable = ability.is_activated and ability.is_fully_castable
            own["ready"][ability.slot] = usable and ability.level > 0 and ability.cooldown_remaining == 0
