"""Which files of a bot's folder an export may replace: those that an export of the same run wrote, as it left them."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError

METADATA_KEY = "sparring_export"


def record_of(run_id: str | None, files: Mapping[str, bytes]) -> str:
    """For the model's metadata, since the model is written last."""
    return json.dumps({"run": run_id, "files": {name: _digest(data) for name, data in files.items()}})


def require_replaceable(out: Path, model: str, run_id: str | None, files: Mapping[str, bytes]) -> None:
    """`files` are those to be written, by path in `out`. `model` is the one that holds an earlier export's record."""
    record = _read_record(out / model)
    is_same_run = run_id is not None and record.get("run") == run_id
    for name, data in files.items():
        path = out / name
        if not path.exists() or (is_same_run and name == model):
            continue
        there = path.read_bytes()
        if there != data and not (is_same_run and record["files"].get(name) == _digest(there)):
            reason = "has been edited or put there by hand" if is_same_run else "is not known to be of this run"
            raise SparringError(f"{path} {reason}; choose another --out, or add --force to replace it")


def _read_record(path: Path) -> dict[str, Any]:
    import onnx
    from google.protobuf.message import DecodeError

    with suppress(OSError, DecodeError, KeyError, TypeError, ValueError):
        metadata = {entry.key: entry.value for entry in onnx.load_from_string(path.read_bytes()).metadata_props}
        record = json.loads(metadata[METADATA_KEY])
        return {"run": record["run"], "files": dict(record["files"])}
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
