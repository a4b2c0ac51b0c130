import numpy as np
import pytest

from sparring.games.doom.actions import head_tables
from sparring.games.doom.engine_pool import CoreScheduler
from sparring.games.doom.observation import COLUMN, OBSERVED, Resizer, observe
from sparring.games.doom.rewards import TERM, ranks_of, reward_terms, wins_of


def variables(**values):
    row = np.zeros((1, 1, len(COLUMN)), np.float32)
    for name, value in values.items():
        row[..., COLUMN[name]] = value
    return row


def terms(before, after, frags=0):
    row = reward_terms(variables(**before), variables(**after), np.array([[frags]]), 4)[0, 0]
    return {name: row[index] for name, index in TERM.items() if row[index]}


def test_terms_are_changes_in_the_engines_counts():
    before = {"HEALTH": 50, "HITCOUNT": 7, "DAMAGECOUNT": 100, "AMMO2": 20, "AMMO4": 20, "ARMOR": 10}
    after = {"HEALTH": 75, "HITCOUNT": 9, "DAMAGECOUNT": 125, "AMMO2": 18, "AMMO4": 18, "AMMO3": 8, "WEAPON3": 1}
    assert terms(before, after, 1) == {
        **{"frag": 1, "hit": 2, "damage": 25},
        **{"item": 1, "health": 25, "weapon": 1, "ammo": 8, "ammo_spent": 2},  # slots 2 and 4 hold the same bullets
    }


def test_dying_and_respawning_are_no_pickups():
    alive, dead = {"HEALTH": 10, "AMMO2": 50}, {"HEALTH": -999900, "DEAD": 1, "DEATHCOUNT": 1}
    assert terms(alive, dead, -1) == {"frag": -1, "death": 1}
    assert terms(dead, {"HEALTH": 100, "AMMO2": 50, "DEATHCOUNT": 1}) == {}
    assert terms(alive, {"HEALTH": 100, "DEATHCOUNT": 1}) == {"death": 1}  # both within one step


def test_aim_and_approach_go_by_the_living_agents():
    def seats(first_x):
        bot, corpse = (0, 0, 0, 0), (100, 20, 0, -5)
        places = [(first_x, 0, 22.5, 100), (400, 0, 90, 100), bot, corpse]
        names = ("POSITION_X", "POSITION_Y", "ANGLE", "HEALTH")
        return np.concatenate([variables(**dict(zip(names, place, strict=True))) for place in places], axis=1)

    walked, teleported = (reward_terms(seats(was), seats(50), np.zeros((1, 4)), 4)[0] for was in (20, -900))
    assert walked[:, TERM["aim"]] == pytest.approx([(1 - 22.5 / 45) ** 2, 0, 0, 0])
    assert walked[:, TERM["approach"]] == pytest.approx([0.3, 0, 0, 0])
    assert not teleported[:, TERM["approach"]].any()


def test_ranks_share_places_and_leave_out_absent_players():
    frags = np.array([[3, -1, 3, 0, np.nan]])
    assert ranks_of(frags)[0, :4].tolist() == [0, 3, 0, 2]
    assert wins_of(frags)[0, :4] == pytest.approx([2 / 3, -1, 2 / 3, -1 / 3])


def test_a_seat_sees_its_lead_over_the_best_other_player():
    seats = np.concatenate([variables(HEALTH=-999900), variables(HEALTH=80, HITCOUNT=6)], axis=1)
    seen = observe(seats, np.array([[5, 1, 3, np.nan]], np.float32), [COLUMN["HITCOUNT"]])[0]
    assert seen[:, 0].tolist() == [0, 80]
    assert seen[:, len(OBSERVED) :].tolist() == [[5 - 3, 0], [1 - 5, 6]]


def test_resizing_takes_the_nearest_pixels():
    screen, out = np.arange(6 * 8 * 3, dtype=np.uint8).reshape(6, 8, 3), np.zeros((2, 4, 3), np.uint8)
    Resizer([8, 6], 2, 4)(screen, out)
    assert np.array_equal(out, screen[::3, ::2])


def test_buttons_are_grouped_into_heads():
    tables = head_tables(["ATTACK", "MOVE_BACKWARD", "TURN_LEFT_RIGHT_DELTA", "MOVE_FORWARD"], [2, 5])
    assert {name: table.tolist() for name, table in tables.items()} == {
        "move": [[0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0]],
        "turn": [[0, 0, 0, 0], [0, 0, -5, 0], [0, 0, -2, 0], [0, 0, 2, 0], [0, 0, 5, 0]],
        "attack": [[0, 0, 0, 0], [1, 0, 0, 0]],
    }


def test_matches_on_a_core_take_turns_and_a_late_one_holds_up_no_other():
    scheduler = CoreScheduler()
    for core, slot in [(0, 1), (0, 2), (0, 3), (0, 4), (1, 5)]:
        scheduler.join(core, slot)
    assert (scheduler.next_slots(10), scheduler.next_slots(10)) == ([1, 5], [])
    scheduler.leave(0, 2)
    scheduler.leave(0, 1)
    assert (scheduler.next_slots(10), scheduler.next_slots(11), scheduler.next_slots(12)) == ([3], [4], [])
