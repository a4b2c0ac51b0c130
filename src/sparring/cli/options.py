"""Arguments that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from sparring.core.errors import SparringError

if TYPE_CHECKING:
    from sparring.workers.worker import WorkerOptions

GAME_HELP = "a preset or an adapter (see `sparring games`), or a TOML file"
REDIS_HELP = "the run's Redis, as redis://[USER:PASSWORD@]HOST:PORT/DATABASE, or rediss:// for TLS"
PLAYER_HELP = (
    "a run folder or its URL, RUN@VERSION, RUN@best, a policy file, random, scripted, an ONNX file, "
    "an rlgym checkpoint, Nexto's file, MODULE:CLASS or a player file"
)


class Parser(ArgumentParser):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("type", int, count)  # so the flags of the games' own tools take 1e6 too

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"://[^\s']*", "://...", message)  # a URL in the wrong place may hold a password
        raise SparringError(f"{message}; see `{self.prog} --help`")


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


def add_profile(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", action="store_true", help="at the end, say where the time went")


def add_address(parser: ArgumentParser, port: int) -> None:
    parser.add_argument(
        "--port", type=count, default=port, metavar="P", help="default: %(default)s; 0 picks a free one"
    )
    text = "the address to listen on (default: %(default)s). Beyond loopback, visitors need the token that is printed"
    parser.add_argument("--host", default="127.0.0.1", help=text)


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def add_redis(parser: ArgumentParser) -> None:
    parser.add_argument("--redis", metavar="URL", help=f"let workers join through {REDIS_HELP}")


def add_worker_options(parser: ArgumentParser, default_actors: str) -> None:
    parser.add_argument("url", metavar="URL", help=REDIS_HELP)
    parser.add_argument("--name", help="to be credited by (default: the contributor's, or this machine's)")
    parser.add_argument("--actors", type=count, metavar="N", help=f"processes of a worker (default: {default_actors})")
    text = (
        "a game or other MODULE:NAME, or a module or package, that the run may have this machine run; may be repeated"
    )
    parser.add_argument("--allow", action="append", default=[], metavar="GAME", help=text)
    parser.add_argument("--evaluate-only", action="store_true", help="play rated matches, and no training ones")
    parser.add_argument("--cache", metavar="DIR", help="for opponents and logs (default: ~/.cache/sparring)")
    text = "set one of this machine's own keys, such as game.servers or a secret in game.args; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=text)


def worker_options_of(arguments: Namespace) -> "WorkerOptions":
    """Also sends the worker's log to stderr."""
    import logging

    from sparring.games.common.extras import require_extra

    require_extra("redis", "a worker")

    from sparring.workers.worker import WorkerOptions

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("sparring").setLevel(logging.INFO)
    named = {
        name: getattr(arguments, name)
        for name in ("url", "name", "actors", "evaluate_only", "cache", "allow_changed_code")
    }
    return WorkerOptions(allow=tuple(arguments.allow), settings=settings_of(arguments), **named)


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
    add_mode_and_greedy(parser)


def add_mode_and_greedy(parser: ArgumentParser) -> None:
    parser.add_argument("--mode", help="which of the game's modes (default: the first)")
    parser.add_argument("--greedy", action="store_true", help="policies take their likeliest action, and do not sample")


def add_changed_code(parser: ArgumentParser) -> None:
    text = "go on although your own observation, actions or game no longer give what the weights were trained with"
    parser.add_argument("--allow-changed-code", action="store_true", help=text)


def settings_of(arguments: Namespace) -> dict[str, Any]:
    from sparring.config.loading import parse_assignments

    return parse_assignments(arguments.set)


def match_options_of(arguments: Namespace) -> dict[str, Any]:
    named = {
        name: getattr(arguments, name) for name in ("game", "matches", "seed", "mode", "greedy", "allow_changed_code")
    }
    return named | {"settings": settings_of(arguments)}


def until_interrupted(training: Callable[[], object]) -> object:
    """The run's status, also after Ctrl-C: for a command that is the usual way to end."""
    try:
        return training()
    except KeyboardInterrupt as interrupt:
        if not interrupt.args:  # it came before the run had begun, or was not waited for
            raise
        return interrupt.args[0]
