"""Tries a game's parameters in a child process, because some make the engine crash, hang or run out of memory.

The child runs this file, which imports nothing from sparring so that it starts in a tenth of a second.
"""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache

_MAX_GB, _MAX_CPU_S, _PLAY_S = 2, 10, 0.2  # for a single match, of the hundreds that a run holds
_OUT_OF_MEMORY = 42


@cache
def crash_reason(name: str, parameters: str) -> str:
    """How the game crashes or hangs with these JSON parameters. Empty if it plays, or raises an ordinary error."""
    command, null = [sys.executable, "-P", __file__, name, parameters], subprocess.DEVNULL
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    code = subprocess.run(command, stdin=null, stdout=null, stderr=null, env=environment).returncode
    if code == _OUT_OF_MEMORY:
        return f"one match takes over {_MAX_GB} GB"
    return "" if code in (0, 1) else f"the engine crashes, or takes over {_MAX_CPU_S} s to begin a match"


def _play(name: str, parameters: str) -> None:
    import pyspiel

    if sys.platform == "linux":
        import resource

        limits = {resource.RLIMIT_AS: _MAX_GB << 30, resource.RLIMIT_CPU: _MAX_CPU_S, resource.RLIMIT_CORE: 0}
        for kind, limit in limits.items():
            with suppress(ValueError):  # it is lower already
                resource.setrlimit(kind, (limit, limit))
    game, rng = pyspiel.load_game(name, json.loads(parameters)), random.Random(0)
    kind, state, seats = game.get_type(), game.new_initial_state(), range(game.num_players())
    deadline = time.process_time() + _PLAY_S
    while not state.is_terminal() and time.process_time() < deadline:
        if not state.is_chance_node():
            tensor = state.observation_tensor if kind.provides_observation_tensor else state.information_state_tensor
            tensor(max(state.current_player(), 0))
        if state.is_simultaneous_node():
            state.apply_actions([rng.choice(state.legal_actions(seat) or [pyspiel.INVALID_ACTION]) for seat in seats])
        else:
            state.apply_action(rng.choice(state.legal_actions()))


if __name__ == "__main__":
    try:
        _play(*sys.argv[1:])
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)
