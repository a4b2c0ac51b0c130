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
_RUN_FILES = re.compile(r"[^/]+|checkpoints/.+|league/v\d+\..+")


class WrongMirrorError(SparringError):
    """The mirror is reachable, but this run must not write to it. Trying again will not help."""


class Manifest(Identity):
    """The mirror's `run.json`. It extends `Identity`, so a downloaded mirror is treated like any copy of a run."""

    files: dict[str, str] = {}  # noqa: RUF012  # each file's SHA-256, or "" until it has been uploaded


def files_in(run: Location) -> Sizes:
    """The sizes of the files whose names match `MIRRORED`."""
    sizes: Sizes = {}
    for folder in ("", "checkpoints", "league", "tensorboard"):
        sizes |= run.sizes_in(folder)
    return {name: size for name, size in sizes.items() if MIRRORED.fullmatch(name)}


def checkpoints_among(sizes: Sizes) -> list[str]:
    return newest_first(name.removeprefix("checkpoints/") for name in sizes if name.startswith("checkpoints/"))


def own_files(mirror: Location, sizes: Sizes, identity: Identity) -> dict[str, str]:
    """The files that the run may replace and delete, with their digests. It raises for another run's mirror."""
    manifest = None
    if IDENTITY in sizes:
        with suppress(ValidationError):
            manifest = Manifest.model_validate_json(mirror.read(IDENTITY))
    if manifest is not None:
        require_format(manifest.format, IDENTITY_FORMAT, f"mirror {mirror.label}", WrongMirrorError)
        if manifest.key in (identity.key, *identity.forerunners):
            return manifest.files
    run_files = sorted(name for name in sizes if _RUN_FILES.fullmatch(name))
    if not run_files or (manifest and run_files == [IDENTITY] and not manifest.files):  # no run there has begun
        return {}
    if manifest is None and _writer_of(mirror, sizes) == identity.id:  # the manifest is lost, or never existed
        return dict.fromkeys(sizes.keys() - {IDENTITY}, "")
    holds = f"a run, from {manifest.home}" if manifest else "a run" if checkpoints_among(sizes) else f"a {run_files[0]}"
    raise WrongMirrorError(f"mirror {mirror.label} already holds {holds}; choose another with --set mirror=URL")


def require_not_ahead(mirror: Location, sizes: Sizes, newest: int) -> None:
    """Raises if the mirror has later checkpoints than `newest`, which a restored backup must not overwrite."""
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
    """Downloads a run. `config.toml` is written last, so a folder that has it is complete."""
    sizes = files_in(source)
    if CONFIG not in sizes or not checkpoints_among(sizes):
        raise SparringError(f"{source.label} holds no run with a checkpoint; give the URL that `mirror` was set to")
    folder.tensorboard.mkdir(exist_ok=True)
    for name in sorted(sizes.keys() - {CONFIG}):
        with suppress(FileNotFoundError):  # a running trainer has just pruned it
            write_atomically(folder.path / name, source.read(name))
    folder.write_config(source.read(CONFIG))
