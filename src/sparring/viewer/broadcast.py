"""One live match for any number of browsers. The game never waits for them, and nothing is kept for any one of them."""

import json
import secrets
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from sparring.replays.records import Record

BACKLOG_BYTES = 4 << 20  # of the match's latest frames, as JSON
_IDLE_S = 0.2


@dataclass(frozen=True)
class _Item:
    serial: int
    topic: str
    news: Any
    size: int = 0


class Broadcast:
    """A browser that joins late gets the backlog. One that is slow misses the frames that have left it."""

    def __init__(self) -> None:
        self.session = secrets.token_hex(8)  # by which a page tells this command from an earlier one on the port
        self.listeners = 0
        self._changed = threading.Condition()
        self._has_ended = False
        self._serials = count()
        self._latest: dict[str, _Item] = {}  # by topic
        self._frames: deque[_Item] = deque()
        self._backlog_bytes = 0
        self._earlier: dict[int, dict[str, float]] = {}  # by seat and term: the rewards before the last frame
        self.announce("session", self.session)

    def announce(self, topic: str, news: Any) -> None:
        """Only the latest of a topic is kept."""
        with self._changed:
            self._latest[topic] = _Item(next(self._serials), topic, news)
            self._changed.notify_all()

    def begin(self, header: Record) -> None:
        with self._changed:
            self._frames.clear()
            self._backlog_bytes, self._earlier = 0, {}
            self.announce("header", header)

    def show(self, number: int, frame: Record) -> None:
        """A frame with the last one's number takes its place. Each carries the rewards so far, as some are missed."""
        with self._changed:
            if self._frames and self._frames[-1].news["number"] == number:
                self._backlog_bytes -= self._frames.pop().size
            elif self._frames:
                self._earlier = self._frames[-1].news["totals"]
            news = {"number": number, "frame": frame, "totals": _added(self._earlier, frame)}
            self._frames.append(_Item(next(self._serials), "frame", news, len(json.dumps(news))))
            self._backlog_bytes += self._frames[-1].size
            while self._backlog_bytes > BACKLOG_BYTES and len(self._frames) > 1:
                self._backlog_bytes -= self._frames.popleft().size
            self._changed.notify_all()

    def wait_for_listener(self, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.listeners, timeout_s)

    def end(self, timeout_s: float) -> None:
        """Gives the browsers a moment to take what is left, and to hang up."""
        with self._changed:
            self.announce("over", True)
            self._changed.wait_for(lambda: not self.listeners, timeout_s)
            self._has_ended = True

    def events(self) -> Generator[dict[str, Any] | None, None, None]:
        """For one browser: `{topic: news}`, or None when there was none for a while."""
        self._count_listeners(1)
        try:
            seen = -1
            while not self._has_ended:
                with self._changed:
                    item = self._changed.wait_for(partial(self._after, seen), _IDLE_S)
                seen = item.serial if item else seen
                yield {item.topic: item.news} if item else None
        finally:
            self._count_listeners(-1)

    def _after(self, seen: int) -> _Item | None:
        place = bisect_right(self._frames, seen, key=lambda item: item.serial)
        frames = [self._frames[place]] if place < len(self._frames) else []
        announced = (item for item in self._latest.values() if item.serial > seen)
        return min((*frames, *announced), key=lambda item: item.serial, default=None)

    def _count_listeners(self, change: int) -> None:
        with self._changed:
            self.listeners += change
            self._changed.notify_all()


def _added(totals: dict[int, dict[str, float]], frame: Record) -> dict[int, dict[str, float]]:
    totals = dict(totals)
    for agent in frame.get("agents", ()):
        if rewards := agent.get("rewards"):
            own = totals.get(agent["seat"], {})
            totals[agent["seat"]] = own | {term: round(own.get(term, 0) + more, 9) for term, more in rewards.items()}
    return totals
