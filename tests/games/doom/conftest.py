import importlib.util
import tempfile
from contextlib import ExitStack, closing

import pytest

from sparring.games.registry import make_game
from tests.games.doom.wads import FACING, room

collect_ignore_glob = [] if importlib.util.find_spec("vizdoom") else ["test_*.py"]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where this test's engines work, and those of the commands that it starts."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def doom(scratch):
    with ExitStack() as stack:

        def make(slots=1, **settings):
            table = {"name": "doom", "resolution": [32, 24], "timeout_s": 60} | settings
            return stack.enter_context(closing(make_game(table, slots)))

        yield make


@pytest.fixture
def corridor(tmp_path):
    """Two players who face each other, in a file whose path reads like arguments."""
    folder = tmp_path / "-host 9 +quit; é"
    folder.mkdir()
    (folder / "+map x.wad").write_bytes(room(FACING))
    return str(folder / "+map x.wad")
