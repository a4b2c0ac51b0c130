"""Which labels reach which steps."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sparring.algorithms.label_replay import LabelReplay
from sparring.core.errors import BadMessageError
from sparring.core.trajectories import TrajectoryBatch
from sparring.export.onnx import onnx_bytes
from sparring.models.policy import as_tensors
from sparring.players.external import ExternalPolicy
from sparring.transport.wire import ReportRules, decode_report, encode_report
from tests.driving import DOORS, configure, fixed_agent, hand_trajectories, new_actor, new_agent, plan_of, play
from tests.rollout.test_takeovers import PERSON, report_of

LEARNER = "latest/default"


def taught(game, teacher, settings=None, polls=12, **plan):
    config, spec = configure(game, settings)
    league = {"teacher": teacher(config, spec), "v1": new_agent(config, spec)}
    actor = new_actor(
        config, spec, new_agent(config, spec), plan=plan_of(spec, teacher="teacher", **plan), league=league
    )
    return actor, play(actor, polls), spec


def sharp(config, spec):
    return new_agent(config, spec, seed=1, sharpness=100)


@pytest.mark.parametrize("exported", [False, True])
def test_labels_are_the_teachers_distribution_in_the_students_states(exported):
    game, small = "tests.toys:Everything", {"policy.layers": [16], "policy.entity_width": 8, "policy.memory": 0}
    teacher = sharp(*configure(game, small))
    model = ExternalPolicy({}, onnx_bytes(teacher)) if exported else teacher
    steps = taught(game, lambda *_: model, opponents={"v1": 1}, polls=40)[1].batches[LEARNER]
    with torch.no_grad():
        parts = teacher.policies["default"](as_tensors(steps.observations), as_tensors(steps.masks), None)[0].parts
    kinds, targets = (parts[name].log_probs.exp().numpy() for name in ("kind", "target"))
    assert steps.labels["kind"] == pytest.approx(kinds, abs=1e-4) and kinds.std(0).max() > 0.1
    assert steps.labels["target"] == pytest.approx(targets * kinds[:, 1:2], abs=1e-4)
    assert steps.labels["power"][:, 1:3] == pytest.approx(parts["power"].mean.numpy().clip(-3, 3), abs=1e-4)


def test_a_teacher_with_memory_follows_each_seat_from_the_start_of_its_match():
    teacher = ExternalPolicy({}, code="tests.players.bots:Rememberer")
    steps = taught("tests.toys:Recall", lambda *_: teacher, polls=30)[1].batches[LEARNER]
    doors = next(iter(steps.observations.values()))[steps.starts].argmax(1)
    assert steps.labels["action"].argmax(1).tolist() == doors.repeat(4).tolist() and len(set(doors)) == 2


def test_each_side_is_labelled_by_the_teachers_own_policy_for_it():
    def teacher(config, spec):
        agent = new_agent(*configure("tests.toys:Marching", {"policy.sharing": "team"}))
        for team, policy in enumerate(agent.policies.values()):
            policy.heads.output.bias.data[3 + team] = 100
        return agent

    steps = taught("tests.toys:Marching", teacher)[1].batches[LEARNER]
    assert steps.labels["move"].argmax(1).tolist() == (3 + steps.observations["state"][:, 1]).tolist()


def test_a_bot_labels_without_acting_and_leaves_a_persons_step_alone():
    report, game = report_of([{}, PERSON, {}], teacher="scripted")
    assert game.sent == [[0, 0], [0, 1]]
    assert report.batches[LEARNER].labels["a"].tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 1], [0, 0, 0]]


def test_labelling_stops_with_the_plan():
    actor, _, spec = taught(DOORS, sharp)
    actor.set_plan(plan_of(spec))
    assert play(actor, 6).batches[LEARNER].labels == {}


def test_a_worker_does_not_train_until_it_has_the_teachers_file():
    plan = plan_of(configure(DOORS)[1], teacher="teacher")
    assert next(plan.players()) == "teacher" and plan.without({"v1"}) == plan
    assert (plan.without({"teacher"}).pools, plan.without({"teacher"}).teacher) == ({}, "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda labels: labels, None),
        (lambda labels: labels * 2, "not a distribution"),
        (lambda labels: labels - 0.1, "not a distribution"),
        (lambda labels: labels * np.nan, "not finite"),
        (lambda labels: labels[:, 1:], "labels/action is float32"),
        (lambda labels: np.roll(labels, 1, axis=1), "over legal actions"),
    ],
)
def test_a_workers_labels_are_checked(change, message):
    _, report, spec = taught(DOORS, lambda config, spec: fixed_agent(config, spec, 0))
    steps = report.batches[LEARNER]
    steps.masks["action"][:, 1], steps.actions["action"][:], steps.labels["action"][:, 1:] = False, 0, 0
    report.batches[LEARNER] = replace(steps, labels={"action": np.ascontiguousarray(change(steps.labels["action"]))})
    rules = ReportRules("s", spec, {LEARNER: spec.views["default"]}, 0, 32, accepts_labels=bool(message))
    with pytest.raises(BadMessageError, match=message or "the run has no teacher"):
        decode_report(encode_report(report), rules)


def numbered(numbers):
    steps = hand_trajectories([(numbers, numbers, None)])
    return replace(steps, labels={"a": steps.observations["x"]})


def test_steps_without_labels_join_those_that_have_them():
    joined = TrajectoryBatch.join([hand_trajectories([([7], [0], None)]), numbered([1, 2])])
    assert joined.labels["a"].tolist() == [[0], [1], [2]] and joined.select(np.array([1])).labels["a"].size == 2


def test_the_replay_keeps_the_latest_labelled_steps_that_fit():
    replay = LabelReplay(["x"], most_bytes=4 * 8)
    for numbers, kept in (([1, 0, 2], {1, 2}), ([3, 4, 5], {2, 3, 4, 5}), ([6, 7, 8, 9, 10], {7, 8, 9, 10})):
        replay.add(numbered(numbers))
        observations, _, labels = replay.sample(100, np.random.default_rng(0))
        assert set(labels["a"].flat) == kept and (observations["x"] == labels["a"]).all()
