import dataclasses
import json
import sys

import numpy as np
import pytest

from sparring.core.spec import Categorical, Vector
from sparring.games import check
from sparring.games.check import check_game
from sparring.games.plain import BatchedGame, Turn, simple_spec


class Faulty:
    """Seat 0 moves once, and wins."""

    def __init__(self, fault=""):
        self.fault = fault
        heads = {"kind": Categorical(2), "target": Categorical(2, when=("kind", (1,)))}
        self.spec = simple_spec(observation=Vector(1), action=heads, bots=["idle"] if fault == "bot" else [])

    def reset(self, seed):
        observation = {"nan": [np.nan], "shape": [0, 0]}.get(self.fault, [0])
        masks = {"kind": [0, 1] if self.fault == "mask" else [1, 0], "target": [0, 0]}
        return Turn({0: observation}, masks={0: masks})

    def step(self, actions):
        if self.fault == "endless":
            return self.reset(0)
        if self.fault == "crash":
            raise IndexError("off the board")
        return Turn(rewards=[np.inf if self.fault == "reward" else 1, 0], terminated=True)

    def bot(self, name, seat):
        return {}


class FaultyBatch(BatchedGame):
    def __init__(self, slots, fault):
        super().__init__(Faulty(fault), lambda: Faulty(fault), slots)
        self.fault = fault

    def poll(self, timeout):
        step = super().poll(timeout)
        changes = {
            "dtype": {"rewards": step.rewards.astype(np.float64)},
            "bot": {"acting": np.repeat(step.status[:, None] == 0, 2, 1)},
            "ended": {"acting": np.ones_like(step.acting)},
            "slot": {"matches": step.matches + 1},
        }
        return dataclasses.replace(step, **changes[self.fault])


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setitem(sys.modules, "faulty", sys.modules[__name__])


def test_a_sound_but_biased_game():
    report = check_game({"name": "faulty:Faulty"}, matches=100)  # its empty mask is of a head that is never used
    assert report.problems == []
    assert report.warnings == ["team 0 scores 1.00 in random play, not 0.50: sides differ"]
    (mode,) = report.modes
    assert (mode.matches, mode.mean_steps, report.decisions) == (100, 1, 100)
    assert dataclasses.astuple(mode.teams[0]) == pytest.approx((0, 1, 0.963, 1), abs=1e-3)  # 100 / (100 + 1.96**2)
    json.dumps(dataclasses.asdict(report), allow_nan=False)


@pytest.mark.parametrize(
    ("factory", "fault", "message"),
    [
        ("Faulty", "nan", "seat 0 has NaN or infinity in its observation 'observation'"),
        ("Faulty", "reward", "seat 0 has a reward that is NaN or infinite"),
        ("Faulty", "shape", "has shape (2,)"),
        ("Faulty", "mask", "seat 0 must act, but its mask 'target' allows nothing"),
        ("Faulty", "crash", "IndexError at test_check.py"),
        ("Faulty", "endless", "had not ended after"),
        ("FaultyBatch", "dtype", "rewards holds float64; it must hold float32"),
        ("FaultyBatch", "bot", "is acting, but a bot plays it"),
        ("FaultyBatch", "ended", "is acting in a match that has ended"),
        ("FaultyBatch", "slot", "each must be in play"),
    ],
)
def test_a_fault_is_a_problem(factory, fault, message, monkeypatch):
    monkeypatch.setattr(check, "_ENDLESS_STEPS", 10)
    report = check_game({"name": f"faulty:{factory}", "args": {"fault": fault}}, seconds=0.5)
    assert len(report.problems) == 1
    assert message in report.problems[0]
