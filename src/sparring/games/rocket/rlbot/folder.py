"""Writes a bot's folder, after testing a copy of it in a process of its own.

Without `--force`, a file is replaced only if an export of the same run wrote it and nobody has edited it since. So the
model's metadata records the run, and a digest of each other file.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from sparring.core.errors import SparringError
from sparring.core.files import write_output
from sparring.core.spec import DEFAULT
from sparring.games.plugin import ExportRequest
from sparring.games.rocket import NAME
from sparring.games.rocket.observations import BUILDERS
from sparring.games.rocket.rlbot.contents import PACKAGE, editable_files, runtime_files, user_files
from sparring.games.rocket.rlbot.runtime.brain import BOT_FORMAT, METADATA_KEY, MODEL_FILE, OWN_FOLDER
from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.settings import CARS, GameSettings
from sparring.games.rocket.starts.basic import random
from sparring.games.rocket.views import PlayerInterface
from sparring.settings import parse_settings

# RLBot v5 is a pre-release, whose packets still change.
_REQUIREMENTS = ("rlbot==2.0.0b56", "numpy>=1.26", "onnxruntime>=1.18")
_RECORD_KEY = "sparring_export"
_TRIAL_TIMEOUT_S = 300


def export_bot(request: ExportRequest) -> None:
    """`request.out` is a new or empty folder, or an earlier export of the same run, whose bot may be running."""
    game, out, force = request.game, request.out, request.force
    if game.get("name") != NAME:
        raise SparringError(
            f"an RLBot bot needs a player of the built-in game {NAME}, not of {game.get('name')}; "
            "use --format onnx for other games"
        )
    is_bot = (out / PACKAGE).is_dir()
    if out.exists() and not (out.is_dir() and (is_bot or force or not any(out.iterdir()))):
        cure = ", or add --force to write into it" if out.is_dir() else ""
        raise SparringError(f"{out} exists and is not an exported bot; name a new folder or an empty one{cure}")
    settings = parse_settings(GameSettings, {key: value for key, value in game.items() if key != "name"}, "game.")
    interface = PlayerInterface(settings, [CARS[mode] for mode in settings.modes])
    if interface.view != request.spec.views[DEFAULT]:
        raise SparringError(
            f"the sizes of {settings.observation} or {settings.actions} are not those that the player was trained "
            "with; restore the code that it was trained with"
        )
    files = _generated_files(request, settings, interface)
    existing = {path for path in (out / name for name in files) if path.exists()}
    if not force:
        _require_replaceable(out, request.run_id, files)
    _require_working(files, interface, CARS[settings.modes[0]])
    editable = editable_files(request)
    kept = {name for name in editable if is_bot and (out / name).exists()}
    for name, is_chosen in (("bot.toml", request.name or request.author), ("bot.py", request.greedy)):
        if is_chosen and name in kept and (out / name).read_bytes() != editable[name]:
            raise SparringError(f"an export keeps {out / name}, so edit it and leave out the flag, or delete it")
    if "bot.toml" in kept:  # its run command may not be the one that a new README describes
        kept.add("README.md")
    missing = {name: data for name, data in editable.items() if name not in kept}
    try:
        _write(files | missing, out, lambda path: force or path in existing)
    except OSError as error:
        raise SparringError(f"cannot write the bot to {out}: {error.strerror}") from None


def _generated_files(request: ExportRequest, settings: GameSettings, interface: PlayerInterface) -> dict[str, bytes]:
    """By path. The model comes last, because a running bot watches only that file."""
    own, needs = ({}, []) if settings.observation in BUILDERS else user_files(settings.observation.partition(":")[0])
    code = runtime_files() | {f"{OWN_FOLDER}/{name}": source for name, source in own.items()}
    files = code | {"requirements.txt": "".join(f"{line}\n" for line in (*_REQUIREMENTS, *needs)).encode()}
    metadata = settings.view_keys | {
        "format": BOT_FORMAT,
        "code": _digest(repr(sorted(code.items())).encode()),
        "actions": interface.table.tolist(),
        "infinite_boost": settings.infinite_boost,
        "seats": list(request.prefixes.values()),
    }
    record = {"run": request.run_id, "files": {name: _digest(data) for name, data in files.items()}}
    model = onnx.load_from_string(request.model)
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(metadata))
    model.metadata_props.add(key=_RECORD_KEY, value=json.dumps(record))
    return files | {MODEL_FILE: model.SerializeToString()}


def _require_replaceable(out: Path, run_id: str | None, files: dict[str, bytes]) -> None:
    record = _read_record(out / MODEL_FILE)
    is_same_run = run_id is not None and record.get("run") == run_id
    for name, data in files.items():
        path = out / name
        if not path.exists() or (is_same_run and name == MODEL_FILE):
            continue
        old = path.read_bytes()
        if old != data and not (is_same_run and record["files"].get(name) == _digest(old)):
            reason = "has been edited or put there by hand" if is_same_run else "is not known to be of this run"
            raise SparringError(f"{path} {reason}; choose another --out, or add --force to replace it")


def _read_record(model: Path) -> dict[str, Any]:
    with suppress(OSError, DecodeError, KeyError, TypeError, ValueError):
        metadata = {entry.key: entry.value for entry in onnx.load_from_string(model.read_bytes()).metadata_props}
        record = json.loads(metadata[_RECORD_KEY])
        return {"run": record["run"], "files": dict(record["files"])}
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _write(files: dict[str, bytes], folder: Path, may_replace: Callable[[Path], bool]) -> None:
    for name, data in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_output(path, data, force=may_replace(path))


def _require_working(files: dict[str, bytes], interface: PlayerInterface, cars: int) -> None:
    """The bot must build the same observation as training does, and run its model on it."""
    scene = random(BatchedRng(np.zeros(1)), cars)
    with tempfile.TemporaryDirectory() as scratch:
        folder, scene_file, result_file = (Path(scratch, name) for name in ("bot", "scene.npz", "observation.npz"))
        _write(files, folder, lambda _: False)
        np.savez(scene_file, **vars(scene))
        command = [sys.executable, "-m", f"{PACKAGE}.trial", str(scene_file), str(result_file)]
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
        with np.load(result_file) as built:
            for name, expected in interface.observe(scene).items():
                if not np.allclose(built[name], expected[0, -1], atol=1e-6):
                    raise SparringError(
                        f"{interface.settings.observation} gives the bot other numbers than it gives training, so "
                        "nothing was written; it must depend on its arguments alone"
                    )
