"""The simulator's rules, against values worked out by hand, and seen as a client sees them."""

import itertools

import numpy as np
import pytest

from sparring.games.starcraft import Flag
from sparring.games.starcraft.commands import Result, UnitCommandType
from sparring.games.starcraft.simulator.game import SimulatedGame
from tests.games.starcraft.driving import DRAGOON, MARINE, WRAITH, ZEALOT, ZERGLING

ATTACK, MOVE, HOLD = UnitCommandType.ATTACK_UNIT, UnitCommandType.MOVE, UnitCommandType.HOLD_POSITION


class Battle:
    """Units are (player, type, x, y), and their ids count from 0."""

    def __init__(self, *units):
        self.game, self.players = SimulatedGame(itertools.count()), [unit[0] for unit in units]
        assert [self.game.spawn(*unit) for unit in units] == [Result.DONE] * len(units)

    def order(self, unit, kind, *args, protected=False):
        return self.game.command(self.players[unit], (unit, kind, *args), protected=protected, delay=2)

    def play(self, frames=1):
        for _ in range(frames):
            self.game.play_frame()
        return {unit.id: unit for units in self.game.to_frame().units.values() for unit in units}

    def shots(self, unit, frames):
        """The frame of each of its shots, and all units after it."""
        snapshots = [(frame, self.play()) for frame in range(frames)]
        return [(frame, units) for frame, units in snapshots if units[unit].flags & Flag.STARTING_ATTACK]


@pytest.mark.parametrize(
    ("attacker", "target", "shots", "health", "shield"),
    [
        (MARINE, MARINE, 2, 28, 0),
        (WRAITH, WRAITH, 2, 80, 0),  # 20 explosive against large
        (WRAITH, MARINE, 2, 24, 0),
        (DRAGOON, MARINE, 2, 20, 0),  # 20 explosive against small is 10
        (DRAGOON, ZEALOT, 1, 100, 40),  # shields take it in full
        (ZEALOT, DRAGOON, 1, 100, 64),  # 2 * 8, and armour does not guard shields
        (ZEALOT, MARINE, 1, 24, 0),
        (ZERGLING, MARINE, 3, 25, 0),
    ],
)
def test_damage(attacker, target, shots, health, shield):
    battle = Battle((0, attacker, 500, 500), (0, target, 540, 500))  # a friend does not fire back
    battle.order(0, ATTACK, 1)
    victim = battle.shots(0, 45)[shots - 1][1][1]
    assert (victim.health, victim.shield) == (health, shield)


@pytest.mark.parametrize(("attacker", "target", "loss"), [(DRAGOON, ZEALOT, (20 - 1) / 2), (ZEALOT, DRAGOON, 2 * 7)])
def test_armour_comes_off_each_hit_before_size_scales_it(attacker, target, loss):
    battle = Battle((0, attacker, 500, 500), (0, target, 540, 500))
    battle.game._units["shield"][1] = 0
    battle.order(0, ATTACK, 1)
    battle.play(10)
    assert battle.game._units["health"][1] == 100 - loss


def test_shields_and_zerg_recover_and_terrans_do_not():
    battle = Battle((0, ZEALOT, 100, 100), (0, ZERGLING, 200, 100), (0, MARINE, 300, 100))
    battle.game._units["shield"][0], battle.game._units["health"][:3] = 0, 10
    assert [(unit.health, unit.shield) for unit in battle.play(256).values()] == [(10, 7), (14, 0), (10, 0)]


@pytest.mark.parametrize(
    ("attacker", "target", "cooldown"),
    [(MARINE, ZEALOT, 15), (WRAITH, WRAITH, 22), (WRAITH, ZEALOT, 30), (ZERGLING, ZEALOT, 8), (ZEALOT, DRAGOON, 22)],
)
def test_a_cooldown_varies_from_one_less_to_two_more(attacker, target, cooldown):
    battle = Battle((0, attacker, 500, 500), (0, target, 530, 500))
    battle.game._units["health"][1] = 1e6
    battle.order(0, ATTACK, 1)
    frames = [frame for frame, _ in battle.shots(0, 20 * cooldown)]
    assert set(np.diff(frames)) == set(range(cooldown - 1, cooldown + 3))


@pytest.mark.parametrize(("kind", "speed"), [(MARINE, 4), (WRAITH, 6.67), (ZERGLING, 5.49), (ZEALOT, 4), (DRAGOON, 5)])
def test_a_move_begins_after_the_lag_and_ends_at_its_goal(kind, speed):
    battle = Battle((0, kind, 400, 400))
    battle.order(0, MOVE, -1, 100, 50)
    assert battle.play(2)[0].pixel_x == 400
    assert battle.play(20)[0].pixel_x == round(400 + 20 * speed)
    arrived = battle.play(100)[0]
    assert (arrived.pixel_x, arrived.x, arrived.y, bool(arrived.flags & Flag.IDLE)) == (800, 100, 50, True)


@pytest.mark.parametrize(
    ("kind", "distance", "engages"),
    [(MARINE, 17 + 128, True), (MARINE, 17 + 129, False), (ZEALOT, 23 + 96, True), (ZEALOT, 23 + 97, False)],
)
def test_an_idle_unit_engages_within_its_range_between_the_boxes(kind, distance, engages):
    units = Battle((0, kind, 500, 500), (1, kind, 500 + distance, 500)).play(20)
    assert [unit.health + unit.shield < unit.max_health + unit.max_shield for unit in units.values()] == [engages] * 2


def test_a_ground_weapon_cannot_hit_what_flies():
    battle = Battle((0, ZEALOT, 500, 500), (1, WRAITH, 500, 500))
    assert battle.order(0, ATTACK, 1) > Result.BWAPI_ERROR
    zealot, wraith = battle.play(20).values()
    assert (zealot.shield, wraith.health, wraith.pixel_x) == (53, 120, 500)  # 60 - 8, and a little regained


def test_a_unit_walks_round_a_wall_and_never_overlaps_it():
    battle = Battle((0, MARINE, 400, 500), *[(0, DRAGOON, 500, y) for y in range(436, 565, 32)])
    battle.order(0, MOVE, -1, 75, 62)
    for _ in range(150):
        marine, *wall = battle.play().values()
        assert all(abs(marine.pixel_x - one.pixel_x) >= 24 or abs(marine.pixel_y - one.pixel_y) >= 26 for one in wall)
    assert (marine.x, marine.y) == (75, 62)


def test_units_spawned_on_one_spot_are_spread_out():
    units = Battle(*[(0, MARINE, 5, 100)] * 20).play().values()
    assert min(unit.pixel_x for unit in units) > 8
    assert all(
        abs(a.pixel_x - b.pixel_x) >= 17 or abs(a.pixel_y - b.pixel_y) >= 20
        for a, b in itertools.combinations(units, 2)
    )


def test_shots_of_one_frame_land_together():
    battle = Battle((0, MARINE, 500, 500), (1, MARINE, 600, 500))
    battle.game._units["health"][:2] = 6
    assert battle.play(10) == {}
    assert battle.game.take_deaths() == [0, 1]


def test_a_protected_command_does_not_repeat_or_interrupt_an_attack():
    battle = Battle((0, MARINE, 500, 500), (0, ZEALOT, 600, 500), (0, ZEALOT, 600, 540))
    assert battle.order(0, ATTACK, 1, protected=True) == Result.DONE
    assert battle.play(5)[0].flags & Flag.ATTACK_FRAME
    assert battle.order(0, ATTACK, 2, protected=True) == Result.PROTECTED
    assert not battle.play(7)[0].flags & Flag.ATTACK_FRAME
    assert battle.order(0, ATTACK, 1, protected=True) == Result.PROTECTED
    assert battle.order(0, ATTACK, 2, protected=True) == Result.DONE


@pytest.mark.parametrize(("kind", "fights"), [(MOVE, False), (UnitCommandType.ATTACK_MOVE, True)])
def test_only_an_attack_move_fights_on_its_way(kind, fights):
    battle = Battle((0, WRAITH, 200, 400), (1, ZERGLING, 600, 400))
    battle.order(0, kind, -1, 125, 50)
    units = battle.play(350)
    assert (units[0].x, 1 not in units) == (125, fights)


def test_holding_and_patrolling():
    battle = Battle((0, ZEALOT, 500, 500), (1, MARINE, 600, 500), (0, WRAITH, 80, 80))
    battle.order(0, HOLD)
    battle.order(2, UnitCommandType.PATROL, -1, 30, 10)
    held = battle.play(3)[0].pixel_x
    snapshots = [battle.play() for _ in range(100)]
    assert {units[0].pixel_x for units in snapshots} == {held}
    ends = [x for x, _ in itertools.groupby(units[2].pixel_x for units in snapshots) if x in (80, 240)]
    assert ends[:3] == [240, 80, 240]


def test_a_spawned_unit_has_the_fields_that_the_library_gives_it(expected):
    sample = expected["connections"]["micro"][2]["frame"]["units"]
    for wanted in [unit for units in sample.values() for unit in units if unit["type"] != 101]:
        (unit,) = Battle((wanted["playerId"], wanted["type"], wanted["pixel_x"], wanted["pixel_y"])).play(7).values()
        ours = unit._asdict() | {
            "id": wanted["id"],
            "orders": [list(unit.orders[0][1:])],
            "command": list(unit.command),
        }
        assert ours == wanted | {"orders": [wanted["orders"][0][1:]]}
