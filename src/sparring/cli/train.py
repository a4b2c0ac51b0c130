"""Train an agent by self-play."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options, text

describe = text.run_summary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME", help=options.GAME_HELP)
    parser.add_argument("--run", metavar="DIR", help="a new folder for the run (default: one under runs/)")
    options.add_limits(parser)
    parser.add_argument("--seed", type=options.count, metavar="S", help="the random seed (default: 0)")
    options.add_set(parser, "ppo.epochs=2")
    parser.add_argument("--init", metavar="PLAYER", help="start from this player's network and weights")
    parser.add_argument("--teacher", metavar="PLAYER", help="first learn from this player, whatever its network")
    options.add_redis(parser)
    options.add_profile(parser)


def run(arguments: Namespace) -> object:
    from sparring.training.runs import train

    named = options.pick(arguments, "run", "minutes", "steps", "seed", "init", "teacher")
    named |= options.pick(arguments, "redis", "profile", "allow_changed_code")
    return options.until_interrupted(lambda: train(arguments.game, settings=options.settings_of(arguments), **named))
