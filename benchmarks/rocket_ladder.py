"""Plays Rocket League players up Nexto's ladder. A rung is the least handicap at which one scores over 0.5.

python -m benchmarks.rocket_ladder nexto-model.pt PLAYER... [--handicaps 0.4 0.3 0.2 0.1 0] [--matches 400]
"""

import argparse
import tempfile
from pathlib import Path

import tomli_w

import sparring
from benchmarks.measuring import score_text
from sparring.players.loading import load_player


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nexto", help="your own copy of nexto-model.pt")
    parser.add_argument("players", nargs="+", metavar="PLAYER")
    parser.add_argument("--handicaps", type=float, nargs="+", default=[0.4, 0.3, 0.2, 0.1, 0])
    parser.add_argument("--matches", type=int, default=400)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, opponent = Path(folder, "nexto.safetensors"), Path(folder, "nexto.toml")
        model.write_bytes(load_player(arguments.nexto).model.to_bytes())  # converting it is slow, so do it once
        for player in arguments.players:
            rung = "none"
            for handicap in sorted(arguments.handicaps, reverse=True):
                opponent.write_text(tomli_w.dumps({"player": model.name, "handicap": handicap}))
                result = sparring.match(player, opponent, game="rocket", matches=arguments.matches)
                print(f"{player} against Nexto at {handicap:g}: {score_text(vars(result))}", flush=True)
                rung = handicap if result.score > 0.5 else rung
            print(f"{player} is on rung {rung}")


if __name__ == "__main__":
    main()
