"""The speed and memory of this tree beside those of an earlier commit, with the same networks and settings.

    python -m benchmarks.against_commit [GAME...] [--commit 51d3629] [--rounds 5]

It needs an idle machine. The two take turns, and each figure is the median of the rounds. Both use float32. `rocket`
resumes a five-minute run of the earlier commit, so that the policy plays well and the league has grown.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measuring import ROOT, command, set_flags, watch

GAMES = ("rocket", "starcraft", "moba", "dota", "openspiel:connect_four")
# The released default network, where today's differs.
SETTINGS = {
    "openspiel:connect_four": {"policy.encoder": '""', "policy.layers": "[128,128]", "policy.separate_critic": "true"}
}


def run(source, *arguments):
    """Steps/s and megabytes of a command of the package in `source`."""
    usage = watch(["env", f"PYTHONPATH={source}", *command(*arguments, "--json")])
    return json.loads(usage.output)["steps_per_s"], usage.most_mb


def measure(source, game, minutes, trained):
    settings = {"precision": "float32", "device": "cpu"} | (SETTINGS.get(game, {}) if source == ROOT / "src" else {})
    with tempfile.TemporaryDirectory() as folder:
        start = ["train", game, "--run", folder]
        if game == "rocket":
            start = ["resume", shutil.copytree(trained, Path(folder, "run"))]
        return run(source, *start, "--minutes", minutes, *set_flags(settings))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("games", nargs="*", metavar="GAME", default=GAMES)
    parser.add_argument("--commit", default="51d3629")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=15, help="of each run")
    parser.add_argument("--trained", type=Path, help="the five-minute run; it is made if it is not there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", arguments.commit, "src"], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        sources, trained = (Path(folder, "src"), ROOT / "src"), (arguments.trained or Path(folder, "run")).absolute()
        if "rocket" in arguments.games and not trained.exists():
            run(sources[0], "train", "rocket", "--minutes", 5, "--run", trained, "--set=device=cpu")
        print(f"| Game | Steps/s at {arguments.commit} | Now | Times | MB then | MB now |\n{'|---' * 6}|")
        for game in arguments.games:
            for source in sources:  # so that Numba has compiled
                measure(source, game, 0.02, trained)
            rounds = [
                [figure for source in sources for figure in measure(source, game, arguments.seconds / 60, trained)]
                for _ in range(arguments.rounds)
            ]
            then, mb_then, now, mb_now = map(statistics.median, zip(*rounds, strict=True))
            ratios = sorted(figures[2] / figures[0] for figures in rounds)
            times = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(f"| `{game}` | {then:,.0f} | {now:,.0f} | {times} | {mb_then:,.0f} | {mb_now:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
