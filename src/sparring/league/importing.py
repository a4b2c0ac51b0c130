"""Reads players from other tools: ONNX models, Nexto, rlgym checkpoints and Python classes.

`stated` is what the player's owner says of its `[game]` table, and `host` the table of the game to be played, if known.
"""

import inspect
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.adapters.loading import load_factory
from sparring.games.extras import require_extra
from sparring.games.registry import game_spec, home_of_outsiders, outside_table
from sparring.policy.agent import Agent
from sparring.policy.outside.nexto import nexto_as_onnx
from sparring.policy.outside.onnx_model import LARGEST_MODEL_BYTES
from sparring.policy.outside.outsider import Contender, Outsider
from sparring.policy.outside.rlgym import LEARN_FILE, PPO_FILE, read_rlgym_policy
from sparring.run.loading import merge

Table = dict[str, Any]
ONNX_SUFFIX = ".onnx"
TORCH_SUFFIXES = (".pt", ".pth")


def import_onnx(data: bytes, label: str) -> Outsider:
    require_extra("onnx", label)
    outsider = Outsider({}, data, label=label)
    if outsider.onnx.description:
        outsider.game, outsider.fingerprint = outsider.onnx.description.game, outsider.onnx.description.fingerprint
    return outsider


def import_class(target: str) -> Outsider:
    game = getattr(bot_class(target), "game", {})
    if not isinstance(game, Mapping):
        raise SparringError(f'{target}.game is {game!r}; it must be a [game] table, such as {{"name": "rocket"}}')
    return Outsider(dict(game), code=target, label=target)


def bot_class(target: str) -> type:
    found = load_factory(target)
    if not inspect.isclass(found) or not callable(getattr(found, "act", None)):
        raise SparringError(f"{target} is no bot; a bot is a class with a method act(observations, masks, seats)")
    return found


def import_torch_file(file: Path, stated: Table, host: Table) -> Contender:
    """TorchScript is a program. It is run only if its owner named the file, and never under a checkpoint's name."""
    require_small(file, file.stat().st_size)
    is_script = False
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(file) as archive:
        require_small(file, sum(entry.file_size for entry in archive.infolist()))
        is_script = any(name.endswith("/constants.pkl") for name in archive.namelist())
    if not is_script or file.name in (PPO_FILE, LEARN_FILE):
        return _import_rlgym(file, stated, host)
    require_extra("onnx", "Nexto")
    table = merge(outside_table(home_of_outsiders(), "nexto", None, None), stated)
    return Outsider(table, nexto_as_onnx(file.read_bytes(), str(file)), label=str(file))


def require_small(file: Path, size: int) -> None:
    if size > LARGEST_MODEL_BYTES:
        raise SparringError(f"{file} holds over {LARGEST_MODEL_BYTES // 10**6} MB, too much for a model")


def _import_rlgym(file: Path, stated: Table, host: Table) -> Agent:
    policy = read_rlgym_policy(file)
    name = stated.get("name") or host.get("name") or home_of_outsiders()
    if name != home_of_outsiders():  # such as the user's own RLGym environment, which is then its view
        table = merge(host if host.get("name") == name else {}, stated)
        return policy.as_agent(table, game_spec(table))
    try:
        # What is stated may be an action table, or an observation, that the game would not know by its size.
        guessed = outside_table(name, "rlgym", policy.inputs, None if stated else policy.actions)
    except SparringError as error:
        if not stated:
            raise SparringError(
                f"{file}: {error}. Those keys go in a player file (see docs/outside-players.md)"
            ) from None
        guessed = {"name": name}
    table = merge(guessed, stated)
    return policy.as_agent(table, game_spec(table))
