import importlib.util
import json

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("grpc") and importlib.util.find_spec("numba") else ["test_*.py"]


@pytest.fixture(scope="session")
def recorded(samples):
    """Reads one of the recorded world states, by its name."""
    from sparring.games.dota.protocol import WorldState

    return lambda name: WorldState.FromString((samples / "dota" / f"{name.removesuffix('.bin')}.bin").read_bytes())


@pytest.fixture(scope="session")
def expected(samples):
    """What dotaclient's own functions give for those states."""
    return json.loads((samples / "dota" / "expected.json").read_text())


@pytest.fixture(scope="session")
def wire(samples):
    """Messages as dotaclient and dotaservice's stubs write them, by name."""
    listed = json.loads((samples / "dota" / "requests.json").read_text())
    return {entry["name"]: entry for entry in listed["requests"] + listed["replies"]}
