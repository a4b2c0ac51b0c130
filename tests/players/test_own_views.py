"""Sparring's own policies under other settings, player files, and a game's other bots."""

from contextlib import closing
from unittest.mock import patch

import numpy as np
import pytest

import sparring
from sparring import simple_spec
from sparring.games.registry import make_game
from sparring.players.loading import load_player
from sparring.rollout.controllers import PolicyController, SeatedPlayer
from sparring.rollout.external_seats import seat
from sparring.rollout.runner import MatchRunner
from sparring.rollout.series import play_series
from tests.driving import configure, new_agent
from tests.players.bots import SHORT, written
from tests.toys import Doors


def rocket_agent(**keys):
    return new_agent(*configure("rocket", {key.replace("__", "."): value for key, value in keys.items()}))


def decisions_of(agent, matches=1, **keys):
    """How often each of its policies decides in matches of 240 ticks."""
    table, rng = {"name": "rocket", "match_s": 2, **keys}, np.random.default_rng(0)
    spy = patch.object(PolicyController, "decide", autospec=True, side_effect=PolicyController.decide)
    with closing(make_game(table, 1)) as game, spy as decide:
        runner = MatchRunner(game, 1, rng)
        play_series(
            runner, seat("own", agent, runner, table, rng, greedy=False), SeatedPlayer("bot", bot=0), 0, matches
        )
    deciders = [call.args[0].policy for call in decide.call_args_list]
    return {key: deciders.count(policy) for key, policy in agent.policies.items()}


def test_a_policy_keeps_its_observation_and_its_tick_skip():
    assert decisions_of(rocket_agent(game__observation="relative"), tick_skip=2) == {"default": 240 // 8}


def test_a_player_with_its_own_view_and_a_policy_for_each_team_uses_both():
    assert decisions_of(rocket_agent(policy__sharing="team"), 3, tick_skip=4) == {"team0": 60, "team1": 30}


@pytest.mark.parametrize("tick_skip", [3, 12, 16])
def test_a_policy_keeps_its_pace_in_a_game_whose_step_does_not_divide_it(tick_skip):
    assert decisions_of(rocket_agent(), tick_skip=tick_skip) == {"default": 240 // 8}


def test_policies_of_different_observations_meet_in_a_tournament(tmp_path, cli):
    files = [tmp_path / f"{name}.safetensors" for name in ("rlgym", "relative", "nexto")]
    for file in files:
        file.write_bytes(rocket_agent(game__observation=file.stem).to_bytes())
    table = cli("tournament", *files, "examples.own_bot:Striker", "--matches=2", "--set=game.match_s=1", "--json")
    assert [player["matches"] for player in table["players"]] == [6] * 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[game]\nname = "rocket"', "names no player"),
        ('player = "gone.pt"', "no model or run is there"),
        ('player = "random"', "no model or run is there"),
        ('player = "me.toml"', "another player file"),
        ('player = "examples.own_bot:Striker"\ntick_skip = 4', "unknown key tick_skip"),
        ('player = "examples.own_bot:Striker"\ngame.tickskip = 4', "did you mean game.tick_skip"),
        ('player = "tests.players.bots:Opener"\ngame.tickskip = 4', "did you mean game.tick_skip"),
    ],
)
def test_a_mistake_in_a_player_file_is_named(tmp_path, cli, text, message):
    complaint = cli("match", written(tmp_path / "me.toml", text), "random", "--game=rocket", code=2)
    assert message in complaint and "me.toml" in complaint


def test_a_player_file_may_name_a_version_of_a_run(doors_run, tmp_path):
    file = written(tmp_path / "best.toml", f"player = '{doors_run}@best'")
    assert sparring.match(file, "random", matches=200).low > 0.7
    assert load_player(str(file)).name == str(file)


def test_the_rules_of_a_match_come_from_sparrings_own_player(tmp_path):
    (file := tmp_path / "quick.safetensors").write_bytes(
        rocket_agent(game__tick_skip=4, game__observation="relative").to_bytes()
    )
    assert sparring.match("examples.own_bot:Striker", file, matches=1, settings=SHORT).draws == 1


class TwoBots(Doors):
    def __init__(self):
        super().__init__()
        self.spec = simple_spec(observation=sparring.Vector(4), action=sparring.Categorical(4), bots=("right", "wrong"))

    def bot(self, name, seat):
        return int(self.right[seat] + (name == "wrong")) % 4


def test_any_of_a_games_bots_is_a_player(cli):
    game = "--game=tests.players.test_own_views:TwoBots"
    assert cli("match", "scripted", "wrong", game, "--json")["score"] == 1
    assert cli("match", "wrong", "right", game, "--json")["score"] == 0
    assert "bots of tests.players.test_own_views:TwoBots are: right, wrong" in cli(
        "match", "rong", "random", game, code=2
    )
