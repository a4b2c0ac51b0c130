"""What keeping replays costs a run: `python -m benchmarks.capture_cost [GAME...] [--minutes M]`.

Two runs differ by more than filming costs, so this times every call that filming adds to one single-process run.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import sparring
from sparring.rollout.run_capture import RunCapture
from sparring.training.learning_agents import CriticFeed
from sparring.transport.parameter_store import CRITIC
from sparring.workers import inline
from sparring.workers.assignment import apply_messages
from tests.replay_files import list_replays

GAMES = ("rocket", "doom", "dota", "starcraft", "moba", "openspiel:connect_four")


def measure(game, minutes, folder):
    spent_s = 0.0

    def timed(function):
        def call(*arguments):
            nonlocal spent_s
            began = time.thread_time()
            result = function(*arguments)
            spent_s += time.thread_time() - began
            return result

        return call

    def apply_apart(actor, messages):
        apply_messages(actor, {topic: message for topic, message in messages.items() if not topic.startswith(CRITIC)})
        if critics := {topic: message for topic, message in messages.items() if topic.startswith(CRITIC)}:
            timed(apply_messages)(actor, critics)

    hooks = {name: timed(getattr(RunCapture, name)) for name in ("starting", "polled", "chosen", "close")}
    with (
        patch.multiple(RunCapture, **hooks),
        patch.object(CriticFeed, "messages", timed(CriticFeed.messages)),
        patch.object(inline, "apply_messages", apply_apart),
    ):
        began = time.time()
        result = sparring.train(game, run=folder, minutes=minutes, settings={"single_process": True}, quiet=True)
    replays = list_replays(folder / "replays")
    frames, size = (sum(replay[key] for replay in replays) for key in ("frames", "bytes"))
    first_s = (folder / "replays" / replays[0]["name"]).stat().st_mtime - began
    cells = (f"{spent_s / result.seconds:.2%}", f"{first_s:.0f}", len(replays), frames, f"{size / frames:,.0f}")
    return f"| `{game}` | {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--folder", type=Path, help="keep the runs here")
    arguments = parser.parse_args()
    print("| Game | Share of the time | First replay (s) | Replays | Frames | Bytes a frame |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for game in arguments.games:
            folder = (arguments.folder or Path(scratch)) / game.replace(":", "-")
            print(measure(game, arguments.minutes, folder), flush=True)


if __name__ == "__main__":
    main()
