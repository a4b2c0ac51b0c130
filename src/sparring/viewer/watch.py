"""What `sparring watch` does: it serves live matches or a replay to a browser, or writes them as a video.

torch and aiohttp are imported late, because a replay needs no torch and a video needs no server.
"""

import math
import os
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.core.errors import SparringError
from sparring.core.files import require_unused
from sparring.replays.file import SUFFIX, read_replay
from sparring.replays.records import Record
from sparring.viewer.broadcast import Broadcast
from sparring.viewer.video import require_video, write_video

if TYPE_CHECKING:
    from sparring.viewer.live_matches import LiveMatches

BROWSER_START_S = 8  # how long the first match waits for the browser that was opened
BROWSER_FINISH_S = 2  # how long browsers get to read the last events


@dataclass(frozen=True)
class WatchOptions:
    """The command's arguments, which its --help describes. With no `second`, `first` is a replay file."""

    first: str
    second: str | None = None
    game: Any = None
    matches: int | None = None
    seed: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    mode: str | None = None
    greedy: bool = False
    search: int | None = None
    allow_changed_code: bool = False
    host: str = "127.0.0.1"
    port: int = 8771
    no_browser: bool = False
    record: Path | None = None
    out: Path | None = None
    force: bool = False
    seconds: float | None = None
    width: int | None = None


@dataclass(frozen=True)
class Watched:
    """A field is None where it does not apply. Wins and losses are the first player's."""

    first: str | None = None
    second: str | None = None
    played_on: str | None = None
    matches: int | None = None
    wins: int | None = None
    draws: int | None = None
    losses: int | None = None
    chips: float | None = None
    url: str | None = None
    record: str | None = None
    steps: int | None = None  # in that recording
    out: str | None = None
    seconds: float | None = None  # of that video


def watch(options: WatchOptions, stop: threading.Event, on_listening: Callable[[str], None]) -> Watched:
    """Runs until it is done or `stop` is set, and returns the command's result. `on_listening` gets the page's link."""
    options = replace(options, out=options.out and Path(options.out), record=options.record and Path(options.record))
    _check(options)
    if options.second is None:
        return Watched(
            **(_replay_to_video(options, stop) if options.out else _serve_replay(options, stop, on_listening))
        )

    from sparring.viewer.live_matches import open_live_matches

    with open_live_matches(
        [options.first, options.second],
        stop,
        game=options.game,
        seed=options.seed,
        mode=options.mode,
        greedy=options.greedy,
        search=options.search,
        settings=options.settings,
        allow_changed_code=options.allow_changed_code,
    ) as matches:
        result = _matches_to_video(options, matches) if options.out else _serve_matches(options, matches, on_listening)
        return Watched(**asdict(matches.results), **result)


def _check(options: WatchOptions) -> None:
    """Refuses what it can before a game is loaded."""

    def refuse(reason: str, **flags: object) -> None:
        for flag, value in flags.items():
            if value is not None:
                raise SparringError(f"--{flag} {reason}")

    if options.second is None:
        if not options.first.lower().endswith(SUFFIX):
            raise SparringError(f"give two players, as in `sparring watch RUN scripted`, or one {SUFFIX} file")
        reason = "is for two players, not for a replay"
        refuse(reason, game=options.game, matches=options.matches, seed=options.seed, mode=options.mode)
        refuse(reason, set=options.settings or None, greedy=options.greedy or None, search=options.search)
    if "human" in (options.first, options.second):
        refuse("serves no page for human to play in; leave out --out or human", out=options.out)
    else:
        refuse("saves the steps of human; for another player's, use `sparring record`", record=options.record)
    if options.out:
        require_video(options.out)
        require_unused(options.out, "--out", force=options.force)
    else:
        refuse("is for a video; add --out", seconds=options.seconds, width=options.width)
    if options.record:
        require_unused(options.record, "--record", force=options.force)
    for flag, limit in (("matches", options.matches), ("seconds", options.seconds)):
        if limit is not None and not 0 < limit < math.inf:
            raise SparringError(f"--{flag} is {limit}; it must be above 0")


def _serve_replay(options: WatchOptions, stop: threading.Event, on_listening: Callable[[str], None]) -> dict[str, Any]:
    from sparring.viewer.routes import replay_routes
    from sparring.web.pages import PageServer

    with PageServer(replay_routes(Path(options.first)), host=options.host, port=options.port) as server:
        on_listening(server.link)
        _open_browser(options, server.link)
        while not stop.wait(0.5):  # on Windows, Ctrl-C does not interrupt a wait
            pass
    return {"url": server.url}


def _serve_matches(
    options: WatchOptions, matches: "LiveMatches", on_listening: Callable[[str], None]
) -> dict[str, Any]:
    from sparring.viewer.human_player import HumanPlayer
    from sparring.viewer.playback import Playback
    from sparring.viewer.routes import live_routes, playing_routes
    from sparring.web.pages import PageServer

    broadcast, title = Broadcast(), matches.table["name"]
    playback = Playback(matches, broadcast)
    human = None
    if matches.human_index is not None:
        human = HumanPlayer(playback, matches.human_index, options.record, force=options.force)
    routes = playing_routes(broadcast, title, human.inputs, human.legend) if human else live_routes(broadcast, title)
    with PageServer(routes, host=options.host, port=options.port) as server:
        on_listening(server.link)
        try:
            if _open_browser(options, server.link):
                broadcast.wait_for_listener(BROWSER_START_S)
            (human.play if human else playback.run)(options.matches)
        finally:
            broadcast.end(BROWSER_FINISH_S)
    saved = {"record": str(options.record), "steps": human.recorded_steps} if human and options.record else {}
    return {"url": server.url} | saved


def _open_browser(options: WatchOptions, link: str) -> bool:
    """Returns whether it opened one. With no display, `webbrowser` would start a text browser in this terminal."""
    has_display = sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if options.no_browser or not has_display:
        return False
    threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()  # some block until they are closed
    return True


def _replay_to_video(options: WatchOptions, stop: threading.Event) -> dict[str, Any]:
    replay = read_replay(Path(options.first))
    return _write_video(options, [(replay.header, takewhile(lambda _: not stop.is_set(), replay.frames))])


def _matches_to_video(options: WatchOptions, matches: "LiveMatches") -> dict[str, Any]:
    with closing(matches.play(options.matches or (None if options.seconds else 1))) as played:
        return _write_video(options, ((header, match.frames) for match in played if (header := match.live.header)))


def _write_video(options: WatchOptions, matches: Iterable[tuple[Record, Iterable[Record]]]) -> dict[str, Any]:
    assert options.out
    seconds = write_video(options.out, matches, width=options.width, seconds=options.seconds, force=options.force)
    return {"out": str(options.out), "seconds": seconds}
