"""Arguments that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from sparring.core.errors import SparringError

GAME_HELP = "a preset or an adapter (see `sparring games`), or a TOML file"
REDIS_HELP = "the run's Redis, as redis://[USER:PASSWORD@]HOST:PORT/DATABASE, or rediss:// for TLS"
GREEDY_HELP = "policies take their most probable action instead of sampling one"
PLAYER_HELP = (
    "a run folder or its URL, RUN@VERSION, RUN@best, a policy file, random, scripted, mcts:N, an ONNX file, "
    "another trainer's model that the game can import, MODULE:CLASS or a player file"
)


class Parser(ArgumentParser):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("type", int, count)  # so that the flags of games' tools accept 1e6 too

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"://[^\s']*", "://...", message)  # a URL in the wrong place may hold a password
        raise SparringError(f"{message}; see `{self.prog} --help`")


def count(text: str) -> int:
    """A whole number, which may be written 1e6 or 1_000_000."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise ArgumentTypeError(f"{text!r} is not a whole number")


def pick(arguments: Namespace, *names: str) -> dict[str, Any]:
    """The named arguments, to pass on as keywords."""
    return {name: getattr(arguments, name) for name in names}


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=count, default=0, metavar="S", help="the random seed (default: 0)")


def add_limits(parser: ArgumentParser, more: str = "") -> None:
    parser.add_argument("--minutes", type=float, metavar="M", help=f"stop after M {more}minutes (default: at Ctrl-C)")
    parser.add_argument("--steps", type=count, metavar="N", help=f"stop after N {more}steps")


def add_profile(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", action="store_true", help="at the end, show where the time went")


def add_address(parser: ArgumentParser, port: int) -> None:
    text = "the port to listen on (default: %(default)s); 0 picks a free one"
    parser.add_argument("--port", type=count, default=port, metavar="P", help=text)
    text = "the address to listen on (default: %(default)s); unless it is loopback, visitors need the printed token"
    parser.add_argument("--host", default="127.0.0.1", help=text)


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def add_redis(parser: ArgumentParser) -> None:
    parser.add_argument("--redis", metavar="URL", help=f"let workers join through {REDIS_HELP}")


def add_worker_options(parser: ArgumentParser, default_actors: str) -> None:
    parser.add_argument("url", metavar="URL", help=REDIS_HELP)
    parser.add_argument("--name", help="the worker's name (default: the contributor's name, or the host name)")
    text = f"actor processes per worker (default: {default_actors})"
    parser.add_argument("--actors", type=count, metavar="N", help=text)
    text = "allow the run to execute this game, MODULE:NAME, module or package on this machine; may be repeated"
    parser.add_argument("--allow", action="append", default=[], metavar="GAME", help=text)
    parser.add_argument("--evaluate-only", action="store_true", help="play only rated matches, and no training matches")
    parser.add_argument("--cache", metavar="DIR", help="the folder for opponents and logs (default: ~/.cache/sparring)")
    text = "set a key that is local to this machine, such as game.servers or a secret in game.args; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def worker_options_of(arguments: Namespace) -> dict[str, Any]:
    """It also sends the worker's log to stderr."""
    import logging

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("sparring").setLevel(logging.INFO)
    named = pick(arguments, "url", "name", "actors", "allow", "evaluate_only", "cache", "allow_changed_code")
    return named | {"settings": settings_of(arguments)}


def given_fields(result: object) -> dict[str, Any]:
    """The fields of a result that apply to what was asked."""
    return {name: value for name, value in vars(result).items() if value is not None}


def add_set(parser: ArgumentParser, example: str = "game.KEY=VALUE") -> None:
    text = f"change a setting, as in {example}; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def add_play_options(parser: ArgumentParser, matches: int) -> None:
    parser.add_argument("--game", help=f"{GAME_HELP} (default: what the players were trained for)")
    text = "matches for each pair of players (default: %(default)s)"
    parser.add_argument("--matches", type=count, default=matches, metavar="N", help=text)
    add_seed(parser)
    add_set(parser)


def add_match_options(parser: ArgumentParser) -> None:
    add_play_options(parser, 100)
    add_mode_and_greedy(parser)


def add_mode_and_greedy(parser: ArgumentParser) -> None:
    parser.add_argument("--mode", help="the game mode to play (default: the first)")
    parser.add_argument("--greedy", action="store_true", help=GREEDY_HELP)


def add_search(parser: ArgumentParser, who: str) -> None:
    text = f"{who} searches N simulations before each move, in a game of perfect information"
    parser.add_argument("--search", type=count, metavar="N", help=text)


def add_changed_code(parser: ArgumentParser) -> None:
    text = "continue even if your own observation, action or game code has changed since the weights were trained"
    parser.add_argument("--allow-changed-code", action="store_true", help=text)


def settings_of(arguments: Namespace) -> dict[str, Any]:
    from sparring.config.loading import parse_assignments

    return parse_assignments(arguments.set)


def match_options_of(arguments: Namespace) -> dict[str, Any]:
    named = pick(arguments, "game", "matches", "seed", "mode", "greedy", "allow_changed_code")
    return named | {"settings": settings_of(arguments)}


def until_interrupted(training: Callable[[], object]) -> object:
    """Returns the run's status, even after Ctrl-C, which is the usual way to end a training command."""
    try:
        return training()
    except KeyboardInterrupt as interrupt:
        if not interrupt.args:  # the run had not begun, or was interrupted again before it could save
            raise
        return interrupt.args[0]
