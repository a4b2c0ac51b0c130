"""Sends a live match to any number of browsers. The game never waits for them, and they share one backlog."""

import asyncio
import json
import secrets
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from sparring.replays.records import Record

BACKLOG_BYTES = 4 << 20  # of the match's latest frames, as JSON


@dataclass(frozen=True)
class _Event:
    serial: int
    topic: str
    data: Any
    size: int = 0


class Broadcast:
    """The game's thread publishes, and the server's event loop reads `events`.

    A browser that joins late gets the backlog. One that is slow misses the frames that have left it.
    """

    def __init__(self) -> None:
        self.session = secrets.token_hex(8)  # lets a page notice that another command has taken over the port
        self.listeners: set[Callable[[], object]] = set()  # each wakes one browser's stream
        self._lock = threading.Condition()  # notified when a browser joins or leaves
        self._serials = count()
        self._latest: dict[str, _Event] = {}  # by topic
        self._frames: deque[_Event] = deque()
        self._backlog_bytes = 0
        self._earlier_totals: dict[int, dict[str, float]] = {}  # by seat and term: the rewards before the last frame
        self.publish("session", self.session)

    def publish(self, topic: str, data: Any) -> None:
        """Only the latest event of a topic is kept."""
        with self._lock:
            self._latest[topic] = _Event(next(self._serials), topic, data)
            self._wake_listeners()

    def begin_match(self, header: Record) -> None:
        with self._lock:
            self._frames.clear()
            self._backlog_bytes, self._earlier_totals = 0, {}
            self.publish("header", header)

    def publish_frame(self, number: int, frame: Record) -> None:
        """A frame with the last one's number replaces it. Each carries the reward totals, since some may be missed."""
        with self._lock:
            if self._frames and self._frames[-1].data["number"] == number:
                self._backlog_bytes -= self._frames.pop().size
            elif self._frames:
                self._earlier_totals = self._frames[-1].data["totals"]
            data = {"number": number, "frame": frame, "totals": _add_rewards(self._earlier_totals, frame)}
            self._frames.append(_Event(next(self._serials), "frame", data, len(json.dumps(data))))
            self._backlog_bytes += self._frames[-1].size
            while self._backlog_bytes > BACKLOG_BYTES and len(self._frames) > 1:
                self._backlog_bytes -= self._frames.popleft().size
            self._wake_listeners()

    def wait_for_listener(self, timeout_s: float) -> None:
        with self._lock:
            self._lock.wait_for(lambda: self.listeners, timeout_s)

    def end(self, timeout_s: float) -> None:
        """Tells the browsers that no match follows, and waits for them to read what is left and disconnect."""
        with self._lock:
            self.publish("over", True)
            self._lock.wait_for(lambda: not self.listeners, timeout_s)

    async def events(self) -> AsyncGenerator[dict[str, Any], None]:
        """One browser's stream of `{topic: data}`."""
        published = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, published.set)
        with self._lock:
            self.listeners.add(wake)
            self._lock.notify_all()
        try:
            serial = -1
            while True:
                while event := self._event_after(serial):
                    serial = event.serial
                    yield {event.topic: event.data}
                await published.wait()
                published.clear()
        finally:
            with self._lock:
                self.listeners.remove(wake)
                self._lock.notify_all()

    def _wake_listeners(self) -> None:
        for wake in self.listeners:
            wake()

    def _event_after(self, serial: int) -> _Event | None:
        with self._lock:
            index = bisect_right(self._frames, serial, key=lambda event: event.serial)
            frames = [self._frames[index]] if index < len(self._frames) else []
            others = (event for event in self._latest.values() if event.serial > serial)
            return min((*frames, *others), key=lambda event: event.serial, default=None)


def _add_rewards(totals: dict[int, dict[str, float]], frame: Record) -> dict[int, dict[str, float]]:
    totals = dict(totals)
    for agent in frame.get("agents", ()):
        if rewards := agent.get("rewards"):
            own = totals.get(agent["seat"], {})
            totals[agent["seat"]] = own | {term: round(own.get(term, 0) + more, 9) for term, more in rewards.items()}
    return totals
