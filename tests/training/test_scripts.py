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


OPTIONS = "from dataclasses import dataclass\n@dataclass\nclass C:\n n: int = 1\n def __post_init__(self): self.n += 2"


@pytest.mark.parametrize(
    ("cells", "expression", "expected"),
    [
        (["SIZE = 1", "def get(): return SIZE", "for SIZE in (2, 3): pass"], "get()", 3),
        (["def get(): return 1", "def get(): return 2"], "get()", 2),
        (["class A:\n size = 1", "class B(A):\n def get(self): return self.size", "A.size = 4"], "B().get()", 4),
        (["class A:\n def other(self): return B()\nclass B(A):\n n = 5"], "B().other().n", 5),
        (["def outer(n):\n def inner(): return n\n return inner\nget = outer(6)"], "get()", 6),
        (["from functools import partial\ndef add(a, b): return a + b\nget = partial(add, 3, b=4)"], "get()", 7),
        (["import re\nWORD = re.compile('a+')"], "WORD.match('a' * 8).end()", 8),
        (["import numpy as np, torch\nT = np.arange(6).reshape(2, 3)\nW = torch.ones(2) * 4"], "T[1, 2] + W[0]", 9),
        ([OPTIONS, "c = C(3)\nc.extra = 5"], "c.n + c.extra", 10),
        (["from functools import cache\n@cache\ndef f(n): return n + 1"], "f(10) + f.cache_info().hits", 11),
        (["from random import randint\nfrom time import time"], "randint(12, 12) * bool(time())", 12),
        (["from enum import Enum\nclass K(Enum):\n A = 13", "all = {K.A: float('inf')}"], "[*all][0].value", 13),
        (["size = 7\nclass A:\n size = size\n both = [size for _ in range(2)]"], "sum(A.both)", 14),
        (["all = []\nfor n in (15, 16):\n all.append(lambda n=n: n)"], "all[0]()", 15),
        (["class A:\n def get(self): return 1", "def new(self): return 16\nA.get = new"], "A().get()", 16),
        (["class A:\n def __init__(self): self.n = 1", "a = A()\na.inner = A()\na.inner.n = 17"], "a.inner.n", 17),
        (["import gymnasium\nclass A:\n box = None", "A.box = gymnasium.spaces.Box(0, 18)"], "A.box.high[0]", 18),
        (["import numpy as np\nrng = np.random.default_rng()"], "rng.integers(19, 20)", 19),
    ],
)
def test_a_copy_has_the_definitions_and_values_of_that_moment(copied, cells, expression, expected):
    assert copied(*cells, f"def wanted(): return {expression}")() == expected


def test_options_that_the_game_does_not_read_are_left_out(copied):
    cells = ["import argparse\nargs = argparse.Namespace(size=3, key='hunter2')", "def wanted(): return args.size"]
    assert vars(copied(*cells).__globals__["args"]) == {"size": 3}


def test_a_record_of_an_algorithm_is_copied(copied):
    record = copied("import sparring\nclass Own(sparring.PPOLearner): pass\nwanted = sparring.Algorithm(Own, True)")
    assert (record.learner_class.__name__, record.team_critic) == ("Own", True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["import torch\nnets = {0: torch.nn.Linear(1, 1)}\ndef wanted(): return nets"], "uses nets, a dict"),
        (["import io\nlog = io.StringIO()\ndef wanted(): return log"], "uses log, a StringIO"),
        (["import numpy\nmap = numpy.random.rand(1001, 1000)\ndef wanted(): return map"], "uses map, a ndarray"),
        (["import io\nclass wanted: pass", "wanted.log = io.StringIO()"], "uses wanted.log"),
        (["exec('def wanted(): pass')"], "source of wanted cannot be found"),
        (["other, wanted = lambda: 1, lambda: 2"], "several lambdas"),
        (["def f(): pass\nold = f", "def f(): return 1", "def wanted(): return old, f"], "different things named f"),
    ],
)
def test_what_cannot_be_copied_faithfully_is_refused(copied, cells, message):
    with pytest.raises(sparring.SparringError, match=message):
        copied(*cells)
