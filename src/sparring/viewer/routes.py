"""The routes of `sparring watch`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiohttp import web

from sparring.core.errors import SparringError
from sparring.replays.file import replay_json
from sparring.viewer.broadcast import Broadcast
from sparring.web.pages import read_json, static_route, stream_events

if TYPE_CHECKING:  # it imports torch, which a replay does not need
    from sparring.viewer.human_player import InputQueue


def replay_routes(path: Path) -> list[web.RouteDef]:
    """The file is read now, so that a bad one is refused at once."""
    body = replay_json(path)

    async def replay(request: web.Request) -> web.Response:
        return web.json_response(body=body)

    return [*_page_routes({"title": path.name}), web.get("/replay", replay)]


def live_routes(broadcast: Broadcast, title: str, person: Mapping[str, Any] | None = None) -> list[web.RouteDef]:
    async def events(request: web.Request) -> web.StreamResponse:
        return await stream_events(request, broadcast.events())

    about = {"title": title, "session": broadcast.session, "person": person}
    return [*_page_routes(about), web.get("/events", events, allow_head=False)]


def playing_routes(
    broadcast: Broadcast, title: str, inputs: "InputQueue", legend: Mapping[str, Sequence[str]]
) -> list[web.RouteDef]:
    """`legend` gives the keys for each action. If it is empty, the person plays by clicks."""
    known = {key for keys in legend.values() for key in keys}

    async def keys(request: web.Request) -> web.Response:
        body = await read_json(request)
        held = _field(body, "held", list)
        inputs.set_keys([key for key in known if key in held], _field(body, "playing", bool))
        return web.json_response({})

    async def move(request: web.Request) -> web.Response:
        body = await read_json(request)
        inputs.click(_field(body, "turn", int), _field(body, "choice", int))
        return web.json_response({})

    person = {"legend": {action: list(keys) for action, keys in legend.items()} or None}
    return [*live_routes(broadcast, title, person), web.post("/keys", keys), web.post("/move", move)]


def _page_routes(about: Mapping[str, Any]) -> list[web.RouteDef]:
    async def handler(request: web.Request) -> web.Response:
        return web.json_response(about)

    return [static_route("/", "watch.html"), web.get("/about", handler)]


def _field(body: Any, name: str, kind: type) -> Any:
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise SparringError(f"send an object whose {name} is of the type {kind.__name__}")
    return body[name]
