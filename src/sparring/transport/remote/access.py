"""A Redis user for each contributor. The run folder keeps the list, so that an empty Redis can be given it again."""

import hashlib
import secrets
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from sparring.core.errors import SparringError
from sparring.core.files import write_atomically
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.layout import require_worker_name

ACCESS_FORMAT = 1
_COMMANDS = ("+ping", "+hello", "+get", "+hmget", "+xread", "+xlen", "+xadd")


class Contributors(BaseModel):
    format: int = ACCESS_FORMAT
    # The SHA-256 of each password, which is 192 random bits and so cannot be found from it. None if revoked.
    digests: dict[str, str | None] = Field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Contributors":
        try:
            stored = Contributors.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return Contributors()
        except ValidationError:
            raise SparringError(f"{path} is damaged; delete it and add the contributors again") from None
        if stored.format > ACCESS_FORMAT:
            raise SparringError(f"{path} has format {stored.format}; upgrade sparring to read it")
        return stored

    def remove_others(self, connection: Connection) -> None:
        """Those who worked for an earlier run in this database get no access to this one."""
        keys = connection.keys
        others = {user for user in connection.redis.acl_users() if user.startswith(keys.user(""))}
        others -= {keys.user(name) for name in self.digests}
        if others:
            connection.redis.acl_deluser(*others)

    def apply(self, connection: Connection) -> None:
        """Make Redis's users agree with this list. Deleting a user also closes their connections."""
        keys, commands = connection.keys, connection.redis.pipeline(transaction=False)
        for name, digest in self.digests.items():
            if digest is None:
                commands.execute_command("ACL DELUSER", keys.user(name))
                commands.delete(keys.reports(name))
            else:
                rules = (f"%R~{keys.readable}*", f"~{keys.reports(name)}", *_COMMANDS, f"+select|{keys.database}")
                commands.execute_command("ACL SETUSER", keys.user(name), "reset", "on", f"#{digest}", *rules)
        commands.execute()


def grant(path: Path, name: str, connection: Connection) -> str:
    """Returns the new password, which is stored nowhere."""
    require_worker_name(name)
    password = secrets.token_hex(24)
    with FileLock(path.with_suffix(".lock")):
        contributors = Contributors.read(path)
        if contributors.digests.get(name):
            raise SparringError(f"{name} is a contributor already; for a new password, revoke them first")
        contributors.digests[name] = hashlib.sha256(password.encode()).hexdigest()
        contributors.apply(connection)
        write_atomically(path, contributors.model_dump_json().encode())
    return password


def revoke(path: Path, name: str, connection: Connection) -> None:
    with FileLock(path.with_suffix(".lock")):
        contributors = Contributors.read(path)
        if name not in contributors.digests:
            raise SparringError(f"{name!r} is not a contributor of this run; `sparring contributor list` shows who is")
        contributors.digests[name] = None
        write_atomically(path, contributors.model_dump_json().encode())  # first, so that no trainer brings them back
        contributors.apply(connection)


def is_open_to_all(connection: Connection) -> bool:
    """Whether Redis lets anyone in with no password, which makes the contributors' limits void."""
    flags = (connection.redis.acl_getuser("default") or {}).get("flags", [])
    return "on" in flags and "nopass" in flags
