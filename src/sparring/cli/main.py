"""The `sparring` command. Each command's file has `add_arguments`, `run` and `describe`, and imports late."""

import argparse
import atexit
import dataclasses
import gc
import io
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sparring.cli import (
    check,
    clone,
    cluster,
    contributor,
    dashboard,
    evaluate,
    exploitability,
    export,
    games,
    league,
    match,
    options,
    record,
    resume,
    serve,
    sim,
    status,
    sweep,
    tool,
    tournament,
    train,
    watch,
    worker,
)
from sparring.cli import set as set_command
from sparring.cli.options import Parser
from sparring.core.errors import BrokenUpdateError, SparringError
from sparring.core.masking import redact_output

COMMANDS = (
    train,
    resume,
    set_command,
    sweep,
    status,
    dashboard,
    match,
    evaluate,
    tournament,
    league,
    exploitability,
    export,
    record,
    clone,
    games,
    check,
    serve,
    sim,
    tool,
    watch,
    worker,
    contributor,
    cluster,
)
_CHECK_CODE = (
    train,
    resume,
    match,
    evaluate,
    tournament,
    exploitability,
    record,
    export,
    serve,
    watch,
    worker,
    cluster,
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"sparring {version('sparring')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    # No abbreviations: each would have to keep working when a later flag begins the same way.
    parser = Parser(prog="sparring", description="Self-play training for multiplayer games.", allow_abbrev=False)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], str(module.__doc__).splitlines()[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        if module in _CHECK_CODE:
            options.add_changed_code(command)
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
        command.set_defaults(command=module)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin on the actors' cores
    gc.set_threshold(10_000)  # or collections take a sixth of the time that torch needs to import
    atexit.register(gc.freeze)  # or the last collections, over all of torch, take half a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may not be UTF-8
    redact_output()
    has_terminal = os.isatty(1)
    try:
        arguments = build_parser().parse_args(argv)
        with _stdout_to_stderr(), _showing_lines_of(getattr(arguments, "game", None)):
            result = arguments.command.run(arguments)
        if has_terminal and not os.isatty(1):  # it was closed meanwhile, which is no failure of the command
            _discard_stdout()
        if arguments.json:
            print(json.dumps(result, default=dataclasses.asdict, allow_nan=False))
        else:
            print(arguments.command.describe(result))
        sys.stdout.flush()
        return 2 if getattr(result, "problems", None) else 0
    except BrokenPipeError:  # as under `| head`
        _discard_stdout()
        return 1
    except (SparringError, OSError) as error:
        print(f"sparring: {error}", file=sys.stderr)
        return 1 if isinstance(error, BrokenUpdateError) else 2
    except KeyboardInterrupt:
        print("sparring: interrupted", file=sys.stderr)
        return 130


def _discard_stdout() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _showing_lines_of(game: str | None) -> Iterator[None]:
    """A setting that is refused is shown on its line, if the GAME argument is a file that has it."""
    try:
        yield
    except SparringError as error:
        if not (game and os.path.isfile(game)):
            raise
        from sparring.config.toml_files import with_source_line

        raise with_source_line(error, Path(game)) from None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Games and engines print, some from C. Stdout is for the result alone."""
    stdout, saved = sys.stdout, os.dup(1)
    stdout.flush()
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        yield
    finally:
        stdout.flush()
        if os.name == "posix":
            import ctypes

            ctypes.CDLL(None).fflush(None)
        sys.stdout = stdout
        os.dup2(saved, 1)
        os.close(saved)
