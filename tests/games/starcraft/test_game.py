import numpy as np
import pytest

import sparring
from sparring import SparringError, Status
from sparring.config.loading import game_source, resolve_config
from sparring.core.game import NO_BOT
from sparring.evaluation.check import check_game
from sparring.games.starcraft.actions import attack_closest, attack_weakest, to_orders
from sparring.games.starcraft.battles import UNIT_STATE, Scenario
from sparring.games.starcraft.game import reward_terms
from sparring.games.starcraft.observation import VectorView
from tests.driving import metrics_of, train_inline
from tests.games.starcraft.driving import next_step, random_actions, send, starcraft, start

SCENARIOS = ["3m", "5m", "5w", "2d_3z"]


def snapshot_of(scenario, **columns):
    snapshot = np.zeros((1, len(scenario.kinds)), UNIT_STATE)
    snapshot["kind"], snapshot["team"], snapshot["target"], snapshot["y"] = scenario.kinds, scenario.teams, -1, 1104
    for name, values in columns.items():
        snapshot[name] = values
    return snapshot


def observe(scenario, snapshot, team):
    observations, masks, _ = VectorView(scenario).observe(np.arange(1), snapshot, np.ones((1, 2), bool))
    return observations["units"][0, scenario.teams == team], masks["order"][0, scenario.teams == team]


def test_a_unit_sees_itself_and_those_in_sight():
    scenario = Scenario.parse("2m")
    snapshot = snapshot_of(
        scenario,
        x=[672, 672, 800, 897],
        y=[1104, 1168, 1104, 1104],
        health=[30, 40, 10, 40],
        cooldown=[8, 0, 0, 0],
        velocity_x=[0, 4, 0, 0],
        target=[2, -1, 0, -1],
    )
    observations, masks = observe(scenario, snapshot, 0)
    assert observations[0].tolist() == [
        *(1, 0),  # its slot
        *(-0.25, 0, 1, 0, 0, 0.75, 0, 0.25),  # 128 pixels left of the centre, with 30 of 40 health
        *(0, 0.25, 1, 0.5, 0, 1, 0, 0, 0.25, 0, 0, 0),  # the friend, 64 below and walking
        *(0.5, 0, 1, 0, 0, 0.25, 0, 0, 0.5, 1, 1, 1),  # an enemy in range; each is the other's target
        *[0] * 12,  # 225 pixels away, one beyond a marine's sight
    ]
    assert masks[0].tolist() == [True] * 10 + [False]


def test_masks_forbid_the_dead_what_cannot_be_hit_and_leaving_the_field():
    scenario = Scenario.parse("1z_vs_1w_2m")
    snapshot = snapshot_of(scenario, x=[200, 210, 220, 230], health=[100, 120, 0, 40])
    # Stop; right, down right, down, three ways to the left, up, up right; the three enemies.
    assert observe(scenario, snapshot, 0)[1][0].tolist() == [1, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0, 1]
    assert observe(scenario, snapshot, 1)[1][0, 9:].tolist() == [1, 0, 0]


@pytest.mark.parametrize("name", ["5m", "2d_3z"])
def test_the_mirrored_snapshot_gives_the_other_side_the_same_view_and_orders(name):
    scenario, rng = Scenario.parse(name), np.random.default_rng(0)
    centre_x, centre_y = scenario.centre
    columns = {name: rng.integers(0, 30, 10) for name in ("health", "shield", "cooldown", "velocity_x", "velocity_y")}
    x, y, target = (
        centre_x + rng.integers(-150, 150, 10),
        centre_y + rng.integers(-99, 99, 10),
        rng.integers(10, size=10),
    )
    snapshot = snapshot_of(scenario, x=x, y=y, target=target, **columns)
    mirrored = np.roll(snapshot, 5, axis=1)
    mirrored["x"], mirrored["y"] = 2 * centre_x - mirrored["x"], 2 * centre_y - mirrored["y"]
    mirrored["velocity_x"] *= -1
    mirrored["velocity_y"] *= -1
    mirrored["target"], mirrored["team"] = (mirrored["target"] + 5) % 10, scenario.teams
    for ours, theirs in zip(observe(scenario, snapshot, 0), observe(scenario, mirrored, 1), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    actions = np.array([[1, 2, 3, 6, 11] * 2])
    ours, theirs = to_orders(scenario, snapshot, actions)[0, :5], to_orders(scenario, mirrored, actions)[0, 5:]
    assert (ours["x"] + theirs["x"]).tolist() == [centre_x / 4] * 5
    assert (ours["y"] + theirs["y"]).tolist() == [centre_y / 4] * 5
    assert (ours["target"][4], theirs["target"][4]) == (7, 2)


def test_rewards():
    scenario = Scenario.parse("2z")
    before = snapshot_of(scenario, health=[100, 50, 7, 0], shield=[10, 5, 2, 0])
    after = snapshot_of(scenario, health=[94, 50, 0, 0], shield=[0, 6, 0, 0])
    # Dealt, taken, kills, deaths, win, loss, and 94 + 50 + 6 left. The shield that came back counts for nothing.
    assert reward_terms(before, after, scenario.teams).tolist() == [[[9, 16, 1, 0, 1, 0, 150], [16, 9, 0, 1, 0, 1, 0]]]
    assert not reward_terms(before, snapshot_of(scenario), scenario.teams)[..., 4:].any()  # both sides died


def test_the_bots_pick_their_targets():
    snapshot = snapshot_of(Scenario.parse("1z_vs_1w_4m"), x=[0, 10, 20, 30, 50, 40], health=[100, 1, 0, 40, 9, 9])
    assert attack_closest(snapshot)["target"][0, 0] == 3  # it cannot hit the wraith, and the next is dead
    assert attack_weakest(snapshot)["target"][0, 0] == 5  # the closer of the two weakest
    assert attack_closest(snapshot)["type"][0].tolist() == [1, 1, 44, 1, 1, 1]


def test_a_battle_adds_up_and_the_dead_leave_but_share_its_rewards():
    game, rng = starcraft(), np.random.default_rng(0)
    start(game, [0], (NO_BOT, 0))
    step, total = next_step(game), 0
    while step.status[0] == Status.RUNNING:
        assert step.acting[0].tolist() == [*~step.left[0, :3], False, False, False]
        send(game, step, random_actions(step, rng))
        step = next_step(game)
        total = total + step.rewards[0]
    assert (step.status[0], step.ranks[0].tolist(), step.left[0, :3].all()) == (Status.TERMINATED, [1, 0], True)
    assert total[:3, [1, 3, 4, 5]].tolist() == [[120, 3, 0, 1]] * 3
    assert total[3, [0, 2, 4]].tolist() == [120, 3, 1]
    assert total[3, 6] == 120 - total[3, 1]


def test_the_time_limit_truncates_to_a_draw():
    game = starcraft(time_limit_s=1, frames_per_step=8)
    start(game, [0])
    for _ in range(3):
        send(game, next_step(game), 0)
    step = next_step(game)
    assert (step.status[0], step.ranks[0].tolist(), step.stats["seconds"][0]) == (Status.TRUNCATED, [0, 0], 1)
    assert step.observations["default"]["units"].any(2).all()
    with pytest.raises(SparringError, match="not waiting"):
        game.send(step.matches, {"default": {"order": np.zeros((1, 6), int)}})


def test_a_battle_depends_on_its_seed_and_not_on_its_slot():
    game = starcraft(3, scenario="2d_3z")
    start(game, [7, 8, 7], (0, 1))
    for _ in range(30):
        send(game, step := next_step(game), 0)
    assert (step.state[0] == step.state[2]).all() and (step.state[0] != step.state[1]).any()


def test_advice_is_legal_and_plays_about_as_well_as_the_bot():
    game, scores = starcraft(100), []
    start(game, range(100), (0, NO_BOT))
    while len((step := game.poll(0)).matches):
        scores += step.ranks[step.status != 0, 0].tolist()
        advice = game.advise(step.matches, step.acting)["default"]["order"]
        assert np.take_along_axis(step.masks["default"]["order"], advice[..., None], 2)[step.acting].all()
        send(game, step, advice)
    assert 0.3 < np.mean(scores) < 0.7


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_preset_passes_the_check_and_its_bots_are_in_order(scenario):
    config, _ = resolve_config(game_source(f"starcraft-{scenario}"))
    assert (config.algorithm, config.game["scenario"]) == ("mappo", scenario)
    report = check_game(config.game, matches=64, seconds=100)
    assert (report.problems, report.matches) == ([], 64)
    assert sparring.match("scripted", "random", game=f"starcraft-{scenario}", matches=64).score >= 0.9
    assert sparring.match("focus_fire", "scripted", game=f"starcraft-{scenario}", matches=64).score >= 0.8


def test_neither_side_is_favoured():
    game, ranks = starcraft(1000, scenario="2d_3z"), []
    start(game, range(1000), (0, 0))
    while len((step := game.poll(0)).matches):
        ranks += step.ranks[step.status != 0].tolist()
        send(game, step, 0)
    assert np.mean(ranks, axis=0) == pytest.approx([0.5, 0.5], abs=0.05)  # over three deviations


def test_any_army():
    spec = starcraft(scenario="2Marines_1w_vs_3zl").spec
    assert spec.modes["battle"].roles == ("marine", "marine", "wraith", *["zergling"] * 3)
    assert not spec.symmetric
    assert not check_game({"name": "starcraft", "scenario": "1d_vs_32zl"}, matches=3, seconds=100).problems


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"scenario": "3 m"}, "such as 3m"),
        ({"scenario": "3marin"}, "did you mean marine"),
        ({"scenario": "0m"}, "at least 1"),
        ({"scenario": "20m_20z"}, "at most 32"),
        ({"scenario": "1m_vs_1m_vs_1m"}, "two armies"),
        ({"spawns": [[10, 10], [500, 500]]}, "not fit"),
        ({"spawns": [[500, 500], [520, 500]]}, "overlap"),
        ({"servers": ["a:b"]}, "HOST:PORT"),
        ({"servers": ["a:1", "a:2+a:3"]}, "each must be two"),
        ({"servers": ["a", "a:11111"]}, "twice"),
    ],
)
def test_bad_settings_are_explained(settings, complaint):
    with pytest.raises(SparringError, match=complaint):
        starcraft(**settings)


def test_mappo_learns_to_beat_the_bot(tmp_path):
    settings = {
        "policy.layers": [64],
        "ppo.batch_steps": 2048,
        "ppo.learning_rate": [0.006, 0.001],
        "league.snapshot_every": 20,
        "league.validation_matches": 10,
    }
    run = train_inline("starcraft", tmp_path, 400_000, settings)
    assert sparring.match(run.run, "scripted", matches=200).low > 0.5
    assert any("validation/scripted/score" in row for row in metrics_of(run.run))
