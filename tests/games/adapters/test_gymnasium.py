"""`gymnasium:ID`, held against Gymnasium's own loop."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.core.game import NO_BOT, Setups, Status
from sparring.games.adapters.spaces import ObservationCoder
from sparring.games.registry import make_game
from sparring.players.trust import require_allowed_game
from tests.driving import configure


def start(game, slots, seed=7):
    slots = np.array(slots, int)
    game.start(slots, Setups(slots * 0, slots * 0 + seed, np.full((len(slots), 1), NO_BOT), slots < 0))


def test_a_match_is_the_environments_own_episode_with_scaled_actions():
    env = gymnasium.make("Pendulum-v1")
    seen, _ = env.reset(seed=7)
    with closing(make_game({"name": "gymnasium:Pendulum-v1"}, 1)) as game:
        start(game, [0])
        step = game.poll(0)
        for _ in range(200):
            assert step.status[0] == Status.RUNNING
            np.testing.assert_array_equal(step.observations["default"]["observation"][0, 0], seen)
            game.send(np.array([0]), {"default": {"action": np.full((1, 1, 1), 0.25, np.float32)}})
            step, (seen, reward, *_) = game.poll(0), env.step(np.float32([0.5]))  # the torque goes from -2 to 2
            assert step.rewards[0, 0, 0] == pytest.approx(reward)
    assert step.status[0] == Status.TRUNCATED
    np.testing.assert_array_equal(step.observations["default"]["observation"][0, 0], seen)


def test_a_vector_environment_gives_whole_episodes_however_matches_start_and_stop():
    rng, twin = np.random.default_rng(0), gymnasium.make("CartPole-v1").unwrapped
    twin.reset(seed=0)
    idle, expected, ended = set(range(8)), {}, 0
    with closing(make_game({"name": "gymnasium:CartPole-v1"}, 8)) as game:
        assert type(game).__name__ == "_VectorGame"
        for _ in range(600):
            start(game, starting := [slot for slot in sorted(idle) if rng.random() < 0.3])
            idle -= set(starting)
            step = game.poll(0)
            actions, sent = rng.integers(2, size=(len(step.matches), 1)), []
            for row, slot in enumerate(step.matches.tolist()):
                seen = step.observations["default"]["observation"][row, 0]
                assert slot not in idle
                if slot in expected:
                    after, reward, terminated = expected.pop(slot)
                    np.testing.assert_allclose(seen, after, atol=1e-5)
                    assert (step.rewards[row, 0, 0], step.status[row] == Status.TERMINATED) == (reward, terminated)
                else:
                    assert np.abs(seen).max() <= 0.05 and step.rewards[row, 0, 0] == 0  # a first state
                if step.status[row] != Status.RUNNING or rng.random() < 0.02:
                    game.abort(np.array([slot]))
                    idle, ended = idle | {slot}, ended + 1
                else:
                    twin.state, twin.steps_beyond_terminated = seen.astype(float), None
                    expected[slot], sent = twin.step(actions[row, 0])[:3], [*sent, row]
            game.send(step.matches[sent], {"default": {"action": actions[sent]}})
    assert ended > 50


def test_cartpole_is_learned_with_no_settings_and_played_in_gymnasiums_loop(tmp_path):
    run = sparring.train(
        "gymnasium:CartPole-v1", run=tmp_path / "run", steps=80_000, settings={"single_process": True}, quiet=True
    )
    player, env, steps = sparring.load(run), gymnasium.make("CartPole-v1"), 0
    for seed in range(5):
        (seen, _), is_over = env.reset(seed=seed), False
        while not is_over:
            seen, _, terminated, truncated, _ = env.step(player.act(seen, greedy=True))
            is_over, steps = terminated or truncated, steps + 1
    assert steps / 5 >= 475


def lake():
    return gymnasium.make("FrozenLake-v1")


@pytest.mark.parametrize(
    "game", ["gymnasium:CartPole-v1", "gymnasium:Taxi-v4", "gymnasium:Blackjack-v1", f"{__name__}:lake"]
)
def test_environments_of_each_kind_pass_the_check(game):
    report = sparring.check(lake if game.endswith("lake") else game, matches=20, seconds=2)
    assert report.matches and not report.problems


def test_mistakes_are_named_and_a_module_needs_a_workers_leave(cli):
    assert "Did you mean: `CartPole`" in cli("check", "gymnasium:CartPol-v1", code=2)
    assert "game.args does not fit" in cli("check", "gymnasium:CartPole-v1", "--set=game.args.size=3", code=2)
    require_allowed_game("gymnasium:CartPole-v1", ())
    with pytest.raises(sparring.SparringError, match="--allow"):
        require_allowed_game("gymnasium:os:CartPole-v1", ())


def test_an_environment_that_the_script_registered_is_named_so_that_actors_find_it(monkeypatch):
    entry = gymnasium.envs.registration.EnvSpec("Lake-v0", lambda **_: lake())
    monkeypatch.setitem(gymnasium.registry, "Lake-v0", entry)
    assert configure("gymnasium:Lake-v0")[0].game["name"] == "gymnasium:tests:Lake-v0"
    entry.entry_point.__module__ = "__main__"
    with pytest.raises(sparring.SparringError, match="give its class itself"):
        configure("gymnasium:Lake-v0")


def test_a_function_takes_the_adapters_limit_and_a_picture_of_floats_is_no_board():
    assert sparring.evaluate("random", game=lake, settings={"game.max_steps": 1}).mean_length == 1
    assert ObservationCoder(gymnasium.spaces.Box(0, 1, (3, 84, 84)), 0, 0, 128).inputs["observation"].grid is None
