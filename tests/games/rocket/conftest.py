import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("RocketSim") else ["test_*.py"]


@pytest.fixture
def stage(monkeypatch):
    """Makes the next matches begin from a given scene."""
    return lambda scene: monkeypatch.setattr("sparring.games.rocket.starts.mix.StartMix.draw", lambda *_: scene)
