"""Starting and resuming runs. All that can be wrong with the request is found before anything is written."""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sparring.algorithms.data_parallel import process_group
from sparring.config.loading import game_name, game_source, resolve_new
from sparring.config.redaction import without_secrets
from sparring.config.settings import Config
from sparring.core.errors import FolderMovedError, SparringError
from sparring.core.files import Where
from sparring.core.trajectories import TrajectoryBatch
from sparring.evaluation.seating import GameSource
from sparring.games.common.extras import require_extra
from sparring.games.common.recordings import Recording
from sparring.games.fingerprints.check import CodeCheck
from sparring.league.repair import repair_league
from sparring.models.agent import Agent
from sparring.models.precision import choose_device
from sparring.own_code.importing import require_no_import
from sparring.own_code.store import save_code, use_code, with_names
from sparring.players.loading import Player
from sparring.storage.folder import RunFolder
from sparring.storage.identity import identify
from sparring.storage.location import Location
from sparring.storage.manifest import restore
from sparring.storage.mirror import Mirror, require_separate_mirror
from sparring.storage.stages import History
from sparring.training.callbacks import Callback, checked_callbacks
from sparring.training.demonstrations import demonstrations_for
from sparring.training.display import Display
from sparring.training.imports import credit_teacher, new_imports, store_imports
from sparring.training.launch import Launch, Options
from sparring.training.preflight import require_feasible
from sparring.training.resuming import LATEST, resumption, split_version
from sparring.training.saving import Saver
from sparring.training.starting import agent_for, starting_point, teacher_command
from sparring.training.state import Limits, RunState, begin_stage
from sparring.training.status import RunStatus, status
from sparring.training.trainer import Trainer
from sparring.workers.logs import LogFile, logging_to
from sparring.workers.stopping import Stop, stop_on_signal

log = logging.getLogger(__name__)


def train(
    game: GameSource,
    *,
    run: Where | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    init: Where | None = None,
    teacher: Where | None = None,
    callbacks: Iterable[Callback] = (),
    redis: str | None = None,
    quiet: bool = False,
    profile: bool = False,
    allow_changed_code: bool = False,
) -> RunStatus:
    """Train by self-play in a new folder. `settings` has dotted keys, as `--set` does.

    The game, an encoder or an algorithm may be a class or a function. After Ctrl-C it saves, and then raises
    `KeyboardInterrupt` with the run's status as its argument.
    """
    require_no_import()
    name, overrides = game_name(game), with_names(settings) | ({} if seed is None else {"seed": seed})
    if teacher is not None:
        overrides["teacher.player"] = os.fspath(teacher)
    with process_group() as data_parallel:
        options = Options(
            redis, data_parallel, profile, quiet, CodeCheck(allow_changed_code), checked_callbacks(callbacks)
        )
        limits, table = Limits(minutes, steps), game_source(name)
        folder = RunFolder.unused(None if run is None else os.fspath(run), name)
        player = Player("")
        if init is not None:
            player, table = starting_point(os.fspath(init), name, overrides)
        earlier = player.agent
        config, spec = resolve_new(name, table, overrides, has_weights=earlier is not None)
        require_feasible(config, spec, steps)
        label = without_secrets(os.fspath(init or ""))
        command = partial(teacher_command, name, label, overrides)
        agent, state = agent_for(config, spec, earlier, label, command), RunState()
        fingerprint = earlier.fingerprint if earlier else None
        agent.fingerprint = options.check.renew(player.name, fingerprint, config.game, trusted=player.trusted)
        begin_stage(state, config, limits)
        resolved = config.model_dump(mode="json")
        history = History().followed_by(resolved, 0, 1, state.has_limit, resolved)
        imports = new_imports(config, folder, options.check)
        credit_teacher(agent, config, imports, folder)
        _require_resources(config, options, "")
        demonstrations = _demonstrations(config, agent, options.check)
        require_separate_mirror(config.mirror, folder)
        with folder.starting():
            identity = identify(folder, state.run_id)[0]
            launch = Launch(folder, identity, config, history, agent, state, imports, options, warm_up=bool(earlier))
            return _run(launch, demonstrations)


def resume(
    run: Where,
    *,
    into: Where | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    callbacks: Iterable[Callback] = (),
    redis: str | None = None,
    quiet: bool = False,
    profile: bool = False,
    allow_changed_code: bool = False,
) -> RunStatus:
    """Go on from a run's last checkpoint, or from `RUN@stageN` or `RUN@checkpointN` with the settings of that time.

    The limits are additional; without any, it finishes the stored ones. `settings` are stored once they have run.
    With `into`, the run or its mirror is first copied to that new folder. Ctrl-C is as for `train`.
    """
    limits, (source, version) = Limits(minutes, steps), split_version(os.fspath(run))
    if into is None and "://" in source:
        raise SparringError(f"a run trains in a local folder; add --run DIR to copy {without_secrets(source)} there")
    require_no_import()
    settings = with_names(settings)
    use_code(Path(source))
    with process_group() as data_parallel:
        options = Options(
            redis, data_parallel, profile, quiet, CodeCheck(allow_changed_code), checked_callbacks(callbacks)
        )
        folder = RunFolder.existing(source) if into is None else RunFolder.unused(os.fspath(into), source)
        with folder.locked() if into is None else folder.starting():
            if into is not None:
                restore(Location(source), folder)
            launch = resumption(folder, version, limits, settings, options)
            _require_resources(launch.config, options, launch.identity.key)
            return _run(launch, _demonstrations(launch.config, launch.agent, options.check))


def _run(launch: Launch, demonstrations: dict[str, TrajectoryBatch]) -> RunStatus:
    folder, mirror = launch.folder, None
    with stop_on_signal(heeded=2) as stop:
        if launch.config.mirror:
            mirror = Mirror(launch.config.mirror, folder, launch.identity)
            mirror.open(is_new=launch.has_new_mirror)
        try:
            while not _train_in_place(launch, demonstrations, mirror, stop):
                log.warning("the run's folder has moved to %s, and it goes on there", folder.path)
                launch = resumption(folder, LATEST, Limits(), {}, launch.options)
        finally:
            if mirror:
                requests, is_forced = stop.requests, isinstance(sys.exception(), KeyboardInterrupt)
                mirror.close(lambda: is_forced or stop.requests > requests)
    ended = replace(status(folder.path), training=False)  # the caller still holds the lock
    if stop.requests:  # else a script's loop over seeds would take the run for finished, and start the next
        raise KeyboardInterrupt(ended)
    return ended


def _train_in_place(
    launch: Launch, demonstrations: dict[str, TrajectoryBatch], mirror: Mirror | None, stop: Stop
) -> bool:
    """False if the folder was moved. All that knows its path, actors too, must then be started again."""
    folder = launch.folder
    with ExitStack() as stack:
        folder.prepare()
        if launch.go_back:
            launch.go_back()
        store_imports(folder, launch.imports)
        stack.enter_context(logging_to(LogFile(folder.logs / "trainer.log"), launch.config.log_level))
        display = None
        if not launch.options.quiet:
            display = stack.enter_context(Display(f"Training {launch.config.game['name']} in {folder.path}"))
            stack.enter_context(logging_to(display, "warning"))
        for file in save_code(folder.path, launch.config.model_dump_json()):
            if launch.config.mirror or launch.options.redis:
                log.warning("%s comes from your script, and is not mirrored or sent to workers; give them a copy", file)
        repair_league(folder)
        try:
            Trainer(launch, Saver(launch, mirror), demonstrations, display, stack).run(stop)
        except FolderMovedError:
            return False
    return True


def _demonstrations(config: Config, agent: Agent, check: CodeCheck) -> dict[str, TrajectoryBatch]:
    recordings = {name: Recording.read(Path(name)) for name in config.imitation.files}
    demonstrations = demonstrations_for(agent, recordings)
    for name, recording in recordings.items():
        check.require_same(name, recording.fingerprint, config.game, trusted=False)
    return demonstrations


def _require_resources(config: Config, options: Options, run_key: str) -> None:
    """Checks that the run has its device, its extras, its Redis server and somebody to play."""
    choose_device(config.device)
    if options.data_parallel and not config.chosen_algorithm.data_parallel:
        raise SparringError(f"{config.algorithm} learns in one process; start it without torchrun")
    if config.wandb:
        require_extra("wandb", "logging to Weights & Biases")
    if options.redis is not None:
        require_extra("redis", "--redis")
        from sparring.training.hosting import check_redis

        check_redis(options.redis, run_key)
    elif config.actors == 0 and not config.single_process:
        raise SparringError(
            "actors is 0, so nobody would play; let workers join with --redis URL, or set single_process=true"
        )
