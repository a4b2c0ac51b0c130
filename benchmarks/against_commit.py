"""This tree beside an earlier commit, both with its networks and settings: speed and memory, or skill at equal steps.

    python -m benchmarks.against_commit [GAME...] [--commit 51d3629] [--rounds 5] [--skill]

Speed needs an idle machine. The two take turns in float32, and each figure is the median of the rounds. `rocket`
resumes a five-minute run of the earlier commit, so that the policy plays well and the league has grown. With `--skill`,
each round is a seed in a single process, whose last version plays 400 matches.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import ROOT, command, set_flags, sparring, watch
from sparring.config.loading import WHERE_NOT_STORED, dotted
from sparring.workers.actor_count import usable_cores

# The steps and the opponent for `--skill`.
GAMES = {
    "rocket": (2_000_000, "scripted"),
    "starcraft": (1_000_000, "focus_fire"),
    "moba": (1_500_000, "scripted"),
    "dota": (1_000_000, "scripted"),
    "openspiel:connect_four": (1_000_000, "random"),
}


def run(source, *arguments):
    """Steps/s and megabytes of a command of the package in `source`."""
    usage = watch(["env", f"PYTHONPATH={source}", *command(*arguments, "--json")])
    return json.loads(usage.output)["steps_per_s"], usage.most_mb


def flags_for(source):
    added = {key: json.dumps(value) for key, value in dotted(WHERE_NOT_STORED)} if source == ROOT / "src" else {}
    return set_flags({"precision": "float32", "device": "cpu"} | added)


def config_of(source, game, folder):
    """The settings that the package in `source` gives the game, as a file."""
    run(source, "train", game, "--run", folder, "--steps", 1, "--set=device=cpu")
    return folder / "config.toml"


def speed(source, start, minutes):
    """`start` is a config, or a run to resume."""
    with tempfile.TemporaryDirectory() as folder:
        own = Path(folder, "run")
        begin = ["resume", shutil.copytree(start, own)] if start.is_dir() else ["train", start, "--run", own]
        return run(source, *begin, "--minutes", minutes, *flags_for(source))


def skill(source, config, seed, steps, opponent):
    with tempfile.TemporaryDirectory() as folder:
        flags = set_flags({"single_process": "true", "seed": seed}) + flags_for(source)
        run(source, "train", config, "--run", folder, "--steps", steps, *flags)
        return sparring("match", folder, opponent, "--matches", 400)["score"]


def compare_speeds(sources, configs, arguments, trained):
    if "rocket" in arguments.games and not trained.exists():
        run(sources[0], "train", "rocket", "--minutes", 5, "--run", trained, "--set=device=cpu")
    print(f"| Game | Steps/s at {arguments.commit} | Now | Times | MB then | MB now |\n{'|---' * 6}|")
    for game, config in configs.items():
        start = trained if game == "rocket" else config
        for source in sources:  # so that Numba has compiled
            speed(source, start, 0.02)
        rounds = [
            [figure for source in sources for figure in speed(source, start, arguments.seconds / 60)]
            for _ in range(arguments.rounds)
        ]
        then, mb_then, now, mb_now = map(statistics.median, zip(*rounds, strict=True))
        ratios = sorted(figures[2] / figures[0] for figures in rounds)
        times = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"| `{game}` | {then:,.0f} | {now:,.0f} | {times} | {mb_then:,.0f} | {mb_now:,.0f} |", flush=True)


def compare_skills(sources, configs, arguments):
    print(f"| Game | Steps | Against | Scores at {arguments.commit} | Now |\n{'|---' * 5}|")
    with ThreadPoolExecutor(usable_cores()) as pool:
        seeds = range(arguments.rounds)
        jobs = {
            game: [[pool.submit(skill, own, config, seed, *GAMES[game]) for seed in seeds] for own in sources]
            for game, config in configs.items()
        }
        for game, sides in jobs.items():
            scores = " | ".join(", ".join(f"{job.result():.2f}" for job in side) for side in sides)
            print(f"| `{game}` | {GAMES[game][0]:,} | `{GAMES[game][1]}` | {scores} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("games", nargs="*", metavar="GAME", default=list(GAMES))
    parser.add_argument("--commit", default="51d3629")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=15, help="of each run")
    parser.add_argument("--trained", type=Path, help="the five-minute run; it is made if it is not there")
    parser.add_argument("--skill", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", arguments.commit, "src"], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        sources = Path(folder, "src"), ROOT / "src"
        configs = {game: config_of(sources[0], game, Path(folder, str(n))) for n, game in enumerate(arguments.games)}
        if arguments.skill:
            compare_skills(sources, configs, arguments)
        else:
            compare_speeds(sources, configs, arguments, (arguments.trained or Path(folder, "run")).absolute())


if __name__ == "__main__":
    main()
