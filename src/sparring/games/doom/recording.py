"""Records a match as a demo, a video and a result, and renders a demo as a video. This runs in a child process."""

import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np

from sparring.games.doom import engines
from sparring.games.doom.protocol import MAP_ENDED, RUNNING, TICS_PER_S, EngineConfig, MatchSetup
from sparring.games.doom.rewards import ranks_of

RESULT_FORMAT = 1
VIDEO_FILE = "video.mp4"
OUTCOME_FILE = "outcome.json"


class Video:
    """Writes one frame per tic to `VIDEO_FILE` in the working directory."""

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
    def __init__(self, stem: str, config: EngineConfig, source: Mapping[str, str]) -> None:
        """`source` holds the settings that name the map."""
        self._stem, self._source, self._cuts_script = stem, source, config.cuts_script
        self._video = Video(config.screen)
        self.add = self._video.add

    def finish(
        self, setup: MatchSetup, numbers: Sequence[int], first_frags: np.ndarray, frags: np.ndarray, tics: int
    ) -> None:
        """The sequences have one entry per player. The result is moved last, so it marks a complete recording."""
        self._video.close()
        ranks = ranks_of(frags[None])[0]
        players = [
            {
                "player": numbers[index] + 1,
                "seat": index if index < setup.seats else None,
                "kind": kind,
                "frags": int(frags[index]),
                "frags_before": int(first_frags[index]),
                "rank": int(ranks[index]),
            }
            for index, kind in enumerate(setup.kinds)
        ]
        result = {"format": RESULT_FORMAT, "game": self._source, "tics": tics, "players": players}
        result["cuts_script"] = self._cuts_script  # a demo replays correctly only on an identical map
        Path("result.json").write_text(json.dumps(result, indent=1), "utf-8")
        for name in (VIDEO_FILE, engines.DEMO_FILE, "result.json"):
            shutil.move(name, self._stem + Path(name).suffix)


def render(job: Mapping[str, Any], replies: IO[bytes]) -> None:
    """Renders a demo. Replies `RUNNING` for each second of video, and `MAP_ENDED` when the files are complete."""
    config = EngineConfig(**job["config"])
    engines.prepare_folder(config)
    Path(engines.DEMO_FILE).symlink_to(job["demo"])
    engine = engines.new_engine(config, config.screen)
    engine.add_game_args("-host 1 -deathmatch +viz_bots_path bots.cfg")
    engines.start_engines([engine], ThreadPoolExecutor(1))
    engine.replay_episode(engines.DEMO_FILE, 1)
    video, frags, watched = Video(config.screen), [], job["player"]
    while not engine.is_episode_finished() and engine.is_replaying_episode():
        server = engine.get_server_state()
        frags = server.players_frags
        if watched and server.players_in_game[watched - 1]:  # bots join late; switching to one sooner ends the engine
            engine.send_game_command(f"viz_override_player {watched}")
            watched = 0
        video.add(engine.get_state().screen_buffer)
        if video.frames % TICS_PER_S == 0:
            replies.write(RUNNING)
        engine.advance_action()
    video.close()
    Path(OUTCOME_FILE).write_text(json.dumps({"frames": video.frames, "frags": frags}), "utf-8")
    replies.write(MAP_ENDED)
