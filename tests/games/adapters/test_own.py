import sys
import tomllib

import pytest
import tomli_w

from sparring.core.errors import SparringError
from sparring.evaluation.check import check_game
from sparring.games.registry import complete_game_table, game_spec, make_game
from tests.games.adapters.driving import start


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_broken.py").write_text("import absent_dependency")
    (tmp_path / "own_factories.py").write_text("def make_number(size=1):\n    return size")
    (tmp_path / "own_single.py").write_text("from examples.nim import Nim\nONE = Nim()\nmake = lambda: ONE")
    (tmp_path / "own_zoo.py").write_text("from pettingzoo.classic.tictactoe.tictactoe import env")


def test_the_example_is_sound_and_takes_arguments():
    table = {"name": "examples.nim:Nim", "args": {"heaps": 3}}
    assert game_spec(table).views["default"].actions["action"].size == 9
    report = check_game(table, matches=50)
    assert (report.matches, report.problems) == (50, [])


@pytest.mark.usefixtures("folder")
def test_a_pettingzoo_environment_in_the_working_directory_is_recognised():
    pytest.importorskip("pettingzoo")
    assert game_spec({"name": "own_zoo:env"}).seats == 2


@pytest.mark.usefixtures("folder")
def test_matches_cannot_share_one_game():
    with pytest.raises(SparringError, match="same object twice"):
        start(make_game({"name": "own_single:make"}, 2), [0, 1])


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"name": "own_absent.inner:make"}, "there is no module 'own_absent.inner'"),
        ({"name": "json.decodr:make"}, "did you mean decoder"),
        ({"name": "own_broken:make"}, "was found, but .* absent_dependency"),
        ({"name": "own_factories.py:make"}, "not a module's name"),
        ({"name": "own_factories:"}, "names no factory"),
        ({"name": "own_factories:make_numbr"}, "did you mean make_number"),
        ({"name": "own_factories:make_number"}, "has no spec"),
        ({"name": "own_factories:make_number", "args": {"sise": 2}}, "game.args does not fit make_number.*sise"),
    ],
)
def test_a_mistake_is_named(table, message):
    with pytest.raises(SparringError, match=message):
        game_spec(table)


@pytest.mark.parametrize(
    ("library", "table"),
    [
        ("numpy", {"name": "a:b", "args": {"size": 2}}),
        ("pyspiel", {"name": "openspiel:a", "teams": [[0, 2], [1]]}),
        ("pettingzoo", {"name": "pettingzoo:a", "teams": "roles"}),
        ("rlgym", {"name": "rlgym:a:b"}),
    ],
)
def test_settings_survive_toml(library, table):
    pytest.importorskip(library)
    complete = complete_game_table(table)
    assert complete.items() >= table.items()
    assert complete_game_table(tomllib.loads(tomli_w.dumps(complete))) == complete
