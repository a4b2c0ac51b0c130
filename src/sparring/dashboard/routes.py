"""The dashboard's routes. A request names a run by its index on the command line, never by a path."""

import asyncio
import math
import os
import re
import threading
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from aiohttp import web

from sparring.core.errors import SparringError
from sparring.dashboard.league import Span, win_matrix
from sparring.dashboard.run_files import RunFiles
from sparring.dashboard.run_view import RunView
from sparring.dashboard.sweep import sweep_view
from sparring.replays.file import replay_json
from sparring.training.sweeps.folder import SWEEP_FILE
from sparring.web.pages import PageServer, json_bytes, static_route, stream_events

MAX_RUNS = 16
_MAX_MATRIX_SIZE = 40
_POLL_S = 1

Query = Mapping[str, str]


class Dashboard:
    def __init__(self, paths: Sequence[str]) -> None:
        sweeps = [Path(path).resolve() for path in paths if os.path.isfile(os.path.join(path, SWEEP_FILE))]
        if sweeps and len(paths) > 1:
            raise SparringError(f"{sweeps[0]} is a sweep, which has a page of its own; give it alone, or name its runs")
        self._sweep = sweeps[0] if sweeps else None
        runs = list({files.folder.path: files for files in map(RunFiles, [] if sweeps else paths)}.values())
        if len(runs) > MAX_RUNS:
            raise SparringError(f"{len(runs)} runs are too many to tell apart; give {MAX_RUNS} at most")
        names = short_names([files.folder.path for files in runs])
        self.runs = [RunView(name, files) for name, files in zip(names, runs, strict=True)]

    def serve(self, host: str, port: int, stop: threading.Event, on_listening: Callable[[str], None]) -> str:
        """Serves the page until `stop` is set, and returns its URL. `on_listening` gets the link with the token."""
        with PageServer(self.routes(), host=host, port=port) as server:
            on_listening(server.link)
            for run in self.runs:
                threading.Thread(target=run.preload, daemon=True).start()
            while not stop.wait(0.5):  # on Windows, Ctrl-C does not interrupt a wait
                pass
        return server.url

    def routes(self) -> list[web.RouteDef]:
        if sweep := self._sweep:
            return [static_route("/", "sweep.html"), _json_route("/api/sweep", lambda _: json_bytes(sweep_view(sweep)))]
        return [
            static_route("/", "dashboard.html"),
            web.get("/api/changes", self._stream_changes, allow_head=False),
            _json_route("/api/run", self._parts),
            _json_route("/api/metrics", self._metrics),
            _json_route("/api/matrix", self._matrix),
            _json_route("/api/replay", self._replay),
        ]

    async def _stream_changes(self, request: web.Request) -> web.StreamResponse:
        return await stream_events(request, self._changes())

    async def _changes(self) -> AsyncGenerator[list[dict[str, Any]], None]:
        sent = None
        while True:
            stamps = await asyncio.to_thread(lambda: [{"name": run.name, "stamp": run.stamp()} for run in self.runs])
            if stamps != sent:
                yield stamps
            sent = stamps
            await asyncio.sleep(_POLL_S)

    def _parts(self, query: Query) -> bytes:
        return json_bytes(self._run(query).parts(query.get("known", "").split(",")))

    def _metrics(self, query: Query) -> bytes:
        axis = query.get("axis")
        if axis not in (None, "steps", "seconds"):
            raise SparringError("axis must be steps or seconds")
        within = (axis, _number(query, "low"), _number(query, "high", 1e299)) if axis else None
        return json_bytes(self._run(query).metrics(query.get("after", ""), within))

    def _matrix(self, query: Query) -> bytes:
        league = next((own for own in self._run(query).leagues() if own.mode == query.get("mode")), None)
        size = int(min(max(_number(query, "size", 20), 2), _MAX_MATRIX_SIZE))
        members, records = (league.members, league.records) if league else ([], [])
        return json_bytes(win_matrix(members, records, size, _spans(query.get("spans", ""))))

    def _replay(self, query: Query) -> bytes:
        path = self._run(query).files.replay_paths().get(query.get("name", ""))
        if path is None:
            raise web.HTTPNotFound(text="the run has no such replay; training keeps only a sample")
        return replay_json(path)

    def _run(self, query: Query) -> RunView:
        index = _number(query, "run")
        if index not in range(len(self.runs)):
            raise web.HTTPNotFound(text="there is no such run")
        return self.runs[int(index)]


def short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest ending of each path that tells it from the others."""

    def name(path: Path) -> str:
        for count in range(1, len(path.parts) + 1):
            if sum(other.parts[-count:] == path.parts[-count:] for other in paths) == 1:
                break
        return os.fsencode("/".join(path.parts[-count:])).decode(errors="replace")

    return [name(path) for path in paths]


def _json_route(path: str, read: Callable[[Query], bytes]) -> web.RouteDef:
    """`read` runs on a worker thread, because files and SQLite would block the event loop."""

    async def handler(request: web.Request) -> web.Response:
        return web.json_response(body=await asyncio.to_thread(read, request.query))

    return web.get(path, handler)


def _number(query: Query, name: str, default: float = math.nan) -> float:
    try:
        value = float(query.get(name, default))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise SparringError(f"{name} must be a number")
    return value


def _spans(text: str) -> list[Span]:
    if not re.fullmatch(r"(\d{1,9}-\d{1,9}(,\d{1,9}-\d{1,9})?)?", text):
        raise SparringError("spans must be like 0-9 or 0-9,40-49")
    return [(int(first), int(last)) for first, last in re.findall(r"(\d+)-(\d+)", text)]
