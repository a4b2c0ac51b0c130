import numpy as np
import pytest

from sparring.core.errors import GameError
from sparring.core.game import Status
from sparring.games.moba.actions import DIRECTIONS
from sparring.games.moba.rules import FIGHT_WEIGHTS, LANE_WEIGHTS
from sparring.games.registry import make_game
from tests.games.http.driving import setups
from tests.games.moba.driving import (
    HOLD,
    MINION,
    RETREAT,
    RIVAL,
    TOWER,
    at,
    at_random,
    damage,
    frame,
    hero,
    lane,
    match_of,
    moba_trainer,
    play_directly,
    unit,
)


def earned(match, weights=LANE_WEIGHTS):
    """[frames, heroes]"""
    return match.view.outcome.rewards @ np.array(list(weights.values()))


def fight(x=3000, z=-31_000):
    return {str(27 + n): hero(101, x if n < 5 else -x, z) for n in range(10)}


def test_there_are_fifty_choices_and_eight_different_directions():
    assert match_of(lane()).mask.shape == (1, 2, 50)
    assert len({tuple(direction) for direction in DIRECTIONS.T.tolist()}) == 8


def test_masks():
    cooling = {"Skill1": {"ID": 10210, "CD": 1, "canuse": True}, "Skill3": {"ID": 10230, "Cost": 101, "canuse": True}}
    minions = {"u40": unit(911, -4500), "u41": unit(911, -5001), "u42": unit(911, -100, vis1=False)}
    first, second = match_of(lane(u28=hero(102, -2000, 6000, **cooling), **minions)).mask[0]
    # 27 sees only minion 40, at 6500: within the 8000 of its first skill, and beyond the 6000 of its second.
    assert np.flatnonzero(first).tolist() == [*range(8), MINION, MINION + 10, 38, HOLD, RETREAT]
    assert np.flatnonzero(second).tolist() == [0, 4, 5, 6, 7, HOLD, RETREAT]  # it stands at the lane's edge


def test_a_hero_does_not_see_beyond_its_sight():
    near, far = (match_of(lane(u28=hero(102, -5001, hp=hp), u40=unit(911, -6000, hp=hp))) for hp in (100, 900))
    assert np.array_equal(near.observations[0, 0], far.observations[0, 0])


def test_the_mirrored_lane_gives_the_other_side_the_same_observation():
    units = {
        "27": hero(101, 9000, 500, hp=300),
        "28": hero(101, -1, -70),
        "40": unit(911, -9),
        "41": unit(912, 800, 30),
    }
    turned = {
        "28": hero(101, -9000, -500, hp=300),
        "27": hero(101, 1, 70),
        "40": unit(911, 9),
        "41": unit(912, -800, -30),
    }
    one, other = match_of(lane() | units), match_of(lane() | turned)
    assert np.array_equal(one.observations[0], other.observations[0, ::-1])
    assert np.array_equal(one.mask[0], other.mask[0, ::-1])


def test_only_the_last_hit_earns_gold():
    minions = lane(u40=unit(911, -100), u41=unit(913, -200), u42=unit(912, -300), u43=unit(911, 300))
    damages = [damage(27, 40, 9), damage(27, 41, 9), damage(27, 42, 9), damage(43, 42, 9)]
    match = match_of(minions, {"40": {"hp": 0}, "41": {"hp": 0}, "42": {"hp": 0}, "dmginfos": damages}, {})
    assert earned(match) == pytest.approx(np.array([[0, 0], [(25 + 50) / 10_000, 0], [0, 0]]))


def test_the_shaping_terms():
    moved = {"27": {"pos": at(500)}, "28": {"hp": 900, "pos": at(-2500)}, "40": {"hp": 950}, "15": {"hp": 750}}
    match = match_of(lane(u40=unit(911, -100)), moved | {"dmginfos": [damage(27, 28, 80), damage(27, 40, 50)]})
    terms = dict(zip(LANE_WEIGHTS, match.view.outcome.rewards[1].T.tolist(), strict=True))
    expected = {
        "damage": [0.08, 0],
        "hurt": [0, 0.1],
        "push": [0.05, 0],
        "tower": [0.25, -0.25],
        "advance": [0.15, -0.05],
    }
    for name, values in expected.items():
        assert terms[name] == pytest.approx(values), name


def test_kills_deaths_and_the_second_death_ends_it():
    killed, shot = ({"28": {"hp": 0}, "dmginfos": [damage(by, 28, 50)]} for by in (27, 18))
    match = match_of(lane(), killed, {}, {"28": {"hp": 1000}}, shot, {})
    assert earned(match).tolist() == [[0, 0], [1, -1], [0, 0], [0, 0], [10, -11]]
    assert match.view.outcome.status.tolist() == [0, 0, 0, 0, Status.TERMINATED]
    assert match.view.outcome.deciding[:, 1].tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(("delay", "credited"), [(0, 2), (1, 1), (11, 0)])
def test_a_late_hit_is_credited_to_its_cast_as_far_as_the_delay_allows(delay, credited):
    cast = {"attackinfos": [{"atker": 27, "skill": 10110, "defer": 28}]}
    match = match_of(lane(), cast, {}, {"28": {"hp": 0}, "dmginfos": [damage(27, 28, 50, slot=1)]}, reward_delay=delay)
    assert np.flatnonzero(match.rewards_of(0)[1][:, list(LANE_WEIGHTS).index("kill")]).tolist() == [credited]


def test_hero_103_keeps_its_hp_for_seven_frames_of_its_ultimate():
    cast = {"27": {"hp": 1}, "attackinfos": [{"atker": 27, "skill": 10330}]}
    for kind, expected in ((103, [640] * 8 + [1]), (101, [640] + [1] * 8)):
        match = match_of(lane(u27=hero(kind, 2000, hp=640)), cast, *[{}] * 7)
        assert match.view.me["hp"][:, 0].tolist() == expected


def test_a_time_limit_truncates_and_is_a_draw():
    last = play_directly({"time_limit_s": 3}, [1], at_random())[-1]
    assert (last.status.tolist(), last.ranks.tolist()) == ([Status.TRUNCATED], [[0, 0]])


def test_the_team_fight_is_prepared_and_gathers():
    with moba_trainer(mode="teamfight") as trainer:
        first = trainer.call("GET", "/", frame(528, fight(75_000, 0)))[1]["cmd"]
        rich = {"27": {"gold": 3450, "Skill1": {"up": True}, "Skill3": {"up": True}}}
        second = trainer.call("GET", "/", frame(1056, rich))[1]["cmd"]
    for number in range(27, 37):
        assert {"hero_id": str(number), "action": "ADDGOLD", "gold": "3000"} in first
        assert {"hero_id": str(number), "action": "ADDLV", "lv": "9"} in first
    assert [list(command.values())[1:] for command in second[:3]] == [
        ["UPDATE", "3"],
        ["BUY", "41301"],
        ["MOVE", at(5000, -34_000)],
    ]
    assert len(second) == 12
    assert not any(step.acting.any() for step in trainer.steps)


def test_the_circle_begins_when_all_are_in_and_shrinks_until_it_is_a_draw():
    match = match_of(fight() | {"27": hero(101, 8001, -31_000)}, {"27": {"pos": at(8000, -31_000)}}, *[{}] * 605)
    outcome = match.view.outcome
    assert outcome.radius[[0, 1, 60, 61, 121, 600, 601]].tolist() == [0, 10_000, 10_000, 9000, 8000, 1000, 0]
    assert (len(outcome.status), outcome.status[-1], outcome.ranks[-1].tolist()) == (602, Status.TERMINATED, [0, 0])
    assert (outcome.deciding[0].any(), outcome.deciding[1].all()) == (False, True)
    assert match.mask[1, 0, :8].tolist() == [True] * 4 + [False] + [True] * 3  # a step back would end 10,100 out
    assert outcome.deciding[181, :2].tolist() == [False, True]  # 27 is outside now, and is walked back in


def test_a_death_in_the_team_fight_pays_everyone_and_the_dead_stay_out():
    kill = {"32": {"hp": 0}, "dmginfos": [damage(27, 32, 5)]}
    rest = {str(number): {"hp": 0} for number in range(33, 37)}
    match = match_of(
        fight(), {"dmginfos": [damage(29, 32, 5)]}, {"dmginfos": [damage(28, 32, 5)]}, kill, {"32": {"hp": 900}}, rest
    )
    assert earned(match, FIGHT_WEIGHTS)[3].tolist() == [10, 10, 2, 2, 2, -10, -2, -2, -2, -2]
    assert not match.view.outcome.deciding[4, 5]
    assert match.mask[4, 0, 9:14].tolist() == [True] * 4 + [False]
    assert (match.view.outcome.status[-1], match.view.outcome.ranks[-1].tolist()) == (Status.TERMINATED, [1, 0])


def test_matches_may_be_answered_late_and_in_any_order():
    def observations(late):
        game = make_game({"name": "moba"}, 2)
        game.start(np.arange(2), setups(game, [1, 2]))
        for _ in range(45):
            game.poll(0)
            for match in (1, 0):
                matches = np.array([match])
                game.send(matches, game.advise(matches, np.ones((1, 2), bool)))
                if late and match:
                    seen = game.poll(0).observations["default"]["state"]
                    game.abort(matches)
                    game.start(matches, setups(game, [3]))
                    assert len(seen) == 1
        return game.poll(0).observations["default"]["state"][0]

    assert np.array_equal(observations(late=True), observations(late=False))


def test_advice_is_what_the_bot_does():
    game = make_game({"name": "moba"}, 1)
    game.start(np.arange(1), setups(game, [4]))
    for expected in play_directly({}, [4], at_random(), bots=0):
        step = game.poll(0)
        assert np.array_equal(step.observations["default"]["state"], expected.observations["default"]["state"])
        if step.status == Status.RUNNING:
            game.send(step.matches, game.advise(step.matches, step.acting))
    with pytest.raises(GameError, match="not waiting"):
        game.send(step.matches, {"default": {"action": np.array([[TOWER, RIVAL]])}})
