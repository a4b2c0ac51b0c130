import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from examples.nim import Nim
from sparring.algorithms.alphazero import lambda_returns
from sparring.algorithms.registry import SEARCH
from sparring.players.loading import load_player
from tests.driving import (
    SMALL_FLAGS,
    configure,
    hand_trajectories,
    latest,
    new_actor,
    new_agent,
    play,
    same_weights,
    steps_of,
    train_inline,
    wait_until,
)

TIC_TAC_TOE, WALK = "openspiel:tic_tac_toe", "tests.searchable:Walk"
QUICK = {"algorithm": "alphazero", "alphazero.simulations": 12, "alphazero.minibatch_steps": 64}


def test_lambda_returns_by_hand():
    trajectories = hand_trajectories([([0, 0, 0], [1, 2, 4], None), ([0], [8], 0)])
    values, lambdas = np.array([10, 20, 30, 40]), np.array([0.5, 0, 0.5, 0.25])
    returns = lambda_returns(trajectories, values, lambdas, np.array([16]), 0.5)
    assert returns.tolist() == [(10 + 1 + 20 / 2) / 2, 20, (30 + 4) / 2, 0.75 * 40 + 0.25 * (8 + 16 / 2)]


@given(st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=6), min_size=1, max_size=5))
def test_at_a_lambda_of_one_every_reward_counts_once(segments):
    trajectories = hand_trajectories([(rewards, rewards, None) for rewards in segments])
    ones = np.ones(trajectories.steps)
    expected = [sum(rewards[time:]) for rewards in segments for time in range(len(rewards))]
    assert lambda_returns(trajectories, 7 * ones, ones, np.zeros(0), 1).tolist() == expected


def test_every_move_that_the_search_did_not_choose_cuts_the_returns_before_it():
    settings = QUICK | {"alphazero.simulations": 60, "alphazero.random_moves": 0.3, "alphazero.value_weight": 5}
    config, spec = configure(WALK, settings)
    agent = new_agent(config, spec)
    agent.policies["default"].acts_on_values = True
    trajectories = play(new_actor(config, spec, agent, slots=64), 12).batches["latest/default"]
    is_last_chance = trajectories.observations["observation"][:, 4 * 2 + 2] == 1
    missed, cut = trajectories.actions["action"] == 0, trajectories.observations[SEARCH][:, 1] == 1
    assert (is_last_chance & missed).any() and cut[is_last_chance & missed].all() and not cut.all()
    assert trajectories.observations[SEARCH][is_last_chance, 0] == pytest.approx(5)


def test_it_learns_tic_tac_toe_is_validated_by_mcts_resumes_and_exports(tmp_path, cli):
    settings = QUICK | {"policy.layers": [64, 64], "ppo.learning_rate": 0.003, "league.validation": ["mcts:10"]}
    run = train_inline(TIC_TAC_TOE, tmp_path / "run", 16_000, settings).run
    assert sparring.match(run, "random", matches=400).low > 0.8
    assert sparring.match(run, "mcts:1000", matches=40, search=50).losses == 0
    assert latest(run, "validation/mcts:10/score") > 0.4
    assert "mcts:10" in cli("league", run)
    sparring.resume(run, steps=500, quiet=True)
    sparring.export_policy(run, out=tmp_path / "bot.onnx")
    assert sparring.match(tmp_path / "bot.onnx", "random", matches=400).low > 0.8


def test_a_users_own_game_is_learned(tmp_path):
    settings = QUICK | {"policy.layers": [64, 64], "ppo.learning_rate": 0.003, "game.args.stones": 5}
    player, game = sparring.load(train_inline("examples.nim:Nim", tmp_path / "run", 8000, settings)), Nim(stones=5)
    kept = []
    for sizes in ((a, b) for a in range(6) for b in range(6) if a % 4 != b % 4):
        game.sizes, game.mover = np.array(sizes), 0
        turn = game.ask_for_move()
        game.step({0: player.act(turn.observations[0], greedy=True, mask=turn.masks[0])})
        kept.append(game.sizes[0] % 4 == game.sizes[1] % 4)
    assert np.mean(kept) > 0.9


@pytest.mark.parametrize(
    "more",
    [
        {"game.args.truncated": True},
        {"acting.segment_steps": 2},
        {"policy.separate_critic": True},
        {"policy.encoder": "tests.searchable:encoder"},
    ],
)
def test_one_seat_learns_to_wait_for_the_larger_reward(tmp_path, more):
    assert sparring.evaluate(train_inline(WALK, tmp_path / "run", 2500, QUICK | more), greedy=True).mean_return == 5


def test_a_seed_repeats_with_past_opponents_exploiters_and_a_policy_for_each_team(tmp_path):
    settings = QUICK | {"league.past": 0.3, "league.exploiters": 0.3, "policy.sharing": "team"}
    runs = [train_inline(TIC_TAC_TOE, tmp_path / name, 1500, settings).run for name in "ab"]
    assert same_weights(*(load_player(run).agent for run in runs))


def test_it_imitates_a_recording_and_takes_over_from_ppo(tmp_path, cli):
    cli("record", "mcts:100", "random", "--game", TIC_TAC_TOE, "--matches", 300, "--out", tmp_path / "r.safetensors")
    run = train_inline(TIC_TAC_TOE, tmp_path / "run", 300).run
    imitating = {"imitation.files": [str(tmp_path / "r.safetensors")], "imitation.share": 10, "ppo.critic_warmup": 0}
    sparring.resume(run, steps=1000, settings=QUICK | imitating | {"alphazero.simulations": 1}, quiet=True)
    assert sparring.match(run, "random", matches=400).low > 0.65


def test_mcts_teaches(tmp_path):
    settings = {"teacher.weight": 1, "policy.layers": [64, 64]}
    run = train_inline(TIC_TAC_TOE, tmp_path / "run", 6000, settings, teacher="mcts:50")
    assert sparring.match(run, "random", matches=400).low > 0.65


def test_a_worker_searches_with_the_critic_that_it_is_sent(server, tmp_path, launch):
    # With two simulations, only the critic can tell that the first step away pays.
    run, settings = tmp_path / "run", QUICK | {"alphazero.simulations": 2, "actors": 0, "metrics_every_s": 0.2}
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    trainer = launch("train", WALK, "--run", run, "--redis", server.url(), *SMALL_FLAGS, *flags)
    launch("worker", server.url(), "--actors=1", "--cache", tmp_path, "--allow", WALK)
    wait_until(lambda: steps_of(run) > 10_000, 200)
    trainer.send_signal(signal.SIGINT)
    assert trainer.wait(60) == 0 and sparring.evaluate(run, greedy=True).mean_return == 5
