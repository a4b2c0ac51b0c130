"""Rated games with a clock, kickoffs and overtime."""

import numpy as np
import pytest

from sparring import Status
from sparring.games.rocket.starts.mix import StartMix
from tests.games.rocket.driving import play_out, rocket, staged, start, term

BLUE_SCORES = staged(ball=(0, 5100, 93.15), ball_velocity=(0, 1000, 0))  # in its second step
ORANGE_SCORES = staged(ball=(0, -5100, 93.15), ball_velocity=(0, -1000, 0))
STILL = staged()


def full_game(monkeypatch, *kickoffs, **settings):
    scenes = iter(kickoffs)
    monkeypatch.setattr(StartMix, "draw", lambda *_: next(scenes))
    game = rocket(full_game=True, **{"game_s": 2} | settings)
    start(game, [0], rated=True)
    return game, play_out(game)


def test_play_goes_on_from_a_kickoff_after_each_goal_until_the_time_is_up(monkeypatch):
    game, steps = full_game(monkeypatch, BLUE_SCORES, ORANGE_SCORES, BLUE_SCORES, STILL)
    last = steps[-1]
    assert [goal for step in steps if (goal := term(game, step, "goal")[0, 0])] == [1, -1, 1]
    assert (last.status[0], last.ranks.tolist()) == (Status.TERMINATED, [[0, 1]])
    assert last.team_stats["goals"].tolist() == [[2, 1]]
    assert last.stats["seconds"][0] == pytest.approx(6 / 15 + 5 + 2)  # an untouched ball starts the clock after 5 s
    assert game.scene(0).caption == "Blue 2, Orange 1 · 0:00"


def test_a_tie_goes_to_overtime_which_its_first_goal_ends(monkeypatch):
    game, steps = full_game(monkeypatch, STILL, ORANGE_SCORES)
    assert (steps[-1].ranks.tolist(), steps[-1].team_stats["goals"].tolist()) == ([[1, 0]], [[0, 1]])
    assert steps[-1].stats["seconds"][0] == pytest.approx(7 + 2 / 15)
    assert game.scene(0).caption == "Blue 0, Orange 1 · overtime"


def test_overtime_with_no_goal_is_a_draw(monkeypatch):
    last = full_game(monkeypatch, STILL, STILL)[1][-1]
    assert (last.status[0], last.ranks.tolist(), last.stats["seconds"][0]) == (Status.TRUNCATED, [[0, 0]], 14)


def test_at_zero_play_goes_on_until_the_ball_lands(monkeypatch):
    lob = staged(ball=(0, 0, 1500), ball_velocity=(0, 0, -1))
    lob.position[0, 0], lob.velocity[0, 0], lob.on_ground[0, 0] = (0, -170, 1480), (0, 300, 0), 0  # it starts the clock
    last = full_game(monkeypatch, BLUE_SCORES, lob, game_s=1.5)[1][-1]
    assert (last.status[0], last.team_stats["touches"][0, 0] > 0) == (Status.TERMINATED, True)
    assert last.stats["seconds"][0] == pytest.approx(2 / 15 + np.sqrt(2 * 1407 / 650), abs=0.2)  # its fall


def test_a_training_match_still_ends_at_its_first_goal(stage):
    stage(BLUE_SCORES)
    game = rocket(full_game=True)
    start(game, [0])
    assert len(play_out(game)) == 3


def test_match_reports_each_players_goals_touches_shots_and_saves(cli):
    flags = "--game=rocket", "--set=game.full_game=true", "--set=game.game_s=30", "--matches=6"
    stats = cli("match", "scripted", "random", *flags, "--json")["stats"]
    assert list(stats) == ["goals", "touches", "shots", "saves", "demos"]
    goals = stats["goals"]
    assert goals["first"] > 1 > goals["second"] and stats["shots"]["first"] > 0
    assert goals["low"] < goals["difference"] == pytest.approx(goals["first"] - goals["second"])
    assert f"goals {goals['second']:.2f} {goals['first']:.2f} {-goals['difference']:+.2f}" in " ".join(
        cli("match", "random", "scripted", *flags).split()
    )
