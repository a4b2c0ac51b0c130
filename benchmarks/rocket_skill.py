"""Minutes until a score of 0.85 against `random` in Rocket League 1v1: the `rocket` preset, and rlgym-learn.

    python -m benchmarks.rocket_skill [sparring] [rlgym-learn] [--folder DIR]

Each side trains alone and saves weights as it goes; they are scored afterwards. The clock starts with the process.
A side's curve is kept in the folder, so one side can be run again without the other. So are the rewards, starts and
time-outs. Schedules stretch over each side's own minutes.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import ROOT, command, metrics, rlgym_learn_python, score_text, set_flags, sparring, watch
from sparring.config.loading import game_source
from sparring.games.rocket.rewards import TERMS
from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.starts.mix import StartMix
from sparring.games.rocket.state import Car, Events, Scene, Transition

OURS, PEER = "sparring", "rlgym-learn"
PEER_SCRIPT = ROOT / "benchmarks" / "rocket_skill_peer.py"
SKILL = 0.85
CURVE_POINTS = 5
PRECISION = 0.05  # of the time, at which the search for the crossing stops
CHECKPOINT_EVERY_S = 3
STARTS = 50_000
# What both sides train on. It has only such rewards and starts as the peer's script can give.
TASK = {
    "starts": {"kickoff": 0.25, "random": 0.25, "near_ball": 0.5},
    "no_touch_s": 8,
    "time_limit_s": 20,
    "rewards": {
        "goal": 3,
        "touch": 0,
        "touch_to_goal": 3,
        "speed_to_ball": [0.03, 0.015, 0.01],
        "face_ball": [0.005, 0],
        "behind_ball": 0.015,
        "ball_to_goal": 0.1,
        "in_air": -0.02,
    },
}


def shared_task(folder):
    file = folder / "task.json"
    if not file.exists():
        file.write_text(json.dumps(TASK, indent=1))
    return json.loads(file.read_text())


def train_ours(run, task, minutes, seed):
    """Returns the usage of the machine, the steps made, and each checkpoint's file with its time."""
    preset = game_source("rocket")
    settings = {"checkpoint_every_s": CHECKPOINT_EVERY_S, "keep_checkpoints": 10**6, "game.zero_sum": 0}
    settings |= {f"game.{key}": task[key] for key in ("no_touch_s", "time_limit_s")}
    settings |= {f"game.starts.{name}": 0 for name in preset["game"]["starts"]}
    settings |= {f"game.starts.{name}": weight for name, weight in task["starts"].items()}
    settings |= {f"rewards.{name}": task["rewards"].get(name, 0) for name in preset["rewards"] | task["rewards"]}
    began = time.time()
    usage = watch(command("train", "rocket", "--minutes", minutes, "--seed", seed, "--run", run, *set_flags(settings)))
    files = sorted((run / "checkpoints").glob("*.safetensors"))
    return usage, metrics(run)[-1]["steps"], [(file, file.stat().st_mtime - began) for file in files]


def train_peer(run, task, minutes):
    python = rlgym_learn_python()
    run.mkdir()
    scene = StartMix(GameSettings(starts=task["starts"])).draw(np.arange(STARTS), np.zeros(STARTS, bool), 2)
    names = ("ball", "position", "forward", "up", "velocity", "spin", "boost", "on_ground")
    np.savez(run / "starts.npz", **{name: getattr(scene, name) for name in names})

    def launch(verb):
        began = time.time()
        (run / "task.json").write_text(json.dumps(task | {"began": began, "seconds": 60 * minutes}))
        return began, watch([python, PEER_SCRIPT, verb, run])

    launch("sample")
    require_same_rewards(json.loads((run / "sample.json").read_text()), task)
    began, usage = launch("train")
    files = sorted((run / "checkpoints").glob("*/actor.pt"))
    return usage, int(files[-1].parent.name), [(file, file.stat().st_mtime - began) for file in files]


def require_same_rewards(steps, task):
    def column(name):
        return np.array([step[name] for step in steps], np.float32)

    if lacking := {name for name, weight in task["rewards"].items() if np.any(weight)} - set(steps[0]["weights"]):
        sys.exit(f"{PEER_SCRIPT.name} lacks the reward terms {', '.join(sorted(lacking))}; add them")
    before, after = Scene.zeros(len(steps), 2), Scene.zeros(len(steps), 2)
    before.ball_velocity[:], after.cars[..., Car.RESPAWN_S] = column("ball_velocity_before"), column("respawn_s")
    for name in ("ball_position", "ball_velocity", "position", "velocity", "forward", "on_ground"):
        getattr(after, name)[:] = column(name)
    touches = column("touches")
    transition = Transition(before, after, Events(touches, *np.zeros((3, *touches.shape))), 8 / 120)
    ours = sum(
        TERMS[name](transition) * np.array([[step["weights"][name]] for step in steps]) for name in steps[0]["weights"]
    )
    np.testing.assert_allclose(column("rewards"), ours, atol=1e-5)
    goals, touched = np.count_nonzero(after.goal), np.count_nonzero(touches)
    print(
        f"the peer's rewards equal ours in {len(steps):,} steps, with {touched} touches and {goals} goals", flush=True
    )


def curve_of(checkpoints, matches):
    """Scores evenly spaced checkpoints, and then halves the gap before the first that is good enough."""
    seconds, scores = np.array([second for _, second in checkpoints]), {}

    def passes(index):
        if index not in scores:
            scores[index] = sparring("match", checkpoints[index][0], "random", "--matches", matches)
            print(f"{seconds[index] / 60:6.2f} min: {score_text(scores[index])}", flush=True)
        return scores[index]["score"] >= SKILL

    marks = [int(np.abs(seconds - seconds[-1] * n / CURVE_POINTS).argmin()) for n in range(1, CURVE_POINTS + 1)]
    if good := [index for index in marks if passes(index)]:
        high = good[0]
        low = max((index for index in marks if index < high), default=0)
        while high - low > 1 and seconds[high] - seconds[low] > PRECISION * seconds[high]:
            middle = (low + high) // 2
            low, high = (low, middle) if passes(middle) else (middle, high)
    return [{"minutes": seconds[index] / 60, **scores[index]} for index in sorted(scores)]


def report(folder):
    times = {}
    for side in (PEER, OURS):
        if not (file := folder / f"{side}.json").exists():
            continue
        result = json.loads(file.read_text())
        curve = result["curve"]
        print(f"\n{side}: {result['steps']:,} steps; {result['cpu']}")
        for point in curve:
            print(f"{point['minutes']:6.2f} min: {score_text(point)}")
        reached = [point["minutes"] for point in curve if point["score"] >= SKILL]
        times[side] = (reached[0], True) if reached else (curve[-1]["minutes"], False)
        print(f"{SKILL} {'at' if reached else 'not reached in'} {times[side][0]:.2f} minutes")
    if len(times) == 2 and times[OURS][1]:
        bound = "" if times[PEER][1] else "less than "
        print(f"\nsparring takes {bound}{times[OURS][0] / times[PEER][0]:.3f} of the peer's time")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sides", nargs="*", metavar="SIDE", help="both, if none is given")
    parser.add_argument("--folder", type=Path, default=Path("runs/rocket-skill"))
    parser.add_argument("--minutes", type=float, default=3, help="how long sparring trains")
    parser.add_argument("--peer-minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0, help="sparring's")
    parser.add_argument("--matches", type=int, default=400, help="for each score")
    parser.add_argument("--only", choices=("train", "score", "report"), help="scoring needs no idle machine")
    arguments = parser.parse_args()
    if set(arguments.sides) - {OURS, PEER}:
        parser.error(f"a side is {OURS} or {PEER}")
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    task = shared_task(folder)
    for side in arguments.sides or (PEER, OURS):
        run, kept = folder / side, folder / f"{side}.json"
        if arguments.only in (None, "train"):
            shutil.rmtree(run, ignore_errors=True)
            kept.unlink(missing_ok=True)
            usage, steps, checkpoints = (
                train_peer(run, task, arguments.peer_minutes)
                if side == PEER
                else train_ours(run, task, arguments.minutes, arguments.seed)
            )
            trained = {"steps": steps, "cpu": str(usage), "checkpoints": checkpoints}
            (run / "trained.json").write_text(json.dumps(trained, default=str))
            print(f"{side}: {steps:,} steps; {usage}", flush=True)
        if arguments.only in (None, "score"):
            if not (run / "trained.json").exists():
                parser.error(f"{side} has not trained in {folder}")
            trained = json.loads((run / "trained.json").read_text())
            curve = curve_of(trained.pop("checkpoints"), arguments.matches)
            kept.write_text(json.dumps(trained | {"curve": curve}, indent=1))
    report(folder)


if __name__ == "__main__":
    main()
