"""Guidance, recordings and cloning."""

import math
from dataclasses import replace

import numpy as np
import pytest

import sparring
from sparring.algorithms.learner import Coefficients
from sparring.games.common.recordings import Recording, Track
from tests.algorithms.test_ppo import mirror_policy
from tests.driving import DOORS, configure, hand_trajectories, latest, loss_of, new_learner, train_inline

SURE = {"game.args.sure_bot": True}
NO_REWARD = SURE | {"rewards.reward": 0, "league.evaluation": 0, "ppo.entropy": 0}


@pytest.fixture
def recording(tmp_path, cli):
    path = tmp_path / "a bot's play.safetensors"
    flags = ("--game", DOORS, "--set", "game.args.sure_bot=true", "--matches", 2000, "--json")
    result = cli("record", "scripted", "random", "--out", path, *flags)
    assert (result["steps"], result["score"]) == (2000, pytest.approx(0.875, abs=0.03))
    return path


def loss_and_gradient(shown_reward, later_reward, imitation):
    """Three steps, of which a script took all but the first."""
    policy, trajectories = mirror_policy(2), hand_trajectories([([1, 10, 0], [1, shown_reward, later_reward], None)])
    played = {"masks": {"a": np.ones((3, 2), bool)}, "log_probs": np.full(3, math.log(0.5), np.float32)}
    trajectories = replace(trajectories, demonstrated=np.array([False, True, True]), **played)
    learner = new_learner(policy, {"gamma": 0.9, "gae_lambda": 1})
    loss, sums = loss_of(learner, trajectories, Coefficients(0, 0, 0, imitation))
    loss.backward()
    return sums, policy.heads.output.bias.grad.tolist()


@pytest.mark.parametrize("rewards", [(0, 0), (1000, -500)])
def test_what_a_script_earns_reaches_no_gradient(rewards):
    sums, gradient = loss_and_gradient(*rewards, imitation=0)
    assert [sums[name] for name in ("steps", "target", "demonstrated_steps")] == pytest.approx(
        [1, 10, 2]
    )  # 1 + 0.9 * 10
    assert gradient == pytest.approx([-4.5, 4.5])  # an advantage of 9, times (1 - 0.5, -0.5), negated


def test_a_shown_action_adds_its_log_likelihood():
    sums, gradient = loss_and_gradient(0, 0, imitation=2)
    assert sums["imitation_loss"] == pytest.approx(2 * math.log(2))
    assert gradient == pytest.approx([-6.5, 6.5])  # 4.5, and for each of two steps 2 * (1 - 0.5)


@pytest.mark.parametrize(("weight", "low", "high"), [(1, 0.8, 1), (0, 0.4, 0.6)])
def test_without_any_reward_guidance_teaches_only_through_imitation(tmp_path, weight, low, high):
    run = train_inline(DOORS, tmp_path, 4000, NO_REWARD | {"guidance.rate": 0.5, "imitation.weight": weight})
    assert low < sparring.match(run, "random", matches=1000).score < high
    assert latest(run, "learner/shown_share") == pytest.approx(0.5, abs=0.1)


def test_the_policy_gradient_still_finds_best_play_under_a_guide_that_errs(tmp_path):
    run = train_inline(DOORS, tmp_path, 10_000, {"guidance.rate": 0.5, "imitation.weight": 0})
    assert sparring.match(run, "random", matches=1000).score > 0.84


def test_a_clone_plays_like_its_recording_and_starts_a_run(tmp_path, recording, cli):
    clone = tmp_path / "clone.safetensors"
    assert cli("clone", recording, "--out", clone, "--json")["policies"]["default"]["agreement"] == 1
    assert sparring.match(clone, "random", game=DOORS, matches=1000).score > 0.84
    run = train_inline(DOORS, tmp_path / "run", 1, {"ppo.learning_rate": 0, "policy.layers": [128, 128]}, init=clone)
    assert sparring.match(run, "random", matches=1000).score > 0.84
    assert "exists already" in cli("clone", recording, "--out", clone, code=2)


@pytest.mark.parametrize("more", [{}, {"algorithm": "dqn"}, {"algorithm": "mappo", "policy.memory": 8}])
def test_recordings_teach_alongside_training(tmp_path, recording, more):
    rewards = {"rewards.reward": 1e-9} if more.get("algorithm") == "dqn" else {}
    run = train_inline(
        DOORS, tmp_path / "run", 8000, NO_REWARD | {"imitation.files": [str(recording)]} | more | rewards
    )
    assert sparring.match(run, "random", matches=1000).score > 0.8


def test_a_policy_is_recorded_in_each_of_its_seats(tmp_path, cli):
    run = train_inline("tests.toys:Twins", tmp_path / "run", 5000, {"policy.sharing": "team"})
    cli("record", run.run, "random", "--greedy", "--out", tmp_path / "play", "--matches", 10)
    batches = Recording.read(tmp_path / "play").batches
    assert {seat: trajectories.actions["action"].tolist() for (_, seat), trajectories in batches.items()} == {
        0: [0] * 5,
        1: [1] * 5,
    }
    assert all(trajectories.rewards.tolist() == [1] * 5 for trajectories in batches.values())


def test_a_long_track_is_cut_into_segments_that_lead_on():
    _, spec = configure(DOORS, {"game.args.doors": 1})
    times = np.arange(130)
    arrays = {"observation": times[:, None]}, {"action": np.ones((130, 1))}, {"action": 0 * times}
    tracks = [Track("default", seat, *arrays, times, terminated=bool(seat)) for seat in (0, 1)]
    cut, ended = Recording.of_tracks({"name": DOORS}, spec, tracks).batches.values()
    assert (cut.lengths.tolist(), cut.next_observations["observation"].ravel().tolist()) == (
        [64, 64, 1],
        [64, 128, 129],
    )
    assert (ended.lengths.tolist(), ended.continues.tolist()) == ([64, 64, 2], [True, True, False])


def test_mistakes_are_named_before_anything_is_written(tmp_path, recording, doors_run, cli):
    def refusal(game, *settings):
        message = cli("train", game, "--run", tmp_path / "run", *(f"--set={text}" for text in settings), code=2)
        assert not (tmp_path / "run" / "config.toml").exists()
        return message

    (tmp_path / "cut").write_bytes(recording.read_bytes()[:-9])
    assert "no bot that can guide" in refusal("tests.toys:Recall", "guidance.rate=0.1")
    assert "must not be above 1" in refusal(DOORS, "guidance.rate=2")
    assert "the same settings" in refusal(DOORS, "game.args.doors=5", f'imitation.files=["{recording}"]')
    assert "nowhere, which is no file" in refusal(DOORS, "imitation.files=[nowhere]")
    for path in (tmp_path / "cut", f"{doors_run}/league/v0.safetensors"):
        assert "not a sparring recording" in refusal(DOORS, f'imitation.files=["{path}"]')
