"""The Python twins of the commands that only join lower parts. The others stand beside their work.

Those that serve return after Ctrl-C, or once their `stop` is set.
"""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.games.common.extras import install_command, is_installed, require_extra
from sparring.workers.stopping import stop_on_signal

if TYPE_CHECKING:
    from sparring.evaluation.check import CheckReport
    from sparring.evaluation.seating import GameSource
    from sparring.evaluation.serving import Served
    from sparring.viewer.watch import Watched
    from sparring.workers.worker import WorkerOptions, WorkerSummary

Settings = Mapping[str, Any] | None
Stop = threading.Event | None


@dataclass(frozen=True)
class GameEntry:
    name: str
    description: str
    installed: bool
    install: str | None  # the command, if it is needed


@dataclass(frozen=True)
class GameList:
    games: list[GameEntry]
    adapters: list[GameEntry]


def list_games() -> GameList:
    from sparring.config.loading import game_source, presets
    from sparring.games.registry import adapter_forms, extra_for

    def entry(name: str, description: str) -> GameEntry:
        extra = extra_for(game_source(name)["game"]["name"])
        install = install_command(extra) if extra and not is_installed(extra) else None
        return GameEntry(name, description, install is None, install)

    return GameList([entry(*own) for own in presets().items()], [entry(*own) for own in adapter_forms().items()])


def check(
    game: "GameSource", *, matches: int = 1000, seconds: float = 10, seed: int = 0, settings: Settings = None
) -> "CheckReport":
    """Plays a game at random. Its faults are in the report's `problems`."""
    from sparring.config.loading import apply_overrides, game_name, game_source
    from sparring.config.settings import Config
    from sparring.evaluation.check import check_game
    from sparring.settings import parse_settings

    config = parse_settings(Config, apply_overrides(game_source(game_name(game)), {**(settings or {}), "seed": seed}))
    return check_game(config.game, matches, seconds, config.seed)


def open_dashboard(
    runs: Where | Sequence[Where], *, host: str = "127.0.0.1", port: int = 8770, stop: Stop = None
) -> str:
    """Serves the page of some runs, or of one sweep. It returns the page's address."""
    from sparring.dashboard.routes import Dashboard

    dashboard = Dashboard([os.fspath(run) for run in ([runs] if isinstance(runs, str | os.PathLike) else runs)])
    with _until(stop) as stop:
        return dashboard.serve(host, port, stop, lambda link: _say(f"The dashboard is at {link} (Ctrl-C stops it)"))


def watch(first: Where, second: Where | None = None, *, stop: Stop = None, **options: Any) -> "Watched":
    """`options` are those of the command."""
    from sparring.viewer.watch import WatchOptions, watch

    chosen = WatchOptions(os.fspath(first), None if second is None else os.fspath(second), **options)
    with _until(stop) as stop:
        return watch(chosen, stop, lambda link: _say(f"Watch at {link} (Ctrl-C stops it)"))


def serve(
    player: Where,
    *,
    host: str | None = None,
    port: int | None = None,
    settings: Settings = None,
    stop: Stop = None,
    **options: Any,
) -> "Served":
    """`options` are the command's others."""
    from sparring.evaluation.serving import serve

    address = {key: value for key, value in (("game.host", host), ("game.port", port)) if value is not None}
    with _until(stop) as stop:
        return serve(os.fspath(player), stop, settings={**(settings or {}), **address}, **options)


def simulate(
    game: Where,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    allow_anyone: bool = False,
    settings: Settings = None,
    stop: Stop = None,
) -> list[str]:
    """The twin of `sim`. It returns the addresses that it served."""
    from sparring.evaluation.seating import choose_game
    from sparring.games.registry import is_called_by_game, serve_simulator
    from sparring.web.tokens import is_loopback

    if port is not None and not 0 <= port <= 65535:
        raise SparringError(f"--port is {port}; it must be from 0 to 65535")
    table = choose_game([], game, settings)
    serving = serve_simulator(table, host, port)
    if not (is_called_by_game(table) or allow_anyone or is_loopback(host)):
        raise SparringError(
            f"--host {host} is not loopback, and {table['name']}'s protocol has no token, so anyone who can "
            "reach it could play; use a tunnel, or add --allow-anyone"
        )
    with _until(stop) as stop, serving as addresses:
        verb = "calls" if is_called_by_game(table) else "listens on"
        _say(f"The {table['name']} simulator {verb} {', '.join(addresses)}")
        while not stop.wait(0.2):
            pass
    return addresses


def work(url: str, *, stop: Stop = None, **options: Any) -> "WorkerSummary":
    """The twin of `worker`, with its `options`."""
    chosen = _worker_options(url, **options)
    from sparring.workers.worker import work

    with _until(stop) as stop:
        return work(chosen, stop)


def run_cluster(url: str, *, workers: int, address: str = "auto", stop: Stop = None, **options: Any) -> list[str]:
    """The twin of `cluster`, with a worker's `options`. It returns the workers' names."""
    require_extra("ray", "sparring cluster")
    chosen = _worker_options(url, **options)
    from sparring.workers.cluster import run_cluster

    with _until(stop) as stop:
        return run_cluster(chosen, workers, address, stop)


def _worker_options(
    url: str, *, allow: Iterable[str] = (), settings: Settings = None, **others: Any
) -> "WorkerOptions":
    require_extra("redis", "a worker")
    from sparring.workers.worker import WorkerOptions

    return WorkerOptions(
        url, allow=(allow,) if isinstance(allow, str) else tuple(allow), settings=settings or {}, **others
    )


@contextmanager
def _until(stop: Stop) -> Iterator[threading.Event]:
    if stop is None:
        with stop_on_signal() as signalled:
            yield signalled
    else:
        yield stop


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
