"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

GAME_HELP = "a preset or an adapter (see `sparring games`), or a TOML file"
PLAYER_HELP = "a run folder or its URL, RUN@VERSION, RUN@best, a policy file, random or scripted"


def count(text: str) -> int:
    """A whole number, which may be written 1e6 or 1_000_000."""
    try:
        return int(text)
    except ValueError:
        pass
    try:
        if float(text).is_integer():
            return int(float(text))
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a whole number")


def add_limits(parser: ArgumentParser, more: str = "") -> None:
    parser.add_argument("--minutes", type=float, metavar="M", help=f"stop after M {more}minutes (default: at Ctrl-C)")
    parser.add_argument("--steps", type=count, metavar="N", help=f"stop after N {more}steps")


def add_set(parser: ArgumentParser, example: str) -> None:
    text = f"change a setting, as in {example}; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def add_play_options(parser: ArgumentParser, matches: int) -> None:
    parser.add_argument("--game", help=f"{GAME_HELP} (default: what the players were trained for)")
    parser.add_argument("--matches", type=count, default=matches, metavar="N", help="for a pair (default: %(default)s)")
    parser.add_argument("--seed", type=count, default=0, metavar="S")
    add_set(parser, "game.match_s=120")


def add_match_options(parser: ArgumentParser) -> None:
    add_play_options(parser, 100)
    parser.add_argument("--mode", help="which of the game's modes (default: the first)")
    parser.add_argument("--greedy", action="store_true", help="policies take their likeliest action, and do not sample")


def settings_of(arguments: Namespace) -> dict[str, Any]:
    from sparring.run.loading import parse_assignments

    return parse_assignments(arguments.set)


def match_options_of(arguments: Namespace) -> dict[str, Any]:
    named = {name: getattr(arguments, name) for name in ("game", "matches", "seed", "mode", "greedy")}
    return named | {"settings": settings_of(arguments)}
