"""The routes of `sparring watch`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from sparring.core.errors import SparringError
from sparring.replays.file import replay_json
from sparring.viewer.broadcast import Broadcast
from sparring.web.messages import Request, Response, Route, event_stream, json_response, static_file


class Inputs(Protocol):
    """Where a person's keys and clicks go."""

    def hold(self, keys: Iterable[str], playing: bool) -> None: ...

    def click(self, turn: int, choice: int) -> None:
        """Raises `SparringError` for a move that is stale or illegal."""


def replay_routes(path: Path) -> dict[str, Route]:
    """The file is read now, so that a bad one is refused at once."""
    replay = Response(replay_json(path), "application/json")
    return _page({"title": path.name}) | {"GET /replay": lambda request: replay}


def live_routes(broadcast: Broadcast, title: str, person: Mapping[str, Any] | None = None) -> dict[str, Route]:
    about = {"title": title, "session": broadcast.session, "person": person}
    return _page(about) | {"GET /events": lambda request: event_stream(broadcast.events())}


def playing_routes(
    broadcast: Broadcast, title: str, inputs: Inputs, legend: Mapping[str, Sequence[str]]
) -> dict[str, Route]:
    """With no `legend` the person plays by clicks."""
    known = {key for keys in legend.values() for key in keys}

    def keys(request: Request) -> Response:
        held = _field(request, "held", list)
        inputs.hold([key for key in known if key in held], _field(request, "playing", bool))
        return json_response({})

    def move(request: Request) -> Response:
        inputs.click(_field(request, "turn", int), _field(request, "choice", int))
        return json_response({})

    routes = live_routes(broadcast, title, {"legend": {deed: list(keys) for deed, keys in legend.items()} or None})
    return routes | ({"POST /keys": keys} if legend else {"POST /move": move})


def _page(about: Mapping[str, Any]) -> dict[str, Route]:
    return {"GET /": lambda request: static_file("watch.html"), "GET /about": lambda request: json_response(about)}


def _field(request: Request, name: str, kind: type) -> Any:
    if not isinstance(request.body, dict) or type(request.body.get(name)) is not kind:
        raise SparringError(f"send an object whose {name} is of the type {kind.__name__}")
    return request.body[name]
