"""Which run a mirror belongs to, and which of the files there that run has written."""

import json
import re
from contextlib import suppress

from pydantic import ValidationError

from sparring.core.errors import SparringError
from sparring.core.files import metadata_of, require_format, write_atomically
from sparring.storage.checkpoints import newest_first, newest_number
from sparring.storage.folder import CONFIG, IDENTITY, RunFolder
from sparring.storage.identity import IDENTITY_FORMAT, Identity
from sparring.storage.location import Location

Sizes = dict[str, int | None]
MIRRORED = re.compile(
    r"config\.toml|(run|stages|status|contributors)\.json|league\.sqlite|metrics(\.stage\d+)?\.jsonl"
    r"|checkpoints/\d+\.safetensors|league/[\w-]+\.safetensors|tensorboard/events\.[^/\\]+"
)
_SIGNS_OF_A_RUN = re.compile(r"[^/]+|checkpoints/.+|league/v\d+\..+")


class WrongMirrorError(SparringError):
    """The store has answered, and trying again will not help."""


class Manifest(Identity):
    """It is the mirror's `run.json`, so a mirror that was downloaded is a copy like any other."""

    files: dict[str, str] = {}  # noqa: RUF012  # the SHA-256 of each, or "" from before it is first sent


def files_in(run: Location) -> Sizes:
    """Those with names of the kind that a mirror holds."""
    sizes: Sizes = {}
    for folder in ("", "checkpoints", "league", "tensorboard"):
        sizes |= run.sizes_in(folder)
    return {name: size for name, size in sizes.items() if MIRRORED.fullmatch(name)}


def checkpoints_among(sizes: Sizes) -> list[str]:
    return newest_first(name.removeprefix("checkpoints/") for name in sizes if name.startswith("checkpoints/"))


def own_files(mirror: Location, sizes: Sizes, identity: Identity) -> dict[str, str]:
    """What the run may replace and delete there. A mirror that is another run's is refused."""
    manifest = None
    if IDENTITY in sizes:
        with suppress(ValidationError):
            manifest = Manifest.model_validate_json(mirror.read(IDENTITY))
    if manifest is not None:
        require_format(manifest.format, IDENTITY_FORMAT, f"mirror {mirror.label}", WrongMirrorError)
        if manifest.key in (identity.key, *identity.forerunners):
            return manifest.files
    signs = sorted(name for name in sizes if _SIGNS_OF_A_RUN.fullmatch(name))
    if not signs or (manifest and signs == [IDENTITY] and not manifest.files):  # or a run that never began
        return {}
    if manifest is None and _writer_of(mirror, sizes) == identity.id:  # its manifest is lost, or it has had none
        return dict.fromkeys(sizes.keys() - {IDENTITY}, "")
    holds = f"a run, from {manifest.home}" if manifest else "a run" if checkpoints_among(sizes) else f"a {signs[0]}"
    raise WrongMirrorError(f"mirror {mirror.label} already holds {holds}; choose another with --set mirror=URL")


def require_not_ahead(mirror: Location, sizes: Sizes, newest: int) -> None:
    """An old backup must not overwrite what came after it."""
    if newest_number(checkpoints_among(sizes)) > newest:
        raise WrongMirrorError(
            f"mirror {mirror.label} has newer checkpoints than this folder; go on from them with "
            f"`sparring resume {mirror.label} --run DIR`, or choose another with --set mirror=URL"
        )


def _writer_of(mirror: Location, sizes: Sizes) -> str | None:
    for name in checkpoints_among(sizes):
        with suppress(LookupError, TypeError, ValueError):
            return json.loads(metadata_of(mirror.read(f"checkpoints/{name}"))["sparring"])["notes"]["run"]["run_id"]
    return None


def restore(source: Location, folder: RunFolder) -> None:
    """`config.toml` comes last, so a folder that has it is whole."""
    sizes = files_in(source)
    if CONFIG not in sizes or not checkpoints_among(sizes):
        raise SparringError(f"{source.label} holds no run with a checkpoint; give the URL that `mirror` was set to")
    folder.tensorboard.mkdir(exist_ok=True)
    for name in sorted(sizes.keys() - {CONFIG}):
        with suppress(FileNotFoundError):  # its trainer is still at work, and has just pruned it
            write_atomically(folder.path / name, source.read(name))
    folder.write_config(source.read(CONFIG))
