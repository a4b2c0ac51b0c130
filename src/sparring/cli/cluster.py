"""Run workers on a Ray cluster until Ctrl-C. Any that dies is started again."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_worker_options(parser, "1")
    parser.add_argument("--workers", type=options.count, required=True, metavar="N", help="how many to place")
    parser.add_argument(
        "--address",
        default="auto",
        metavar="HEAD:PORT",
        help="of the Ray cluster (default: the one this machine is in)",
    )


def run(arguments: Namespace) -> dict[str, list[str]]:
    from sparring.games.common.extras import require_extra

    require_extra("ray", "sparring cluster")

    from sparring.workers.cluster import run_cluster
    from sparring.workers.stopping import stop_on_signal

    with stop_on_signal() as stop:
        return {
            "workers": run_cluster(options.worker_options_of(arguments), arguments.workers, arguments.address, stop)
        }


def describe(result: dict[str, list[str]]) -> str:
    return f"stopped {len(result['workers'])} workers"
