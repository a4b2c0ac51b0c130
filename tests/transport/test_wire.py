import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.core.errors import BadMessageError
from sparring.core.report import Counters, Report, Result, TrainingResults
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.parameter_store import ParameterStore
from sparring.transport.wire import ReportRules, decode_report, encode_report
from tests.driving import played_trajectories

CONFIG, AGENT, TRAJECTORIES = played_trajectories(
    "tests.toys:Everything", {"policy.memory": 2, "acting.segment_steps": 4}, polls=12
)
MODE, LEARNER = next(iter(AGENT.spec.modes)), "latest/default"
RULES = ReportRules("s", AGENT.spec, {LEARNER: AGENT.spec.views["default"]}, memory_size=2, segment_steps=4)
RESULT = Result("m", MODE, "v1", "random", 1, 0.5)
REPORT = Report(
    "s",
    {LEARNER: TRAJECTORIES},
    {LEARNER: 0},
    [RESULT],
    [TrainingResults("latest", "v1", 4, 2.5)],
    Counters(5, 1, 0, {MODE: 3}),
)
DATA = encode_report(REPORT)


def with_trajectories(**changes):
    return replace(REPORT, batches={LEARNER: replace(TRAJECTORIES, **changes)})


def at_version(version, played_at=None):
    report = with_trajectories(versions=np.full(TRAJECTORIES.steps, played_at or version, np.int32))
    return encode_report(replace(report, versions={LEARNER: version}))


def test_a_report_arrives_as_it_was_sent():
    arrived = decode_report(DATA, RULES)
    assert (arrived.results, arrived.training_results, arrived.counters) == (
        REPORT.results,
        REPORT.training_results,
        REPORT.counters,
    )
    np.testing.assert_equal(arrived.batches[LEARNER].to_arrays(), TRAJECTORIES.to_arrays())


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (with_trajectories(rewards=TRAJECTORIES.rewards * np.nan), "rewards holds a value that is not finite"),
        (with_trajectories(memory=TRAJECTORIES.memory + np.float32(3e38)), "memory holds a value"),
        (with_trajectories(rewards=TRAJECTORIES.rewards[:-1]), "rewards is float32"),
        (with_trajectories(rewards=TRAJECTORIES.rewards.astype(np.float64)), "rewards is float64"),
        (with_trajectories(lengths=TRAJECTORIES.lengths + 4), "segments of 1 to 4 steps"),
        (with_trajectories(lengths=TRAJECTORIES.lengths * 0), "segments of 1 to 4 steps"),
        (with_trajectories(continues=np.full(TRAJECTORIES.segments, 2, np.uint8).view(bool)), "neither true nor false"),
        (with_trajectories(observations={}), "observations/numbers is missing"),
        (
            with_trajectories(masks=TRAJECTORIES.masks | {"more": TRAJECTORIES.rewards}),
            "an array that this game does not have",
        ),
        (with_trajectories(masks=TRAJECTORIES.masks | {"kind": ~TRAJECTORIES.masks["kind"]}), "its mask forbids"),
        (
            with_trajectories(actions=TRAJECTORIES.actions | {"spell": TRAJECTORIES.actions["spell"] + 2}),
            "outside 0 to 1",
        ),
        (with_trajectories(next_discounts=TRAJECTORIES.next_discounts + 1), "next_discounts holds a number outside"),
        (replace(REPORT, counters=Counters(role_seats={"nobody": 1})), "a role that this game does not have"),
        (with_trajectories(versions=TRAJECTORIES.versions - 1), "negative"),
        (
            replace(REPORT, batches={"other": TRAJECTORIES}, versions={"other": 0}),
            "a learner that this run does not have",
        ),
        (replace(REPORT, results=[replace(RESULT, score=7)]), "unknown mode, side, score or reward term"),
        (
            replace(REPORT, training_results=[TrainingResults("latest", "v1", 1, 5)]),
            "larger than its number of matches",
        ),
        (replace(REPORT, counters=Counters(decisions=-1)), "negative"),
        (replace(REPORT, counters=Counters(decisions=10**20)), "absurd"),
        (replace(REPORT, counters=Counters(stat_sums={"\x1b[2J": 1}, stat_counts={"\x1b[2J": 1})), "not printable"),
        (replace(REPORT, pictures={"map": np.zeros((513, 1, 3), np.uint8)}), "at most 512 a side"),
        (replace(REPORT, pictures={"map": np.zeros((4, 4), np.uint8)}), "a picture is not uint8"),
        (replace(REPORT, pictures=dict.fromkeys("abcde", np.zeros((1, 1, 3), np.uint8))), "more than 4 pictures"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_reason(report, message):
    with pytest.raises(BadMessageError, match=message):
        decode_report(encode_report(report), RULES)


@given(st.integers(0, len(DATA) - 1))
def test_a_report_cut_off_anywhere_is_refused(length):
    with pytest.raises(BadMessageError):
        decode_report(DATA[:length], RULES)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, 2500) | st.integers(0, len(DATA) - 1), st.integers(0, 255)), min_size=1, max_size=4
    )
)
def test_damage_is_refused_or_leaves_a_chunk_that_is_fit_to_learn_from(changes):
    data = bytearray(DATA)
    for place, byte in changes:
        data[place] = byte
    try:
        report = decode_report(bytes(data), RULES)
    except BadMessageError:
        return
    for trajectories in report.batches.values():
        assert trajectories.lengths.sum() == trajectories.steps
        assert all(np.isfinite(array).all() for array in trajectories.to_arrays().values())


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with pytest.raises(BadMessageError):
        decode_report(pickle.dumps(Trap()), RULES)
    assert not list(tmp_path.iterdir())


def test_of_a_report_to_an_earlier_trainer_only_the_results_count():
    arrived = decode_report(encode_report(replace(REPORT, session="s-earlier")), RULES)
    assert (arrived.batches, arrived.results) == ({}, [RESULT])
    assert decode_report(encode_report(replace(REPORT, session="another-run")), RULES).results == []


def test_only_steps_from_a_sender_with_stale_weights_are_dropped_and_they_are_counted():
    queue = ExperienceQueue(RULES, {LEARNER: 10}, batch_steps=2 * TRAJECTORIES.steps, max_lag=2)
    for version in (7, 8):
        queue.deliver("a", at_version(version))
    queue.set_version(LEARNER, 11)  # what has been taken in stays
    assert queue.take_batch(0) is None
    queue.deliver("a", at_version(11, played_at=1))  # a seat that waited long for its turn
    assert set(queue.take_batch(0)[1].versions.tolist()) == {8, 1}
    assert queue.take_summary().stale_steps == TRAJECTORIES.steps


def test_a_version_from_the_future_is_counted_against_its_sender():
    queue = ExperienceQueue(RULES, {LEARNER: 10}, batch_steps=1, max_lag=2)
    with pytest.raises(BadMessageError, match="does not exist yet"):
        queue.deliver("a", at_version(11))
    assert (queue.contributions()["a"].rejected, queue.take_batch(0)) == (1, None)


def test_senders_wait_while_a_full_batch_is_queued_and_no_step_is_lost():
    queue = ExperienceQueue(RULES, {LEARNER: 0}, batch_steps=TRAJECTORIES.steps + 1, max_lag=2)
    queue.deliver("a", DATA)
    assert queue.wait_for_room(0)
    queue.deliver("a", DATA)
    assert not queue.wait_for_room(0)
    first = queue.take_batch(0)[1]
    assert queue.wait_for_room(0)
    queue.deliver("a", DATA)
    rewards = np.concatenate([first.rewards, queue.take_batch(0)[1].rewards])
    assert first.steps == TRAJECTORIES.steps + TRAJECTORIES.lengths[0]
    assert rewards.tolist() == np.tile(TRAJECTORIES.rewards, 3)[: len(rewards)].tolist()


def test_each_reader_of_the_parameter_store_gets_each_newest_message_once():
    parameters, first, second = ParameterStore(), {}, {}
    parameters.publish({"weights/a": b"1", "plan": b"2"})
    assert list(parameters.poll(first).items()) == [("plan", b"2"), ("weights/a", b"1")]
    parameters.publish({"weights/a": b"3"})
    assert (parameters.poll(first), parameters.poll(first)) == ({"weights/a": b"3"}, {})
    assert parameters.poll(second) == {"plan": b"2", "weights/a": b"3"}


def test_only_local_actors_may_send_steps_to_imitate_unless_the_run_allows_it():
    data = encode_report(with_trajectories(demonstrated=np.ones(TRAJECTORIES.steps, bool)))
    closed, opened = (
        ExperienceQueue(replace(RULES, accepts_demonstrations=may), {LEARNER: 0}, 10**6, 8) for may in (False, True)
    )
    with pytest.raises(BadMessageError, match=r"remote\.imitate"):
        closed.deliver("ana", data)
    closed.deliver("local", data)
    opened.deliver("ana", data)
    assert closed.contributions()["local"].steps == opened.contributions()["ana"].steps == TRAJECTORIES.steps
