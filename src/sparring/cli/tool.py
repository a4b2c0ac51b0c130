"""Run one of a game's own commands, such as those for its replay files. `sparring tool GAME --help` lists them."""

from argparse import REMAINDER, ArgumentParser, Namespace
from typing import Any

from sparring.cli.options import Parser


class _Outcome(dict[str, Any]):
    text: str


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME")
    parser.add_argument("rest", nargs=REMAINDER, metavar="COMMAND ...")


def run(arguments: Namespace) -> _Outcome:
    from sparring.games.registry import tools_of

    parser = Parser(prog=f"sparring tool {arguments.game}", allow_abbrev=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, tool in tools_of(arguments.game).items():
        command = commands.add_parser(name, help=tool.summary, description=tool.summary, allow_abbrev=False)
        tool.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
        command.set_defaults(tool=tool)
    own = parser.parse_args(arguments.rest)
    arguments.json |= own.json
    outcome = _Outcome(own.tool.run(own))
    outcome.text = own.tool.describe(outcome)
    return outcome


def run_tool(game: str, *arguments: object) -> dict[str, Any]:
    """The twin of `sparring tool`. A tool declares only a command line, so it takes the words of one."""
    return dict(run(Namespace(game=game, rest=list(map(str, arguments)), json=False)))


def describe(outcome: _Outcome) -> str:
    return outcome.text
