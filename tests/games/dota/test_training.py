"""Dota through the game interface and the trainer."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sparring
from sparring.compiling import compiler
from sparring.core.errors import GameError, SparringError
from sparring.evaluation.check import check_game
from sparring.games.dota.rewards import WIN
from sparring.games.dota.simulator.server import SimulatorService, serve
from sparring.games.registry import actor_share, actors_for, complete_game_table, slots_for
from tests.driving import metrics_of, train_inline
from tests.games.dota.driving import FIRST, chosen, new_game, play_out, setups

SELF_PLAY = {"league.scripted": 0, "league.past": 0, "league.evaluation": 0}


@pytest.mark.parametrize("observation", ["relative", "original"])
def test_the_check_finds_no_problem(observation):
    table = {"name": "dota", "observation": observation, "wait_until_s": 0, "time_limit_s": 45}
    report = check_game(table, matches=7, seconds=200)
    assert report.matches == 7 and not report.problems


def test_both_sides_learn_to_walk_to_the_lane(tmp_path):
    settings = SELF_PLAY | {"game.wait_until_s": -90, "game.time_limit_s": -80, "acting.matches": 16}
    settings |= {"rewards.lane": 1, "rewards.enemy": 0, "rewards.win": 0, "ppo.gamma": 0.5, "ppo.learning_rate": 0.003}
    run = train_inline("dota", tmp_path / "run", 6000, settings | {"metrics_every_s": 1e-9}).run
    earned = [row["reward/lane"] for row in metrics_of(run) if "reward/lane" in row]
    # Running straight there earns 152 / 10,000 a step, so one side alone could bring the mean to 0.0076.
    assert abs(np.mean(earned[:3])) < 0.003 and np.mean(earned[-3:]) > 0.009


def test_a_run_plays_on_every_service_and_the_walk_reaches_tensorboard(tmp_path):
    class Counted(SimulatorService):
        resets = 0

        def reset(self, config):
            self.resets += 1
            return super().reset(config)

    services = Counted(), Counted()
    with serve(services[0], "127.0.0.1", 0) as first, serve(services[1], "127.0.0.1", 0) as second:
        settings = {"game.servers": first + second, "game.wait_until_s": -90, "game.time_limit_s": -85}
        settings |= {"ppo.batch_steps": 64, "single_process": True}
        result = sparring.train("dota", run=tmp_path / "run", steps=192, settings=settings, quiet=True)
    assert result.steps >= 192 and min(service.resets for service in services) > 1
    (tag,) = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload().Tags()["images"]
    assert tag.endswith("walked")


def test_stagger_spreads_the_ends_of_the_first_training_matches_only():
    def ends(game, rated):
        steps = play_out(game, replace(setups(seeds=range(4)), rated=np.full(4, rated)))
        return [
            (number, step.rewards[row, 0, WIN], bool(np.isfinite(step.stats["seconds"][row])))
            for number, step in enumerate(steps, 1)
            for row in np.flatnonzero(step.status)
        ]

    whole = (16, -0.25, True)  # 8 s in half seconds. Only the real limit is a draw, with a penalty and statistics
    staggered, rated = (new_game(4, stagger=True, time_limit_s=-82) for _ in range(2))
    assert ends(staggered, False) == [(4, 0, False), (8, 0, False), (12, 0, False), whole]
    assert ends(staggered, False) == ends(rated, True) == [whole] * 4


def test_each_service_goes_to_one_actor():
    table = {"name": "dota", "servers": ["a", "B:1", "[::1]:2"]}
    assert (actors_for(table, 8), slots_for(table, 64), slots_for({"name": "dota"}, 64)) == (3, 3, 64)
    assert [actor_share(table, actor, 2)["servers"] for actor in range(2)] == [["a:13337", "[::1]:2"], ["b:1"]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"servers": "a:1"}, "it must be a list"),
        ({"servers": ["http://a:1"]}, "HOST or HOST:PORT"),
        ({"servers": ["a:70000"]}, "HOST or HOST:PORT"),
        ({"servers": ["a", "a:13337"]}, "name each only once"),
        ({"wait_until_s": 700}, "before time_limit_s"),
        ({"host_mode": "gui"}, "the simulator has no window"),
    ],
)
def test_bad_settings_are_explained(settings, words):
    with pytest.raises(SparringError, match=words):
        complete_game_table({"name": "dota", **settings})


def test_actions_out_of_turn_or_out_of_range_are_refused():
    game = new_game()
    game.start(FIRST, setups())
    with pytest.raises(GameError, match="not waiting"):
        game.send(FIRST, {"default": chosen()})
    game.poll(0)
    with pytest.raises(GameError, match="target must be from 0 to 15"):
        game.send(FIRST, {"default": chosen(target=16)})


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert compiler(__file__)(lambda number: number + 1)(1) == 2
