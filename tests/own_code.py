"""Code of a user's own, for tests that edit it."""

import sys

import pytest

from sparring.games.fingerprints.process import outputs_of

WALK = {"name": "mine:Walk"}
WALK_CODE = """
import random, socket, time
import numpy as np
from sparring import Categorical, Turn, Vector, simple_spec

class Walk:
    spec = simple_spec(observation=Vector(2), action=Categorical(2))

    def __init__(self, scale=10):
        self.scale = scale

    def reset(self, seed):
        self.turn = 0
        self.place = seed % 7
        return self.ask()

    def step(self, actions):
        self.place += (-1, 1)[actions[self.turn % 2]]
        self.turn += 1
        over = self.turn == 6
        return Turn(rewards=[1, -1], terminated=True) if over else self.ask()

    def ask(self):
        return Turn({self.turn % 2: [self.place / self.scale, self.turn]})
"""

ROCKET = {"name": "rocket", "observation": "mine:see", "actions": "mine:table"}
ROCKET_CODE = """
import numpy as np

def see(scene, padding):
    return np.concatenate([scene.position / 2300, scene.has_flip[..., None]], axis=-1)

def table():
    return [(1, steer, 0, 0, 0, 0, 0, 0) for steer in (1, 0, -1)]
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    """Writes the module `mine`, with each of `edits`, a pair of old and new text."""
    monkeypatch.setattr("sparring.games.fingerprints.check.outputs_of", outputs_of)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # an edit within the same second would go unseen
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def write(code, *edits):
        for old, new in edits:
            assert old in code
            code = code.replace(old, new)
        (tmp_path / "mine.py").write_text(code)
        sys.modules.pop("mine", None)

    yield write
    sys.modules.pop("mine", None)
