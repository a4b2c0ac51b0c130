"""Train a grid of settings over several seeds, and compare them.

The same command goes on with a sweep that was stopped, or adds values and seeds to it.
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options, text

if TYPE_CHECKING:
    from sparring.training.sweeps.report import SweepResult


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME", help=options.GAME_HELP)
    values = "a setting and its values, as in ppo.epochs=1,2,4; with several, every combination is trained"
    parser.add_argument("--over", required=True, nargs="+", action="extend", metavar="KEY=V1,V2", help=values)
    parser.add_argument("--run", required=True, metavar="DIR", help="the sweep's folder")
    parser.add_argument("--minutes", type=float, metavar="M", help="stop each run after M minutes")
    parser.add_argument("--steps", type=options.count, metavar="N", help="stop each run after N steps")
    parser.add_argument("--seeds", type=options.count, default=3, metavar="N", help="for each combination (default: 3)")
    parser.add_argument("--seed", type=options.count, default=0, metavar="S", help="the first seed (default: 0)")
    against = "the opponent to score against (default: scripted, or else random; with one team, the return is measured)"
    parser.add_argument("--against", metavar="PLAYER", help=against)
    parser.add_argument(
        "--matches", type=options.count, default=200, metavar="N", help="to measure a run (default: 200)"
    )
    parser.add_argument("--greedy", action="store_true", help=f"when measured, {options.GREEDY_HELP}")
    options.add_set(parser, "ppo.epochs=2")
    parser.add_argument("--jobs", type=options.count, metavar="N", help="runs at a time (default: one for each core)")
    ray = "run on a Ray cluster whose nodes share DIR and the working directory (default: this machine's cluster)"
    parser.add_argument("--ray", nargs="?", const="auto", metavar="HEAD:PORT", help=ray)


def run(arguments: Namespace) -> object:
    from sparring.config.loading import parse_lists
    from sparring.training.sweeps.sweep import sweep

    named = options.pick(
        arguments, "run", "minutes", "steps", "seeds", "seed", "against", "matches", "greedy", "jobs", "ray"
    )
    over, settings = parse_lists(arguments.over), options.settings_of(arguments)
    return options.until_interrupted(lambda: sweep(arguments.game, over=over, settings=settings, **named))


def describe(result: "SweepResult") -> str:
    from sparring.training.sweeps.folder import label_of, value_text

    keys, notes = list(result.trials[0].settings), []
    rows = [[*keys, f"score against {result.against}" if result.against else "return", "95% interval", "seeds", ""]]
    for trial in result.trials:
        figures = ["", ""] if trial.mean is None else [f"{trial.mean:.4g}", f"{trial.low:.4g} to {trial.high:.4g}"]
        verdict = {True: "within the noise", False: "worse", None: ""}[trial.within_noise]
        verdict = "best" if trial.settings == result.best else verdict
        rows.append([*map(value_text, trial.settings.values()), *figures, str(len(trial.seeds)), verdict])
        notes += [f"{label_of(trial.settings)} failed: {error}" for error in dict.fromkeys(trial.errors.values())]
    if result.unfinished:
        notes.append(f"{result.unfinished} runs are unfinished; the same command goes on with them.")
    return "\n".join(
        [text.table(rows, left=len(keys)), "", *notes, result.conclusion, f"Wrote {result.csv} and {result.plot}"]
    )
