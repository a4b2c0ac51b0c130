"""Reads players from other tools: ONNX models, Nexto, rlgym checkpoints and Python classes.

`stated` is what the player's owner says of it, and `host` the table of the game to be played, if known.
"""

import inspect
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.config.loading import merge
from sparring.core.errors import SparringError
from sparring.core.spec import DEFAULT
from sparring.games.common.extras import require_extra
from sparring.games.common.loading import load_factory
from sparring.games.registry import game_spec, home_of_outsiders, options_of, outside_table
from sparring.games.rocket.importers.nexto import nexto_as_onnx
from sparring.games.rocket.importers.rlgym import FILE_NAMES, read_rlgym_policy
from sparring.models.agent import Agent
from sparring.models.onnx.model import LARGEST_MODEL_BYTES
from sparring.players.external import Contender, Outsider
from sparring.players.onnx_player import flat_sizes
from sparring.players.player_files import PlayerFile, unknown_view

Table = dict[str, Any]
ONNX_SUFFIX = ".onnx"
TORCH_SUFFIXES = (".pt", ".pth")


def import_onnx(data: bytes, label: str) -> Outsider:
    require_extra("onnx", label)
    outsider = Outsider({}, data, label=label)
    if outsider.onnx.description:
        outsider.game, outsider.fingerprint = outsider.onnx.description.game, outsider.onnx.description.fingerprint
    return outsider


def view_of_onnx(model: Outsider, path: str, host: Mapping[str, Any]) -> Table:
    """For a model with no metadata, whose table holds what its owner has stated."""
    if model.game.get("name", host["name"]) != host["name"]:
        return model.game
    view = options_of(host).outside_view(model.game, *(flat_sizes(model.onnx.graphs[DEFAULT]) or (None, None)))
    if view.unknown:
        view = replace(view, table={"name": host["name"], **view.table})
        raise unknown_view(
            path if "://" in path else str(Path(path).absolute()),
            PlayerFile.model_construct(),
            view,
            asks_standardiser=False,
        )
    return view.table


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


def import_torch_file(file: Path, stated: PlayerFile, host: Table) -> Contender:
    """TorchScript is a program. It is run only if its owner named the file, and never under a checkpoint's name."""
    require_small(file, file.stat().st_size)
    is_script = False
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(file) as archive:
        require_small(file, sum(entry.file_size for entry in archive.infolist()))
        is_script = any(name.endswith("/constants.pkl") for name in archive.namelist())
    if not is_script or file.name in FILE_NAMES:
        return _import_rlgym(file, stated, host)
    require_extra("onnx", "Nexto")
    table = merge(outside_table(home_of_outsiders(), "nexto", None, None), stated.game)
    return Outsider(table, nexto_as_onnx(file.read_bytes(), str(file), table["padding"]), label=str(file))


def require_small(file: Path, size: int) -> None:
    if size > LARGEST_MODEL_BYTES:
        raise SparringError(f"{file} holds over {LARGEST_MODEL_BYTES // 10**6} MB, too much for a model")


def _import_rlgym(file: Path, stated: PlayerFile, host: Table) -> Agent:
    policy = read_rlgym_policy(file, stated.obs_standardizer)
    name = stated.game.get("name") or host.get("name") or home_of_outsiders()
    view = options_of({"name": name}).outside_view({"name": name, **stated.game}, policy.inputs, policy.actions)
    if view.unknown or policy.standardisation is None:
        raise unknown_view(str(file.absolute()), stated, view, asks_standardiser=policy.standardisation is None)
    # Any other game, such as the user's own RLGym environment, is itself the view.
    table = merge(host if name == host.get("name") != home_of_outsiders() else {}, view.table)
    return policy.as_agent(table, game_spec(table))
