"""Write a trained player as an ONNX model, or in a format that a game adds."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sparring.cli import options
from sparring.export import ONNX

if TYPE_CHECKING:
    from sparring.export.exporting import Exported


class _Formats:
    """The choices of `--format`. Plugins are loaded only when argparse reads them, so other commands start quickly."""

    def __iter__(self) -> Iterator[str]:
        from sparring.games.registry import export_formats

        return iter(dict.fromkeys([ONNX, *export_formats()]))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "player", metavar="PLAYER", help="a run folder or its URL, RUN@VERSION, RUN@best or a policy file"
    )
    format_flag = parser.add_argument("--format", required=True)
    format_flag.choices = _Formats()  # set afterwards, because `add_argument` would read them
    parser.add_argument("--out", required=True, metavar="PATH", help="the ONNX file, or the folder of another format")
    options.add_force(parser)
    parser.add_argument("--policy", metavar="NAME", help="ONNX: only this one of several policies, such as team0")
    parser.add_argument("--name", default="", help="a bot's name (default: its folder's)")
    parser.add_argument("--author", default="", help="a bot's author")
    parser.add_argument(
        "--greedy", action="store_true", help="a bot takes its most probable actions, and does not sample"
    )


def run(arguments: Namespace) -> "Exported":
    from sparring.export.exporting import export_policy

    names = "player", "out", "format", "policy", "name", "author", "greedy", "force", "allow_changed_code"
    return export_policy(**options.pick(arguments, *names))


def describe(result: "Exported") -> str:
    taught = f"\nIt learned from {', '.join(result.teachers)}, and may be bound by a teacher's licence"
    return f"wrote {result.player} to {result.out}" + taught * bool(result.teachers)
