"""Measures what students learn from teachers, with no settings but those named.

python -m benchmarks.teachers [NAME...] [--nexto nexto-model.pt] [--speed STEPS_PER_S] [--keep DIR] [--bot RUN]

Minutes and `--speed` are as in `benchmarks.learning`. `--bot` is a ten-minute run of `rocket`, or one is trained.
"""

import argparse
import tempfile
import time
from functools import cached_property, partial
from pathlib import Path
from statistics import median

from benchmarks.learning import MATCHES, REFERENCE_SPEED
from benchmarks.measuring import score_text, set_flags, sparring
from sparring.evaluation.seating import choose_game, load_players, open_runner
from sparring.rollout.series import play_series


class Runs:
    def __init__(self, arguments, folder):
        self.nexto, self._bot, self._folder = arguments.nexto, arguments.bot, folder
        self._stretch = REFERENCE_SPEED / arguments.speed

    def limit(self, minutes):
        return f"--minutes={minutes * self._stretch}"

    def train(self, name, game, *flags):
        sparring("train", game, *flags, "--run", self._folder / name)
        return self._folder / name

    @cached_property
    def bot(self):
        return self._bot or self.train("bot", "rocket", self.limit(10))


def report(player, opponent, *flags):
    steps, result = (
        sparring("status", player)["steps"],
        sparring("match", player, opponent, "--matches", MATCHES, *flags),
    )
    print(f"{player.name}, {steps:,} steps, against {Path(opponent).name}: {score_text(result)}", flush=True)


def nexto(runs):
    """The teacher's weight begins to fade at 70% of the time."""
    report(run := runs.train("student", "rocket", "--teacher", runs.nexto, runs.limit(60)), runs.nexto)
    curve(run, runs.nexto)
    decision_cost(run, runs.nexto)


def curve(run, opponent):
    newest = max(int(path.stem[1:]) for path in (run / "league").glob("v*"))
    for share in (0.1, 0.3, 0.65):
        version = f"{run}@v{round(share * newest)}"
        result = sparring("match", version, opponent, "--matches", MATCHES)
        print(f"  after {share:.0%} of its steps: {score_text(result)}", flush=True)


def decision_cost(*names):
    """The time of each player's network in their own matches, 64 at once on one core."""
    players = load_players(names, "rocket", None)
    with open_runner(players, choose_game(players, "rocket", None), 64, 0, None, False) as (runner, seated, mode):
        calls = [[], []]

        def timed(decide, own, lanes, *inputs):
            began, actions = time.perf_counter(), decide(lanes, *inputs)
            own.append((len(lanes), time.perf_counter() - began))
            return actions

        for player, own in zip(seated, calls, strict=True):
            for controller in {*player.controllers.values()}:
                controller.decide = partial(timed, controller.decide, own)
        play_series(runner, *seated, mode, 128, on_restart=lambda: None)
    ours, theirs = (1e6 * median(seconds / rows for rows, seconds in own if rows > 56) for own in calls)
    print(f"  a decision takes {ours:.1f} microseconds, and Nexto's {theirs:.1f}: {ours / theirs:.2f} times")


def growing(runs):
    shape = set_flags({"game.observation": "sorted", "policy.layers": [256, 256, 256]})
    report(run := runs.train("grown", "rocket", "--teacher", runs.bot, *shape, runs.limit(3)), runs.bot)
    sparring("resume", run, runs.limit(10))
    report(run, runs.bot)


def teams(runs):
    student = runs.train("taught-teams", "rocket-teams", "--teacher", runs.bot, runs.limit(10))
    report(student, runs.train("teams", "rocket-teams", runs.limit(10)), "--mode=2v2")


def starcraft(runs):
    for steps in (250_000, 1_000_000):
        for seed in range(3):
            flags = f"--steps={steps}", f"--seed={seed}"
            for name, more in (("alone", ()), ("taught", ("--teacher=focus_fire",))):
                report(runs.train(f"{name}-{steps}-{seed}", "starcraft-5m", *flags, *more), "focus_fire")


TASKS = {task.__name__: task for task in (nexto, growing, teams, starcraft)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--nexto", type=Path, default="nexto-model.pt", help="your own copy")
    parser.add_argument("--bot", type=Path)
    parser.add_argument("--speed", type=float, default=REFERENCE_SPEED)
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(arguments, (arguments.keep or Path(scratch)).absolute())
        for name in arguments.names or TASKS:
            TASKS[name](runs)


if __name__ == "__main__":
    main()
