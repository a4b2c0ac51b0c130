"""Starting and resuming runs. All that can be wrong with the request is found before anything is written."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.files import Where, write_atomically
from sparring.core.spec import GameSpec
from sparring.games.extras import require_extra
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.recordings import Recording
from sparring.games.registry import trained_table
from sparring.league.players import Player, load_player
from sparring.league.repair import mend_league
from sparring.learning.peers import joined
from sparring.policy.agent import Agent, Extras
from sparring.policy.architecture import PolicySettings
from sparring.policy.arithmetic import choose_device
from sparring.run.checkpoints import load_newest, newest_first
from sparring.run.config import Config
from sparring.run.folder import RunFolder, player_file
from sparring.run.loading import Table, apply_overrides, game_source, merge, own_words, resolve_config
from sparring.run.storage import Mirror
from sparring.run.urls import without_secrets
from sparring.training.demonstrations import demonstrations_for
from sparring.training.display import Display
from sparring.training.imports import new_imports
from sparring.training.launch import Launch
from sparring.training.logs import LogFile, logging_to
from sparring.training.state import Limits, RunState, begin_stage
from sparring.training.status import RunStatus, status
from sparring.training.stopping import stop_on_signal
from sparring.training.trainer import Trainer

log = logging.getLogger(__name__)


def train(
    game: Where,
    *,
    run: Where | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    init: Where | None = None,
    redis: str | None = None,
    quiet: bool = False,
    profile: bool = False,
    allow_changed_code: bool = False,
) -> RunStatus:
    """Train by self-play in a new folder. `settings` has dotted keys, as `--set` does.

    After Ctrl-C it saves, and then raises `KeyboardInterrupt` with the run's status as its argument.
    """
    with joined() as leader:
        limits, table = Limits(minutes, steps), game_source(os.fspath(game))
        folder = RunFolder.unused(None if run is None else os.fspath(run), os.fspath(game))
        overrides = {**(settings or {}), **({} if seed is None else {"seed": seed})}
        player = Player("")
        if init is not None:
            player, table = _starting_point(os.fspath(init), os.fspath(game), overrides)
        earlier, check = player.agent, CodeCheck(allow_changed_code)
        config, spec = resolve_config(apply_overrides(table, overrides))
        agent, state = _agent_for(config, spec, earlier, without_secrets(os.fspath(init or ""))), RunState()
        fingerprint = earlier.fingerprint if earlier else None
        agent.fingerprint = check.renew(player.name, fingerprint, config.game, trusted=player.trusted)
        begin_stage(state, config, limits)
        _check_means(config, redis, state)
        imports = new_imports(config, folder, check)
        mirror = Mirror(config.mirror, folder, must_be_unused=True) if config.mirror else None
        with folder.locked():
            folder.require_unused()  # again, now that no other trainer can slip in
            launch = Launch(folder, config, agent, state, {}, imports, bool(earlier), mirror, redis, leader, profile)
            interrupted = _run(launch, quiet, check)
    return _final_status(folder, interrupted)


def resume(
    run: Where,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    redis: str | None = None,
    quiet: bool = False,
    profile: bool = False,
    allow_changed_code: bool = False,
) -> RunStatus:
    """Go on from a run's last checkpoint. The limits are additional; without any, it finishes the stored ones.

    `settings` are stored with the run. Ctrl-C is as for `train`.
    """
    with joined() as leader, (folder := RunFolder.existing(os.fspath(run))).locked():
        limits, stored = Limits(minutes, steps), folder.read_config()
        table = apply_overrides(stored, settings or {})
        config, spec = resolve_config(table | {"game": trained_table(table["game"])})
        for name, player in stored.get("league", {}).get("imports", {}).items():
            if config.league.imports[name] != player:
                raise SparringError(f"league.imports.{name} is in the league already; give the new player a new name")
        earlier, saved = _last_checkpoint(folder)
        if earlier and earlier.game["name"] not in (config.game["name"], table["game"]["name"]):
            raise SparringError("game.name cannot change on resume; start a new run with --init")
        agent = _agent_for(config, spec, earlier, str(folder.path))
        check = CodeCheck(allow_changed_code)
        agent.fingerprint = check.renew(str(folder.path), earlier.fingerprint if earlier else None, config.game)
        state = RunState.model_validate(saved.notes.get("run", {}))
        begin_stage(state, config, limits, set(_dotted_keys(settings or {})))
        _check_means(config, redis, state)
        imports = new_imports(config, folder, check)
        moved = config.mirror != stored.get("mirror")
        mirror = Mirror(config.mirror, folder, must_be_unused=moved) if config.mirror else None
        launch = Launch(folder, config, agent, state, saved.arrays, imports, False, mirror, redis, leader, profile)
        interrupted = _run(launch, quiet, check)
    return _final_status(folder, interrupted)


def _final_status(folder: RunFolder, interrupted: bool) -> RunStatus:
    if interrupted:  # or a loop over seeds would take the run for whole, and start the next
        raise KeyboardInterrupt(status(folder.path))
    return status(folder.path)


def _dotted_keys(table: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{prefix}{key}.")


def _run(launch: Launch, quiet: bool, check: CodeCheck) -> bool:
    """Whether it was interrupted."""
    folder = launch.folder
    if launch.leader and launch.config.algorithm == "dqn":
        raise SparringError("dqn learns in one process; start it without torchrun")
    recordings = {name: Recording.read(Path(name)) for name in launch.config.imitation.files}
    demonstrations = demonstrations_for(launch.agent, recordings)
    for name, recording in recordings.items():
        check.require_same(name, recording.fingerprint, launch.config.game, trusted=False)
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal(heeded=2))
        folder.prepare(launch.config)
        for name, imported in launch.imports.items():
            write_atomically(player_file(folder.league, name), imported.to_bytes())
        stack.enter_context(logging_to(LogFile(folder.logs / "trainer.log")))
        display = None
        if not quiet:
            display = stack.enter_context(Display(f"Training {launch.config.game['name']} in {folder.path}"))
            stack.enter_context(logging_to(display))
        mend_league(folder)
        Trainer(launch, demonstrations, display, stack).run(stop)
    return stop.requests > 0


def _last_checkpoint(folder: RunFolder) -> tuple[Agent | None, Extras]:
    names = newest_first(path.name for path in folder.checkpoints.glob("*"))
    if names or folder.read_status():
        return load_newest(names, lambda name: (folder.checkpoints / name).read_bytes(), str(folder.path))
    log.warning("%s stopped before its first checkpoint, so it starts with fresh weights", folder.path)
    return None, Extras({}, {})


def _starting_point(init: str, source: str, overrides: Mapping[str, Any]) -> tuple[Player, Table]:
    """The weights, and the table of the GAME `source` with their shape. Another tool's bring their view too.

    They override a preset, but not the user's own file: what that asks for is honoured, or else refused later.
    """
    table = game_source(source)
    game = apply_overrides(table, overrides).get("game")
    player = load_player(init, game if isinstance(game, dict) else None)
    agent = player.require_agent("--init")
    table = merge(table, {"policy": agent.settings.model_dump()})
    if player.foreign and agent.game["name"] == table.get("game", {}).get("name"):
        table = merge(table, {"game": agent.game})
    return player, merge(table, own_words(source))


def _agent_for(config: Config, spec: GameSpec, earlier: Agent | None, label: str) -> Agent:
    agent = Agent(config.game, spec, config.policy)
    if earlier is None:
        agent.initialise(config.seed)
        return agent
    for key in PolicySettings.model_fields:
        wanted, has = getattr(config.policy, key), getattr(earlier.settings, key)
        if wanted != has:
            raise SparringError(f"policy.{key} is {wanted}, but the weights of {label} have {has}; leave it unset")
    earlier.require_fit(spec, label)
    for key, policy in agent.policies.items():
        policy.load_state_dict(earlier.policies[key].state_dict())
    return agent


def _check_means(config: Config, redis: str | None, state: RunState) -> None:
    """The device, the players and the server are there."""
    choose_device(config.device)
    if config.wandb:
        require_extra("wandb", "logging to Weights & Biases")
    if redis is not None:
        require_extra("redis", "--redis")
        from sparring.training.hosting import check_redis

        check_redis(redis, state.run_id)
    elif config.actors == 0 and not config.single_process:
        raise SparringError(
            "actors is 0, so nobody would play; let workers join with --redis URL, or set single_process=true"
        )
