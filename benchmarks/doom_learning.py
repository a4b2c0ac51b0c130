"""Trains `doom`, then plays it against `random` and `scripted`. A player who stands still is the control.

python -m benchmarks.doom_learning [--steps 1000000] [--seed 0] [--run DIR]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measuring import score_text, sparring
from sparring.config.loading import game_source, resolve_config
from sparring.models.agent import Agent


def write_still_player(path):
    """The first choice of every head presses nothing."""
    config, spec = resolve_config(game_source("doom"))
    agent = Agent(config.game, spec, config.policy)
    agent.initialise(0)
    heads = agent.policies["default"].heads
    for biases in heads.output.bias.data.split(heads.widths):
        biases[0] = 100
    path.write_bytes(agent.to_bytes())
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--matches", type=int, default=100)
    parser.add_argument("--run", type=Path, help="a folder to leave the run in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = (arguments.run or Path(scratch, "run")).absolute()
        trained = sparring("train", "doom", "--steps", arguments.steps, "--seed", arguments.seed, "--run", run)
        print("{steps:,} steps, {steps_per_s:,.0f} a second".format(**trained), flush=True)
        players = {"trained": run, "still": write_still_player(Path(scratch, "still.safetensors"))}
        for name, opponent in (("trained", "random"), ("trained", "scripted"), ("still", "random")):
            result = sparring("match", players[name], opponent, "--matches", arguments.matches)
            print(f"{name} against {opponent}: {score_text(result)}", flush=True)


if __name__ == "__main__":
    main()
