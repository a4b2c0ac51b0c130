"""Add, revoke or list contributors: Redis logins that can only play for a run."""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import options
from sparring.core.errors import SparringError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("add", "revoke", "list"))
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("name", metavar="NAME", nargs="?", help="the contributor, for add and revoke")
    parser.add_argument("--redis", metavar="URL", help=f"{options.REDIS_HELP}, with the owner's login")


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.games.common.extras import require_extra

    require_extra("redis", "sparring contributor")

    from sparring.storage.folder import RunFolder
    from sparring.transport.remote import access
    from sparring.transport.remote.connection import connected

    path, name = RunFolder.existing(arguments.run).contributors, arguments.name
    if arguments.action == "list":
        return {"contributors": [name for name, digest in access.Contributors.read(path).digests.items() if digest]}
    if name is None or arguments.redis is None:
        raise SparringError(
            f"NAME or --redis is missing; write: sparring contributor {arguments.action} RUN NAME --redis URL"
        )
    with connected(arguments.redis) as connection:
        if arguments.action == "revoke":
            access.revoke(path, name, connection)
            return {"revoked": name}
        if access.is_open_to_all(connection):
            print("Warning: this Redis lets anyone in with no password; set its requirepass", file=sys.stderr)
        username, password = connection.keys.user(name), access.grant(path, name, connection)
        return {"name": name, "username": username, "password": password, "url": connection.url_for(username, password)}


def describe(result: dict[str, Any]) -> str:
    if "url" in result:
        return (
            f"Send {result['name']} this command. Its password is not shown again.\n\n  sparring worker {result['url']}"
        )
    if "revoked" in result:
        return f"{result['revoked']} can no longer log in"
    return "\n".join(result["contributors"]) or "no contributors"
