"""List the presets and adapters, and what each needs."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import text

if TYPE_CHECKING:
    from sparring.api import GameList


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> "GameList":
    from sparring.api import list_games

    return list_games()


def describe(result: "GameList") -> str:
    entries = result.games + result.adapters
    rows = [[own.name, own.description + ("" if own.installed else " (not installed)")] for own in entries]
    commands = dict.fromkeys(own.install for own in entries if own.install)
    return "\n".join([text.table(rows, left=2), *(["", "To install the rest:", *commands] if commands else [])])
