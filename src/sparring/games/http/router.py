"""Routes each HTTP client's match to a slot that the trainer offers. Any game that calls over HTTP can use it."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus
from typing import Generic

from sparring.core.errors import GameError
from sparring.core.notices import notify
from sparring.games.http.bodies import Refusal
from sparring.games.http.options import ServerOptions
from sparring.games.http.server import Call, MessageT, Reply, Server


class MatchRouter(Generic[MessageT]):
    """A match is identified by a key that its client chooses. Its call is held while the trainer picks actions."""

    def __init__(self, options: ServerOptions, slots: int, readers: Mapping[str, Callable[[str], MessageT]]) -> None:
        self.server = Server(options, readers)
        notify(f"waiting for matches on {self.server.url}")  # or a forgotten setting would look like a hang
        self._slot_count = slots
        self._expiry_s = options.expiry_s
        self._offers: OrderedDict[int, None] = OrderedDict()  # oldest first, so that the league's pairings rotate
        self._slots: dict[str, int] = {}
        self._keys: dict[int, str] = {}
        self._answered_at: OrderedDict[int, float] = OrderedDict()  # slots that await a call, oldest first
        self._held: dict[int, Call[MessageT]] = {}
        self._deferred: list[Call[MessageT]] = []
        self._should_retry = False  # something has changed that may let a deferred call through

    def offer(self, slots: Iterable[int]) -> None:
        self._offers.update(dict.fromkeys(slots))
        self._should_retry = True

    def calls(self, timeout_s: float) -> list[Call[MessageT]]:
        """Returns the deferred calls and the new ones. Each must be answered, held or deferred."""
        deferred, self._deferred = [call for call in self._deferred if call.is_open], []
        hurry, self._should_retry = bool(deferred) and self._should_retry, False
        return deferred + self.server.take(0 if hurry else timeout_s, len(self._answered_at))

    def slot_of(self, key: str) -> int | None:
        return self._slots.get(key)

    def key_of(self, slot: int) -> str | None:
        return self._keys.get(slot)

    def is_busy(self, key: str) -> bool:
        """Whether this match's previous call is still held."""
        return self._slots.get(key) in self._held

    def assign_slot(self, key: str, call: Call[MessageT]) -> int | None:
        """Returns a slot for a new match. If there is none, it refuses the call or defers it until the next offer."""
        if len(self._slots) >= self._slot_count:
            text = f"{self._slot_count} matches are running, which is the limit; wait, or raise game.max_matches"
            self.server.answer(call, Refusal(text, HTTPStatus.TOO_MANY_REQUESTS))
        elif not self._offers:
            self.defer(call)
        else:
            slot = self._slots[key] = self._offers.popitem(last=False)[0]
            self._keys[slot] = key
            return slot
        return None

    def defer(self, call: Call[MessageT]) -> None:
        self._deferred.append(call)

    def hold(self, slot: int, call: Call[MessageT]) -> None:
        self._held[slot] = call
        self._answered_at.pop(slot, None)

    def held(self, slot: int) -> MessageT | None:
        return self._held[slot].message if slot in self._held else None

    def reply(self, slot: int, reply: Reply) -> Call[MessageT]:
        """Returns the call that it has answered."""
        if slot not in self._held:
            raise GameError(f"actions came for match {slot}, which is not waiting for them; send once after each poll")
        self.server.answer(call := self._held.pop(slot), reply)
        self._answered_at[slot], self._should_retry = time.monotonic(), True
        return call

    def answer_again(self, slot: int, call: Call[MessageT], reply: Reply) -> None:
        """Answers a retry of the last call, and restarts the match's expiry timer."""
        self.hold(slot, call)
        self.reply(slot, reply)

    def release(self, slot: int) -> None:
        """Leaves the slot idle and not on offer. A call that it holds must have had its reply."""
        self._offers.pop(slot, None)
        self._answered_at.pop(slot, None)
        if slot in self._keys:
            del self._slots[self._keys.pop(slot)]

    def expire(self) -> dict[int, str]:
        """Releases the slots of silent matches, and returns their keys. Call it after handling the calls."""
        silent, limit = {}, time.monotonic() - self._expiry_s
        while self._answered_at and next(iter(self._answered_at.values())) < limit:
            slot = next(iter(self._answered_at))
            silent[slot] = self._keys[slot]
            self.release(slot)
        return silent
