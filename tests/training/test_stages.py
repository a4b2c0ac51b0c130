"""Schedules, limits and interruptions, over a run and its resumes."""

import os
import signal
import tomllib

import pytest
import torch

import sparring
from sparring import SparringError
from sparring.config.loading import apply_overrides, game_source, parse_assignments, presets, resolve_config
from sparring.players.loading import load_player
from sparring.schedules import scheduled
from sparring.training.learning_agents import advance_warmup
from sparring.training.state import Limits, Progress, RunState, begin_stage
from tests.driving import DOORS, configure, metrics_of, query, same_weights, train_inline

RATE = "ppo.learning_rate"


def rates(state, settings, limits, steps, given=()):
    """At the start of a session, and after each of these further numbers of steps. A step takes a second."""
    config, now = configure(DOORS, settings)[0], [0]
    begin_stage(state, config, limits, given)
    pace = Progress(state, config, lambda: now[0])
    found = [pace.values[RATE]]
    for more in steps:
        now[0] += more
        pace.count_update(more)
        pace.tick()
        found.append(pace.values[RATE])
    return pytest.approx(found)


def test_a_list_is_spread_evenly():
    assert [scheduled((1, 0, 4), progress, 0) for progress in (0, 0.25, 0.75, 1)] == [1, 0.5, 2, 4]


def test_without_a_limit_schedules_run_to_the_horizon_also_over_a_resume():
    state, settings = RunState(), {RATE: [1, 0], "schedule_steps": 100}
    assert rates(state, settings, Limits(), [25]) == [1, 0.75]
    assert rates(state, settings, Limits(), [25, 50, 50]) == [0.75, 0.5, 0, 0]


def test_each_preset_states_its_horizon():
    assert all("schedule_steps" in game_source(name) for name in presets())


@pytest.mark.parametrize("limits", [Limits(steps=120), Limits(minutes=2), Limits(minutes=2, steps=900)])
def test_a_plain_resume_goes_on_along_the_same_line(limits):
    state = RunState()
    assert rates(state, {RATE: [1, 0]}, limits, [30]) == [1, 0.75]
    assert rates(state, {RATE: [1, 0]}, Limits(), [30, 60], given=[RATE]) == [0.75, 0.5, 0]


def test_a_further_limit_never_moves_a_schedule_back():
    state = RunState(steps=100, progress=0.5)  # as a checkpoint of format 1 has it
    assert rates(state, {RATE: [1, 0]}, Limits(steps=1000), [500, 500]) == [0.5, 0.25, 0]
    assert rates(state, {RATE: [1, 0]}, Limits(steps=1000), [500]) == [0, 0]


def test_a_schedule_that_is_given_on_resume_runs_over_that_stage_and_no_other_does():
    state = RunState()
    assert rates(state, {RATE: [1, 0]}, Limits(steps=1000), [1000]) == [1, 0]
    assert rates(state, {RATE: [4, 2]}, Limits(steps=10), [5]) == [4, 3]
    assert state.schedules["ppo.entropy"][1] == 1
    assert rates(state, {RATE: [4, 2]}, Limits(steps=10), [5], given=[RATE]) == [4, 3]


def test_points_by_steps_replace_others_and_are_stored(tmp_path):
    settings = parse_assignments([f"{RATE}={{2e3 = 1e-4, 0 = 1e-3, 1.5e3 = 1e-3}}"])
    assert rates(RunState(), settings, Limits(steps=1), [1500, 250, 9000]) == [1e-3, 1e-3, 5.5e-4, 1e-4]
    run = train_inline(DOORS, tmp_path, 300, settings)
    stored = tomllib.loads((tmp_path / "config.toml").read_text())
    assert stored["ppo"]["learning_rate"] == {"0": 1e-3, "1500": 1e-3, "2000": 1e-4}
    assert resolve_config(apply_overrides(stored, {RATE: {7: 1}}))[0].ppo.learning_rate.steps == (7,)
    with pytest.raises(SparringError, match="ends at step 100, and the run has made"):
        sparring.resume(run, steps=1, settings={RATE: {0: 1e-3, 100: 1e-4}})


@pytest.mark.parametrize("points", [{"soon": 1}, {0.5: 1}, {-1: 1}, {"1e3": 1, "1000": 2}, {}, {0: -1}, {0: "fast"}])
def test_bad_points_are_refused_by_their_key(points):
    with pytest.raises(SparringError, match=RATE):
        configure(DOORS, {RATE: points})


def interrupt_at(monkeypatch, update, times):
    count_update = Progress.count_update

    def counted(pace, steps):
        count_update(pace, steps)
        for _ in range(times * (pace._state.updates == update)):
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Progress, "count_update", counted)


@pytest.mark.parametrize("times", [1, 2])
def test_ctrl_c_saves_rates_and_gets_through_and_a_plain_resume_finishes(tmp_path, monkeypatch, times):
    interrupt_at(monkeypatch, 3, times)
    with pytest.raises(KeyboardInterrupt):
        train_inline(DOORS, tmp_path, 4000)
    assert 3 <= sparring.status(tmp_path).updates < 15
    ((newest,),) = query(tmp_path, "SELECT name FROM players ORDER BY rowid DESC LIMIT 1")
    assert same_weights(load_player(str(tmp_path)).agent, load_player(f"{tmp_path}@{newest}").agent)
    ((matches,),) = query(tmp_path, f"SELECT count(*) FROM results WHERE '{newest}' IN (first, second)")
    assert matches >= 100 if times == 1 else matches == 0
    assert 4000 <= sparring.resume(tmp_path, quiet=True).steps < 4300


def test_a_schedule_from_resume_shows_in_the_metrics(own_run):
    rows = len(metrics_of(own_run))
    sparring.resume(own_run, steps=1000, settings={RATE: [1e-3, 1e-5], "metrics_every_s": 1e-9}, quiet=True)
    seen = [row["learner/learning_rate"] for row in metrics_of(own_run)[rows:] if "learner/learning_rate" in row]
    assert seen[0] == 1e-3
    assert seen == sorted(seen, reverse=True)
    assert seen[-1] < 3e-4


def test_init_refuses_a_network_that_the_users_own_file_asks_for(doors_run, tmp_path):
    (file := tmp_path / "larger.toml").write_text(f'[game]\nname = "{DOORS}"\n[policy]\nlayers = [64, 64]\n')
    with pytest.raises(SparringError, match=r"policy.layers is \(64, 64\), but the weights of"):
        sparring.train(file, run=tmp_path / "run", steps=1, init=doors_run)


def test_the_policy_waits_for_the_critic_and_is_then_eased_in():
    warmups = {"a": 0}
    assert [advance_warmup(warmups, "a", 2, None) for _ in range(5)] == [0, 0, 0.5, 1, 1]
    assert [advance_warmup({"a": 0}, "a", 20, done) for done in (0.25, 0.375, 0.5)] == [0, 0.5, 1]


@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "mappo"}, {"algorithm": "coma"}, {"algorithm": "dqn"}, {"ppo.critic_warmup": 0}]
)
def test_after_init_only_the_critic_learns_at_first(doors_run, tmp_path, monkeypatch, settings):
    interrupt_at(monkeypatch, 5, 2)
    with pytest.raises(KeyboardInterrupt):
        train_inline(DOORS, tmp_path, None, settings, init=doors_run)
    before, after = (load_player(str(run)).agent.policies["default"] for run in (doors_run, tmp_path))
    held = all(torch.allclose(value, after.state_dict()[name]) for name, value in before.acting_state().items())
    assert held == ("ppo.critic_warmup" not in settings)
    assert not torch.equal(before.value.bias, after.value.bias) or settings["algorithm"] in ("mappo", "coma")
