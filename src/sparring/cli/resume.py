"""Go on training from a run's last checkpoint."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options, text

describe = text.run_summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    options.add_limits(parser, "more ")
    options.add_set(parser, "ppo.epochs=2")
    options.add_redis(parser)
    options.add_profile(parser)


def run(arguments: Namespace) -> object:
    from sparring.training.runs import resume

    named = {name: getattr(arguments, name) for name in ("minutes", "steps", "redis", "profile", "allow_changed_code")}
    return options.until_interrupted(lambda: resume(arguments.run, settings=options.settings_of(arguments), **named))
