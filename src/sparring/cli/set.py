"""Change rewards, rates or opponents of a run while it trains."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options, text

if TYPE_CHECKING:
    from sparring.training.changing import Changed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("set", nargs="+", metavar="KEY=VALUE", help="as in ppo.learning_rate=1e-4")


def run(arguments: Namespace) -> "Changed":
    from sparring.training.changing import set_settings

    return set_settings(arguments.run, options.settings_of(arguments))


def describe(result: "Changed") -> str:
    if not result.changes:
        return f"{result.run} has these settings already"
    return f"{result.run} has {text.assignments(result.changes)} from step {result.steps:,}"
