"""What the team algorithms' learner is handed, for a match of two against one whose every step is written out."""

from dataclasses import replace

import numpy as np
import pytest

from sparring import Categorical, Status, Step, Vector, simple_spec
from sparring.algorithms.teamwork import ACTIONS, PLACE, STATE
from tests.driving import DOORS, configure, give_weights, new_actor, new_agent, play

SPEC = simple_spec(observation={"x": Vector(1)}, action={"a": Categorical(9, masked=False)}, players=3, teams=(0, 0, 1))
ALL, NONE = (True, True, True), (False, False, False)


class Written:
    """Each row is (who acts, rewards, status, who has left). At time t, seat s sees 10 t + s + 1."""

    def __init__(self, spec, rows):
        self.spec, self.rows, self.sent = spec, enumerate(rows), []

    def start(self, matches, setups):
        pass

    def send(self, matches, actions):
        self.sent.append(actions["default"]["a"][0].tolist())

    def poll(self, timeout):
        time, (acting, rewards, status, left) = next(self.rows)
        return Step(
            matches=np.array([0]),
            observations={"default": {"x": 10 * time + np.float32([[[1], [2], [3]]])}},
            masks={"default": {}},
            acting=np.array([acting]),
            rewards=np.float32(rewards).reshape(1, 3, 1),
            status=np.array([status]),
            ranks=np.array([[0, 1]]),
            left=np.array([left]),
            state=time + np.float32([[[100], [200]]]),
        )


def started(rows, algorithm, spec=SPEC, settings=None):
    config, _ = configure(DOORS, {"algorithm": algorithm, "ppo.gamma": 0.5} | (settings or {}))
    game, agent = Written(spec, rows), new_agent(config, spec)
    return new_actor(config, spec, agent, slots=1, game=game), game, agent


def by_sight(trajectories, values):
    return dict(zip(trajectories.observations["x"].ravel().tolist(), values.tolist(), strict=True))


DEATH = [
    (ALL, (0, 0, 0), Status.RUNNING, NONE),
    ((True, False, True), (2, 4, 5), Status.RUNNING, (False, True, False)),
    ((True, False, True), (8, 0, 0), Status.RUNNING, (False, True, False)),
    (NONE, (32, 0, 7), Status.TERMINATED, (False, True, False)),
]


def test_seats_earn_their_teams_mean_and_the_dead_earn_it_discounted():
    actor, _, agent = started(DEATH, "mappo")
    actor.step(), actor.step()
    give_weights(actor, agent, 4)  # old enough that a seat that has left would otherwise be closed
    trajectories = play(actor, 2).batches["latest/default"]
    assert by_sight(trajectories, trajectories.rewards) == {
        1: 3,
        11: 4,
        21: 16,
        2: 3 + 4 / 2 + 16 / 4,
        3: 5,
        13: 0,
        23: 7,
    }


def test_a_seat_that_comes_back_earns_in_full_again():
    rows = [*DEATH[:3], (ALL, (0, 0, 0), Status.RUNNING, NONE), (NONE, (32, 0, 0), Status.TERMINATED, NONE)]
    trajectories = play(started(rows, "mappo")[0], 5).batches["latest/default"]
    assert by_sight(trajectories, trajectories.rewards)[32] == 16


def test_without_a_state_the_critic_sees_the_team_mates_who_act():
    trajectories = play(started(DEATH, "mappo")[0], 4).batches["latest/default"]
    assert by_sight(trajectories, trajectories.observations[STATE][:, 0]) == {
        1: 2,
        11: 0,
        21: 0,
        2: 1,
        3: 0,
        13: 0,
        23: 0,
    }
    assert by_sight(trajectories, trajectories.observations[PLACE].argmax(1)) == {
        1: 0,
        11: 0,
        21: 0,
        2: 1,
        3: 0,
        13: 0,
        23: 0,
    }


def test_in_turns_the_critic_sees_what_each_team_mate_saw_last():
    first, second = (True, False, False), (False, True, False)
    rows = [(acting, (0, 0, 0), Status.RUNNING, NONE) for acting in (first, second, first, second)]
    rows.append((NONE, (0, 0, 0), Status.TRUNCATED, NONE))
    trajectories = play(started(rows, "mappo")[0], 5).batches["latest/default"]
    assert by_sight(trajectories, trajectories.observations[STATE][:, 0]) == {1: 0, 12: 1, 21: 12, 32: 21}
    assert trajectories.next_observations[STATE].ravel().tolist() == [42, 41]


def test_each_team_is_shown_its_own_state_also_after_a_truncation():
    rows = [(ALL, (0, 0, 0), Status.RUNNING, NONE), (NONE, (0, 0, 0), Status.TRUNCATED, NONE)]
    trajectories = play(started(rows, "mappo", replace(SPEC, state=Vector(1)))[0], 2).batches["latest/default"]
    assert trajectories.observations[STATE].ravel().tolist() == [100, 100, 200]
    assert trajectories.next_observations[STATE].ravel().tolist() == [101, 101, 201]


@pytest.mark.parametrize("sharing", ["shared", "role"])
def test_coma_is_shown_the_choices_of_team_mates_and_of_nobody_else(sharing):
    actor, game, _ = started(DEATH, "coma", settings={"policy.sharing": sharing})
    shown = {}
    for trajectories in play(actor, 4).batches.values():
        shown |= by_sight(trajectories, trajectories.observations[ACTIONS])
    first, second, _ = game.sent[0]
    assert shown == {1: [0, second + 1], 2: [first + 1, 0]} | {seen: [0, 0] for seen in (11, 21, 3, 13, 23)}
