"""Shows an exhibition at real speed."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from typing import Any, Protocol

from sparring.replays.records import Record
from sparring.viewer.live_matches import Exhibition, Showing

TURN_S = 1.0  # that a move stays in sight, where players take turns
RESULT_S = 2.5
MOST_LATENESS_S = 0.25  # a match that falls further behind, or was paused, does not rush to catch up


class Screen(Protocol):
    """None of these waits for a viewer."""

    def begin(self, header: Record) -> None: ...

    def show(self, number: int, frame: Record) -> None:
        """A frame with the last one's number takes its place."""

    def announce(self, topic: str, news: Any) -> None: ...


class Presenter:
    def __init__(self, exhibition: Exhibition, screen: Screen) -> None:
        self.exhibition, self.screen = exhibition, screen
        self._stop = exhibition.stop
        self._is_secret = exhibition.runner.spec.hidden_information
        self._frame_s = 0.0  # the game time between the latest two frames

    def run(
        self,
        matches: int | None,
        wait_for_player: Callable[[], None] = lambda: None,
        after_match: Callable[[], None] = lambda: None,
    ) -> None:
        """`wait_for_player` is called at each frame that a person was not asked about."""
        tally = self.exhibition.tally
        self.screen.announce("tally", asdict(tally))
        with closing(self.exhibition.showings(matches)) as showings:
            for showing in showings:
                self._begin(showing)
                for frame in showing.frames:
                    if not self._stop.is_set():
                        self._pass(frame, wait_for_player)
                self.screen.announce("tally", asdict(tally))
                after_match()
                if tally.matches != matches:
                    self._stop.wait(RESULT_S)

    def preview(self) -> None:
        """Shows what a person is to decide on. With a clock it returns just as the next frame is due.

        Keys that are read then take effect in the very next frame that is shown.
        """
        frame = self._showing.live.preview()
        self._show(frame)
        self._is_previewed = True
        if "seconds" in frame:
            self._wait_for(frame["seconds"] + self._frame_s)

    def _begin(self, showing: Showing) -> None:
        self._showing, self._number = showing, 0
        self._has_begun = self._is_previewed = False
        self._seconds, self._started_at = 0.0, -float("inf")
        self._seen: Record | None = None  # by a person

    def _pass(self, frame: Record, wait_for_player: Callable[[], None]) -> None:
        person = self._showing.person
        if person is not None and not self._is_previewed and self._as_seen_from(person, frame) == self._seen:
            return  # how often the others have moved may be a secret too
        self._show(frame)
        if not self._is_previewed and "outcome" not in frame:
            wait_for_player()
            if "seconds" not in frame:
                self._stop.wait(TURN_S)
        self._number, self._is_previewed = self._number + 1, False

    def _show(self, frame: Record) -> None:
        person = self._showing.person
        if not self._has_begun:
            header = self._showing.live.header
            self.screen.begin(header if person is None else header | {"person": person, "seed": None})
            self._has_begun = True
        if "seconds" in frame and not self._is_previewed:
            self._frame_s, self._seconds = frame["seconds"] - self._seconds or self._frame_s, frame["seconds"]
            self._wait_for(frame["seconds"])
        if person is not None:
            frame = self._seen = self._as_seen_from(person, frame)
        self.screen.show(self._number, frame)

    def _wait_for(self, seconds: float) -> None:
        early_s = self._started_at + seconds - time.monotonic()
        if early_s < -MOST_LATENESS_S:
            self._started_at = time.monotonic() - seconds
        elif early_s > 0:
            self._stop.wait(early_s)

    def _as_seen_from(self, seat: int, frame: Record) -> Record:
        """The scene is the seat's own already. What else would give a secret away never leaves this process."""
        pictures = frame.get("pictures", ())
        if not self._is_secret and not any("seat" in picture for picture in pictures):
            return frame
        seen = frame | {
            "pictures": [picture for picture in pictures if picture.get("seat", seat) == seat],
            "agents": [agent for agent in frame.get("agents", ()) if agent["seat"] == seat],
        }
        return seen | {"outcome": frame["outcome"] | {"stats": {}}} if "outcome" in frame else seen
