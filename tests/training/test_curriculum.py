"""Schedules that follow a metric."""

import logging

import pytest

import sparring
from sparring import SparringError
from sparring.config.loading import apply_overrides, resolve_config
from sparring.core.report import Counters
from sparring.players.loading import load_player
from sparring.training.curriculum import Curriculum
from sparring.training.state import Limits, Progress, RunState, begin_stage
from tests.driving import DOORS, configure, metrics_of, same_weights, train_inline

RATE = "ppo.learning_rate"
BY_HITS = {"by": "game/hits", "at": [1, 2, 6], "values": [8, 4, 2]}


def session(state, schedule):
    config = configure(DOORS, {RATE: schedule})[0]
    begin_stage(state, config, Limits(steps=10))
    progress = Progress(state, config)
    return progress, Curriculum(progress)


def rates_after(state, schedule, levels, matches=200):
    progress, curriculum = session(state, schedule)
    rates = []
    for level in levels:
        curriculum.add_play(Counters(matches=matches, stat_sums={"hits": 3 * level}, stat_counts={"hits": 3}), {})
        progress.count_update(5)
        progress.tick()
        rates.append(progress.values[RATE])
    return pytest.approx(rates)


def test_it_follows_the_best_level_so_far_and_not_the_clock_also_over_a_resume():
    state = RunState()
    assert rates_after(state, BY_HITS, [0, 0, 0, 1.5, 1.2, 3]) == [8, 8, 8, 6, 6, 3.5]
    assert rates_after(RunState.model_validate_json(state.model_dump_json()), BY_HITS, [0, 9]) == [3.5, 2]
    assert rates_after(state, BY_HITS | {"at": [1, 3, 6]}, [0]) == [8]


def test_levels_may_fall():
    assert rates_after(RunState(), BY_HITS | {"at": [6, 2, 1]}, [7, 4, 5, 0]) == [8, 6, 6, 2]


def test_a_few_matches_wait_for_more():
    assert rates_after(RunState(), BY_HITS, [2.5, 0.5], matches=100) == [8, 6]


def test_one_that_is_set_during_a_run_begins_at_its_first_value():
    progress, _ = session(RunState(), [1, 0])
    progress.count_update(5)
    progress.restart({RATE: configure(DOORS, {RATE: BY_HITS})[0].ppo.learning_rate})
    progress.advance_by({"game/hits": 1.5})
    assert progress.values[RATE] == 6


def test_a_misspelt_metric_is_named_once(caplog):
    with caplog.at_level(logging.WARNING):
        rates_after(RunState(), BY_HITS | {"by": "game/hit"}, [9] * 12)
    assert [record.message for record in caplog.records] == [
        f"{RATE} waits for game/hit, which this run has not logged; did you mean game/hits?"
    ]


def test_it_replaces_another_schedule_whole():
    table = configure(DOORS, {RATE: {0: 1, 9: 2}})[0].model_dump(mode="json")
    table = apply_overrides(table, {RATE: BY_HITS})
    assert resolve_config(table)[0].model_dump(mode="json")["ppo"]["learning_rate"] == BY_HITS
    assert resolve_config(apply_overrides(table, {RATE: {7: 1}}))[0].ppo.learning_rate.steps == (7,)
    assert resolve_config(apply_overrides(table, {f"{RATE}.at": [0, 1, 2]}))[0].ppo.learning_rate.levels == (0, 1, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"at": [1, 2]}, "a level for each"),
        ({"at": [1, 3, 2]}, "all rise or all fall"),
        ({"at": [1], "values": [1]}, "two or more"),
        ({"at": 1}, "write a schedule by a metric as"),
        ({"levels": [1, 2, 3]}, "write a schedule by a metric as"),
        ({"by": "hits"}, "begins with game/"),
        ({"values": [1, 0, -1]}, "negative"),
        ({"by": "validation/random"}, "did you mean validation/random/score"),
    ],
)
def test_a_bad_one_is_refused_with_its_key_and_cause(change, cause):
    with pytest.raises(SparringError, match=f"{RATE}.*{cause}"):
        configure(DOORS, {RATE: BY_HITS | change})


@pytest.mark.parametrize(("metric", "levels"), [("validation/random/score", [0.55, 0.6]), ("match/length", [0.1, 0.2])])
def test_a_run_moves_on_repeats_exactly_and_resumes(tmp_path, metric, levels):
    settings = {RATE: {"by": metric, "at": levels, "values": [3e-3, 1e-3]}, "league.snapshot_every": 3}
    runs = [train_inline(DOORS, tmp_path / name, 8000, settings | {"metrics_every_s": 0.001}) for name in "ab"]
    assert same_weights(*(load_player(run.run).agent for run in runs))
    sparring.resume(runs[0], steps=300, quiet=True)
    rates = [row["learner/learning_rate"] for row in metrics_of(runs[0]) if "learner/learning_rate" in row]
    assert (rates[0], rates[-1]) == pytest.approx((3e-3, 1e-3))
    assert rates == sorted(rates, reverse=True)


def test_the_final_ratings_matches_add_no_training_time():
    state, now = RunState(), [0.0]
    session(state, BY_HITS)
    progress = Progress(state, configure(DOORS, {RATE: BY_HITS})[0], lambda: now[0])
    now[0] = 60
    progress.tick()
    seconds, now[0] = state.seconds, 90
    progress.advance_by({"game/hits": 1.5})
    assert (state.seconds, progress.values[RATE]) == (seconds, 6)
