"""Continue training from a run's last checkpoint."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options, text

RUN_HELP = "the run's folder, or RUN@stageN or RUN@checkpointN to go back to that point and its settings"
INTO_HELP = (
    "first copy RUN, which may be a mirror's URL, to this new folder; RUN can run code, so copy only one you trust"
)

describe = text.run_summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=RUN_HELP)
    parser.add_argument("--run", dest="into", metavar="DIR", help=INTO_HELP)
    options.add_limits(parser, "more ")
    options.add_set(parser, "ppo.epochs=2")
    options.add_redis(parser)
    options.add_profile(parser)


def run(arguments: Namespace) -> object:
    from sparring.training.runs import resume

    named = options.pick(arguments, "into", "minutes", "steps", "redis", "profile", "allow_changed_code")
    return options.until_interrupted(lambda: resume(arguments.run, settings=options.settings_of(arguments), **named))
