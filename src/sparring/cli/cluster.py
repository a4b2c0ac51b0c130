"""Run workers on a Ray cluster until Ctrl-C. A worker that dies is restarted."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_worker_options(parser, "1")
    parser.add_argument("--workers", type=options.count, required=True, metavar="N", help="how many workers to run")
    text = "the Ray cluster's address (default: the cluster that this machine is in)"
    parser.add_argument("--address", default="auto", metavar="HEAD:PORT", help=text)


def run(arguments: Namespace) -> dict[str, list[str]]:
    from sparring.games.common.extras import require_extra

    require_extra("ray", "sparring cluster")

    from sparring.workers.cluster import run_cluster
    from sparring.workers.stopping import stop_on_signal

    with stop_on_signal() as stop:
        names = run_cluster(options.worker_options_of(arguments), arguments.workers, arguments.address, stop)
        return {"workers": names}


def describe(result: dict[str, list[str]]) -> str:
    return f"stopped {len(result['workers'])} workers"
