"""The dashboard's addresses. A run is named by its place on the command line, never by a path."""

import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.dashboard.matrix import Span, win_matrix
from sparring.dashboard.run_files import RunFiles
from sparring.dashboard.run_view import RunView
from sparring.replays.file import replay_json
from sparring.web.messages import Refusal, Request, Response, Route, event_stream, json_response, static_file

MOST_RUNS = 16
_LARGEST_MATRIX = 40
_LOOK_EVERY_S = 1


class Dashboard:
    def __init__(self, paths: Sequence[str]) -> None:
        runs = list({files.folder.path: files for files in map(RunFiles, paths)}.values())
        if len(runs) > MOST_RUNS:
            raise SparringError(f"{len(runs)} runs are too many to tell apart; give {MOST_RUNS} at most")
        names = short_names([files.folder.path for files in runs])
        self.runs = [RunView(name, files) for name, files in zip(names, runs, strict=True)]

    def read_ahead(self) -> None:
        for run in self.runs:
            threading.Thread(target=run.read_ahead, daemon=True).start()

    def routes(self) -> dict[str, Route]:
        return {
            "GET /": lambda _: static_file("dashboard.html"),
            "GET /api/changes": lambda _: event_stream(self._changes()),
            "GET /api/run": self._parts,
            "GET /api/metrics": self._metrics,
            "GET /api/matrix": self._matrix,
            "GET /api/replay": self._replay,
        }

    def _changes(self) -> Iterator[list[dict[str, str | int]] | None]:
        told = None
        while True:
            stamps: list[dict[str, str | int]] = [{"name": run.name, "stamp": run.stamp()} for run in self.runs]
            yield None if stamps == told else stamps
            told = stamps
            time.sleep(_LOOK_EVERY_S)

    def _parts(self, request: Request) -> Response:
        return json_response(self._run(request).parts(request.query.get("known", "").split(",")))

    def _metrics(self, request: Request) -> Response:
        axis = request.query.get("axis")
        if axis not in (None, "steps", "seconds"):
            raise SparringError("axis must be steps or seconds")
        within = (axis, request.number("low"), request.number("high", 1e299)) if axis else None
        return json_response(self._run(request).metrics(request.query.get("after", ""), within))

    def _matrix(self, request: Request) -> Response:
        ladder = next((own for own in self._run(request).ladders() if own.mode == request.text("mode")), None)
        size = int(min(max(request.number("size", 20), 2), _LARGEST_MATRIX))
        members, records = (ladder.members, ladder.records) if ladder else ([], [])
        return json_response(win_matrix(members, records, size, _spans(request.query.get("spans", ""))))

    def _replay(self, request: Request) -> Response:
        path = self._run(request).files.replay_paths().get(request.text("name"))
        if path is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "the run has no such replay; training keeps only a sample")
        return Response(replay_json(path), "application/json")

    def _run(self, request: Request) -> RunView:
        place = request.number("run")
        if place not in range(len(self.runs)):
            raise Refusal(HTTPStatus.NOT_FOUND, "there is no such run")
        return self.runs[int(place)]


def short_names(paths: Sequence[Path]) -> list[str]:
    """For each, as few of the path's last parts as tell it from the others."""

    def name(path: Path) -> str:
        for count in range(1, len(path.parts) + 1):
            if sum(other.parts[-count:] == path.parts[-count:] for other in paths) == 1:
                break
        return os.fsencode("/".join(path.parts[-count:])).decode(errors="replace")

    return [name(path) for path in paths]


def _spans(text: str) -> list[Span]:
    if not re.fullmatch(r"(\d{1,9}-\d{1,9}(,\d{1,9}-\d{1,9})?)?", text):
        raise SparringError("spans must be like 0-9 or 0-9,40-49")
    return [(int(first), int(last)) for first, last in re.findall(r"(\d+)-(\d+)", text)]
