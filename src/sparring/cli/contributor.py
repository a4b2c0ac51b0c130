"""Add, revoke or list contributors: Redis logins that can only play for a run."""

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
    from sparring.training import contributors

    if arguments.action == "list":
        return {"contributors": contributors.list_contributors(arguments.run)}
    if arguments.name is None or arguments.redis is None:
        raise SparringError(
            f"NAME or --redis is missing; write: sparring contributor {arguments.action} RUN NAME --redis URL"
        )
    if arguments.action == "add":
        return vars(contributors.add_contributor(arguments.run, arguments.name, redis=arguments.redis))
    contributors.revoke_contributor(arguments.run, arguments.name, redis=arguments.redis)
    return {"revoked": arguments.name}


def describe(result: dict[str, Any]) -> str:
    if "url" in result:
        return (
            f"Send {result['name']} this command. Its password is not shown again.\n\n  sparring worker {result['url']}"
        )
    if "revoked" in result:
        return f"{result['revoked']} can no longer log in"
    return "\n".join(result["contributors"]) or "no contributors"
