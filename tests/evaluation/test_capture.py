import threading
from contextlib import closing

import numpy as np
import pytest
import torch

import sparring
from sparring.algorithms.dqn import ActionValues
from sparring.core.errors import GameError
from sparring.evaluation.capture import LiveMatch
from sparring.games.registry import make_game
from sparring.models.policy import SegmentLayout, ValueMeaning, as_tensors
from sparring.players.loading import load_player
from sparring.replays.file import read_replay
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.policy_info import policy_info
from sparring.rollout.runner import MatchRunner
from tests.capturing import NAMES, RACE, Race
from tests.driving import DOORS, ROOT, configure, fixed_agent, new_agent
from tests.replay_files import list_replays

WALKER = SeatedPlayer("walker", bot=0)


def frozen(agent, runner):
    return SeatedPlayer.frozen("agent", agent, runner.lane_count, np.random.default_rng(0), greedy=False)


def agent_with_values(game, settings=None, **valuation):
    agent = new_agent(*configure(game, settings), sharpness=100)
    policy = agent.policies["default"]
    policy.value_meaning = ValueMeaning(**valuation)
    policy.value_mean.fill_(2)
    policy.value_scale.fill_(30)
    return agent, policy


def race(agent=None, *, fault="", **more):
    runner = MatchRunner(Race(2, fault=fault), 2, np.random.default_rng(0))
    player = frozen(agent or fixed_agent(*configure(RACE), 1), runner)
    return runner, LiveMatch(runner, [player, WALKER], 0, game="race", **more)


def test_a_match_is_captured_as_it_was_played():
    agent = fixed_agent(*configure(RACE), 2)
    agent.policies["default"].heads.output.bias.data[0] = 50  # it runs when it may, and otherwise waits
    runner, live = race(agent)
    header, frames = live.header, list(live)
    assert header["teams"] == [{"name": "Hares", "colour": "#ff0000"}, {"name": "Team 2", "colour": "#f97316"}]
    assert header["seats"] == [{"team": 0, "player": "agent"}, {"team": 1, "player": "walker"}]
    assert [frame["seconds"] for frame in frames] == [0, 0.5, 1, 1.5, 2]
    assert [frame["caption"] for frame in frames] == ["0 - 0", "2 - 1", "2 - 2", "4 - 3", "4 - 4"]
    assert frames[1]["shapes"][0] == {"kind": "disc", "x": 2, "y": 0, "radius": 0.4, "colour": 0, "id": 0, "seat": 0}
    waits = {"head": "pace", "taken": "wait", "chance": 1, "likeliest": [["wait", 1], ["walk", 0]]}
    assert frames[1]["agents"] == [
        {"seat": 0, "rewards": {"ground": 1, "effort": -0.25}, "actions": [waits]},  # 2 * 0.5, 1 * -0.25
        {"seat": 1, "rewards": {"ground": 0.5}},
    ]
    assert frames[-1]["outcome"] == {"status": "terminated", "ranks": [-4, -4], "stats": {"lead": 0}}
    live.close()
    assert (runner.game.captured, runner.observer, runner.policy_map.names) == (set(), None, {})


@pytest.mark.parametrize("memory", [0, 8])
@pytest.mark.parametrize("separate_critic", [False, True])
def test_values_and_chances_are_those_of_one_pass_over_the_whole_match(memory, separate_critic):
    settings = {"policy.memory": memory, "policy.separate_critic": separate_critic}
    agent, policy = agent_with_values(RACE, settings, kind="state")
    *frames, _ = race(agent)[1]
    seen = torch.tensor([[frame["shapes"][0]["x"], time, time] for time, frame in enumerate(frames)]) / 8
    legal = torch.tensor([[True, True, time % 2 == 0] for time in range(4)])
    layout = SegmentLayout(torch.arange(4), torch.zeros(1, memory), 4, 4)
    with torch.no_grad():
        distribution, values = policy.evaluate({"x": seen}, {"pace": legal}, layout)
    assert [frame["agents"][0]["value"] for frame in frames] == pytest.approx(values.tolist(), rel=1e-3)
    for frame, chances in zip(frames, distribution.parts["pace"].log_probs.exp().tolist(), strict=True):
        (action,) = frame["agents"][0]["actions"]
        expected = {name: chance for name, chance in zip(NAMES, chances, strict=True) if chance}
        assert dict(action["likeliest"]) == pytest.approx(expected, abs=1e-4)
        assert [name for name, _ in action["likeliest"]] == sorted(expected, key=expected.get, reverse=True)
        assert action["chance"] == pytest.approx(expected[action["taken"]], abs=1e-4)


def test_dqns_value_is_that_of_its_best_action():
    _, policy = agent_with_values("tests.toys:Shop", kind="best_action", temperature=0.02)
    observations = {"observation": np.eye(4, dtype=np.float32)}
    masks = {"buy": np.array([[1, 1], [1, 1], [0, 1], [1, 0]], bool), "item": np.ones((4, 4), bool)}
    shown = [info.value for info in policy_info(policy, observations, masks, np.zeros((4, 0), np.float32))]
    with torch.no_grad():
        for parameter in policy.heads.output.parameters():
            parameter *= 0.02  # the learner's own network
        action_values = ActionValues.of(policy, as_tensors(observations), as_tensors(masks))
        actions = [{"buy": torch.full((4,), n // 4), "item": torch.full((4,), n % 4)} for n in range(8)]
        best = torch.stack([action_values.of_actions(action) for action in actions]).amax(0)
    assert shown == pytest.approx(best.tolist(), rel=1e-4)
    assert not torch.allclose(best, action_values.values, rtol=1e-3)


def test_a_value_layer_that_no_algorithm_trains_shows_no_value():
    agent, _ = agent_with_values(RACE, kind="none")
    assert "value" not in next(race(agent)[1])["agents"][0]


@pytest.mark.parametrize("player", ["format-1", "dqn-1", "coma-1", "format-1@1"])
def test_a_file_that_does_not_say_what_its_value_layer_means_shows_no_value(player):
    agent = load_player(str(ROOT / "tests" / "released" / player)).agent
    assert agent.policies["default"].value_meaning.kind == "none"


def test_only_the_heads_in_use_are_shown_and_a_random_player_has_no_odds():
    config, spec = configure("tests.toys:Everything")
    runner = MatchRunner(make_game(config.game, 1), 1, rng := np.random.default_rng(0))
    players, shown = [frozen(new_agent(config, spec), runner), SeatedPlayer.random("random", spec, rng)], [set(), set()]
    for _ in range(20):
        with closing(LiveMatch(runner, players, 0, game="toy")) as live:
            for agent in (agent for frame in live for agent in frame["agents"] if "actions" in agent):
                taken = {action["head"]: action["taken"] for action in agent["actions"]}
                follow = {"0": [], "1": ["target"], "2": ["spell", "power"][: 1 + (taken.get("spell") == "1")]}
                assert list(taken) == ["kind", *follow[taken["kind"]]]
                shown[agent["seat"]].update(*agent["actions"])
    assert shown == [{"head", "taken", "chance", "likeliest", "mean", "spread"}, {"head", "taken"}]


def test_a_live_match_shows_one_seats_view_and_can_be_stopped():
    runner, live = race(viewer_seat=1, stop=(stop := threading.Event()))
    assert [next(live)["text"] for _ in range(2)] == ["you are at 0", "you are at 1"]
    stop.set()
    assert list(live) == []
    live.close()
    assert not runner.running.any()
    assert not runner.game.due.any()


def test_an_aborted_match_ends_on_its_last_scene():
    *_, before, last = race(fault="abort")[1]
    assert (last["shapes"], last["outcome"]["status"]) == (before["shapes"], "aborted")


def test_a_bad_scene_is_the_games_error():
    with pytest.raises(GameError, match=r"scene cannot be shown: shapes.0.disc.x"):
        list(race(fault="nan")[1])


def test_match_stores_what_it_scores_and_plays_as_it_would_without(tmp_path, cli):
    arguments, folder = ("match", "random", "walker", "--game", RACE, "--matches=9", "--json"), tmp_path / "é 1" / "b"
    result = cli(*arguments, "--replays", folder)
    assert result == cli(*arguments)
    leads = []
    for entry in list_replays(folder):
        sides = [seat["player"] for seat in entry["seats"]]
        leads.append(np.sign(entry["outcome"]["stats"]["lead"]) * (1 if sides == ["random", "walker"] else -1))
    assert [leads.count(lead) for lead in (1, 0, -1)] == [result[key] for key in ("wins", "draws", "losses")]
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    sparring.match("random", "random", game=RACE, matches=150, replays=folder)
    assert len(list_replays(folder)) == 109
    assert all((folder / name).read_bytes() == data for name, data in before.items())
    assert "cannot write" in cli(*arguments, "--replays", folder / "match-0001.replay", code=2)


def test_a_trained_player_expects_what_it_then_earns(doors_run, tmp_path):
    sparring.match(f"{doors_run}@best", "random", game=DOORS, matches=1, replays=tmp_path)
    first, last = read_replay(tmp_path / "match-0001.replay").frames
    assert first["agents"][0]["value"] == pytest.approx(1, abs=0.3)
    assert last["agents"][0] == {"seat": 0, "rewards": {"reward": 1}}
    assert "value" not in first["agents"][1]
