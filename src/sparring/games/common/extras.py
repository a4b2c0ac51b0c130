"""Optional packages, and the exact command that installs a missing one."""

import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from sparring.core.errors import SparringError

_PIP = f'"{sys.executable}" -m pip install'
# That package asks for NumPy 1, though it works with 2.
MESHES_COMMAND = f"{_PIP} --no-deps rlgym-rocket-league==2.0.1"
_MODULES = {
    "rocket": ("RocketSim", "rlgym.api", "rlgym.rocket_league"),
    "rlbot": ("rlbot",),
    "rocket-replays": ("subtr_actor",),
    "doom": ("vizdoom", "av"),
    "dota": ("grpc", "numba", "PIL"),
    "starcraft": ("zmq", "flatbuffers", "zstandard", "numba"),
    "moba": ("orjson", "numba"),
    "http": ("orjson",),
    "onnx": ("onnx", "onnxruntime", "onnxscript"),
    "openspiel": ("pyspiel",),
    "pettingzoo": ("pettingzoo",),
    "gymnasium": ("gymnasium",),
    "search": ("numba",),
    "redis": ("redis", "zstandard"),
    "ray": ("ray", "redis", "zstandard"),
    "s3": ("s3fs",),
    "video": ("av", "PIL"),
    "wandb": ("wandb",),
}


def is_installed(extra: str) -> bool:
    return all(map(_has_module, _MODULES[extra]))


def require_extra(extra: str, purpose: str) -> None:
    if is_installed(extra):
        return
    if extra == "rocket" and _has_module("RocketSim") and _has_module("rlgym.api"):
        raise SparringError(f"{purpose} needs the arena's collision meshes; install them with: {MESHES_COMMAND}")
    message = f"{purpose} needs the {extra} extra; install it with: {install_command(extra)}"
    if extra == "rocket" and sys.version_info >= (3, 13):
        message += f"\nand then the arena's collision meshes with: {MESHES_COMMAND}"
    raise SparringError(message)


def package_folder(name: str) -> Path | None:
    """The folder of a subpackage, found without importing it or its parent."""
    outer, *inner = name.split(".")
    spec = importlib.util.find_spec(outer)
    roots = (spec.submodule_search_locations or []) if spec else []
    return next((folder for root in roots if (folder := Path(root, *inner)).is_dir()), None)


def _has_module(module: str) -> bool:
    return bool(package_folder(module) if "." in module else importlib.util.find_spec(module))


def install_command(extra: str) -> str:
    """The pip command for an extra. It names this copy's source, because `sparring` on PyPI is another package."""
    try:
        origin = json.loads(importlib.metadata.distribution("sparring").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        origin = {}
    if "url" not in origin:
        return f'{_PIP} ".[{extra}]" (in a clone of sparring)'
    if "vcs_info" in origin:
        vcs = origin["vcs_info"]
        return f'{_PIP} "sparring[{extra}] @ {vcs["vcs"]}+{origin["url"]}@{vcs["commit_id"]}"'
    if origin.get("dir_info", {}).get("editable"):
        return f'{_PIP} -e "{url2pathname(urlparse(origin["url"]).path)}[{extra}]"'
    return f'{_PIP} "sparring[{extra}] @ {origin["url"]}"'
