import tomllib

import numpy as np
import pytest
import tomli_w

from sparring.core.errors import SparringError
from sparring.core.game import NO_BOT, Status
from sparring.core.spec import DEFAULT
from sparring.games.registry import complete_game_table
from sparring.games.rocket.actions import TABLES
from sparring.games.rocket.observations.rlgym_v2 import observe
from sparring.games.rocket.state import Scene
from tests.games.rocket.driving import STRAIGHT_BOOST, advance, demolition, play_out, rocket, seen, staged, start, term

ALL_MODES = ["1v1", "2v2", "3v3"]
ALL_STARTS = {"kickoff": 1, "random": 1, "near_ball": 1}


@pytest.mark.parametrize(
    ("settings", "size"), [({}, 92), ({"padding": 3}, 172), ({"modes": ["1v1", "2v2"]}, 132)], ids=str
)
def test_observation_size(settings, size):
    assert rocket(**settings).spec.views[DEFAULT].observations["state"].size == size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"modes": []}, "game.modes .* one or more"),
        ({"modes": "1v1"}, "game.modes .* such as"),
        ({"modes": ["1v1", "1v1"]}, "different"),
        ({"modes": ["4v4"]}, "game.modes.*3v3"),
        ({"modes": ["3v3"], "padding": 2}, "at least 3"),
        ({"action_delay": 9}, "at most tick_skip, 8"),
        ({"tick_skip": 0}, "game.tick_skip"),
        ({"starts": {"kickoff": 0}}, "game.starts: every weight is 0"),
        ({"starts": {"randon": 1}}, "did you mean game.starts.random"),
        ({"observation": "relativ"}, "did you mean relative"),
        ({"observation": "my_bot.py:see"}, "game.observation .* MODULE:NAME"),
        ({"setters": {"kickoff": "a:b"}}, "kickoff has a name that is taken"),
        ({"terms": {"a b": "a:b"}}, "a name is a letter"),
        ({"setters": {"mine": "a:b"}}, "set game.starts.mine"),
        ({"replays": {"mine": []}, "starts": {"mine": -1}}, "game.starts.mine"),
        ({"zero_sum": 2}, "game.zero_sum"),
    ],
)
def test_bad_settings_name_the_fix(settings, message):
    with pytest.raises(SparringError, match=message):
        rocket(**settings)


def test_settings_round_trip_through_toml():
    own = {"replays": {"mine": "a.npy"}, "starts": {"mine": 2}, "terms": {"mine": "a:b"}}
    table = complete_game_table({"name": "rocket", "modes": ALL_MODES, "no_touch_s": 0} | own)
    assert complete_game_table(tomllib.loads(tomli_w.dumps(table))) == table


@pytest.mark.parametrize("cars", [2, 4, 6])
def test_a_mirrored_scene_gives_the_other_side_the_same_observation(cars):
    rng = np.random.default_rng(0)
    scene = Scene(
        *(rng.normal(size=shape).astype(np.float32) for shape in [(5, 9), (5, cars, 28), (5, 34), (5, cars, 8)])
    )
    turn = np.array([-1, -1, 1] * 5 + [1] * 13, np.float32)
    mirrored = Scene(
        scene.ball * turn[:9], np.roll(scene.cars * turn, cars // 2, axis=1), scene.pads[:, ::-1], scene.controls
    )
    np.testing.assert_array_equal(np.roll(observe(mirrored, 3), cars // 2, axis=1), observe(scene, 3))


def test_both_sides_see_a_kickoff_and_the_same_driving_alike():
    game = rocket(10, modes=["3v3"])
    start(game, range(10))
    step = game.poll(0)
    for _ in range(8):
        np.testing.assert_allclose(seen(step)[:, :3], seen(step)[:, 3:], atol=1e-3)
        step = advance(game, step, STRAIGHT_BOOST)


@pytest.mark.parametrize(("side", "ranks"), [(1, [0, 1]), (-1, [1, 0])])
def test_a_goal_terminates_even_as_time_runs_out(stage, side, ranks):
    game = rocket(time_limit_s=0.01)
    stage(staged(ball=(0, side * 5150, 300), ball_velocity=(0, side * 2000, 0)))
    start(game, [0])
    _, last = play_out(game)
    assert (last.status[0], last.ranks[0].tolist(), last.acting.any()) == (Status.TERMINATED, ranks, False)
    assert term(game, last, "goal")[0].tolist() == [side, -side]
    assert last.stats["goal"][0] == 1
    assert last.stats["goal_speed_kph"][0] == pytest.approx(72, abs=0.5)  # 20 m/s
    assert len(game.poll(0).matches) == 0


@pytest.mark.parametrize(
    ("settings", "rated", "seconds"),
    [
        ({"no_touch_s": 2}, False, 2),
        ({"no_touch_s": 0, "time_limit_s": 32}, False, 32),
        ({"no_touch_s": 3, "time_limit_s": 0, "match_s": 1}, False, 3),
        ({"no_touch_s": 1, "time_limit_s": 2, "match_s": 4}, True, 4),
    ],
)
def test_limits_truncate_in_a_draw(settings, rated, seconds):
    game = rocket(**settings)
    start(game, [0], rated=rated)
    *earlier, last = play_out(game)
    assert len(earlier) == 15 * seconds
    assert (last.status[0], last.ranks[0].tolist(), last.acting.any()) == (Status.TRUNCATED, [0, 0], False)
    assert (last.stats["seconds"][0], last.stats["goal"][0], last.stats["touches"][0]) == (seconds, 0, 0)
    assert np.isnan(last.stats["goal_speed_kph"][0])
    np.testing.assert_allclose(seen(last), seen(earlier[-1]), atol=1e-3)


def test_a_touch_restarts_the_no_touch_clock(stage):
    game = rocket(no_touch_s=1)
    stage(staged(ball=(0, -600, 93.15), ball_velocity=(0, 1000, 0), cars=[(0, 0), (3000, 3000)]))
    start(game, [0])
    steps = play_out(game)
    touches = np.flatnonzero([term(game, step, "touch").any() for step in steps])
    assert len(steps) - 1 == touches[-1] + 15
    assert steps[-1].stats["touches"][0] == len(touches) / 2


def test_rated_matches_begin_at_kickoff():
    game = rocket(4, starts={"kickoff": 0, "random": 1})
    start(game, range(4), rated=[True, False, True, False])
    assert (seen(game.poll(0))[:, 0, 0] == 0).tolist() == [True, False, True, False]


def test_a_slot_changes_mode_and_keeps_nothing():
    game = rocket(modes=ALL_MODES, time_limit_s=3)
    histories = []
    for mode, cars in [(0, 2), (2, 6), (0, 2)]:
        start(game, [7], mode=mode)
        steps = play_out(game, STRAIGHT_BOOST)
        assert steps[0].acting[0].tolist() == [True] * cars + [False] * (6 - cars)
        assert not steps[0].rewards.any()
        assert not any(seen(step)[0, cars:].any() or step.rewards[0, cars:].any() for step in steps)
        histories.append([seen(step) for step in steps])
    np.testing.assert_array_equal(histories[0], histories[2])


def test_a_match_depends_on_its_seed_and_actions_alone():
    actions = np.random.default_rng(0).integers(90, size=(60, 4))

    def history(seeds, modes, row):
        game = rocket(len(seeds), modes=["1v1", "2v2"], starts=ALL_STARTS)
        start(game, seeds, mode=modes)
        step, rows = game.poll(0), []
        for chosen in actions:
            step = advance(game, step, chosen)
            mine = step.matches == row
            rows += [seen(step)[mine].ravel(), step.rewards[mine].ravel()]
        return np.concatenate(rows).tolist()

    for seed in (1, 2, 3, 4, 2**31 - 1):
        assert history([seed], [0], 0) == history([11, 12, seed, 13], [1, 0, 0, 0], 2) != history([99], [0], 0)


def test_earlier_matches_leave_no_trace():
    game = rocket(16, starts=ALL_STARTS)

    def history(seeds):
        start(game, seeds, bots=[0, NO_BOT])
        steps, rng = [game.poll(0)], np.random.default_rng(0)
        for _ in range(70):
            steps.append(advance(game, steps[-1], rng.integers(90, size=steps[-1].acting.shape)))
        game.abort(np.arange(16))
        return np.concatenate([np.concatenate([seen(step), step.rewards], axis=2) for step in steps])

    first = history(range(16))
    history(range(100, 116))
    np.testing.assert_array_equal(history(range(16)), first)


def test_respawn_spots_come_from_the_seed(stage):
    def respawn_x(seed):
        game = rocket(time_limit_s=4)
        stage(demolition())
        start(game, [seed])
        orange = np.array([seen(step)[0, 1] for step in play_out(game, [STRAIGHT_BOOST, 8])])
        assert (orange[:, 68] > 0).sum() == 45  # 3 s
        return round(orange[-1, 52] * 2300)

    spots = [respawn_x(seed) for seed in range(12)]
    assert spots == [respawn_x(seed) for seed in range(12)]
    assert set(spots) == {-2688, -2304, 2304, 2688}


def test_only_matches_that_were_started_or_sent_come_back():
    game = rocket(3)
    assert len(game.poll(0).matches) == 0
    start(game, [0, 1], slots=[2, 0], bots=[0, NO_BOT])
    first = game.poll(0)
    assert (first.matches.tolist(), first.acting.tolist()) == ([0, 2], [[False, True]] * 2)
    assert len(game.poll(0).matches) == 0
    game.send(np.array([2]), {DEFAULT: {"controls": np.array([[-5, 8]])}})  # a bot's entry means nothing
    start(game, [5], slots=[1])
    second = game.poll(0)
    assert second.matches.tolist() == [1, 2]
    assert second.rewards.any(axis=(1, 2)).tolist() == [False, True]


def test_abort_drops_a_match_at_any_point():
    game = rocket(3)
    start(game, range(3))
    game.abort(np.array([0]))
    step = game.poll(0)
    game.send(step.matches, {DEFAULT: {"controls": np.full((2, 2), 8)}})
    game.abort(np.array([1]))
    assert game.poll(0).matches.tolist() == [2]
    start(game, [0, 1])
    assert game.poll(0).matches.tolist() == [0, 1]


@pytest.mark.parametrize("modes", [["1v0"], ["2v2", "1v0"]], ids=str)
def test_a_lone_car_practises(stage, modes):
    game = rocket(modes=modes, zero_sum=1)
    stage(staged(ball=(0, 2500, 93.15), cars=[(0, 1500)]))
    start(game, [0], mode=len(modes) - 1, bots=0)
    last = play_out(game)[-1]
    assert game.spec.modes["1v0"].teams == (0,)
    assert (last.status[0], last.ranks.shape[1], term(game, last, "goal")[0, 0]) == (Status.TERMINATED, len(modes), 1)


@pytest.mark.parametrize("actions", ["rlgym", "examples.rocket_actions:fine_steering"])
def test_following_the_advice_is_playing_as_the_bot(actions):
    game = rocket(3, modes=["2v2", "1v1"], actions=actions)
    start(game, [5, 5, 6], mode=[1, 1, 0], bots=[[0], [NO_BOT], [NO_BOT]])
    step = game.poll(0)
    for _ in range(20):
        step = advance(game, step, game.advise(step.matches, step.acting)[DEFAULT]["controls"])
    np.testing.assert_array_equal(seen(step)[0], seen(step)[1])
    assert np.linalg.norm(seen(step)[2, :, 61:64], axis=1).min() > 0.3


def test_the_ground_table_drives_as_rlgyms_does_and_has_one_plain_jump():
    table = TABLES["ground"]
    assert rocket(actions="ground").spec.views[DEFAULT].actions["controls"].size == len(np.unique(table, axis=0)) == 33
    np.testing.assert_array_equal(table[:24], TABLES["rlgym"][:24])
    assert table[table[:, 5] > 0].tolist() == [[0, 0, 0, 0, 0, 1, 0, 0]]


def test_misuse_is_named():
    game = rocket(2)
    start(game, [0])
    step = game.poll(0)
    for action in (-1, 90):
        with pytest.raises(SparringError, match="from 0 to 89"):
            advance(game, step, action)
    with pytest.raises(SparringError, match="not waiting"):
        game.send(np.array([1]), {DEFAULT: {"controls": np.full((1, 2), 8)}})
    with pytest.raises(SparringError, match="no mode 1"):
        start(game, [0], mode=1)
