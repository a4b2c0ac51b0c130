"""A worker's way in: keeps a local board in step with the trainer's, fetching only what has changed."""

import time
from dataclasses import dataclass

from sparring.core.errors import SparringError
from sparring.league.plan import Plan
from sparring.transport.parameter_store import PLAN, WEIGHTS, Board
from sparring.transport.remote.cache import PlayerCache
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.layout import (
    BEACON_TTL_S,
    PLAYERS,
    PROTOCOL,
    RUN,
    SERIAL,
    Beacon,
    PlayerFiles,
    RunDescription,
    Version,
)
from sparring.transport.remote.packing import expand
from sparring.transport.wire import parse

LARGEST_DOWNLOAD_BYTES = 512 << 20
_WAIT_MS = 1000


@dataclass(frozen=True)
class Session:
    """One start of a trainer. Its config holds until the next."""

    run: RunDescription
    board: Board


class Downlink:
    def __init__(self, connection: Connection, cache: PlayerCache, *, evaluate_only: bool) -> None:
        self.session: Session | None = None
        self.downloads = 0  # of weights and opponents
        self._connection = connection
        self._redis, self._keys = connection.redis, connection.keys
        self._cache = cache
        self._evaluate_only = evaluate_only
        self._heard_at = -float("inf")
        self._is_downloading = False
        self._beacon_id = b"0"
        self._serials: dict[str, str] = {}
        self._plan: Plan | None = None
        self._digests: dict[str, str] = {}
        self._missing: list[str] = []  # digests, the most wanted first

    def trainer_is_there(self) -> bool:
        """A download that outlasts the beacon is no silence."""
        return self._is_downloading or time.monotonic() < self._heard_at + BEACON_TTL_S

    def turn(self) -> None:
        # After silence or an error, look from the start: a new Redis numbers its entries afresh.
        after, self._beacon_id = self._beacon_id, b"0"
        found = self._redis.xread({self._keys.beacon: after}, block=None if self._missing else _WAIT_MS)
        self._is_downloading = bool(found) or self.trainer_is_there()
        try:
            for _, entries in found:
                beacon_id, fields = entries[-1]
                self._follow(fields.get(b"beacon", b""))
                self._beacon_id, self._heard_at = beacon_id, time.monotonic()
            if self._missing:  # one a turn, so that new weights never wait behind a whole league
                began = time.monotonic()
                self._fetch_player(self._missing.pop(0))
                self._heard_at += time.monotonic() - began
        finally:
            self._is_downloading = False

    def _follow(self, text: bytes) -> None:
        protocol = parse(text, Version).protocol
        if protocol != PROTOCOL:
            raise SparringError(
                f"the run at {self._connection.label} speaks protocol {protocol}, and this worker speaks {PROTOCOL}; "
                "install the version of sparring that the run's owner has"
            )
        beacon = parse(text, Beacon)
        session = self.session if self.session and self.session.run.session == beacon.session else None
        topics = [
            topic
            for topic, serial in beacon.serials.items()
            if self._serials.get(topic) != serial and not (self._evaluate_only and topic.startswith(WEIGHTS))
        ]
        if not topics:
            return
        values = self._redis.hmget(self._keys.board, topics + [SERIAL + topic for topic in topics])
        serials = [(serial or b"").decode(errors="replace") for serial in values[len(topics) :]]
        if None in values or not all(serial.startswith(beacon.session) for serial in serials):
            return  # Redis was wiped, or another trainer has begun, since this beacon
        news = {topic: expand(value, LARGEST_DOWNLOAD_BYTES) for topic, value in zip(topics, values, strict=False)}
        if session is None and not {RUN, PLAN, PLAYERS} <= news.keys():
            return
        session = session or Session(parse(news[RUN], RunDescription), Board())
        if PLAYERS in news:
            self._digests = parse(news[PLAYERS], PlayerFiles).digests
        if PLAN in news:
            self._plan = parse(news[PLAN], Plan)
        messages = {topic: message for topic, message in news.items() if topic.startswith(WEIGHTS)}
        self.downloads += len(messages)
        session.board.post(messages | (self._playable_plan() if {PLAN, PLAYERS} & news.keys() else {}))
        self._serials.update(zip(topics, serials, strict=True))
        self.session = session

    def _fetch_player(self, digest: str) -> None:
        packed = self._redis.get(self._keys.player(digest))
        if packed is not None and self.session:  # if it is gone, the next plan says what is wanted instead
            self._cache.add(digest, expand(packed, LARGEST_DOWNLOAD_BYTES), set(self._digests.values()))
            self.downloads += 1
            self.session.board.post(self._playable_plan())

    def _playable_plan(self) -> dict[str, bytes]:
        """The plan without the opponents that are not here yet. Those are noted, to be fetched."""
        assert self._plan is not None
        plan = self._plan.model_copy(update={"pools": {}, "trainees": ()}) if self._evaluate_only else self._plan
        stored = {name: self._digests[name] for name in plan.players() if name in self._digests}
        absent = {name: digest for name, digest in stored.items() if not self._cache.has(digest)}
        self._missing = list(dict.fromkeys(absent.values()))
        return {PLAN: plan.without(set(absent)).model_copy(update={"files": stored}).model_dump_json().encode()}
