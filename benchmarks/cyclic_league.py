"""Exploitability after equal steps of a cyclic game, with past opponents and without.

    python -m benchmarks.cyclic_league

Self-play circles, so where it stands at one moment is luck. Besides the final agent, each run's figure is the mean over
the snapshots of its second half.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

import sparring
from sparring.training.exploitability import exploitability

GAME = "openspiel:matrix_rps"
# Entropy and the pull to the mean weights are other remedies for circling. They are turned down, in both arms alike.
COMMON = {
    "single_process": True,
    "policy.layers": [32],
    "ppo.batch_steps": 1024,
    "ppo.minibatches": 1,
    "ppo.learning_rate": 0.004,
    "ppo.entropy": 0.01,
    "ppo.averaging": 0,
    "ppo.reference": "",
    "league.snapshot_every": 5,
    "league.evaluation": 0,
}
ARMS = {
    "latest only": {"league.latest": 1, "league.past": 0},
    "league": {"league.latest": 0.3, "league.past": 0.7},
}


def measure(player):
    return exploitability(str(player), game=None, settings={}, minutes=1, matches=1, seed=0, quiet=True).exploitability


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=600_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for arm, settings in ARMS.items():
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as run:
                sparring.train(GAME, run=run, steps=arguments.steps, seed=seed, settings=COMMON | settings, quiet=True)
                snapshots = sorted((Path(run) / "league").iterdir(), key=lambda path: int(path.stem[1:]))
                late = mean(map(measure, snapshots[len(snapshots) // 2 :]))
                print(f"{arm}, seed {seed}: final {measure(run):.2f}, second half {late:.2f}", flush=True)


if __name__ == "__main__":
    main()
