"""Each part is shown to work by an agent that learns through it. Runs are in one process, so they repeat exactly."""

import pytest

import sparring
from sparring.players.loading import load_player
from tests.driving import DOORS, metrics_of, train_inline

QUICK = {"league.evaluation": 0, "league.past": 0, "league.random": 0}


def accuracy(run, steps_per_match=1):
    """The reward that a seat earns in a match, at the run's end. These games pay 1 for best play."""
    more = sparring.resume(run, steps=1500, settings={"metrics_every_s": 1000, **QUICK}, quiet=True)
    return metrics_of(more)[-1]["reward/reward"] * steps_per_match


def test_it_finds_the_best_policy_from_observations_near_100(doors_run):
    # Perfect play wins unless random is right too, a quarter of the time: 0.75 + 0.25 / 2.
    result = sparring.match(doors_run, "random", matches=2000)
    assert result.low < 0.875 < result.high
    assert sparring.match(doors_run, "scripted", matches=500, greedy=True).losses == 0


@pytest.mark.parametrize(("memory", "low", "high"), [(16, 0.95, 1.05), (0, 0.4, 0.6)])
def test_a_game_that_needs_memory_is_solved_with_it_and_not_without(tmp_path, memory, low, high):
    run = train_inline("tests.toys:Recall", tmp_path, 20_000, QUICK | {"policy.memory": memory, "ppo.batch_steps": 512})
    assert low < accuracy(run, steps_per_match=4) < high


@pytest.mark.parametrize("kind", ["aim", "look", "point"])
def test_it_learns_continuous_actions_pictures_and_pointers(tmp_path, kind):
    settings = {
        "game.args.kind": kind,
        "policy.entity_width": 16,
        "ppo.learning_rate": 0.01 if kind == "aim" else 0.003,
    }
    assert accuracy(train_inline("tests.toys:Skill", tmp_path, 10_000, QUICK | settings)) > 0.9


def test_it_points_without_attention_too(tmp_path):
    settings = {"game.args.kind": "point", "policy.entity_attention": False, "policy.entity_width": 16}
    assert accuracy(train_inline("tests.toys:Skill", tmp_path, 6000, QUICK | settings)) > 0.9


def test_sides_with_different_views_each_get_a_learner(tmp_path):
    run = train_inline("tests.toys:Unequal", tmp_path, 8000)
    assert set(load_player(run.run).agent.policies) == {"few", "many"}
    assert accuracy(run) > 0.95


@pytest.mark.parametrize(("sharing", "best"), [("shared", 0.5), ("team", 1), ("role", 1)])
def test_a_policy_for_each_side_does_what_a_shared_one_cannot(tmp_path, sharing, best):
    run = train_inline("tests.toys:Opposites", tmp_path, 5000, {"policy.sharing": sharing})
    assert accuracy(run) == pytest.approx(best, abs=0.05)


def test_the_reward_weight_decides_what_is_learned(tmp_path):
    run = train_inline(DOORS, tmp_path, 5000, QUICK | {"rewards.reward": -1000})
    assert sparring.match(run, "random", matches=500).wins < 10


def test_init_starts_from_earlier_weights(tmp_path, doors_run):
    run = train_inline(DOORS, tmp_path, 1, {"ppo.learning_rate": 0}, init=doors_run)
    assert sparring.match(run, "random", matches=500).low > 0.8


def test_the_kl_term_alone_teaches_a_policy_to_play_like_its_reference(tmp_path, doors_run):
    settings = {
        "rewards.reward": 0,
        "league.imports.teacher": doors_run,
        "ppo.reference": "teacher",
        "ppo.reference_kl": 3,
    }
    assert sparring.match(train_inline(DOORS, tmp_path, 6000, QUICK | settings), "random", matches=500).low > 0.8


def test_the_guides_example_beats_random(tmp_path):
    run = train_inline(
        "examples.nim:Nim",
        tmp_path,
        60_000,
        {"policy.layers": [64, 64], "ppo.batch_steps": 1024, "ppo.learning_rate": 0.005},
    )
    assert sparring.match(run, "random", matches=500).low > 0.8


@pytest.mark.parametrize(
    "game",
    [
        "pettingzoo:pettingzoo.classic.rps_v2",
        "pettingzoo:pettingzoo.classic.tictactoe_v3",
        "openspiel:goofspiel(num_cards=4)",
    ],
)
def test_an_adapters_game_trains_and_plays(tmp_path, game):
    run = train_inline(game, tmp_path, 500)
    result = sparring.match(run, "random", matches=20)
    assert (run.updates, result.wins + result.draws + result.losses) == (2, 20)


def test_kuhn_poker_nears_its_equilibrium(tmp_path, cli):
    settings = {"ppo.learning_rate": [0.003, 0], "ppo.batch_steps": 2048, "league.evaluation": 0}
    run = train_inline("openspiel:kuhn_poker", tmp_path, 400_000, settings)
    assert cli("exploitability", "random", "--game", "openspiel:kuhn_poker", "--json")[
        "exploitability"
    ] == pytest.approx(0.4583, abs=1e-4)
    measured = cli("exploitability", run.run, "--json")
    assert measured["exact"]
    assert measured["exploitability"] < 0.12
