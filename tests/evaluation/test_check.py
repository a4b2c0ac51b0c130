import dataclasses
import json
import sys

import numpy as np
import pytest

from sparring.core.scene import Disc, Sketch, Stage
from sparring.core.spec import Categorical, Vector
from sparring.evaluation.check import check_game
from sparring.games.adapters.batching import BatchedGame
from sparring.games.adapters.plain import Turn, simple_spec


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


class Drawn(Faulty):
    def stage(self):
        return Stage(None if self.fault == "bounds" else (0, 0, 1, 1))

    def scene(self):
        faults = {"place": {"x": np.nan}, "team": {"colour": 2}}
        return (
            None
            if self.fault == "none"
            else Sketch([Disc(**{"x": 0, "y": 0, "radius": 1} | faults.get(self.fault, {}))])
        )

    def name_choices(self, seat, head, choices):
        return ["go"] * (len(choices) + (self.fault == "names"))

    def key_legend(self):
        return {"go": ["Space"]}

    def action_for_keys(self, seat, held):
        return {"kind": int(self.fault == "keys"), "target": 0}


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


def test_the_report_says_what_a_game_shows():
    reports = [check_game({"name": name}, matches=2) for name in ("faulty:Faulty", "faulty:Drawn", "examples.nim:Nim")]
    assert [(report.shows, report.problems) for report in reports] == [([], []), (["shapes"], []), (["text"], [])]


@pytest.mark.parametrize(
    ("factory", "fault", "message"),
    [
        ("Faulty", "nan", "seat 0 has NaN or infinity in its observation 'observation'"),
        ("Faulty", "reward", "seat 0 has a reward that is NaN or infinite"),
        ("Faulty", "shape", "has shape (2,)"),
        ("Faulty", "mask", "seat 0 must act, but its mask 'target' allows nothing"),
        ("Faulty", "crash", "IndexError at test_check.py"),
        ("Faulty", "endless", "had not ended after"),
        ("Drawn", "bounds", "the stage has no bounds"),
        ("Drawn", "place", "shapes.0.disc.x"),
        ("Drawn", "team", "the teams are 0 to 1"),
        ("Drawn", "none", "scene returned a NoneType"),
        ("Drawn", "names", "give a string for each choice"),
        ("Drawn", "keys", "a legal value for 'kind'"),
        ("FaultyBatch", "dtype", "rewards holds float64; it must hold float32"),
        ("FaultyBatch", "bot", "is acting, but a bot plays it"),
        ("FaultyBatch", "ended", "is acting in a match that has ended"),
        ("FaultyBatch", "slot", "each must be in play"),
    ],
)
def test_a_fault_is_a_problem(factory, fault, message, monkeypatch):
    monkeypatch.setattr("sparring.evaluation.check._ENDLESS_STEPS", 10)
    report = check_game({"name": f"faulty:{factory}", "args": {"fault": fault}}, seconds=0.5)
    assert len(report.problems) == 1
    assert message in report.problems[0]
