"""Tells a run from its copies, so that no two write to one mirror, one Redis or one Weights & Biases run."""

import secrets
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from sparring.core.files import require_format, write_atomically
from sparring.storage.folder import RunFolder

IDENTITY_FORMAT = 1
_MAX_FORERUNNERS = 20  # on a drive whose inode numbers change, each resume adds one


def new_run_id() -> str:
    return secrets.token_hex(8)


class Identity(BaseModel):
    format: int = IDENTITY_FORMAT
    id: str = Field(default_factory=new_run_id)
    home: str  # the folder's path when it last trained
    inode: int  # the folder's inode, which a rename keeps and a copy does not
    forerunners: list[str] = []  # keys of the folders that this one replaced; it may take over their mirror

    @property
    def key(self) -> str:
        """Includes the inode, because copies of a run that had no `run.json` yet share one `id`."""
        return f"{self.id}-{self.inode}"

    def write(self, folder: RunFolder) -> None:
        write_atomically(folder.identity, self.model_dump_json().encode())


def identify(folder: RunFolder, run_id: str) -> tuple[Identity, str | None]:
    """Returns the folder's identity and, if it is a copy of a run that still exists, that run's path.

    `run_id` comes from the folder's checkpoint, and is used if there is no `run.json`.
    """
    here = Identity(home=str(folder.path.resolve()), inode=folder.path.stat().st_ino)
    stored = _stored(folder)
    if stored is None:
        return here.model_copy(update={"id": run_id}), None
    original = _stored(RunFolder(Path(stored.home))) if stored.home != here.home else None
    if original and original.key == stored.key and not folder.path.samefile(stored.home):
        return here, stored.home
    if stored.inode == here.inode:
        return stored.model_copy(update={"home": here.home}), None
    # The folder was restored or moved to another disk. Its original may be on another machine, so it gets a new id.
    return here.model_copy(update={"forerunners": [*stored.forerunners, stored.key][-_MAX_FORERUNNERS:]}), None


def _stored(folder: RunFolder) -> Identity | None:
    try:
        identity = Identity.model_validate_json(folder.identity.read_bytes())
    except (FileNotFoundError, NotADirectoryError, PermissionError, ValidationError):
        return None
    require_format(identity.format, IDENTITY_FORMAT, folder.identity)
    return identity
