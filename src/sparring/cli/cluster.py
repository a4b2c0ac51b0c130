"""Run workers on a Ray cluster until Ctrl-C. A worker that dies is restarted."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_worker_options(parser, "1")
    parser.add_argument("--workers", type=options.count, required=True, metavar="N", help="how many workers to run")
    text = "the Ray cluster's address (default: the cluster that this machine is in)"
    parser.add_argument("--address", default="auto", metavar="HEAD:PORT", help=text)


def run(arguments: Namespace) -> dict[str, list[str]]:
    from sparring.api import run_cluster

    named = options.worker_options_of(arguments) | options.pick(arguments, "workers", "address")
    return {"workers": run_cluster(**named)}


def describe(result: dict[str, list[str]]) -> str:
    return f"stopped {len(result['workers'])} workers"
