"""Optional packages, and the exact command that installs a missing one."""

import importlib.metadata
import importlib.util
import json
import sys
from urllib.parse import urlparse
from urllib.request import url2pathname

from sparring.core.errors import SparringError

_MODULES = {
    "rocket": ("RocketSim", "rlgym"),
    "doom": ("vizdoom", "av"),
    "dota": ("grpc", "numba", "PIL"),
    "starcraft": ("zmq", "flatbuffers", "zstandard", "numba"),
    "moba": ("aiohttp", "orjson", "numba"),
    "http": ("aiohttp", "orjson"),
    "onnx": ("onnx", "onnxruntime"),
    "openspiel": ("pyspiel",),
    "pettingzoo": ("pettingzoo",),
    "redis": ("redis", "zstandard"),
    "ray": ("ray", "redis", "zstandard"),
    "s3": ("s3fs",),
    "video": ("av", "PIL"),
    "wandb": ("wandb",),
}


def is_installed(extra: str) -> bool:
    return all(importlib.util.find_spec(module) for module in _MODULES[extra])


def require_extra(extra: str, purpose: str) -> None:
    if is_installed(extra):
        return
    message = f"{purpose} needs the {extra} extra; install it with: {install_command(extra)}"
    if extra == "rocket" and sys.version_info >= (3, 13):
        message += " (under Python 3.11 or 3.12: the package with the arena's meshes needs NumPy 1)"
    raise SparringError(message)


def install_command(extra: str) -> str:
    """Names the place that this copy came from, because the name alone would fetch some other package from PyPI."""
    pip = f'"{sys.executable}" -m pip install'
    try:
        origin = json.loads(importlib.metadata.distribution("sparring").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        origin = {}
    if "url" not in origin:
        return f'{pip} ".[{extra}]" (in a clone of sparring)'
    if "vcs_info" in origin:
        vcs = origin["vcs_info"]
        return f'{pip} "sparring[{extra}] @ {vcs["vcs"]}+{origin["url"]}@{vcs["commit_id"]}"'
    if origin.get("dir_info", {}).get("editable"):
        return f'{pip} -e "{url2pathname(urlparse(origin["url"]).path)}[{extra}]"'
    return f'{pip} "sparring[{extra}] @ {origin["url"]}"'
