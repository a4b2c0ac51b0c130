"""Plays live matches at real speed, and publishes their frames."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict

from sparring.replays.records import Record
from sparring.viewer.broadcast import Broadcast
from sparring.viewer.live_matches import CurrentMatch, LiveMatches

TURN_S = 1.0  # how long a move is shown in a turn-based game
RESULT_S = 2.5  # how long a spectator is shown a result
MAX_LAG_S = 0.25  # a match that falls further behind, or was paused, does not speed up to catch up


class Playback:
    def __init__(self, matches: LiveMatches, broadcast: Broadcast) -> None:
        self.matches, self.broadcast = matches, broadcast
        self._stop = matches.stop
        self._has_hidden_information = matches.runner.spec.hidden_information
        self._frame_s = 0.0  # the game time between the latest two frames

    def run(
        self,
        count: int | None,
        wait_for_player: Callable[[], None] = lambda: None,
        after_match: Callable[[], None] = lambda: None,
        between_matches: Callable[[], object] | None = None,
    ) -> None:
        """Plays `count` matches. `wait_for_player` is called at each frame in which the human has no decision."""
        results = self.matches.results
        self.broadcast.publish("results", asdict(results))
        with closing(self.matches.play(count)) as matches:
            for match in matches:
                self._begin(match)
                for frame in match.frames:
                    if not self._stop.is_set():
                        self._advance(frame, wait_for_player)
                self.broadcast.publish("results", asdict(results))
                after_match()
                if results.matches != count:
                    between_matches() if between_matches else self._stop.wait(RESULT_S)

    def preview(self) -> None:
        """Shows the frame that the human is to decide on. In a real-time game it returns as the next frame is due.

        Keys that are read then take effect in the very next frame that is shown.
        """
        frame = self._match.live.preview()
        self._show(frame)
        self._is_previewed = True
        if "seconds" in frame:
            self._wait_for(frame["seconds"] + self._frame_s)

    def _begin(self, match: CurrentMatch) -> None:
        self._match, self._frame_number = match, 0
        self._has_begun = self._is_previewed = False
        self._seconds, self._started_at = 0.0, -float("inf")
        self._last_seen: Record | None = None  # by the human

    def _advance(self, frame: Record, wait_for_player: Callable[[], None]) -> None:
        seat = self._match.human_seat
        if seat is not None and not self._is_previewed and self._as_seen_from(seat, frame) == self._last_seen:
            return  # the number of the others' moves may be hidden information too
        self._show(frame)
        if not self._is_previewed and "outcome" not in frame:
            wait_for_player()
            if "seconds" not in frame:
                self._stop.wait(TURN_S)
        self._frame_number, self._is_previewed = self._frame_number + 1, False

    def _show(self, frame: Record) -> None:
        seat = self._match.human_seat
        if not self._has_begun:
            header = self._match.live.header | {"first_team": self._match.first_team}
            self.broadcast.begin_match(header if seat is None else header | {"person": seat, "seed": None})
            self._has_begun = True
        if "seconds" in frame and not self._is_previewed:
            self._frame_s, self._seconds = frame["seconds"] - self._seconds or self._frame_s, frame["seconds"]
            self._wait_for(frame["seconds"])
        if seat is not None:
            frame = self._last_seen = self._as_seen_from(seat, frame)
        self.broadcast.publish_frame(self._frame_number, frame)

    def _wait_for(self, seconds: float) -> None:
        early_s = self._started_at + seconds - time.monotonic()
        if early_s < -MAX_LAG_S:
            self._started_at = time.monotonic() - seconds
        elif early_s > 0:
            self._stop.wait(early_s)

    def _as_seen_from(self, seat: int, frame: Record) -> Record:
        """Removes other seats' pictures and agents, and the final stats. The scene was drawn for this seat already."""
        pictures = frame.get("pictures", ())
        if not self._has_hidden_information and not any("seat" in picture for picture in pictures):
            return frame
        seen = frame | {
            "pictures": [picture for picture in pictures if picture.get("seat", seat) == seat],
            "agents": [agent for agent in frame.get("agents", ()) if agent["seat"] == seat],
        }
        return seen | {"outcome": frame["outcome"] | {"stats": {}}} if "outcome" in frame else seen
