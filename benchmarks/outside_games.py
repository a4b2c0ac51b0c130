"""The default learner beside plain PPO with Adam, on outside games, after equal time in a single process.

pip install --no-deps box2d minatar slimevolleygym
python -m benchmarks.outside_games [NAME...] [--seeds 0 1 2] [--jobs 2]
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import set_flags, sparring

PLAIN = {"ppo.optimiser": "adam", "ppo.entropy_limit": 1}
PLAIN_HIDDEN = PLAIN | {
    "ppo.learning_rate": "[1e-3,2e-5]",
    "ppo.entropy": "[0.15,0.07,0.04]",
    "ppo.log_barrier": 0,
    "ppo.averaging": 0.3,
}


def returns(default, plain):
    texts = (
        "{mean_return:.1f} ({low:.1f} to {high:.1f})".format(**sparring("evaluate", run)) for run in (default, plain)
    )
    return "Return", *texts


def exploitability(default, plain):
    return "Exploitability", *(f"{sparring('exploitability', run)['exploitability']:.3f}" for run in (default, plain))


def score(first, second, matches):
    return "{score:.2f} ({low:.2f} to {high:.2f})".format(**sparring("match", first, second, "--matches", matches))


def head_to_head(default, plain):
    return "Score against the other", score(default, plain, 1000), ""


def against_baseline(default, plain):
    return "Score against its baseline", *(score(run, "scripted", 100) for run in (default, plain))


# The game, its seconds, its measure, and the settings of plain PPO. The defaults were not tuned on the last four.
GAMES = {
    "connect_four": ("openspiel:connect_four", 45, head_to_head, PLAIN),
    "markov_soccer": ("openspiel:markov_soccer", 20, head_to_head, PLAIN_HIDDEN),
    "leduc_poker": ("openspiel:leduc_poker", 60, exploitability, PLAIN_HIDDEN),
    "SlimeVolley": ("benchmarks.outside_envs:SlimeVolley", 75, against_baseline, PLAIN),
    "Breakout": ("benchmarks.outside_envs:Breakout", 45, returns, PLAIN),
    "LunarLander": ("gymnasium:LunarLander-v3", 30, returns, PLAIN),
    "Pendulum": ("gymnasium:Pendulum-v1", 15, returns, PLAIN),
    "simple_spread": ("pettingzoo:mpe2.simple_spread_v4:parallel_env", 45, returns, PLAIN),
    "breakthrough": ("openspiel:breakthrough(rows=6,columns=6)", 45, head_to_head, PLAIN),
    "liars_dice": ("openspiel:liars_dice", 30, exploitability, PLAIN_HIDDEN),
    "BipedalWalker": ("gymnasium:BipedalWalker-v3", 45, returns, PLAIN),
}


def compare(name, seed):
    game, seconds, measure, plain = GAMES[name]
    common = {"single_process": "true", "seed": seed, "league.evaluation": 0, "league.validation": "[]"}
    with tempfile.TemporaryDirectory() as folder:
        runs = {Path(folder, "default"): common, Path(folder, "plain"): common | plain}
        for run, settings in runs.items():
            sparring("train", game, "--minutes", seconds / 60, "--run", run, *set_flags(settings))
        return f"| `{name}` | {seconds} | {' | '.join(measure(*runs))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(GAMES), help=f"any of {', '.join(GAMES)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--jobs", type=int, default=1, help="at most one for each idle core")
    arguments = parser.parse_args()
    print(f"| Game | Seconds | Measure | Defaults | Plain PPO |\n{'|---' * 5}|")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for row in [pool.submit(compare, name, seed) for name in arguments.names for seed in arguments.seeds]:
            print(row.result(), flush=True)


if __name__ == "__main__":
    main()
