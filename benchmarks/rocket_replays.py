"""Checks `sparring tool rocket starts` on real replays against the parser's own frames, and trains from the starts.

python -m benchmarks.rocket_replays FILE.replay...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import subtr_actor

from benchmarks.measuring import set_flags, sparring
from sparring.core.game import NO_BOT, Setups
from sparring.games.registry import make_game

STARTS = 200


def parsed_positions(replay):  # [frames, 1 + cars, 3] of the ball, blue and orange; NaN where there is none
    """From another call than the tool makes, which moves every body on to each frame's time."""
    frames = subtr_actor.get_replay_frames_data(str(replay))
    players = {str(player): data["frames"] for player, data in frames["frame_data"]["players"]}
    order = [str(player["remote_id"]) for team in ("team_zero", "team_one") for player in frames["meta"][team]]
    bodies = [frames["frame_data"]["ball_data"]["frames"], *(players[player] for player in order)]
    positions = np.full((max(map(len, bodies)), len(bodies), 3), np.nan)
    for number, body in enumerate(bodies):
        for time, frame in enumerate(body):
            if isinstance(frame, dict):
                positions[time, number] = [frame["Data"]["rigid_body"]["location"][axis] for axis in "xyz"]
    return positions


def positions_in(rows):  # of the parser's default array, which has each body as it was last updated
    return np.concatenate([rows[:, None, :3], rows[:, 12:].reshape(len(rows), -1, 14)[..., :3]], axis=1)


def started_positions(table):  # [STARTS, 1 + cars, 3] as the engine has them
    game, zeros = make_game(table, STARTS), np.zeros(STARTS, int)
    game.start(np.arange(STARTS), Setups(zeros, np.arange(STARTS), np.full((STARTS, game.spec.seats), NO_BOT), zeros))
    scenes = [game.state_of(slot)[0] for slot in range(STARTS)]
    return np.array([[*scene.ball_position, *scene.position[0]] for scene in scenes])


def main():
    for replay in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            out = str(Path(scratch, "starts.npz"))
            ((mode, count),) = sparring("tool", "rocket", "starts", replay, "--out", out)["states"].items()
            table = {"name": "rocket", "modes": [mode], "replays": {"mine": out}, "starts": {"kickoff": 0, "mine": 1}}
            frames = parsed_positions(replay)
            starts = started_positions(table)
            gaps = [np.nanmin(np.abs(frames - start).max(axis=(1, 2))) for start in starts]
            updates = subtr_actor.get_ndarray_with_info_from_replay_filepath(str(replay), fps=30)[1]
            gap = max(np.abs(positions_in(updates) - start).max(axis=(1, 2)).min() for start in starts)
            settings = {"game.modes": [mode], "game.replays.mine": out, "game.starts.mine": 100, "league.evaluation": 0}
            steps = sparring("train", "rocket", "--steps=30000", "--run", f"{scratch}/run", *set_flags(settings))[
                "steps"
            ]
            print(f"{replay.name}: {count} starts of {mode}, from which {steps:,} steps were trained")
            print(f"Off the parser's updates by {gap:.4f}, off its frames by {np.median(gaps):.0f} to {max(gaps):.0f}")


if __name__ == "__main__":
    main()
