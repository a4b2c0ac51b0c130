"""What the learner is handed, for matches whose every step is written out."""

import numpy as np
import pytest

from sparring import Categorical, Status, Step, Vector, simple_spec
from sparring.core.errors import GameError
from sparring.league.plan import EvaluationPairing
from tests.driving import DOORS, configure, give_weights, new_actor, new_agent, plan_of, play

SPEC = simple_spec(observation={"x": Vector(1)}, action={"a": Categorical(2, masked=False)})
A, B, BOTH, NOBODY = (True, False), (False, True), (True, True), (False, False)


class Written:
    """One slot. Each row is (what both seats see, who acts, rewards), then perhaps a status and who has left."""

    spec = SPEC

    def __init__(self, rows):
        self.rows = iter(rows)

    def start(self, matches, setups):
        pass

    def send(self, matches, actions):
        pass

    def poll(self, timeout):
        seen, acting, rewards, *end = next(self.rows)
        return Step(
            matches=np.array([0]),
            observations={"default": {"x": np.full((1, 2, 1), seen, np.float32)}},
            masks={"default": {}},
            acting=np.array([acting]),
            rewards=np.float32(rewards).reshape(1, 2, 1),
            status=np.array(end[:1] or [Status.RUNNING]),
            ranks=np.array([[0, 1]]),
            left=np.array(end[1:]) if end[1:] else None,
        )


def actor_for(rows, settings=None, plan=None):
    config, _ = configure(DOORS, settings)
    agent = new_agent(config, SPEC)
    return new_actor(config, SPEC, agent, slots=1, game=Written(rows), plan=plan, league={"v1": agent}), agent


def segments_in(report):
    trajectories = report.batches["latest/default"]
    parts = [trajectories.select(np.array([n])) for n in range(trajectories.segments)]
    return [
        (p.observations["x"].ravel().tolist(), p.rewards.tolist(), *p.next_observations["x"].ravel().tolist())
        for p in parts
    ]


def segments_of(rows, settings=None, plan=None):
    return segments_in(play(actor_for(rows, settings, plan)[0], len(rows)))


def test_reward_earned_on_the_opponents_turn_goes_to_the_last_own_step():
    rows = [(1, A, (0, 0)), (2, B, (1, 50)), (3, A, (2, 7)), (4, NOBODY, (10, 20), Status.TERMINATED)]
    assert segments_of(rows) == [([1, 3], [3, 10]), ([2], [27])]  # B's 50 came before it had done anything


def test_a_truncated_match_ends_with_its_true_last_observation_and_not_the_next_matchs_first():
    rows = [
        (1, A, (0, 0)),
        (10, NOBODY, (1, 0), Status.TRUNCATED),
        (100, A, (0, 0)),
        (7, NOBODY, (5, 0), Status.TERMINATED),
    ]
    assert segments_of(rows) == [([1], [1], 10), ([100], [5])]


def test_for_a_seat_that_has_left_a_truncation_is_the_end():
    rows = [(1, BOTH, (0, 0)), (2, NOBODY, (1, 2), Status.TRUNCATED, B)]
    assert segments_of(rows) == [([1], [2]), ([1], [1], 2)]


def test_an_aborted_match_loses_its_open_step_and_is_not_a_loss():
    rows = [(1, BOTH, (0, 0)), (2, A, (1, 1)), (np.nan, NOBODY, (np.nan, -100), Status.ABORTED)]
    report = play(actor_for(rows)[0], 3)
    assert segments_in(report) == [([1], [1], 2)]
    assert (report.counters.matches, report.counters.aborted, report.counters.reward_sums) == (0, 1, {"reward": 2})


@pytest.mark.parametrize(("status", "results"), [(Status.TERMINATED, 4), (Status.TRUNCATED, 4), (Status.ABORTED, 0)])
def test_an_aborted_match_is_not_rated(status, results):
    plan = plan_of(
        SPEC, pools={}, contests=(EvaluationPairing(mode=next(iter(SPEC.modes)), first="v1", second="random"),)
    )
    report = play(actor_for([(1, BOTH, (0, 0)), (2, NOBODY, (0, 0), status)] * 4, plan=plan)[0], 8)
    assert len(report.results) == results
    assert not report.batches


def test_a_long_match_is_cut_into_segments_that_lead_into_each_other():
    rows = [(n, A, (n, 0)) for n in range(5)] + [(5, NOBODY, (5, 0), Status.TERMINATED)]
    assert segments_of(rows, {"acting.segment_steps": 2}) == [([0, 1], [1, 2], 2), ([2, 3], [3, 4], 4), ([4], [5])]


def test_a_slow_lane_is_flushed_before_it_goes_stale():
    actor, agent = actor_for([(n, A, (n, 0)) for n in range(4)], {"ppo.max_lag": 4})
    for version in range(3):
        give_weights(actor, agent, version)
        actor.step()
    report = actor.report()
    assert segments_in(report) == [([0, 1], [1, 2], 2)]
    assert report.batches["latest/default"].versions.tolist() == [0, 1]


def test_seats_that_wait_or_have_left_hand_over_all_but_the_step_that_may_still_earn():
    rows = [
        (1, BOTH, (0, 0)),
        (2, BOTH, (1, 1)),
        (3, NOBODY, (2, -9), Status.RUNNING, B),
        (4, NOBODY, (5, 3), Status.TERMINATED),
    ]
    actor, agent = actor_for(rows, {"ppo.max_lag": 4})
    assert not play(actor, 3).batches
    give_weights(actor, agent, 2)
    assert segments_in(actor.report()) == [([1], [1], 2), ([1], [1], 2)]
    assert segments_in(play(actor, 1)) == [([2], [7]), ([2], [-6])]


def test_the_plans_weights_scale_the_rewards():
    rows = [(1, A, (0, 0)), (2, NOBODY, (3, 0), Status.TERMINATED)]
    assert segments_of(rows, plan=plan_of(SPEC, reward_weights={"reward": -2})) == [([1], [-6])]


def test_a_seat_that_must_act_with_no_legal_action_is_named():
    config, spec = configure(DOORS, {"game.args.fault": "mask"})
    with pytest.raises(GameError, match=r"seat 1 of match 0 must act, but its mask .* allows nothing"):
        new_actor(config, spec, new_agent(config, spec)).step()
