"""Gives each contributor a Redis user. The list is kept in the run folder, so that a wiped Redis can be refilled."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import redis
from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from sparring.core.errors import SparringError
from sparring.core.files import require_format, write_atomically
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.protocol import worker_name_of

ACCESS_FORMAT = 1
_COMMANDS = ("+ping", "+hello", "+get", "+hmget", "+xread", "+xlen", "+xadd")
_COMMAND_REFUSED = r"(?i)unknown (sub)?command|unsupported|disabled|not (allowed|available|supported)"


class NoAccessRulesError(SparringError):
    """Redis does not allow ACL commands, as is usual on managed servers."""


@contextmanager
def _access_rules(connection: Connection) -> Iterator[None]:
    try:
        yield
    except redis.ResponseError as error:
        if not isinstance(error, redis.exceptions.NoPermissionError) and not re.search(_COMMAND_REFUSED, str(error)):
            raise
        raise NoAccessRulesError(
            f"{connection.label} withholds the ACL commands from this login, and contributors need them; use a login "
            "or a server that has them, or do without contributors (delete any contributors.json of the run), and "
            "give workers a login from the server's own console"
        ) from None


class Contributors(BaseModel):
    format: int = ACCESS_FORMAT
    # Each password's SHA-256, or None if revoked. A password is 192 random bits, so it needs no salt.
    digests: dict[str, str | None] = Field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Contributors":
        try:
            stored = Contributors.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return Contributors()
        except ValidationError:
            raise SparringError(f"{path} is damaged; delete it and add the contributors again") from None
        require_format(stored.format, ACCESS_FORMAT, path)
        return stored

    def remove_others(self, connection: Connection) -> None:
        """Deletes the users of earlier runs in this database, so that they have no access to this run."""
        keys = connection.keys
        with suppress(NoAccessRulesError), _access_rules(connection):  # without ACL commands there are no such users
            others = {user for user in connection.redis.acl_users() if user.startswith(keys.user(""))}
            others -= {keys.user(name) for name in self.digests}
            if others:
                connection.redis.acl_deluser(*others)

    def apply(self, connection: Connection) -> None:
        """Makes Redis's users match this list. Deleting a user also closes their connections."""
        keys, commands = connection.keys, connection.redis.pipeline(transaction=False)
        for name, digest in self.digests.items():
            if digest is None:
                commands.execute_command("ACL DELUSER", keys.user(name))
                commands.delete(keys.reports(name))
            else:
                rules = (f"%R~{keys.readable}*", f"~{keys.reports(name)}", *_COMMANDS, f"+select|{keys.database}")
                commands.execute_command("ACL SETUSER", keys.user(name), "reset", "on", f"#{digest}", *rules)
        with _access_rules(connection):
            commands.execute()


def grant(path: Path, name: str, connection: Connection) -> str:
    """Adds a contributor and returns their password, which is stored nowhere."""
    name = worker_name_of(name)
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
    name = worker_name_of(name)
    with FileLock(path.with_suffix(".lock")):
        contributors = Contributors.read(path)
        if name not in contributors.digests:
            raise SparringError(f"{name!r} is not a contributor of this run; `sparring contributor list` shows who is")
        contributors.digests[name] = None
        write_atomically(path, contributors.model_dump_json().encode())  # first, or a trainer could restore the user
        contributors.apply(connection)


def is_open_to_all(connection: Connection) -> bool:
    """Whether Redis lets anyone in without a password, in which case contributors' limits have no effect."""
    with _access_rules(connection):
        flags = (connection.redis.acl_getuser("default") or {}).get("flags", [])
    return "on" in flags and "nopass" in flags
