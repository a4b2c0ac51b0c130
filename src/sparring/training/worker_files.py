"""Checks and stores the replays and recordings that workers send, within a small share of the trainer's time."""

import time
from collections.abc import Callable
from functools import partial

from sparring.config.settings import Config
from sparring.core.errors import BadMessageError, SparringError
from sparring.core.notices import notify
from sparring.games.registry import recording_game
from sparring.replays.file import ReplayStore, ReplayWriter, replay_from_bytes
from sparring.rollout.run_capture import MIN_GAP_S, MIN_REPLAYS
from sparring.storage.folder import RunFolder
from sparring.transport.experience_queue import ExperienceQueue, ReportSummary
from sparring.workers.assignment import replay_store

SHARE = 0.05  # of the trainer's time; files that come while it is used up are dropped
_MOST_CREDIT_S = 1.0


class WorkerFiles:
    def __init__(self, folder: RunFolder, config: Config, queue: ExperienceQueue) -> None:
        self._replays, self._game = replay_store(folder.replays, config), recording_game(config.game)
        self.wanted_recordings = self._game.wanted_recordings() if self._game else None
        self._queue = queue
        self._zero_at = self._replay_due_at = -float("inf")  # the first is when the credit was, or will be, zero
        self._has_failed = False

    def store(self, summary: ReportSummary, steps: int) -> None:
        if summary.replay and self._replays and time.monotonic() >= self._replay_due_at:
            sender, data = summary.replay
            if self._attempt(sender, partial(_store_replay, self._replays, data, steps)):
                self._replay_due_at = time.monotonic() + MIN_GAP_S
        if self._game:
            for sender, arrays in summary.recordings:
                self._attempt(sender, partial(self._game.store_recording, arrays))

    def _attempt(self, sender: str, store: Callable[[], None]) -> bool:
        began = time.monotonic()
        if self._zero_at > began:
            return False
        try:
            store()
            return True
        except BadMessageError as error:
            self._queue.reject(sender, str(error))
        except (SparringError, OSError) as error:  # such as a full disk, which is no reason to stop training
            if not self._has_failed:
                notify(f"a match that {sender} sent could not be saved: {error}")
            self._has_failed = True
        finally:
            self._zero_at = max(self._zero_at, began - _MOST_CREDIT_S / SHARE) + (time.monotonic() - began) / SHARE
        return False


def _store_replay(store: ReplayStore, data: bytes, steps: int) -> None:
    """A worker does not know the run's steps, so the replay is written anew."""
    try:
        replay = replay_from_bytes(data)
    except SparringError as error:
        raise BadMessageError(str(error)) from None
    header = replay.header | {"steps": steps, "created": int(time.time())}
    writer = ReplayWriter(header, most_bytes=store.most_bytes // MIN_REPLAYS)
    for frame in replay.frames:
        writer.add(frame)
    store.put(writer)
