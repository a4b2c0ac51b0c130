"""Fit a policy to the actions in recordings. The policy can then play, or start a run with --init."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.cli import options

if TYPE_CHECKING:
    from sparring.training.imitation import Cloned


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="RECORDING")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the policy file to write")
    options.add_force(parser)
    parser.add_argument("--game", help="the preset or TOML file whose network to use (default: the game's own preset)")
    parser.add_argument("--epochs", type=options.count, default=20, metavar="N", help="default: %(default)s")
    options.add_seed(parser)
    options.add_set(parser, "policy.layers=[256,256]")


def run(arguments: Namespace) -> "Cloned":
    from sparring.training.imitation import clone

    named = options.pick(arguments, "files", "out", "game", "epochs", "seed", "force")
    return clone(settings=options.settings_of(arguments), **named)


def describe(result: "Cloned") -> str:
    lines = [f"Wrote {result.out}"]
    for key, fit in result.policies.items():
        tested = "" if fit.agreement is None else f"; it agrees with {fit.agreement:.1%} of the held-out steps"
        lines.append(f"{key}: {fit.steps:,} steps{tested}")
    return "\n".join(lines)
