"""Imports players from other tools: ONNX models, Python classes, and the model files that plugins can read.

`stated` is what the player file says of the player. `host` is the table of the game to be played, or {} if unknown.
"""

import inspect
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sparring.config.loading import merge
from sparring.core.errors import SparringError
from sparring.core.spec import DEFAULT
from sparring.games.common.extras import require_extra
from sparring.games.plugin import Importer, ImportRequest, OnnxImport, UnknownViewError
from sparring.games.registry import importers, onnx_view
from sparring.models.onnx.model import LARGEST_MODEL_BYTES
from sparring.own_code.importing import load_factory
from sparring.players.external import ExternalPolicy, PlayerModel
from sparring.players.onnx_player import flat_sizes
from sparring.players.player_files import PlayerFile, ask_for_player_file

Table = dict[str, Any]
ONNX_SUFFIX = ".onnx"


def import_onnx(data: bytes, label: str) -> ExternalPolicy:
    require_extra("onnx", label)
    external = ExternalPolicy({}, data, label=label)
    if external.onnx.description:
        external.game, external.fingerprint = external.onnx.description.game, external.onnx.description.fingerprint
    return external


def view_of_onnx(model: ExternalPolicy, path: str, host: Mapping[str, Any]) -> Table:
    """The full table of an ONNX model that has no metadata. `model.game` holds the keys that its owner has stated."""
    if model.game.get("name", host["name"]) != host["name"]:
        return model.game
    view = onnx_view(host["name"], model.game, *(flat_sizes(model.onnx.graphs[DEFAULT]) or (None, None)))
    if view.missing:
        view = replace(view, table={"name": host["name"], **view.table})
        raise ask_for_player_file(path if "://" in path else str(Path(path).absolute()), view)
    return view.table


def import_class(target: str) -> ExternalPolicy:
    game = getattr(bot_class(target), "game", {})
    if not isinstance(game, Mapping):
        raise SparringError(f'{target}.game is {game!r}; it must be a [game] table, such as {{"name": "GAME"}}')
    return ExternalPolicy(dict(game), code=target, label=target)


def bot_class(target: str) -> type:
    found = load_factory(target)
    if not inspect.isclass(found) or not callable(getattr(found, "act", None)):
        raise SparringError(f"{target} is not a bot; a bot is a class with a method act(observations, masks, seats)")
    return found


def import_folder(folder: Path, stated: PlayerFile, host: Table) -> PlayerModel | None:
    """The user did not name the file that is found, so only the importer that found it may read it."""
    for importer in importers():
        if importer.find and (file := resolve_name(importer.find)(folder)):
            return import_file(file, [importer], stated, host)
    return None


def import_file(file: Path, candidates: Iterable[Importer], stated: PlayerFile, host: Table) -> PlayerModel:
    """Reads a local file with the first of the `candidates` that recognises it."""
    require_small(file, file.stat().st_size)
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(file) as archive:
        require_small(file, sum(entry.file_size for entry in archive.infolist()))  # torch's files are zip archives
    is_for_host = "name" in host and stated.game.get("name", host["name"]) == host["name"]
    request = ImportRequest(file, stated.game, merge(host if is_for_host else {}, stated.game), stated.obs_standardizer)
    for importer in candidates:
        try:
            found = resolve_name(importer.read)(request)
        except UnknownViewError as error:
            raise ask_for_player_file(str(file.absolute()), error.view, stated.obs_standardizer) from None
        if found is not None:
            return ExternalPolicy(found.game, found.model, label=str(file)) if isinstance(found, OnnxImport) else found
    raise SparringError(f"no installed game can import {file}; export the model to ONNX, or wrap it in a Python class")


def require_small(file: Path, size: int) -> None:
    if size > LARGEST_MODEL_BYTES:
        raise SparringError(f"{file} holds over {LARGEST_MODEL_BYTES // 10**6} MB, too much for a model")
