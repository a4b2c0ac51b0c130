"""`sparring tool rocket starts`, which turns replays into start states, and the entry to `sparring sim rocket`."""

import io
import math
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import require_unused, write_output
from sparring.games.common.extras import require_extra
from sparring.games.plugin import Tool
from sparring.games.rocket.settings import CARS, GameSettings
from sparring.games.rocket.starts.state_arrays import rows_of

_MODES = {cars: mode for mode, cars in CARS.items()}
_SHORTEST_GAP_S = 0.1  # a replay updates a car about this often


def serving(settings: GameSettings, host: str, port: int | None) -> AbstractContextManager[list[str]]:
    require_extra("rlbot", "sparring sim rocket")
    from sparring.games.rocket.rlbot.stand_in import serving

    return serving(settings, host, port)


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("replays", nargs="+", type=Path, metavar="PATH", help="a .replay file, or a folder of them")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="the .npz file to write")
    parser.add_argument("--every", type=float, default=1.0, metavar="S", help="seconds between states (default: 1)")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")


def _make_starts(arguments: Namespace) -> dict[str, Any]:
    require_extra("rocket-replays", "reading .replay files")
    from sparring.games.rocket.starts.replay_files import read_states

    if not _SHORTEST_GAP_S <= arguments.every < math.inf:
        raise SparringError(f"--every is {arguments.every:g}; it must be {_SHORTEST_GAP_S} seconds or more")
    out = arguments.out.expanduser()
    require_unused(out, force=arguments.force)
    files = list(dict.fromkeys(file for path in arguments.replays for file in _replays_in(path.expanduser())))
    rows, skipped = defaultdict(list), []
    for file in files:
        try:
            scene = read_states(file, arguments.every)
            if not len(scene.ball):
                raise SparringError(f"{file} has no moment of play with every car on the field")
            rows[_MODES[scene.cars.shape[1]]].append(rows_of(scene))
        except SparringError as error:
            skipped.append(str(error))
    if not rows:
        raise SparringError(skipped[0] if skipped else "there is no .replay file in those folders")
    buffer, arrays = io.BytesIO(), dict[str, Any]({mode: np.concatenate(rows[mode]) for mode in sorted(rows)})
    np.savez(buffer, **arrays)
    write_output(out, buffer.getvalue(), force=arguments.force)
    states = {mode: len(array) for mode, array in arrays.items()}
    return {"out": str(out), "replays": len(files) - len(skipped), "states": states, "skipped": skipped}


def _replays_in(path: Path) -> list[Path]:
    return sorted(path.rglob("*.[rR][eE][pP][lL][aA][yY]")) if path.is_dir() else [path]


def _describe(result: dict[str, Any]) -> str:
    counts = ", ".join(f"{count:,} of {mode}" for mode, count in result["states"].items())
    skipped = "".join(f"Skipped: {reason}\n" for reason in result["skipped"])
    return (
        f"{skipped}Wrote states to {result['out']}: {counts}. Name it in game.replays.NAME, and set game.starts.NAME."
    )


TOOLS = {
    "starts": Tool("Turn .replay files into states that training starts from.", _add_arguments, _make_starts, _describe)
}
