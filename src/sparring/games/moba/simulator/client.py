"""The simulator as an HTTP client: each battle sends a frame, waits for its reply, and plays on."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp
import numpy as np
import orjson

from sparring.core.errors import SparringError
from sparring.games.http.bodies import Refusal, json_object, text_of
from sparring.games.http.options import token, url_of
from sparring.games.http.server import ANSWER_TIMEOUT_S
from sparring.games.moba.protocol.commands import Instructions
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.game import Fields, SimulatedGame

log = logging.getLogger(__name__)
RETRY_S = 0.5
_LEAST_ID, _ID_LIMIT = 10**18, 2**63  # 19 digits, as the real game's can be
Observer = Callable[[float, str], None]  # called with each request's seconds, and its error or ""


@contextmanager
def calling(
    settings: GameSettings, host: str, port: int | None, observer: Observer | None = None
) -> Iterator[list[str]]:
    port = settings.port if port is None else port
    if not port:
        raise SparringError("the MOBA's simulator is a client; give --port the port of a trainer or `sparring serve`")
    url, loop, stop = url_of(host, port), asyncio.new_event_loop(), asyncio.Event()
    client = Client(settings, url, observer)

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(client.play(stop))

    thread = threading.Thread(target=run, name="simulator", daemon=True)
    thread.start()
    try:
        yield [url]
    finally:
        with suppress(RuntimeError):  # the loop has already failed, and printed why
            loop.call_soon_threadsafe(stop.set)
        thread.join()


class Client:
    def __init__(self, settings: GameSettings, url: str, observer: Observer | None) -> None:
        self._url, self._observer, self._rng = url, observer, np.random.default_rng()
        self._period_s = 1 / settings.sim.frames_per_s if settings.sim.frames_per_s else 0
        self._game = SimulatedGame(settings, self._rng.integers(_LEAST_ID, _ID_LIMIT, settings.sim.battles).tolist())
        self._due: list[tuple[int, Instructions, asyncio.Future[Fields]]] = []
        self._has_due = asyncio.Event()
        self._problems: set[str] = set()
        self._game.begin(0, 0)  # compiles now, and not while replies wait
        self._game.advance(np.array([0]), [self._game.read(0, [])])

    async def play(self, stop: asyncio.Event) -> None:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token()}"} if token() else {})
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=2 * ANSWER_TIMEOUT_S)
        session = aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout)
        async with session, asyncio.TaskGroup() as group:
            battles = (self._battle(session, match) for match in range(len(self._game.battle_ids)))
            tasks = [group.create_task(work) for work in (self._advance(), *battles)]
            await stop.wait()
            for task in tasks:
                task.cancel()

    async def _battle(self, session: aiohttp.ClientSession, match: int) -> None:
        due = time.monotonic() + self._rng.random() * self._period_s  # real battles are not in step with each other
        while True:
            frame = self._game.begin(match, int(self._rng.integers(2**31)))
            while True:
                await asyncio.sleep(due - time.monotonic())
                instructions = await self._request(session, match, frame)
                due = max(due + self._period_s, time.monotonic())
                if instructions.restart:
                    break
                self._due.append((match, instructions, played := asyncio.get_running_loop().create_future()))
                self._has_due.set()
                frame = await played
            await self._request(session, match, {"wldstatic": frame["wldstatic"], "wldruntime": {"State": 0}})

    async def _advance(self) -> None:
        """Plays a frame of all battles that have had their replies, in one batch."""
        while await self._has_due.wait():
            self._has_due.clear()
            (matches, instructions, futures), self._due = zip(*self._due, strict=True), []
            for future, frame in zip(futures, self._game.advance(np.array(matches), instructions), strict=True):
                if not future.done():
                    future.set_result(frame)

    async def _request(self, session: aiohttp.ClientSession, match: int, frame: Fields) -> Instructions:
        """Sends the frame until it is answered."""
        body = orjson.dumps(frame)
        while True:
            began = time.monotonic()
            try:
                async with session.get(self._url, data=body, allow_redirects=False) as response:
                    status, text = response.status, text_of(await response.read())
                instructions = self._game.read(match, _commands_in(status, text, frame))
                self._report(began, "")
                return instructions
            except Refusal as refusal:
                self._report(began, str(refusal))
            except (aiohttp.ClientError, TimeoutError):
                self._report(began, "no server answers; start `sparring serve`, or train with game.simulator=false")
            await asyncio.sleep(RETRY_S)

    def _report(self, began: float, problem: str) -> None:
        if self._observer:
            self._observer(time.monotonic() - began, problem)
        if problem and problem not in self._problems and len(self._problems) < 100:
            self._problems.add(problem)
            # The warning is delayed, so that it comes after the command's start-up line.
            asyncio.get_running_loop().call_later(RETRY_S, log.warning, "%s: %s. Trying again", self._url, problem)


def _commands_in(status: int, text: str, frame: Fields) -> Any:
    if status != 200:
        raise Refusal(f"it answered {status} {text[:200]}")
    reply = json_object(text)
    if (reply.get("ID"), reply.get("tick")) != (frame["wldstatic"]["ID"], frame["wldruntime"].get("tick", -1)):
        raise Refusal("a reply had another battle's ID or another frame's tick")
    return reply.get("cmd", [])
