import numpy as np
import pytest

pytest.importorskip("pettingzoo")

from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

from sparring.core.errors import GameError, SparringError
from sparring.core.game import Status
from sparring.core.spec import Image, Vector
from sparring.evaluation.check import check_game
from sparring.games.adapters.pettingzoo import GameSettings, adapt
from sparring.games.adapters.spaces import ActionCoder, ObservationCoder
from sparring.games.registry import make_game
from tests.games.adapters.driving import legal, move, seen, start

CLASSIC = "pettingzoo:pettingzoo.classic."


class Relay(ParallelEnv):
    """All earn their action. On step 1 runner_0 leaves and runner_1 joins; step 3 is the limit."""

    metadata = {"name": "relay"}  # noqa: RUF012
    possible_agents = ("runner_0", "runner_1", "chaser_0")
    render_mode = None

    def observation_space(self, agent):
        return spaces.Box(0, 9, (2 if agent == "chaser_0" else 1,))

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["runner_0", "chaser_0"]
        return self.observe_all(self.agents)

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.time += 1
        present = [*self.agents, "runner_1"] if self.time == 1 else self.agents
        self.agents = [] if self.time == 3 else ["runner_1", "chaser_0"]
        observations, infos = self.observe_all(present)
        rewards = {agent: actions.get(agent, 0) for agent in present}
        terminations = {agent: agent == "runner_0" for agent in present}
        return observations, rewards, terminations, dict.fromkeys(present, self.time == 3), infos

    def observe_all(self, agents):
        observations = {agent: np.full(self.observation_space(agent).shape, self.time) for agent in agents}
        return observations, {agent: {"action_mask": [1, 0, 1], "name_length": len(agent)} for agent in agents}


def relay(build=Relay, **settings):
    return adapt(build(), build, GameSettings(**settings), 1)


def test_tictactoe():
    game = make_game({"name": CLASSIC + "tictactoe_v3"}, 1)
    assert game.spec.views["default"].observations == {"observation": Vector(18 + 2, normalise=False)}
    start(game)
    steps = [move(game, cell) for cell in (0, 3, 1, 4, 2)]
    assert steps[0].acting.tolist() == [[False, True]]
    assert seen(steps[0], 1) == [0, 1, *[0] * 16, 0, 1]  # the rival's mark in the first cell, then the seat
    assert legal(steps[1], 0) == [1, 2, 4, 5, 6, 7, 8]
    assert steps[-1].status[0] == Status.TERMINATED
    assert (steps[-1].rewards[0, :, 0].tolist(), steps[-1].ranks.tolist()) == ([1, -1], [[0, 1]])


def test_a_reward_earned_on_the_rivals_turn_arrives_once():
    game = make_game({"name": CLASSIC + "rps_v2", "args": {"max_cycles": 2}}, 1)
    assert game.spec.hidden_information
    start(game)
    steps = [move(game, [1, 0]) for _ in range(4)]  # paper against rock
    assert [step.rewards[0, :, 0].tolist() for step in steps] == [[0, 0], [1, -1], [0, 0], [1, -1]]
    assert steps[-1].status[0] == Status.TRUNCATED


@pytest.mark.parametrize("name", ["connect_four_v3", "rps_v2:parallel_env"])
def test_classic_games_are_sound(name):
    report = check_game({"name": CLASSIC + name}, matches=10)
    assert (report.matches, report.problems) == (10, [])


def test_agents_leave_and_join():
    game = relay()
    assert game.spec.modes["default"].views == game.spec.modes["default"].roles == ("runner", "runner", "chaser")
    first = start(game)
    assert first.acting.tolist() == [[True, False, True]]
    assert first.masks["chaser"]["action"][0, 2].tolist() == [True, False, True]
    second = move(game, [2, 0, 0])
    assert (second.acting.tolist(), second.left.tolist()) == ([[False, True, True]], [[True, False, False]])
    move(game, 0)
    end = move(game, 0)
    assert (end.status[0], end.left.tolist()) == (Status.TRUNCATED, [[True, False, False]])
    assert seen(end, 1, view="runner") == [3, 0, 1, 0]
    assert end.ranks.tolist() == [[0, 2, 0]]  # totals of 3, 1 + 1 and 1 + 1 + 1


def test_agents_leave_and_join_in_turns():
    game = relay(lambda: parallel_to_aec(Relay()))
    steps = [start(game), *(move(game, 0) for _ in range(6))]
    assert [step.acting[0].argmax() for step in steps[:-1]] == [0, 2, 1, 2, 1, 2]
    assert sum(step.rewards[0, :, 0] for step in steps).tolist() == [1, 2, 3]
    assert (steps[-1].status[0], steps[-1].left.tolist()) == (Status.TRUNCATED, [[True, False, False]])


@pytest.mark.parametrize(
    ("settings", "ranks"),
    [
        ({"teams": "roles"}, [1, 0]),  # (3 + 1) / 2 against 1 + 3
        ({"teams": [["chaser_0", "runner_0"], ["runner_1"]]}, [0, 1]),
        ({"rank_by": "last_reward"}, [0, 2, 0]),
        ({"rank_by": "name_length"}, [0, 0, 0]),
    ],
)
def test_the_config_can_decide_the_result(settings, ranks):
    game = relay(max_steps=2, **settings)
    start(game), move(game, [2, 0, 0])
    end = move(game, [0, 0, 2])
    assert (end.status[0], end.ranks[0].tolist()) == (Status.TRUNCATED, ranks)


def test_mistakes_in_the_config_are_named():
    with pytest.raises(SparringError, match="exactly one team"):
        relay(teams=[["runner_0"], ["chaser_0"]])
    game = relay(rank_by="score")
    start(game)
    with pytest.raises(GameError, match=r"game\.rank_by is 'score'.*name_length"):
        move(game, 0)


def test_nested_observations():
    parts = {
        "board": spaces.Box(0, 255, (1, 2, 1), np.uint8),
        "camera": spaces.Box(0, 255, (3, 40, 20), np.uint8),
        "rest": spaces.Tuple([spaces.Discrete(2, start=5), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(1)]),
    }
    coder = ObservationCoder(spaces.Dict(parts), seat=1, seats=2, max_image_side=20)
    assert coder.inputs == {"image_camera": Image(20, 20, 3), "observation": Vector(2 + 2 + 5 + 1 + 2)}
    camera = np.zeros((3, 40, 20), np.uint8)
    camera[2, 6, 1] = 200
    encoded = coder.encode({"board": [[[8], [9]]], "camera": camera, "rest": (6, [0, 2], [1])})
    assert encoded["observation"].tolist() == [8, 9, 0, 1, 1, 0, 0, 0, 1, 1, 0, 1]
    assert encoded["image_camera"][3, 1].tolist() == [0, 0, 200]
    with pytest.raises(GameError, match=r"seat 1's observation\['rest'\]\[0\].*7 is not from 5 to 6"):
        coder.encode({"board": [8, 9], "camera": camera, "rest": (7, [0, 2], [1])})


def test_a_mask_that_the_space_leaves_out():
    coder = ObservationCoder(spaces.Discrete(2), seat=0, seats=1, max_image_side=20)
    assert coder.encode({"observation": 1, "action_mask": [1]}).tolist() == [0, 1, 1]


def test_nested_actions():
    space = spaces.Tuple([spaces.Box(0, 10, (3,)), spaces.MultiDiscrete([2, 3], start=[0, 4]), spaces.MultiBinary(1)])
    coder = ActionCoder(space)
    action = coder.decode({"action_0": np.array([-1, 0, 1]), "action_1_0": 1, "action_1_1": 2, "action_2_0": 1})
    assert [part.tolist() for part in action] == [[0, 5, 10], [1, 6], [1]]
    assert space.contains(action)
    for mask in (([1, 0], [0, 1, 1]), [1, 0, 0, 1, 1]):
        masks = coder.masks((None, mask, None))
        assert {name: piece.tolist() for name, piece in masks.items()} == {
            "action_1_0": [1, 0],
            "action_1_1": [0, 1, 1],
        }
