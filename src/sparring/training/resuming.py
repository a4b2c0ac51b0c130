"""Works out how a run goes on: from which checkpoint, with which settings, and as which run."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from sparring.config.loading import WHERE_NOT_STORED, Table, apply_overrides, merge, resolve_resumed
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.files import write_atomically
from sparring.models.agent import Agent, Extras, trusts_all
from sparring.settings import parse_settings
from sparring.storage.checkpoints import checkpoints_of, newest_number, save_checkpoint
from sparring.storage.folder import RunFolder, player_file
from sparring.storage.identity import Identity, identify
from sparring.storage.location import Location
from sparring.storage.mirror import require_separate_mirror
from sparring.storage.newest import load_newest
from sparring.storage.stages import CHECKPOINT_VERSION, History, checkpoints_named
from sparring.training.imports import credit_teacher, new_imports
from sparring.training.launch import Launch, Options
from sparring.training.preflight import require_feasible
from sparring.training.starting import agent_for, teacher_command
from sparring.training.state import Limits, RunState, begin_stage

log = logging.getLogger(__name__)
LATEST = "latest"


def split_version(text: str) -> tuple[str, str]:
    """`RUN@stageN`, `RUN@checkpointN` or a checkpoint's own path, as the run and that version."""
    if os.path.isdir(text):
        return text, LATEST
    if file := re.fullmatch(r"(?:(.+)[/\\])?checkpoints[/\\](\d{1,18})\.safetensors", text):
        return file[1] or ".", f"checkpoint{file[2]}"
    run, _, version = text.rpartition("@")
    if run and (version == LATEST or CHECKPOINT_VERSION.fullmatch(version)):
        return run, version
    if run and os.path.isdir(run):
        raise SparringError(
            f"{text} is no checkpoint; give {run}@stageN or {run}@checkpointN, which `sparring status` lists, "
            "or start a new run from it with --init"
        )
    return text, LATEST


def resumption(
    folder: RunFolder, version: str, limits: Limits, settings: Mapping[str, Any], options: Options
) -> Launch:
    """Checks and loads all that the run needs to go on. It writes nothing."""
    stored = present = folder.read_config()
    label = str(folder.path)
    history = _history_of(folder, stored)
    earlier, saved, number = _checkpoint(folder, LATEST)
    state = RunState.model_validate(saved.notes.get("run", {}))
    next_number = newest_number(checkpoints_of(folder)) + 1
    before, go_back, newest = history.ended(state.steps, number), None, (state, number)
    if version != LATEST:
        earlier, saved, number = _checkpoint(folder, version)
    if earlier and number != newest[1]:
        # Seeds that were used stay used, and volunteers keep their credit.
        state = RunState.model_validate(saved.notes["run"] | state.model_dump(include={"sessions", "contributions"}))
        stored, stage = history.config_at(number, present, dict(settings)), history.stage_of(number)
        stored = apply_overrides(stored, state.changes_in(history.stages[stage - 1].first_checkpoint))
        history = before.followed_by(stored, state.steps, next_number, state.has_limit, present)
        checkpoint = earlier.to_bytes(Extras(saved.notes | {"run": state.model_dump()}, saved.arrays))
        go_back = partial(_go_back, folder, history, checkpoint, stored, stage, len(before.stages))

    table = apply_overrides(stored, settings)
    identity, kept = _identify(folder, state, stored, table)
    config, spec = resolve_resumed(stored, {**settings, **kept})
    require_feasible(config, spec, limits.steps)
    known_imports = stored.get("league", {}).get("imports", {})
    for name, player in known_imports.items():
        if config.league.imports[name] != player:
            raise SparringError(f"league.imports.{name} is in the league already; give the new player a new name")
    if earlier and earlier.game["name"] not in (config.game["name"], table["game"]["name"]):
        raise SparringError("game.name cannot change on resume; start a new run with --init")
    unmirrored = {"mirror": ""} if config.mirror else {}
    command = partial(teacher_command, str(folder.config), label, {**settings, **unmirrored})
    agent = agent_for(config, spec, earlier, label, command)
    agent.fingerprint = options.check.renew(label, earlier.fingerprint if earlier else None, config.game)

    resolved, has_finished = config.model_dump(mode="json"), history.stages[-1].has_limit and not state.has_limit
    if config.teacher.player != stored.get("teacher", {}).get("player", ""):
        state.schedules["teacher.weight"] = (None, 0)
    begin_stage(state, config, limits, set(_dotted_keys(settings)))
    if limits != Limits() or has_finished or table != stored or not history.has_settings(resolved):
        history = before.followed_by(resolved, state.steps, next_number, state.has_limit, present)
    imports = new_imports(config, folder, options.check, known_imports)
    credit_teacher(agent, config, imports, folder)
    files = {name: player_file(folder.league, name) for name in imports.keys() - known_imports}
    replaced = (name for name, file in files.items() if file.exists() and file.read_bytes() != imports[name].to_bytes())
    return Launch(
        folder,
        identity,
        config,
        history,
        agent,
        state,
        imports,
        options,
        saved=saved.arrays,
        is_trial=table != stored,
        replaced_imports=tuple(replaced),
        has_new_mirror=config.mirror != stored.get("mirror"),
        go_back=go_back,
    )


def stored_state(run: Path) -> RunState:
    """That of the newest checkpoint."""
    return RunState.model_validate(_checkpoint(RunFolder(run), LATEST)[1].notes.get("run", {}))


def _history_of(folder: RunFolder, stored: Table) -> History:
    """A run that stored no history is taken to have had one stage."""
    history = History.read(Location(str(folder.path)))
    if history.stages:
        return history
    with suppress(SparringError):  # so that a key with a default does not seem to have been changed later
        stored = parse_settings(Config, merge(WHERE_NOT_STORED, stored)).model_dump(mode="json")
    return history.followed_by(stored, 0, 1, True, stored)


def _checkpoint(folder: RunFolder, version: str) -> tuple[Agent | None, Extras, int]:
    names = checkpoints_named(Location(str(folder.path)), version)
    if names or folder.read_status():
        return load_newest(names, lambda name: (folder.checkpoints / name).read_bytes(), str(folder.path), trusts_all)
    log.warning("%s stopped before its first checkpoint, so it starts with fresh weights", folder.path)
    return None, Extras({}, {}), 0


def _identify(folder: RunFolder, state: RunState, stored: Table, table: Table) -> tuple[Identity, Table]:
    """The run's identity, and the settings that a copy must not share with its original."""
    mirror = table.get("mirror")
    require_separate_mirror(str(mirror or ""), folder)
    identity, original = identify(folder, state.run_id)
    state.run_id = identity.id
    if original is None or not mirror or mirror != stored.get("mirror"):
        return identity, {}
    log.warning(
        "%s is a copy of %s, which keeps its mirror; give the copy one of its own with --set mirror=URL",
        folder.path,
        original,
    )
    return identity, {"mirror": ""}


def _go_back(folder: RunFolder, history: History, checkpoint: bytes, table: Table, stage: int, last: int) -> None:
    """The metrics of the stages that are left behind go to a file of their own, since they are about to be cut."""
    history.write(folder)
    if folder.metrics.exists() and not folder.metrics_of_stage(last).exists():
        write_atomically(folder.metrics_of_stage(last), folder.metrics.read_bytes())
    save_checkpoint(folder, checkpoint, len(checkpoints_of(folder)) + 1)
    files = [path for number in range(stage, last + 1) if (path := folder.metrics_of_stage(number)).exists()]
    if files:  # the first of them holds the way to that checkpoint
        write_atomically(folder.metrics, files[0].read_bytes())
    folder.write_config(tomli_w.dumps(table).encode())


def _dotted_keys(table: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{prefix}{key}.")
