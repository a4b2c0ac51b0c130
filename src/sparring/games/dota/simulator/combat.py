"""Walking, attacks, projectiles, deaths and experience."""

from sparring.compiling import Record, roll, rule
from sparring.games.dota.simulator import figures
from sparring.games.dota.simulator.figures import BREEDS, DAMAGE_SHARES, HERO, RESPAWN_S, TOWER
from sparring.games.dota.simulator.state import NOBODY, SHOTS, Lane, apart, full_reach, length
from sparring.games.dota.world import ATTACKING, DEATHS_TO_LOSE, IDLE, TICKS_PER_S, TOP_LEVEL, WALKING, XP_FOR_LEVEL


@rule
def face(body: Record, x: float, y: float) -> float:
    """Gives the distance."""
    distance = length(x - body.x, y - body.y)
    if distance > 1e-6:
        body.ahead_x, body.ahead_y = (x - body.x) / distance, (y - body.y) / distance
    return distance


@rule
def walk(body: Record, x: float, y: float) -> bool:
    """One tick's way. True on arrival."""
    distance, pace = face(body, x, y), BREEDS[body.breed].speed / TICKS_PER_S
    body.x += body.ahead_x * min(pace, distance)
    body.y += body.ahead_y * min(pace, distance)
    body.activity = WALKING
    return distance <= pace


@rule
def aim(body: Record, target: int) -> None:
    """A change of target cancels a swing, at no cost."""
    if body.target != target:
        body.target, body.swinging = target, False


@rule
def pursue(lane: Lane, place: int) -> bool:
    """One tick of closing in on the target, swinging and striking. True when the attack is let go."""
    body, tick = lane.bodies[place], lane.match.tick
    target = lane.bodies[body.target]
    if not body.swinging and apart(body, target) > full_reach(body, target):
        walk(body, target.x, target.y)
        return False
    body.activity = ATTACKING
    if not body.swinging and tick >= body.ready_at:
        body.swinging, body.strikes_at = True, tick + body.windup
        face(body, target.x, target.y)
    if not body.swinging or tick < body.strikes_at:
        return False
    body.swinging, body.ready_at = False, tick + body.period - body.windup
    breed = BREEDS[body.breed]
    damage = dealt(body, target, body.damage + breed.spread * (2 * roll(lane.match) - 1))
    if breed.shot_speed == 0 or lane.match.shots == SHOTS:
        hurt(lane, body.target, damage, place)
        return True
    shot = lane.shots[lane.match.shots]
    shot.x, shot.y, shot.speed, shot.damage = body.x, body.y, breed.shot_speed / TICKS_PER_S, damage
    shot.target, shot.shooter, shot.serial = body.target, place, body.serial
    lane.match.shots += 1
    return True


@rule
def dealt(body: Record, target: Record, damage: float) -> float:
    return damage * DAMAGE_SHARES[body.breed, target.breed] / (1 + figures.ARMOUR_FACTOR * target.armour)


@rule
def fly_shots(lane: Lane) -> None:
    kept = 0
    for number in range(lane.match.shots):
        shot = lane.shots[number]
        if shot.target == NOBODY:
            continue
        target = lane.bodies[shot.target]
        distance = apart(shot, target)
        if distance <= shot.speed:
            hurt(lane, shot.target, shot.damage, shot.shooter)
            continue
        shot.x += (target.x - shot.x) * shot.speed / distance
        shot.y += (target.y - shot.y) * shot.speed / distance
        lane.shots[kept] = shot
        kept += 1
    lane.match.shots = kept


@rule
def hurt(lane: Lane, place: int, damage: float, attacker: int) -> None:
    body, match = lane.bodies[place], lane.match
    if body.breed == HERO and attacker == 1 - place:
        lane.heroes[place].hurt_at = match.tick
    body.health -= damage
    if body.health >= 1:
        return
    body.health, body.alive, body.activity = 0.0, False, IDLE
    body.target, body.swinging = NOBODY, False
    for other in lane.bodies[: match.bodies]:
        if other.target == place:
            other.target, other.swinging = NOBODY, False
    for shot in lane.shots[: match.shots]:
        if shot.target == place:
            shot.target = NOBODY
    lost = body.breed == TOWER
    if body.breed == HERO:
        _bury_hero(lane, place)
        lost = lane.heroes[place].deaths >= DEATHS_TO_LOSE
    elif body.breed != TOWER:
        _bury_creep(lane, body, attacker)
    if lost and match.winner == NOBODY:
        match.winner = 1 - body.team


@rule
def _bury_hero(lane: Lane, team: int) -> None:
    hero, level, tick = lane.heroes[team], lane.bodies[team].level, lane.match.tick
    listed = min(level, len(RESPAWN_S) - 1)
    hero.deaths += 1
    hero.respawns_at = tick + (RESPAWN_S[listed] + 2 * (level - listed)) * TICKS_PER_S
    credited = tick - hero.hurt_at <= figures.KILL_CREDIT_TICKS
    lane.heroes[1 - team].kills += credited
    if credited or apart(lane.bodies[0], lane.bodies[1]) <= figures.XP_REACH:
        _earn(lane, 1 - team, figures.KILL_XP + figures.KILL_XP_A_LEVEL * level)


@rule
def _bury_creep(lane: Lane, creep: Record, attacker: int) -> None:
    denied = attacker == creep.team  # a hero's place is its team's number
    lane.heroes[creep.team].denies += denied
    lane.heroes[1 - creep.team].last_hits += attacker == 1 - creep.team
    for team in range(2):
        if (denied or team != creep.team) and apart(lane.bodies[team], creep) <= figures.XP_REACH:
            _earn(lane, team, int(BREEDS[creep.breed].xp * (figures.DENIED_XP if denied else 1.0)))


@rule
def _earn(lane: Lane, team: int, xp: int) -> None:
    hero, body = lane.heroes[team], lane.bodies[team]
    if body.alive:
        hero.xp = min(hero.xp + xp, XP_FOR_LEVEL[TOP_LEVEL])
        while body.level < TOP_LEVEL and hero.xp >= XP_FOR_LEVEL[body.level + 1]:
            level_up(body, hero)


@rule
def level_up(body: Record, hero: Record) -> None:
    """Health and mana keep their share of the maximum."""
    strength = figures.STRENGTH[0] + figures.STRENGTH[1] * body.level
    agility = figures.AGILITY[0] + figures.AGILITY[1] * body.level
    intelligence = figures.INTELLIGENCE[0] + figures.INTELLIGENCE[1] * body.level
    health_max, mana_max = 200.0 + 20 * int(strength), 75.0 + 12 * int(intelligence)
    body.health, body.health_max = body.health / body.health_max * health_max, health_max
    hero.mana, hero.mana_max = hero.mana / hero.mana_max * mana_max, mana_max
    body.damage, body.armour = 18.0 + int(agility), agility / 6
    ticks = TICKS_PER_S / (1 + agility / 100)
    body.period, body.windup = int(1.7 * ticks + 0.5), int(BREEDS[HERO].windup_s * ticks + 0.5)
    body.level += 1
    hero.points += 1
