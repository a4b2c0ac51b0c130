"""Plays a demo into a video. It runs in a child process."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

from sparring.games.doom import engines
from sparring.games.doom.exchange import MAP_ENDED, RUNNING
from sparring.games.doom.recording import Video
from sparring.games.doom.rules import TICS_PER_S, Rules

OUTCOME_FILE = "outcome.json"


def render(job: Mapping[str, Any], answers: IO[bytes]) -> None:
    """Answers once for each second of video, and with `MAP_ENDED` when the files are whole."""
    rules = Rules(**job["rules"])
    engines.prepare_folder(rules)
    Path(engines.DEMO_FILE).symlink_to(job["demo"])
    engine = engines.new_engine(rules, rules.screen)
    engine.add_game_args("-host 1 -deathmatch +viz_bots_path bots.cfg")
    engines.start_engines([engine], ThreadPoolExecutor(1))
    engine.replay_episode(engines.DEMO_FILE, 1)
    video, frags, watched = Video(rules.screen), [], job["player"]
    while not engine.is_episode_finished() and engine.is_replaying_episode():
        server = engine.get_server_state()
        frags = server.players_frags
        if watched and server.players_in_game[watched - 1]:  # a bot joins late, and asking sooner ends the engine
            engine.send_game_command(f"viz_override_player {watched}")
            watched = 0
        video.add(engine.get_state().screen_buffer)
        if video.frames % TICS_PER_S == 0:
            answers.write(RUNNING)
        engine.advance_action()
    video.close()
    Path(OUTCOME_FILE).write_text(json.dumps({"frames": video.frames, "frags": frags}), "utf-8")
    answers.write(MAP_ENDED)
