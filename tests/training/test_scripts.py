"""Games and networks that a script or a notebook defines."""

import json
import subprocess
import sys
import textwrap

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import sparring
from sparring.own_code.extraction import module_source
from sparring.own_code.store import name_of
from tests.toys import Doors

GAME = """
import argparse
import numpy as np
import sparring

parser = argparse.ArgumentParser()
parser.add_argument("--doors", type=int, default=2)
options = parser.parse_args(["--doors=5"])
print("the script has run")

def shown(door):
    return np.eye(options.doors)[door]

class Pick:
    spec = sparring.simple_spec(observation=sparring.Vector(options.doors), action=sparring.Categorical(options.doors))

    def reset(self, seed):
        self.door = seed % options.doors
        return sparring.Turn({0: shown(self.door), 1: shown(self.door)})

    def step(self, actions):
        return sparring.Turn(rewards=[float(actions[seat] == self.door) for seat in (0, 1)], terminated=True)
"""
TRAIN = """
settings = {"actors": 1, "ppo.batch_steps": 256, "ppo.learning_rate": 0.01, "policy.layers": [16]}
sparring.train(%s, run="run", steps=8000, settings=settings, quiet=True)
"""


def run_python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("where", ["script", "notebook"])
def test_real_actors_play_it_and_later_commands_find_it_in_the_run(tmp_path, cli, where):
    cells = [GAME, TRAIN % ("Pick" if where == "script" else "lambda: Pick()")]
    notebook = "import IPython\nfor cell in {!r}: IPython.InteractiveShell.instance().run_cell(cell).raise_error()"
    (tmp_path / "mine.py").write_text("".join(cells) if where == "script" else notebook.format(cells))
    done = run_python(tmp_path, "mine.py")
    assert (done.returncode, done.stdout.count("the script has run")) == (0, 1), done.stderr
    assert "the script has run" not in (tmp_path / "run" / "logs" / "actor-0.log").read_text()

    (tmp_path / "mine.py").unlink()
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert cli("match", moved, "random", "--matches=300", "--json")["low"] > 0.75
    assert sparring.load(moved).act([0, 0, 0, 1, 0], greedy=True) == 3
    if where == "script":
        again = run_python(
            tmp_path, "-m", "sparring", "resume", moved, "--steps=1", "--set=single_process=true", "--json"
        )
        assert json.loads(again.stdout)["steps"] > 8000


def test_a_script_that_names_itself_and_has_no_guard_is_told_so(tmp_path):
    (tmp_path / "mine.py").write_text(GAME + TRAIN % '"mine:Pick"')
    assert (
        'importing mine starts a run; put that under `if __name__ == "__main__":`'
        in run_python(tmp_path, "mine.py").stderr
    )


def test_a_lost_module_is_named_with_its_place():
    with pytest.raises(sparring.SparringError, match=r"copy code/script_0123456789ab\.py from its run"):
        sparring.check("script_0123456789ab:Pick")


def test_what_can_be_imported_keeps_its_own_name_and_an_instance_is_refused():
    assert name_of(Doors) == "tests.toys:Doors"
    with pytest.raises(sparring.SparringError, match="instance of Doors, and each match needs its own"):
        sparring.check(Doors())


@pytest.fixture
def copied(monkeypatch, tmp_path):
    """Runs cells in IPython, and gives the copy that another process would get of the variable `wanted`."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr("linecache.cache", {})
    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}), ipython_dir=str(tmp_path))

    def copy(*cells):
        for cell in cells:
            shell.run_cell(textwrap.dedent(cell)).raise_error()
        source, name = module_source(shell.user_ns["wanted"])
        exec(source, module := {"__name__": "sparring"})
        return module[name]

    return copy


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["SIZE = 1", "def wanted(): return SIZE", "for SIZE in (2, 3): pass"], 3),
        (["def wanted(): return 1", "def wanted(): return 2"], 2),
        (
            [
                "class A:\n size = 1",
                "class B(A):\n def get(self): return self.size",
                "A.size = 4\nwanted = lambda: B().get()",
            ],
            4,
        ),
        (["class A:\n def other(self): return B()\nclass B(A):\n n = 5\ndef wanted(): return B().other().n"], 5),
        (["def outer(n):\n def inner(): return n\n return inner\nwanted = outer(6)"], 6),
        (["from functools import partial\ndef add(a, b): return a + b\nwanted = partial(add, 3, b=4)"], 7),
        (["import re\nWORD = re.compile('a+')", "def wanted(): return WORD.match('a' * 8).end()"], 8),
        (
            [
                "import numpy as np, torch\nT = np.arange(6).reshape(2, 3)\nW = torch.ones(2)\nW += 3",
                "def wanted(): return T[1, 2] + W[0].item()",
            ],
            9,
        ),
        (
            [
                "from dataclasses import dataclass\n@dataclass\nclass C:\n n: int = 1",
                "c = C(10)\ndef wanted(): return c.n",
            ],
            10,
        ),
        (
            [
                "from functools import cache\n@cache\ndef f(n): return n + 1",
                "def wanted(): return f(10) + f.cache_info().hits",
            ],
            11,
        ),
        (
            ["from random import randint\nfrom time import time\ndef wanted(): return randint(12, 12) * bool(time())"],
            12,
        ),
        (
            [
                "from enum import Enum\nclass K(Enum):\n A = 13",
                "kinds = {K.A: float('inf')}\ndef wanted(): return next(iter(kinds)).value",
            ],
            13,
        ),
        (["size = 7\nclass A:\n size = size\n both = [size for _ in range(2)]\ndef wanted(): return sum(A.both)"], 14),
    ],
)
def test_a_copy_has_the_definitions_and_values_of_that_moment(copied, cells, expected):
    assert copied(*cells)() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["import torch\nnet = torch.nn.Linear(1, 1)\ndef wanted(): return net"], "uses net, a Linear"),
        (["import queue\nq = queue.Queue()\nq.put(1)\ndef wanted(): return q"], "uses q, a Queue"),
        (["exec('def wanted(): pass')"], "source of wanted cannot be found"),
        (["other, wanted = lambda: 1, lambda: 2"], "several lambdas"),
        (
            [
                "class A:\n def f(self): pass\nold = A",
                "class A:\n def h(self): pass",
                "def wanted(): return old, A",
            ],
            "two different things named A",
        ),
    ],
)
def test_what_cannot_be_copied_faithfully_is_refused(copied, cells, message):
    with pytest.raises(sparring.SparringError, match=message):
        copied(*cells)
