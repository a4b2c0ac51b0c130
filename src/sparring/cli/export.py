"""Write a trained player as an ONNX model, or as a bot for RLBot."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparring.cli import options
from sparring.core.errors import SparringError
from sparring.core.outputs import require_unused, write_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "player", metavar="PLAYER", help="a run folder or its URL, RUN@VERSION, RUN@best or a policy file"
    )
    parser.add_argument("--format", choices=("onnx", "rlbot"), required=True)
    parser.add_argument("--out", required=True, metavar="PATH", help="the ONNX file, or the bot's folder")
    options.add_force(parser)
    parser.add_argument("--policy", metavar="NAME", help="ONNX: only this one of several policies, such as team0")


def run(arguments: Namespace) -> dict[str, str]:
    from sparring.games.common.extras import require_extra

    require_extra("onnx", "sparring export")
    if arguments.policy is not None and arguments.format != "onnx":
        raise SparringError("--policy goes with --format onnx only")
    out = Path(arguments.out).expanduser()
    if arguments.format == "onnx" and out.is_dir():
        raise SparringError(f"--out is the folder {out}; name the file, such as {out / 'policy.onnx'}")
    if arguments.format == "onnx" and out.parent.exists():
        require_unused(out, force=arguments.force)

    from sparring.games.fingerprints.check import CodeCheck
    from sparring.players.loading import load_player

    player = load_player(arguments.player)
    agent = player.require_agent("an export")
    try:
        table = player.game()  # refuses code that a stranger's file names
    except SparringError:
        if arguments.format == "rlbot":  # the bot would carry it, while a model needs none
            raise
    else:
        check = CodeCheck(arguments.allow_changed_code)
        check.require_same(player.name, agent.fingerprint, table or {}, trusted=player.trusted)
    if arguments.format == "onnx":
        from sparring.export.onnx import onnx_bytes

        model = onnx_bytes(agent, arguments.policy)
        out.parent.mkdir(parents=True, exist_ok=True)
        write_output(out, model, force=arguments.force)
    else:
        from sparring.export.origin import run_id_of
        from sparring.games.rocket.rlbot import export_rlbot

        export_rlbot(agent, out, run_id=run_id_of(player.described or arguments.player), force=arguments.force)
    return {"player": player.name, "format": arguments.format, "out": str(out)}


def describe(result: dict[str, str]) -> str:
    return "wrote {player} to {out}".format(**result)
