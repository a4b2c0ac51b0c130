"""Tells a run from its copies, so that no two write to one mirror, one Redis or one Weights & Biases run."""

import secrets
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from sparring.core.files import require_format, write_atomically
from sparring.storage.folder import RunFolder

IDENTITY_FORMAT = 1
_MOST_FORERUNNERS = 20  # on a drive that numbers its folders afresh, each resume adds one


def new_run_id() -> str:
    return secrets.token_hex(8)


class Identity(BaseModel):
    format: int = IDENTITY_FORMAT
    id: str = Field(default_factory=new_run_id)
    home: str  # the folder's path when it last trained
    inode: int  # of the folder. A rename keeps it, and a copy does not
    forerunners: list[str] = []  # keys of the folders whose place it has taken, and whose mirror it may take over

    @property
    def key(self) -> str:
        """Copies that were made before a run had an identity share its `id`."""
        return f"{self.id}-{self.inode}"

    def write(self, folder: RunFolder) -> None:
        write_atomically(folder.identity, self.model_dump_json().encode())


def identify(folder: RunFolder, run_id: str) -> tuple[Identity, str | None]:
    """Also the path of the run that it is a copy of, if that is still there. `run_id` is its checkpoint's."""
    here = Identity(home=str(folder.path.resolve()), inode=folder.path.stat().st_ino)
    stored = _stored(folder)
    if stored is None:
        return here.model_copy(update={"id": run_id}), None
    original = _stored(RunFolder(Path(stored.home))) if stored.home != here.home else None
    if original and original.key == stored.key and not folder.path.samefile(stored.home):
        return here, stored.home
    if stored.inode == here.inode:
        return stored.model_copy(update={"home": here.home}), None
    # It was restored, or moved to another disk. Or its original is on another machine, so it cannot keep the id.
    return here.model_copy(update={"forerunners": [*stored.forerunners, stored.key][-_MOST_FORERUNNERS:]}), None


def _stored(folder: RunFolder) -> Identity | None:
    try:
        identity = Identity.model_validate_json(folder.identity.read_bytes())
    except (FileNotFoundError, NotADirectoryError, PermissionError, ValidationError):
        return None
    require_format(identity.format, IDENTITY_FORMAT, folder.identity)
    return identity
