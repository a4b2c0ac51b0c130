"""Adds, revokes and lists a run's contributors: Redis logins that can only play for it."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from sparring.core.files import Where
from sparring.games.common.extras import require_extra
from sparring.storage.folder import RunFolder


@dataclass(frozen=True)
class Login:
    name: str
    username: str
    password: str = field(repr=False)
    url: str = field(repr=False)  # for `sparring worker`


def add_contributor(run: Where, name: str, *, redis: str) -> Login:
    """`redis` is the URL with the owner's login. The password cannot be shown again."""
    path = _file_of(run)
    from sparring.transport.remote import access
    from sparring.transport.remote.connection import connected

    with connected(redis) as connection:
        if access.is_open_to_all(connection):
            print("Warning: this Redis lets anyone in with no password; set its requirepass", file=sys.stderr)
        username, password = connection.keys.user(name), access.grant(path, name, connection)
        return Login(name, username, password, connection.url_for(username, password))


def revoke_contributor(run: Where, name: str, *, redis: str) -> None:
    path = _file_of(run)
    from sparring.transport.remote import access
    from sparring.transport.remote.connection import connected

    with connected(redis) as connection:
        access.revoke(path, name, connection)


def list_contributors(run: Where) -> list[str]:
    path = _file_of(run)
    from sparring.transport.remote import access

    return [name for name, digest in access.Contributors.read(path).digests.items() if digest]


def _file_of(run: Where) -> Path:
    require_extra("redis", "sparring contributor")
    return RunFolder.existing(os.fspath(run)).contributors
