"""Refuses a run that this machine cannot carry out, before a network is built or a file is written."""

import math
from contextlib import closing
from pathlib import Path

from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.game import UsesFiles
from sparring.core.spec import GameSpec
from sparring.games.registry import make_game, options_of
from sparring.models.own_encoder import require_stored_whole
from sparring.models.precision import choose_device
from sparring.workers.actor_count import most_actors
from sparring.workers.memory_estimate import estimate_run, require_memory

_MOST_OPTIMISER_STEPS = 1_000_000  # of one update, during which a run can neither save nor stop


def require_feasible(config: Config, spec: GameSpec, steps: float | None = None) -> None:
    """`steps` is the limit that the user has just given, if any."""
    actors, gpu = most_actors(config), choose_device(config.device).type == "cuda"
    if encoder := config.policy.own_encoder:
        for view in spec.views.values():
            require_stored_whole(encoder, view)
    require_memory(estimate_run(config, spec, actors, steps=steps or math.inf, gpu=gpu))
    require_updates_end(config)
    for name in config.imitation.files:
        if not Path(name).is_file():
            raise SparringError(f"imitation.files names {name}, which is no file; make one with `sparring record`")
    if actors:  # or else the game's files are needed only on the workers
        options_of(config.game).prepare_to_play()
        with closing(make_game(config.game, 1)) as game:
            if isinstance(game, UsesFiles):
                game.check_files()


def require_updates_end(config: Config) -> None:
    count, cure = config.chosen_algorithm.learner_class.optimiser_steps(config)
    if count > _MOST_OPTIMISER_STEPS:
        raise SparringError(f"one update would take {count:,} optimiser steps, and may take a million at most; {cure}")
