"""Holds the replay and the recordings that a worker's actor has made, until its next report."""

from sparring.core.game import Arrays
from sparring.replays.file import ReplayWriter


class Outbox:
    """What would take it over `most_bytes` is dropped, so that a report never gets too large to upload."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = self._room = most_bytes
        self.is_empty = True  # it has never held a replay
        self._replay = b""
        self._recordings: list[Arrays] = []

    def put(self, writer: ReplayWriter) -> None:
        self.is_empty, data = False, writer.to_bytes()
        if self._take_room(len(data)):
            self._replay = data

    def add_recording(self, arrays: Arrays) -> None:
        if self._take_room(sum(array.nbytes for array in arrays.values())):
            self._recordings.append(arrays)

    def take(self) -> tuple[bytes, list[Arrays]]:
        taken = self._replay, self._recordings
        self._replay, self._recordings, self._room = b"", [], self.most_bytes
        return taken

    def _take_room(self, size: int) -> bool:
        fits = size <= self._room
        self._room -= size * fits
        return fits
