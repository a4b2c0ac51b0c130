"""Walking, attacks, projectiles, deaths and experience."""

from sparring.compiling import Record, roll, rule
from sparring.games.dota.simulator import constants
from sparring.games.dota.simulator.constants import DAMAGE_SHARES, HERO, RESPAWN_S, STATS, TOWER
from sparring.games.dota.simulator.state import NOBODY, SHOTS, MatchState, distance, full_reach, length
from sparring.games.dota.world import ATTACKING, DEATHS_TO_LOSE, IDLE, MAX_LEVEL, TICKS_PER_S, WALKING, XP_FOR_LEVEL


@rule
def face(body: Record, x: float, y: float) -> float:
    """Turns the body towards a point, and returns the distance to it."""
    gap = length(x - body.x, y - body.y)
    if gap > 1e-6:
        body.ahead_x, body.ahead_y = (x - body.x) / gap, (y - body.y) / gap
    return gap


@rule
def walk(body: Record, x: float, y: float) -> bool:
    """Walks for one tick. Returns True on arrival."""
    gap, pace = face(body, x, y), STATS[body.unit_type].speed / TICKS_PER_S
    body.x += body.ahead_x * min(pace, gap)
    body.y += body.ahead_y * min(pace, gap)
    body.activity = WALKING
    return gap <= pace


@rule
def set_target(body: Record, target: int) -> None:
    """A change of target cancels a swing, at no cost."""
    if body.target != target:
        body.target, body.swinging = target, False


@rule
def play_attack(state: MatchState, index: int) -> bool:
    """Plays one tick of approaching the target, winding up and striking. Returns True when the attack is released."""
    body, tick = state.bodies[index], state.match.tick
    target = state.bodies[body.target]
    if not body.swinging and distance(body, target) > full_reach(body, target):
        walk(body, target.x, target.y)
        return False
    body.activity = ATTACKING
    if not body.swinging and tick >= body.ready_at:
        body.swinging, body.strikes_at = True, tick + body.windup
        face(body, target.x, target.y)
    if not body.swinging or tick < body.strikes_at:
        return False
    body.swinging, body.ready_at = False, tick + body.period - body.windup
    stats = STATS[body.unit_type]
    damage = damage_dealt(body, target, body.damage + stats.spread * (2 * roll(state.match) - 1))
    if stats.shot_speed == 0 or state.match.shots == SHOTS:
        apply_damage(state, body.target, damage, index)
        return True
    shot = state.shots[state.match.shots]
    shot.x, shot.y, shot.speed, shot.damage = body.x, body.y, stats.shot_speed / TICKS_PER_S, damage
    shot.target, shot.shooter, shot.serial = body.target, index, body.serial
    state.match.shots += 1
    return True


@rule
def damage_dealt(body: Record, target: Record, damage: float) -> float:
    return damage * DAMAGE_SHARES[body.unit_type, target.unit_type] / (1 + constants.ARMOUR_FACTOR * target.armour)


@rule
def move_shots(state: MatchState) -> None:
    kept = 0
    for number in range(state.match.shots):
        shot = state.shots[number]
        if shot.target == NOBODY:
            continue
        target = state.bodies[shot.target]
        gap = distance(shot, target)
        if gap <= shot.speed:
            apply_damage(state, shot.target, shot.damage, shot.shooter)
            continue
        shot.x += (target.x - shot.x) * shot.speed / gap
        shot.y += (target.y - shot.y) * shot.speed / gap
        state.shots[kept] = shot
        kept += 1
    state.match.shots = kept


@rule
def apply_damage(state: MatchState, index: int, damage: float, attacker: int) -> None:
    body, match = state.bodies[index], state.match
    if body.unit_type == HERO and attacker == 1 - index:
        state.heroes[index].hurt_at = match.tick
    body.health -= damage
    if body.health >= 1:
        return
    body.health, body.alive, body.activity = 0.0, False, IDLE
    body.target, body.swinging = NOBODY, False
    for other in state.bodies[: match.bodies]:
        if other.target == index:
            other.target, other.swinging = NOBODY, False
    for shot in state.shots[: match.shots]:
        if shot.target == index:
            shot.target = NOBODY
    lost = body.unit_type == TOWER
    if body.unit_type == HERO:
        _on_hero_death(state, index)
        lost = state.heroes[index].deaths >= DEATHS_TO_LOSE
    elif body.unit_type != TOWER:
        _on_creep_death(state, body, attacker)
    if lost and match.winner == NOBODY:
        match.winner = 1 - body.team


@rule
def _on_hero_death(state: MatchState, team: int) -> None:
    hero, level, tick = state.heroes[team], state.bodies[team].level, state.match.tick
    listed = min(level, len(RESPAWN_S) - 1)
    hero.deaths += 1
    hero.respawns_at = tick + (RESPAWN_S[listed] + 2 * (level - listed)) * TICKS_PER_S
    credited = tick - hero.hurt_at <= constants.KILL_CREDIT_TICKS
    state.heroes[1 - team].kills += credited
    if credited or distance(state.bodies[0], state.bodies[1]) <= constants.XP_REACH:
        _gain_xp(state, 1 - team, constants.KILL_XP + constants.KILL_XP_PER_LEVEL * level)


@rule
def _on_creep_death(state: MatchState, creep: Record, attacker: int) -> None:
    denied = attacker == creep.team  # a hero's index is its team
    state.heroes[creep.team].denies += denied
    state.heroes[1 - creep.team].last_hits += attacker == 1 - creep.team
    for team in range(2):
        if (denied or team != creep.team) and distance(state.bodies[team], creep) <= constants.XP_REACH:
            _gain_xp(state, team, int(STATS[creep.unit_type].xp * (constants.DENIED_XP if denied else 1.0)))


@rule
def _gain_xp(state: MatchState, team: int, xp: int) -> None:
    hero, body = state.heroes[team], state.bodies[team]
    if body.alive:
        hero.xp = min(hero.xp + xp, XP_FOR_LEVEL[MAX_LEVEL])
        while body.level < MAX_LEVEL and hero.xp >= XP_FOR_LEVEL[body.level + 1]:
            level_up(body, hero)


@rule
def level_up(body: Record, hero: Record) -> None:
    """Health and mana keep their fraction of the maximum."""
    strength = constants.STRENGTH[0] + constants.STRENGTH[1] * body.level
    agility = constants.AGILITY[0] + constants.AGILITY[1] * body.level
    intelligence = constants.INTELLIGENCE[0] + constants.INTELLIGENCE[1] * body.level
    health_max, mana_max = 200.0 + 20 * int(strength), 75.0 + 12 * int(intelligence)
    body.health, body.health_max = body.health / body.health_max * health_max, health_max
    hero.mana, hero.mana_max = hero.mana / hero.mana_max * mana_max, mana_max
    body.damage, body.armour = 18.0 + int(agility), agility / 6
    ticks = TICKS_PER_S / (1 + agility / 100)
    body.period, body.windup = int(1.7 * ticks + 0.5), int(STATS[HERO].windup_s * ticks + 0.5)
    body.level += 1
    hero.points += 1
