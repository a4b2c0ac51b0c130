"""Watch two players in a browser, play against one as `human`, or open a replay.

Matches are played at real speed, with sides alternating. A run that is training is followed between matches.
"""

import math
import os
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.cli import options
from sparring.core.errors import SparringError

if TYPE_CHECKING:
    from sparring.viewer.live_matches import Exhibition
    from sparring.web.messages import Route
    from sparring.web.server import WebServer

BROWSER_START_S = 8  # that the first match waits for a browser which the command has opened
FAREWELL_S = 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="PLAYER", help=f"human, {options.PLAYER_HELP}; or, alone, a replay file")
    parser.add_argument("second", metavar="PLAYER", nargs="?")
    parser.add_argument("--game", help=f"{options.GAME_HELP} (default: what the players were trained for)")
    text = "stop after N (default: at Ctrl-C; for a video with no --seconds, 1)"
    parser.add_argument("--matches", type=options.count, metavar="N", help=text)
    parser.add_argument("--seed", type=options.count, metavar="S", help="default: 0, or with human a new one each time")
    options.add_set(parser, "game.match_s=120")
    options.add_mode_and_greedy(parser)
    options.add_address(parser, 8771)
    parser.add_argument("--no-browser", action="store_true", help="print the address, and do not open it")
    parser.add_argument("--record", type=Path, metavar="FILE", help="save the steps of human, to clone or imitate")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write an .mp4 or a .gif, and serve no page")
    options.add_force(parser)
    parser.add_argument("--seconds", type=float, metavar="S", help="the most that the video lasts")
    parser.add_argument("--width", type=options.count, metavar="PIXELS", help="of the video")


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.workers.stopping import stop_on_signal

    _check(arguments)
    with stop_on_signal() as stop:
        if arguments.second is None:
            return _replay(arguments, stop)
        from sparring.viewer.live_matches import exhibition

        named = {name: getattr(arguments, name) for name in ("game", "seed", "mode", "greedy", "allow_changed_code")}
        names, settings = [arguments.first, arguments.second], options.settings_of(arguments)
        with exhibition(names, stop, settings=settings, **named) as games:
            more = _film(arguments, games) if arguments.out else _show(arguments, games)
            return asdict(games.tally) | more


def describe(result: dict[str, Any]) -> str:
    lines = {
        "matches": "{first} against {second}: {wins} won, {draws} drawn, {losses} lost, on the {played_on}",
        "out": "Wrote {seconds:.1f} seconds of video to {out}",
        "record": "Wrote {steps:,} steps to {record}"
        if result.get("steps")
        else "No step was played, so none was saved",
    }
    return "\n".join(line.format(**result) for key, line in lines.items() if key in result) or "The viewer has stopped."


def _check(arguments: Namespace) -> None:
    """What can be refused before a game is loaded."""
    from sparring.core.outputs import require_unused
    from sparring.replays.file import SUFFIX

    def refuse(flags: list[str], reason: str) -> None:
        for flag in flags:
            if (value := getattr(arguments, flag)) is not None and value is not False and value != []:
                raise SparringError(f"--{flag} {reason}")

    if arguments.second is None:
        if not arguments.first.lower().endswith(SUFFIX):
            raise SparringError(f"give two players, as in `sparring watch RUN scripted`, or one {SUFFIX} file")
        refuse(["game", "matches", "seed", "set", "mode", "greedy"], "is for two players; a replay is played already")
    if "human" in (arguments.first, arguments.second):
        refuse(["out"], "writes a video with nobody at the keys; leave out either it or human")
    else:
        refuse(["record"], "saves the steps of human; for another player's, use `sparring record`")
    if arguments.out:
        from sparring.viewer.video import require_video

        require_video(arguments.out)
        require_unused(arguments.out, "--out", force=arguments.force)
    else:
        refuse(["seconds", "width"], "is for a video; add --out")
    if arguments.record:
        require_unused(arguments.record, "--record", force=arguments.force)
    for flag in ("matches", "seconds"):
        if (limit := getattr(arguments, flag)) is not None and not 0 < limit < math.inf:
            raise SparringError(f"--{flag} is {limit}; it must be above 0")


def _replay(arguments: Namespace, stop: threading.Event) -> dict[str, Any]:
    from itertools import takewhile

    from sparring.replays.file import read_replay
    from sparring.viewer.routes import replay_routes

    path = Path(arguments.first)
    if arguments.out:
        replay = read_replay(path)
        return _write_video(arguments, [(replay.header, takewhile(lambda _: not stop.is_set(), replay.frames))])
    with _served(arguments, replay_routes(path)) as server:
        _open_browser(arguments, server.link)
        while not stop.wait(0.5):
            pass
    return {"url": server.url}


def _film(arguments: Namespace, games: "Exhibition") -> dict[str, Any]:
    with closing(games.showings(arguments.matches or (None if arguments.seconds else 1))) as showings:
        return _write_video(arguments, ((header, one.frames) for one in showings if (header := one.live.header)))


def _write_video(arguments: Namespace, matches: Iterable[Any]) -> dict[str, Any]:
    from sparring.viewer.video import write_video

    seconds = write_video(
        arguments.out, matches, width=arguments.width, seconds=arguments.seconds, force=arguments.force
    )
    return {"out": str(arguments.out), "seconds": seconds}


def _show(arguments: Namespace, games: "Exhibition") -> dict[str, Any]:
    from sparring.viewer.broadcast import Broadcast
    from sparring.viewer.human_player import Challenger
    from sparring.viewer.presenter import Presenter
    from sparring.viewer.routes import live_routes, playing_routes

    broadcast, title = Broadcast(), games.table["name"]
    presenter = Presenter(games, broadcast)
    person = None
    if games.person is not None:
        person = Challenger(presenter, games.person, arguments.record, force=arguments.force)
    routes = playing_routes(broadcast, title, person.desk, person.legend) if person else live_routes(broadcast, title)
    with _served(arguments, routes) as server:
        try:
            if _open_browser(arguments, server.link):
                broadcast.wait_for_listener(BROWSER_START_S)
            (person.play if person else presenter.run)(arguments.matches)
        finally:
            broadcast.end(FAREWELL_S)
    saved = {"record": str(arguments.record), "steps": person.recorded_steps} if person and arguments.record else {}
    return {"url": server.url} | saved


@contextmanager
def _served(arguments: Namespace, routes: Mapping[str, "Route"]) -> Iterator["WebServer"]:
    from sparring.web.server import WebServer

    with WebServer(routes, host=arguments.host, port=arguments.port) as server:
        print(f"Watch at {server.link} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        yield server


def _open_browser(arguments: Namespace, url: str) -> bool:
    """Not without a display, where `webbrowser` would start a text browser in this terminal."""
    import webbrowser

    has_display = sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if arguments.no_browser or not has_display:
        return False
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()  # some return only once it is closed
    return True
