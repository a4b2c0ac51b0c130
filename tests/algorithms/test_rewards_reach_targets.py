"""From a game's steps, through an actor, the wire and the queue, to each algorithm's one-step targets."""

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import Categorical, Status, Step, Vector, simple_spec
from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.coma import td_lambda_targets
from sparring.algorithms.replay_buffer import ReplayBuffer
from sparring.algorithms.teamwork import trajectory_view
from sparring.core.trajectories import TrajectoryBatch
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.wire import ReportRules, encode_report
from tests.driving import DOORS, configure, give_weights, new_actor, new_agent, new_learner

GAMMA, LEARNER, TEAMS = 0.5, "latest/default", (0, 0, 0, 1)
SPEC = simple_spec(observation={"x": Vector(1)}, action={"a": Categorical(1)}, players=4, teams=TEAMS)


def random_match(rng):
    """Rows of (who acts, rewards, who has left, status). Seats wait for long stretches, and some leave for good."""
    rows, left, busy = [], np.zeros(4, bool), rng.choice([0.1, 0.5, 1], 4)
    for _ in range(rng.integers(1, 25)):
        rows.append(((rng.random(4) < busy) & ~left, rng.integers(-9, 10, 4), left, Status.RUNNING))
        left = left | (rng.random(4) < 0.06)
    return [
        *rows,
        (np.zeros(4, bool), rng.integers(-9, 10, 4), left, rng.choice([Status.TERMINATED, Status.TRUNCATED])),
    ]


class Replayed:
    """One slot. In row number r of all, seat s sees 4 r + s, which the tests take for that sight's value too."""

    spec = SPEC

    def __init__(self, matches):
        self.rows = enumerate(row for match in matches for row in match)

    def start(self, matches, setups):
        pass

    def send(self, matches, actions):
        pass

    def poll(self, timeout):
        number, (acting, rewards, left, status) = next(self.rows)
        return Step(
            matches=np.array([0]),
            observations={"default": {"x": np.float32(4 * number + np.arange(4)).reshape(1, 4, 1)}},
            masks={"default": {"a": np.ones((1, 4, 1), bool)}},
            acting=acting[None],
            rewards=np.float32(rewards).reshape(1, 4, 1),
            status=np.array([status]),
            ranks=np.array([[0, 1]]),
            left=left[None],
        )


def reference_targets(matches, as_team):
    """By what the seat saw: all that it earned until its next action or the end, plus the value of what came then."""
    targets, first = {}, 0
    for rows in matches:
        for time, seat in ((t, s) for t, row in enumerate(rows) for s in range(4) if row[0][s]):
            team = [other for other in range(4) if TEAMS[other] == TEAMS[seat]] if as_team else [seat]
            total, weight = 0, 1
            for later, (acting, rewards, left, status) in enumerate(rows[time + 1 :], first + time + 1):
                total += weight * rewards[team].mean()
                still_in = [other for other in (seat, *team) if not left[other]]
                if acting[seat] or (status == Status.TRUNCATED and still_in):
                    total += weight * GAMMA * (4 * later + still_in[0])
                    break
                if as_team and left[seat]:
                    weight *= GAMMA
            targets[4 * (first + time) + seat] = total
        first += len(rows)
    return targets


def learned_targets(trajectories, config, policy):
    if config.algorithm == "dqn":
        buffer = ReplayBuffer(10_000, 1, GAMMA, 0)
        buffer.add(trajectories)
        drawn = buffer.transitions(np.unique(buffer.sample(20_000, 0, np.random.default_rng(0))[0]))
        seen, next_values = drawn.observations["x"].reshape(2, -1)
        return zip(seen.tolist(), (drawn.returns + drawn.discounts * next_values).tolist(), strict=True)
    batch = TensorBatch.of(trajectories, torch.device("cpu"))
    values = batch.observations["x"][:, 0]
    if config.algorithm == "coma":
        targets = td_lambda_targets(
            batch, values[: trajectories.steps], values, torch.ones(trajectories.steps), gamma=GAMMA, gae_lambda=0
        )
    else:
        learner = new_learner(policy, config, SPEC)
        distribution = learner.evaluate(batch)[0]
        with mock.patch.object(learner, "evaluate", lambda _: (distribution, values)):
            targets = learner.step_losses(batch).targets
    return zip(values[: trajectories.steps].tolist(), targets.tolist(), strict=True)


@pytest.mark.parametrize("algorithm", ["ppo", "mappo", "coma", "dqn"])
@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([0, 1, 8]), st.sampled_from([0, 0.3, 5]), st.sampled_from([1, 3, 32]))
def test_every_reward_reaches_one_target_whatever_the_learners_speed(algorithm, seed, max_lag, speed, segment_steps):
    rng = np.random.default_rng(seed)
    matches = [random_match(rng) for _ in range(3)]
    own = {"ppo.gamma": GAMMA, "ppo.gae_lambda": 0, "ppo.max_lag": max_lag, "acting.segment_steps": segment_steps}
    config, _ = configure(DOORS, own | {"algorithm": algorithm, "policy.layers": [1]})
    agent, views = (
        new_agent(config, SPEC),
        {LEARNER: trajectory_view(SPEC, SPEC.views["default"], config.chosen_algorithm)},
    )
    actor = new_actor(config, SPEC, agent, slots=1, game=Replayed(matches))
    queue, version = (
        ExperienceQueue(ReportRules("s", SPEC, views, 0, segment_steps), {LEARNER: 0}, 1, config.max_lag),
        0,
    )
    for _ in range(sum(map(len, matches))):
        actor.step()
        queue.deliver("local", encode_report(actor.report()))
        if updates := rng.poisson(speed):
            queue.set_version(LEARNER, version := version + int(updates))
            give_weights(actor, agent, version)
    batches = [batch for _, batch in iter(lambda: queue.take_batch(0), None)]
    found = sorted(learned_targets(TrajectoryBatch.join(batches), config, agent.policies["default"])) if batches else []
    expected = sorted(reference_targets(matches, as_team=algorithm in ("mappo", "coma")).items())
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert queue.take_summary().stale_steps == 0
