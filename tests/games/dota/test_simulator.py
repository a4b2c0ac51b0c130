"""The simulator's rules, against values worked out by hand."""

import numpy as np
import pytest

import sparring
from sparring.games.dota.simulator.constants import MELEE, RANGED, SIEGE
from sparring.games.dota.simulator.creeps import spawn
from sparring.games.dota.simulator.encoding import world_state
from sparring.games.dota.simulator.engine import Engine
from sparring.games.dota.simulator.state import CREEPS, NOBODY, TOWERS, MatchState, handle_of
from sparring.games.dota.world import Control, Kind, no_orders
from tests.games.dota.driving import FIRST, IDLE, SCRIPTED, chosen, new_game, play_out, setups

OFF_LANE = (-3000, 3000)


class Scene:
    """One match, just after the first wave would have left, so that the next 29 s have no creeps."""

    def __init__(self, controls=(Control.AGENT, Control.AGENT), tick=15):
        self.engine = engine = Engine(1)
        engine.start(FIRST, FIRST, np.array([controls]))
        arrays = (engine.matches, engine.bodies, engine.heroes, engine.shots)
        self.match_state = MatchState(*(array.view(np.recarray)[0] for array in arrays))
        self.match, self.bodies, self.heroes, _ = self.match_state
        self.match.tick = tick
        self.radiant, self.dire = self.bodies[0], self.bodies[1]

    def put(self, index, x, y=0, origin=OFF_LANE):
        self.bodies[index].x, self.bodies[index].y = origin[0] + x, origin[1] + y
        self.play(0)

    def creep(self, unit_type, team, x, y=0, health=None, origin=OFF_LANE):
        index = self.match.bodies
        spawn(self.match_state, index, unit_type, team, 0, 0)
        self.bodies[index].health = health or self.bodies[index].health
        self.put(index, x, y, origin)
        return index

    def play(self, ticks, team=0, **order):
        orders = no_orders(1, 2)
        for key, value in order.items():
            orders[key][0, team] = value
        self.engine.advance(FIRST, orders, ticks)

    def attack(self, index, ticks, team=0, once=True):
        self.play(ticks, team, kind=Kind.ATTACK, target=handle_of(self.bodies[index].serial, team), once=once)

    def creeps(self, team):
        return [body for body in self.bodies[CREEPS : self.match.bodies] if body.alive and body.team == team]

    def state(self, team):
        return world_state(self.engine, 0, team)


@pytest.fixture
def duel():
    """The heroes stand 400 apart, far from any tower."""
    scene = Scene()
    scene.put(0, 0)
    scene.put(1, 400)
    return scene


def test_shadow_fiend_starts_with_the_stats_of_the_game():
    hero = Scene().state(0).units[0]
    assert (hero.health_max, hero.mana_max, hero.attack_damage, hero.attack_range) == (580, 291, 38, 500)
    assert (hero.location.x, hero.location.y, hero.xp_needed_to_level, hero.ability_points) == (-6700, -6700, 230, 1)


def test_waves_leave_every_30_s_and_the_first_meet_in_the_middle():
    scene = Scene(tick=-15)
    scene.play(14)
    assert not scene.creeps(0)
    scene.play(1 + 20 * 30)
    for team in range(2):
        assert sorted(creep.unit_type for creep in scene.creeps(team)) == [MELEE] * 3 + [RANGED]
        assert all(np.hypot(c.x + 540, c.y + 400) < 250 for c in scene.creeps(team) if c.unit_type == MELEE)
        assert any(creep.health < creep.health_max for creep in scene.creeps(team))
    for seconds, sieges in ((270, 0), (300, 1)):
        scene = Scene(tick=seconds * 30 - 1)
        scene.play(1)
        assert [creep.unit_type for creep in scene.creeps(1)].count(SIEGE) == sieges


def test_a_hero_walks_at_305_in_a_straight_line(duel):
    duel.play(30, kind=Kind.MOVE, x=-3000, y=4000)
    assert (duel.radiant.x, duel.radiant.y) == pytest.approx((-3000, 3305))
    duel.play(120)  # with no new order, the old one goes on
    assert duel.radiant.y == pytest.approx(4000)


def test_an_attack_winds_up_flies_and_is_cut_by_armour(duel):
    duel.attack(1, 21)  # 0.5 / 1.2 s to wind up is 13 ticks, and 400 units at 1200 a second 10 more
    assert duel.dire.health == 580
    assert [shot.caster_handle for shot in duel.state(1).units[1].incoming_tracking_projectiles] == [
        duel.state(1).units[0].handle
    ]
    duel.play(2)
    assert 35 / (1 + 0.05 * 20 / 6) <= 580 - duel.dire.health <= 41 / (1 + 0.05 * 20 / 6)
    lowest = duel.dire.health
    duel.play(90)
    assert duel.dire.health == pytest.approx(lowest + 3 * 1.75)  # it was told to attack once


def test_attacks_come_no_faster_than_the_period(duel):
    blows = []
    for tick in range(160):
        before = duel.dire.health
        duel.attack(1, 1)
        blows += [tick] * int(duel.dire.health < before)
    assert np.diff(blows).tolist() == [43] * 3  # 1.7 / 1.2 s


def test_moving_cancels_a_swing(duel):
    duel.attack(1, 10)
    duel.play(60, kind=Kind.MOVE, x=-3050, y=3000)
    assert duel.dire.health == 580


@pytest.mark.parametrize(("team", "last_hits", "denies", "xp"), [(1, 1, 0, [57, 0]), (0, 0, 1, [14, 14])])
def test_last_hits_and_denies(duel, team, last_hits, denies, xp):
    duel.attack(duel.creep(MELEE, team, 200, 100, health=20), 30)
    assert (duel.heroes[0].last_hits, duel.heroes[0].denies, duel.heroes.xp.tolist()) == (last_hits, denies, xp)


@pytest.mark.parametrize(("health", "target"), [(276, NOBODY), (275, CREEPS)])
def test_only_a_creep_at_half_health_can_be_denied(duel, health, target):
    duel.attack(duel.creep(MELEE, 0, 100, health=health), 0)
    assert duel.radiant.target == target


@pytest.mark.parametrize(("distance", "xp"), [(1450, 69), (1550, 0)])
def test_experience_reaches_1500(distance, xp):
    scene = Scene()
    scene.put(0, -distance)
    scene.creep(RANGED, 1, 0, health=5)
    scene.creep(MELEE, 0, 100)
    scene.play(30)
    assert (scene.heroes[0].xp, scene.heroes[0].last_hits, len(scene.creeps(1))) == (xp, 0, 0)


def test_a_level_raises_the_attributes_and_gives_a_point(duel):
    duel.heroes[0].xp = 200
    duel.attack(duel.creep(MELEE, 1, 200, health=5), 30)
    hero = duel.state(0).units[0]
    assert (hero.level, hero.xp_needed_to_level, hero.ability_points) == (2, 600 - 257, 2)
    assert (hero.health_max, hero.mana_max, hero.attack_damage) == (200 + 20 * 21, 75 + 12 * 20, 18 + 23)
    for _ in range(2):
        duel.play(0, skill=0)
    assert duel.heroes[0].skills.tolist() == [1, 0, 0, 0]  # a second level of the razes needs hero level 3


@pytest.mark.parametrize(("slot", "hits"), [(0, True), (1, True), (2, False)])
def test_razes_land_ahead_after_the_cast(duel, slot, hits):
    duel.radiant.ahead_x, duel.radiant.ahead_y = 1, 0
    duel.play(15, kind=Kind.CAST, slot=slot, skill=0)
    assert duel.dire.health == 580 and duel.state(0).units[0].abilities[slot].is_in_ability_phase
    duel.play(2)
    assert 580 - duel.dire.health == pytest.approx(90 * 0.75 * hits, abs=0.1)
    hero = duel.state(0).units[0]
    assert hero.mana == 291 - 90 and hero.abilities[slot].cooldown_remaining == 10
    assert [ability.is_fully_castable for ability in hero.abilities[:3]] == [other != slot for other in range(3)]


def test_a_raze_needs_a_level_and_mana(duel):
    duel.play(30, kind=Kind.CAST)
    assert duel.heroes[0].mana == 291
    duel.heroes[0].mana = 80
    duel.play(30, kind=Kind.CAST, skill=0)
    assert duel.heroes[0].mana == pytest.approx(81.4)


def test_creeps_prefer_creeps_but_turn_for_a_while_on_a_hero_who_attacks_a_hero(duel):
    allied, enemy = duel.creep(MELEE, 0, 200, 200), duel.creep(RANGED, 1, 0, 150)
    duel.play(6)
    assert duel.bodies[enemy].target == allied
    duel.attack(1, 60)
    assert duel.bodies[enemy].target == 0
    duel.play(45)
    assert duel.bodies[enemy].target == allied


def test_a_tower_shoots_creeps_first_and_defends_its_hero():
    scene, tower = Scene(), (656, 716)
    scene.put(0, -500, origin=tower)
    scene.put(1, -200, origin=tower)
    creep = scene.creep(MELEE, 0, 0, -600, origin=tower)
    scene.play(42)
    assert 100 / 1.1 - 1 <= 550 - scene.bodies[creep].health <= 120 / 1.1
    scene.attack(1, 1)
    assert scene.bodies[TOWERS + 1].target == 0


def test_the_fall_of_a_mid_tower_wins_but_none_can_fall_before_time_0():
    for tick, winner in ((-600, NOBODY), (15, 0)):
        scene = Scene(tick=tick)
        scene.bodies[TOWERS + 1].health = 40  # a siege creep deals at least 35 * 2.5 / 1.85
        scene.creep(SIEGE, 0, -700, origin=(656, 716))
        scene.play(60)
        assert scene.match.winner == winner


def test_a_hero_respawns_after_its_first_death_and_loses_at_its_second(duel):
    duel.dire.health = 5
    duel.attack(1, 23)
    players = duel.state(1).players
    assert (players[0].kills, players[5].deaths, players[5].is_alive, players[5].respawn_time) == (1, 1, False, 5)
    assert duel.heroes[0].xp == 130 and duel.match.winner == NOBODY
    duel.play(150)
    assert (duel.dire.alive, duel.dire.health, duel.dire.x, duel.dire.y) == (True, 580, 7100, 6376)
    duel.dire.health = 5
    duel.put(1, 400)
    duel.attack(1, 30)
    assert duel.match.winner == 0


def test_a_fountain_heals():
    scene = Scene()
    scene.radiant.health, scene.heroes[0].mana = 100, 0
    scene.play(30)
    assert (scene.radiant.health, scene.heroes[0].mana) == pytest.approx((100 + 29 + 1.75, 0.06 * 291 + 1.4))


def test_fog_hides_what_no_unit_sees_and_handles_differ(duel):
    def dire_handles(team):
        return [unit.handle for unit in duel.state(team).units if unit.player_id == 5]

    duel.put(1, 0, 1790)
    assert len(dire_handles(0)) == 1 and dire_handles(0) != dire_handles(1)
    duel.put(1, 0, 1810)
    duel.attack(1, 0)
    assert not dire_handles(0) and duel.radiant.target == NOBODY
    duel.creep(MELEE, 0, 0, 1810 - 740)
    assert dire_handles(0)


def test_the_bot_retreats_when_it_is_hurt_and_comes_back_healed():
    scene = Scene((Control.BOT, Control.IDLE))
    scene.put(0, -540, -400, origin=(0, 0))
    scene.radiant.health = 100
    scene.play(28 * 30)
    assert scene.radiant.x < -6500
    scene.play(45 * 30)
    assert scene.radiant.x > -2500 and scene.radiant.health > 400


def test_the_bot_last_hits_and_denies():
    game = new_game(4, time_limit_s=150)
    list(play_out(game, setups((SCRIPTED, SCRIPTED), range(4))))
    assert game.engine.heroes["last_hits"].mean() > 4 and game.engine.heroes["denies"].mean() > 2  # of 20 each


@pytest.mark.parametrize("observation", ["relative", "original"])
def test_agents_that_follow_the_bots_advice_play_legally_and_last_hit(observation):
    game = new_game(4, time_limit_s=150, wait_until_s=-10, observation=observation)

    def follow(step):
        advice, masks = game.advise(step.matches, step.acting)["default"], step.masks["default"]
        for head, kinds in (("kind", range(4)), ("target", [Kind.ATTACK]), ("ability", [Kind.CAST])):
            legal = np.take_along_axis(masks[head], advice[head][..., None], -1)[..., 0]
            assert legal[step.acting & np.isin(advice["kind"], kinds)].all()
        return advice

    list(play_out(game, setups(seeds=range(4)), follow))
    assert (game.engine.heroes["last_hits"].mean(0) > 2).all()  # random play makes about 0.4


@pytest.mark.parametrize(("observation", "asked"), [("relative", False), ("original", True)])
def test_improved_a_hero_that_is_casting_is_not_asked_for_an_order(observation, asked):
    steps = play_out(new_game(observation=observation), setups(), lambda step: chosen(kind=Kind.CAST))
    assert [next(steps).acting[0, 0] for _ in range(3)] == [True, asked, True]


def test_the_bot_beats_random_play():
    assert sparring.match("scripted", "random", game="dota", matches=20).score >= 0.9


def test_a_match_repeats_from_its_seed_whatever_is_played_beside_it():
    def ending(seeds):
        game = new_game(len(seeds), time_limit_s=60, wait_until_s=0)
        list(play_out(game, setups((SCRIPTED, IDLE), seeds)))
        return game.engine.bodies["health"][-1].tolist()

    assert ending([7]) == ending([1, 2, 7]) != ending([8])
