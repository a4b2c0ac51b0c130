"""Builds a bot's folder aside, tries it, and only then puts it in place."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.outputs import write_output
from sparring.core.spec import DEFAULT
from sparring.export.onnx import onnx_bytes
from sparring.games.common.extras import require_extra
from sparring.games.rocket.observations import BUILDERS
from sparring.games.rocket.rlbot import ownership
from sparring.games.rocket.rlbot.contents import PACKAGE, our_code, own_code, scaffold
from sparring.games.rocket.rng import Dice
from sparring.games.rocket.settings import CARS, GameSettings
from sparring.games.rocket.starts.basic import random
from sparring.games.rocket.views import Viewpoint
from sparring.models.agent import Agent
from sparring.models.architecture import policy_key
from sparring.settings import parse_settings

# RLBot v5 is a pre-release, whose packets still change.
_REQUIREMENTS = ("rlbot==2.0.0b56", "numpy>=1.26", "onnxruntime>=1.18")
_TRIAL_TIMEOUT_S = 300


def export_rlbot(agent: Agent, out: Path, *, run_id: str | None = None, force: bool = False) -> None:
    """`out` is a new or empty folder, or an earlier export of the run `run_id`, whose bot may be running."""
    if agent.game.get("name") != "rocket":
        raise SparringError(
            f"an RLBot bot needs a player of the built-in game rocket, not of {agent.game.get('name')}; "
            "use --format onnx for other games"
        )
    require_extra("onnx", "an RLBot export")
    from sparring.games.rocket.rlbot.runtime.brain import MODEL_FILE

    is_bot = (out / PACKAGE).is_dir()
    if out.exists() and not (out.is_dir() and (is_bot or force or not any(out.iterdir()))):
        cure = ", or add --force to write into it" if out.is_dir() else ""
        raise SparringError(f"{out} exists and is not an exported bot; name a new folder or an empty one{cure}")
    settings = parse_settings(GameSettings, {key: value for key, value in agent.game.items() if key != "name"}, "game.")
    viewpoint = Viewpoint(settings, [CARS[mode] for mode in settings.modes])
    if viewpoint.view != agent.spec.views[DEFAULT]:
        raise SparringError(
            f"the sizes of {settings.observation} or {settings.actions} are not those that the player was trained "
            "with; put back the code of that time"
        )
    files = _contents(agent, settings, viewpoint, run_id)
    there = {path for path in (out / name for name in files) if path.exists()}
    if not force:
        ownership.require_replaceable(out, MODEL_FILE, run_id, files)
    _try(files, viewpoint, CARS[settings.modes[0]])
    editable = scaffold(out.resolve().name)
    missing = {name: data for name, data in editable.items() if not (is_bot and (out / name).exists())}
    try:
        _write(files | missing, out, lambda path: force or path in there)
    except OSError as error:
        raise SparringError(f"cannot write the bot to {out}: {error.strerror}") from None


def _contents(agent: Agent, settings: GameSettings, viewpoint: Viewpoint, run_id: str | None) -> dict[str, bytes]:
    """By path. The model is last: a running bot looks at nothing else, and refuses one that came with other code."""
    import onnx

    from sparring.games.rocket.rlbot.runtime.brain import BOT_FORMAT, METADATA_KEY, MODEL_FILE, OWN_FOLDER

    own, needs = ({}, []) if settings.observation in BUILDERS else own_code(settings.observation.partition(":")[0])
    code = our_code() | {f"{OWN_FOLDER}/{name}": source for name, source in own.items()}
    several, sharing = len(agent.policies) > 1, agent.settings.sharing
    notes = settings.view_keys | {
        "format": BOT_FORMAT,
        "code": hashlib.sha256(repr(sorted(code.items())).encode()).hexdigest(),
        "actions": viewpoint.table.tolist(),
        "infinite_boost": settings.infinite_boost,
        "seats": [
            [f"{policy_key(agent.spec, sharing, mode, seat)}/" if several else "" for seat in range(mode.seats)]
            for mode in agent.spec.modes.values()
        ],
    }
    model = onnx.load_from_string(onnx_bytes(agent))
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(notes))
    requirements = "".join(f"{line}\n" for line in (*_REQUIREMENTS, *needs))
    files = code | {"requirements.txt": requirements.encode()}
    model.metadata_props.add(key=ownership.METADATA_KEY, value=ownership.record_of(run_id, files))
    return files | {MODEL_FILE: model.SerializeToString()}


def _write(files: dict[str, bytes], folder: Path, may_replace: Callable[[Path], bool]) -> None:
    for name, data in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_output(path, data, force=may_replace(path))


def _try(files: dict[str, bytes], viewpoint: Viewpoint, cars: int) -> None:
    """In a process of its own, the folder must build the observation that training does, and run its model on it."""
    scene = random(Dice(np.zeros(1)), cars)
    with tempfile.TemporaryDirectory() as scratch:
        folder, question, answer = (Path(scratch, name) for name in ("bot", "question.npz", "answer.npz"))
        _write(files, folder, lambda _: False)
        np.savez(question, **vars(scene))
        command = [sys.executable, "-m", f"{PACKAGE}.trial", str(question), str(answer)]
        environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONSAFEPATH")}
        try:
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=_TRIAL_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise SparringError(f"the bot gave no answer in {_TRIAL_TIMEOUT_S} s, so nothing was written") from None
        if done.returncode:
            reason = (done.stderr.decode(errors="replace").strip().splitlines() or ["it crashed"])[-1]
            raise SparringError(
                f"the bot does not run on its own ({reason}), so nothing was written; an observation's module must "
                "import neither torch nor sparring, import your other modules at its top, and read no files"
            )
        with np.load(answer) as built:
            for name, expected in viewpoint.observe(scene).items():
                if not np.allclose(built[name], expected[0, -1], atol=1e-6):
                    raise SparringError(
                        f"{viewpoint.settings.observation} gives the bot other numbers than it gives training, so "
                        "nothing was written; it must depend on its arguments alone"
                    )
