"""Writes a match's demo, video and result."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sparring.games.doom.engines import DEMO_FILE
from sparring.games.doom.exchange import Lineup
from sparring.games.doom.rewards import ranks_of
from sparring.games.doom.rules import TICS_PER_S, Rules

RESULT_FORMAT = 1
VIDEO_FILE = "video.mp4"


class Video:
    """One frame a tic, written to `VIDEO_FILE` in the child's folder."""

    def __init__(self, screen: Sequence[int]) -> None:
        import av

        self.frames = 0
        self._frame_of = av.VideoFrame.from_ndarray
        self._file = av.open(VIDEO_FILE, "w")
        self._stream = self._file.add_stream("h264", TICS_PER_S, options={"preset": "veryfast", "crf": "20"})
        self._stream.width, self._stream.height = screen

    def add(self, picture: np.ndarray) -> None:  # [height, width, 3]
        self._file.mux(self._stream.encode(self._frame_of(picture, format="rgb24")))
        self.frames += 1

    def close(self) -> None:
        self._file.mux(self._stream.encode())
        self._file.close()


class Recording:
    def __init__(self, stem: str, rules: Rules, source: Mapping[str, str]) -> None:
        """`source` holds the settings that name the map."""
        self._stem, self._source, self._cuts_script = stem, source, rules.cuts_script
        self._video = Video(rules.screen)
        self.add = self._video.add

    def finish(
        self, lineup: Lineup, numbers: Sequence[int], first_frags: np.ndarray, frags: np.ndarray, tics: int
    ) -> None:
        """The sequences have an entry for each player. The result comes last, so it marks a whole recording."""
        self._video.close()
        ranks = ranks_of(frags[None])[0]
        players = [
            {
                "player": numbers[place] + 1,
                "seat": place if place < lineup.seats else None,
                "kind": kind,
                "frags": int(frags[place]),
                "frags_before": int(first_frags[place]),
                "rank": int(ranks[place]),
            }
            for place, kind in enumerate(lineup.kinds)
        ]
        result = {"format": RESULT_FORMAT, "game": self._source, "tics": tics, "players": players}
        result["cuts_script"] = self._cuts_script  # a demo repeats only on the very map that it was played on
        Path("result.json").write_text(json.dumps(result, indent=1), "utf-8")
        for name in (VIDEO_FILE, DEMO_FILE, "result.json"):
            shutil.move(name, self._stem + Path(name).suffix)
