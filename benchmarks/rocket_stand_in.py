"""Trains `rocket` from one worker on the stand-in for RLBot's server, and then plays it in the simulator.

python -m benchmarks.rocket_stand_in [--steps 40000]

The worker makes some hundred steps a second, so the task is a beginner's: reaching the ball. It needs `redis-server`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measuring import command, score_text, set_flags, sparring
from sparring.games.rocket.rlbot.stand_in import serving
from sparring.games.rocket.settings import GameSettings
from tests.servers import RedisServer

SETTINGS = {
    **{"actors": 0, "league.evaluation": 0, "league.past": 0, "policy.layers": [64], "game.actions": "ground"},
    **{"game.observation": "relative", "game.zero_sum": 0, "game.no_touch_s": 4, "rewards.speed_to_ball": 1},
    **{"ppo.batch_steps": 512, "ppo.minibatches": 2, "ppo.learning_rate": [2e-3, 3e-4], "ppo.gamma": 0.95},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=40_000)
    steps = parser.parse_args().steps
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer(Path(scratch)) as redis,
        serving(GameSettings(lockstep=True), "127.0.0.1", 0) as (address,),
    ):
        run = f"{scratch}/run"
        flags = "--cache", f"{scratch}/cache", f"--set=game.servers={address}"
        worker = subprocess.Popen(command("worker", redis.url(), *flags))
        try:
            status = sparring(
                "train", "rocket", "--steps", steps, "--redis", redis.url(), "--run", run, *set_flags(SETTINGS)
            )
        finally:
            worker.terminate()
            worker.wait()
        print(f"{status['steps']:,} steps at {status['steps_per_s']:,.0f} a second")
        for player in (f"{run}@0", run):
            result = sparring("match", player, "random", "--matches", 200)
            touches = "{difference:+.1f} ({low:+.1f} to {high:+.1f}) touches a match".format(
                **result["stats"]["touches"]
            )
            print(f"{Path(player).name} against random: {score_text(result)}, with {touches}")


if __name__ == "__main__":
    main()
