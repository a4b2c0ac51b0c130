"""Callbacks and `sparring set`."""

import signal
import tomllib

import pytest

import sparring
from sparring.training.resuming import stored_state
from sparring.training.state import RunState
from tests.driving import DOORS, SMALL_FLAGS, metrics_of, steps_of, train_inline, wait_until


class Script(sparring.Callback):
    """Sets `changes[N]` after update N."""

    def __init__(self, changes, stop_at=None):
        self.changes, self.stop_at, self.seen, self.calls = changes, stop_at, [], []

    def on_start(self, run):
        self.calls.append(("start", run.steps))

    def on_update(self, run):
        self.seen.append(dict(run.metrics))
        if run.updates in self.changes:
            run.set(self.changes[run.updates])
        if run.updates == self.stop_at:
            run.stop()

    def on_end(self, run):
        self.calls.append(("end", run.steps))


def stored(run):
    return tomllib.loads((run / "config.toml").read_text())


def test_a_callback_changes_a_rate_from_the_next_update_and_stops_the_run(tmp_path):
    script = Script({2: {"ppo.learning_rate": 0.002}, 3: {"ppo.learning_rate": 0, "ppo.epochs": 1}}, stop_at=5)
    run = train_inline(DOORS, tmp_path / "run", 10**9, callbacks=[script])
    assert [seen["learner/learning_rate"] for seen in script.seen] == [0.01, 0.01, 0.002, 0, 0]
    assert (run.updates, script.calls) == (5, [("start", 0), ("end", run.steps)])
    assert (stored(tmp_path / "run")["ppo"]["learning_rate"], stored(tmp_path / "run")["ppo"]["epochs"]) == (0, 1)
    assert [change.settings for change in run.changes] == list(script.changes.values())


def test_a_new_schedule_runs_over_the_rest_of_the_run(tmp_path):
    script = Script({10: {"ppo.learning_rate": [0.004, 0]}})
    run = train_inline(DOORS, tmp_path / "run", 6000, {"metrics_every_s": 0.03}, callbacks=[script])
    rates = [seen["learner/learning_rate"] for seen in script.seen[10:]]
    assert rates[0] == pytest.approx(0.004, rel=0.15) and rates[-1] < 0.0006 and rates == sorted(rates, reverse=True)
    assert run.steps >= 6000


def test_a_reward_that_is_turned_round_is_learned_the_other_way(tmp_path):
    run = train_inline(DOORS, tmp_path / "run", 10_000, callbacks=[Script({3: {"rewards.reward": -1}})])
    assert sparring.evaluate(run, matches=500).high < 0.1  # by chance, 0.25


def test_going_back_restores_the_settings_of_that_checkpoint(tmp_path):
    script = Script({2: {"ppo.clip": 0.1}, 6: {"ppo.clip": 0.3}}, stop_at=8)
    run = train_inline(
        DOORS, tmp_path / "run", 10**9, {"checkpoint_every_s": 1e-9, "keep_checkpoints": 50}, callbacks=[script]
    )
    between = next(
        name for name, steps in run.checkpoints.items() if run.changes[0].steps < steps < run.changes[1].steps
    )
    back = sparring.resume(f"{run.run}@{between}", steps=1, quiet=True)
    assert (stored(tmp_path / "run")["ppo"]["clip"], len(back.changes)) == (0.1, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy.layers": [8], "ppo.clip": 0.3}, "policy.layers cannot change"),
        ({"ppo.gamma": 0.5}, "ppo.gamma cannot change"),
        ({"game.args.doors": 5}, "game.args.doors cannot change"),
        ({"ppo.clip": -1}, "ppo.clip is -1"),
        ({"rewards.rewrad": 2}, "did you mean rewards.reward"),
        ({"league.imports.gone": "nowhere"}, "no player 'nowhere'"),
        ({"ppo.epochs": 10**7}, "optimiser steps"),
        ({"ppo.entropy": {0: 1, 10: 0}}, "ends at step 10"),
    ],
)
def test_a_refused_change_is_named_and_the_run_goes_on(tmp_path, caplog, settings, message):
    run = train_inline(DOORS, tmp_path / "run", 10**9, {"league.evaluation": 0}, callbacks=[Script({1: settings}, 2)])
    assert message in caplog.text
    assert (run.updates, run.changes, stored(tmp_path / "run")["ppo"]["clip"]) == (2, [], 0.2)


def test_a_change_that_breaks_training_is_not_stored(tmp_path):
    with pytest.raises(sparring.SparringError, match="not finite"):
        train_inline(DOORS, tmp_path / "run", 10_000, callbacks=[Script({1: {"ppo.learning_rate": 1e38}})])
    assert stored(tmp_path / "run")["ppo"]["learning_rate"] == 0.01


def test_a_callback_that_raises_loses_no_update(tmp_path):
    class Clumsy(sparring.Callback):
        def on_update(self, run):
            return 1 / (3 - run.updates)

    with pytest.raises(ZeroDivisionError):
        train_inline(DOORS, tmp_path / "run", 10_000, callbacks=[Clumsy()])
    assert sparring.status(tmp_path / "run").updates == 3
    with pytest.raises(sparring.SparringError, match="give an instance"):
        train_inline(DOORS, tmp_path / "other", 10_000, callbacks=[Clumsy])


def test_a_change_at_every_update_takes_little_room():
    state = RunState()
    for state.steps in range(1, 100_001):
        state.note_change(1, {"ppo.clip": state.steps})
    assert len(state.changes) < 900 and state.changes_in(1) == {"ppo.clip": 100_000}  # 100 + 100 ln(1000) is 791


def test_set_reaches_a_worker_from_another_terminal(server, launch, cli, tmp_path, doors_run):
    run = tmp_path / "run"
    flags = [
        *SMALL_FLAGS,
        "--set=actors=0",
        "--set=metrics_every_s=0.1",
        "--set=checkpoint_every_s=0.5",
        "--redis",
        server.url(),
    ]
    trainer = launch("train", DOORS, "--run", run, *flags)
    launch("worker", server.url(), "--actors=1", "--cache", tmp_path, "--allow=tests.toys")
    wait_until(lambda: steps_of(run))
    assert "policy.memory cannot change" in cli("set", run, "policy.memory=8", code=2)

    changes = ["rewards.reward=-100", f"league.imports.old={doors_run}", "league.imported=1"]
    assert list(cli("set", run, *changes, "--json")["changes"]) == [
        "rewards.reward",
        "league.imported",
        "league.imports.old",
    ]
    assert stored(run)["rewards"] == {"reward": -100}
    wait_until(lambda: any(row.get("reward/reward", 0) < -1 for row in metrics_of(run)))
    wait_until(lambda: "old" in stored_state(run).form)  # it has been trained against
    assert "rewards.reward=-100" in cli("status", run)
    assert "already" in cli("set", run, "rewards.reward=-100")

    trainer.send_signal(signal.SIGINT)
    assert trainer.wait() == 0
    assert "is not training; use `sparring resume" in cli("set", run, "ppo.clip=0.1", code=2)
    assert not list((run / "requests").iterdir())
