import json

import pytest

from sparring.games.common.extras import is_installed

collect_ignore_glob = [] if is_installed("starcraft") else ["test_*.py"]


@pytest.fixture(scope="session")
def golden(samples):
    """The folder of bytes that TorchCraft's own library wrote."""
    return samples / "starcraft"


@pytest.fixture(scope="session")
def expected(golden):
    """What TorchCraft's own library decoded."""
    return json.loads((golden / "expected.json").read_text())
