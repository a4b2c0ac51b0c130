"""The team algorithms, and what came with them, in whole runs."""

import io

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sparring
from sparring.league.store import LeagueStore
from tests.driving import DOORS, latest, metrics_of, train_inline

RELAY, LOTTERY = "tests.toys:Relay", "tests.toys:Lottery"
QUICK = {"league.evaluation": 0, "league.past": 0, "league.random": 0, "ppo.batch_steps": 512}


@pytest.mark.parametrize(("algorithm", "low", "high"), [("ppo", 0, 0.7), ("mappo", 0.95, 1), ("coma", 0.95, 1)])
def test_only_the_team_algorithms_learn_to_help_a_team_mate(tmp_path, algorithm, low, high):
    run = train_inline(RELAY, tmp_path, 15_000, QUICK | {"algorithm": algorithm})
    result = sparring.match(run, "random", matches=500)
    assert low < result.low < result.high <= high + 1e-9


@pytest.mark.parametrize(("algorithm", "explained"), [("ppo", 0), ("mappo", 1), ("coma", 1)])
def test_a_central_critic_explains_what_only_the_state_shows(tmp_path, algorithm, explained):
    run = train_inline(LOTTERY, tmp_path, 8000, QUICK | {"algorithm": algorithm})
    more = sparring.resume(run, steps=1, quiet=True)  # the critic comes back from the checkpoint
    assert latest(more, "learner/explained_variance") == pytest.approx(explained, abs=0.05)


def test_mappo_learns_a_game_of_turns_that_ends_at_a_time_limit(tmp_path):
    """A plain PettingZoo loop with random actions earns -27."""
    settings = {"algorithm": "mappo", "single_process": True, "seed": 0}
    run = sparring.train("pettingzoo:mpe2.simple_spread_v4", run=tmp_path, steps=120_000, settings=settings, quiet=True)
    assert latest(run, "learner/value_loss") < 1
    assert sparring.evaluate(run, matches=200, seed=0).low > -24


def test_the_algorithm_can_change_on_resume(tmp_path):
    run = train_inline(RELAY, tmp_path, 10_000, QUICK | {"algorithm": "mappo"})
    for algorithm in ("coma", "ppo", "mappo"):
        before, run = (
            run,
            sparring.resume(run, steps=1, settings={"algorithm": algorithm, "ppo.learning_rate": 1e-4}, quiet=True),
        )
        assert run.updates == before.updates + 1
    assert sparring.match(run, "random", matches=500).low > 0.9


def test_coma_refuses_continuous_actions(tmp_path):
    with pytest.raises(sparring.SparringError, match="continuous actions; use mappo"):
        train_inline("tests.toys:Everything", tmp_path, 1, {"algorithm": "coma"})


def test_mappo_takes_every_kind_of_input_and_memory(tmp_path):
    run = train_inline("tests.toys:Everything", tmp_path, 500, {"algorithm": "mappo", "policy.memory": 8})
    assert run.updates == 2


def test_greedy_validation_is_reported_and_left_out_of_the_ratings(tmp_path):
    # So much entropy that sampled play stays near random, while the likeliest door is the right one.
    settings = {"ppo.entropy": 10, "ppo.learning_rate": 0.003, "league.validation_greedy": True}
    settings |= {"league.validation": ["random"], "league.validation_matches": 100, "league.evaluation": 0.5}
    run = train_inline(DOORS, tmp_path, 12_000, settings | {"metrics_every_s": 0.01})
    scores = [row["validation/random/score"] for row in metrics_of(run) if "validation/random/score" in row]
    assert np.mean(scores[-3:]) > 0.75
    store = LeagueStore.open(tmp_path / "league.sqlite")
    records = [
        r for r in store.records("default") if "random" in (r.first, r.second) and "scripted" not in (r.first, r.second)
    ]
    store.close()
    assert records
    assert all(abs(record.score - 0.5) < 0.2 for record in records if record.wins + record.draws + record.losses > 50)


def test_a_stat_is_averaged_with_its_weights(tmp_path):
    assert {row["game/draw"] for row in metrics_of(train_inline(LOTTERY, tmp_path, 1000)) if "game/draw" in row} == {7}


def test_a_games_picture_reaches_tensorboard(tmp_path):
    train_inline(LOTTERY, tmp_path, 1000)
    (shown,) = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Images("game/flag")[:1]
    assert np.asarray(Image.open(io.BytesIO(shown.encoded_image_string))).tolist() == [[[255, 0, 9]] * 3] * 2
