"""Exports a player as an ONNX file, or in a format that a plugin adds."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.core.files import Where, require_unused, write_output
from sparring.export import ONNX
from sparring.export.onnx import onnx_bytes, seat_prefixes
from sparring.games.common.extras import require_extra
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.plugin import ExportRequest
from sparring.games.registry import load_exporter
from sparring.models.agent import Agent
from sparring.players.loading import load_player
from sparring.storage.location import Location
from sparring.storage.newest import load_newest


@dataclass(frozen=True)
class Exported:
    player: str
    format: str
    out: str
    teachers: list[str]  # the players that it learned from, whose licences may bind it


def export_policy(
    player: Where,
    out: Where,
    *,
    format: str = ONNX,
    policy: str | None = None,
    name: str = "",
    author: str = "",
    greedy: bool = False,
    force: bool = False,
    allow_changed_code: bool = False,
) -> Exported:
    """Writes `player` to `out`. `policy` picks one of several policies for an ONNX file.

    `name`, `author` and `greedy` are for a format that makes a whole bot.
    """
    require_extra("onnx", "sparring export")
    player, out = os.fspath(player), Path(out).expanduser()
    exporter = None if format == ONNX else load_exporter(format)
    if exporter and policy is not None:
        raise SparringError("--policy goes with --format onnx only")
    if not exporter and (name or author or greedy):
        raise SparringError("--name, --author and --greedy go with a format that makes a bot, and not with onnx")
    if not exporter and out.is_dir():
        raise SparringError(f"--out is the folder {out}; name the file, such as {out / 'policy.onnx'}")
    if not exporter and out.parent.exists():
        require_unused(out, force=force)

    loaded = load_player(player)
    agent = loaded.require_agent("an export")
    table = None
    try:
        table = loaded.game()  # refuses code that only an untrusted file names
    except SparringError:
        if exporter:  # an exporter may import that code, while a plain ONNX file needs none
            raise
    else:
        CodeCheck(allow_changed_code).require_same(loaded.name, agent.fingerprint, table or {}, trusted=loaded.trusted)

    if exporter:
        request = request_for(agent, out, run_id=_run_id_of(loaded.described or player, agent), force=force)
        exporter(replace(request, name=name, author=author, greedy=greedy))
    else:
        model = onnx_bytes(agent, policy, table)
        out.parent.mkdir(parents=True, exist_ok=True)
        write_output(out, model, force=force)
    return Exported(loaded.name, format, str(out), list(agent.teachers))


def request_for(agent: Agent, out: Path, *, run_id: str | None = None, force: bool = False) -> ExportRequest:
    model, prefixes = onnx_bytes(agent), seat_prefixes(agent)
    return ExportRequest(model, agent.game, agent.spec, prefixes, run_id, out, force, agent.teachers)


def _run_id_of(player: str, agent: Agent) -> str | None:
    """None unless `player` is a run or one of its versions. A path is no id, since a new run may reuse it."""
    trusts = {agent.settings.encoder}.__contains__
    with suppress(SparringError):
        run = Location(player)
        if not run.is_file() and not run.is_file("config.toml"):
            run = Location(re.sub(r"@[\w-]+$", "", player))
        saved = load_newest(
            run.names_in("checkpoints"), lambda name: run.read(f"checkpoints/{name}"), run.label, trusts
        )[1]
        return saved.notes.get("run", {}).get("run_id")
    return None
