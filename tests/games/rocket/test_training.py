import shutil

import numpy as np
import pytest

import sparring
from tests.driving import metrics_of, train_inline
from tests.games.rocket.test_own_code import EXAMPLES

QUIET_LEAGUE = {"league.evaluation": 0, "league.validation": [], "league.snapshot_every": 1000, "metrics_every_s": 1e-3}


def series(run, name):
    return [row[name] for row in metrics_of(run) if name in row]


def test_one_policy_learns_to_chase_the_ball_in_every_mode(tmp_path):
    settings = {"policy.layers": [64], "ppo.batch_steps": 2048, "ppo.learning_rate": 3e-3, "acting.matches": 64}
    settings |= {"ppo.gamma": 0.9, "rewards.speed_to_ball": 1, "game.time_limit_s": 2, "game.actions": "ground"}
    settings |= {"acting.segment_steps": 16, "game.zero_sum": 0}  # or the logged reward would be near 0 at any skill
    run = train_inline(
        "rocket-teams", tmp_path / "run", 50_000, QUIET_LEAGUE | settings | {"league.modes.1v0": 0.05}
    ).run
    chasing = series(run, "reward/speed_to_ball")
    assert np.mean(chasing[-3:]) > np.mean(chasing[:3]) + 0.08
    assert all(sum(series(run, f"mode_steps/{mode}")) > 1000 for mode in ("1v0", "1v1", "2v2", "3v3"))
    assert all(series(run, f"game/{name}") for name in ("speed", "touch_height", "shots", "goal_speed_max_kph"))


def test_own_code_trains_and_weights_change_on_resume(tmp_path):
    settings = {f"game.{key}": value for key, value in EXAMPLES.items() if key != "starts"}
    settings |= {"game.starts.carry": 9, "game.time_limit_s": 1, "acting.matches": 8, "rewards.dribble": 1}
    run = train_inline("rocket-demo", tmp_path / "run", 1000, QUIET_LEAGUE | settings).run
    first = len(series(run, "reward/dribble"))
    sparring.resume(run, steps=1000, settings={"rewards.dribble": 0, "rewards.face_ball": 1}, quiet=True)
    dribble, face_ball = series(run, "reward/dribble"), series(run, "reward/face_ball")
    assert (any(dribble[:first]), any(face_ball[:first])) == (True, False)
    assert (any(dribble[first:]), any(face_ball[first:])) == (False, True)


def test_a_loose_file_does_not_bring_its_observations_code_into_a_new_run(tmp_path):
    settings = QUIET_LEAGUE | {"acting.matches": 8}
    own = {"game.observation": EXAMPLES["observation"]}
    train_inline("rocket", tmp_path / "first", 1, settings | own)
    loose = shutil.copy(tmp_path / "first" / "league" / "v0.safetensors", tmp_path / "loose.safetensors")
    with pytest.raises(sparring.SparringError, match="does not fit"):
        train_inline("rocket", tmp_path / "second", 1, settings, init=loose)
    assert train_inline("rocket", tmp_path / "third", 1, settings, init=tmp_path / "first").steps
