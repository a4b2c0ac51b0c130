"""Checks changes to a run that is training."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from sparring.config.loading import Table, apply_overrides, changed_keys, dotted, require_fit
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.spec import GameSpec
from sparring.settings import parse_settings

# Actors learn of these through the plan, or never read them. They get all other settings only when they start.
LIVE_KEYS = (
    "rewards.*",
    *(f"ppo.{key}" for key in ("learning_rate", "entropy", "reference_kl", "clip", "value_weight", "max_grad_norm")),
    *(f"ppo.{key}" for key in ("epochs", "minibatches", "gae_lambda", "entropy_limit", "log_barrier")),
    *(f"league.{key}" for key in ("latest", "past", "scripted", "random", "imported", "past_choice", "priority")),
    "league.imports.*",
    "league.snapshot_every",
    "dqn.epsilon",
    "guidance.rate",
    "teacher.weight",
    "imitation.weight",
    "own.*",
    "checkpoint_every_s",
    "metrics_every_s",
)


def changed_config(config: Config, spec: GameSpec, settings: Mapping[str, Any]) -> tuple[Config, Table]:
    """The new config, and the value of each dotted key that differs."""
    before = config.model_dump(mode="json")
    refuse_game_keys(settings)
    new = parse_settings(Config, apply_overrides(before, settings))
    for key in changed_keys(before, new.model_dump(mode="json")):
        if not any(fnmatchcase(key, pattern) for pattern in LIVE_KEYS):
            raise _fixed(key)
    for name, player in config.league.imports.items():
        if new.league.imports[name] != player:
            raise SparringError(f"league.imports.{name} is in the league already; give the new player a new name")
    if any(new.guidance.rate) and not (any(config.guidance.rate) or config.remote.imitate):
        raise SparringError("guidance.rate can rise from 0 only with remote.imitate, or on `resume`")
    if new.teacher != config.teacher and not new.teacher.player:
        raise SparringError("teacher.weight needs a teacher; stop the run, and resume with --set teacher.player=PLAYER")
    require_fit(new, spec)
    new = new.with_own_defaults()
    return new, changed_keys(before, new.model_dump(mode="json"))


def refuse_game_keys(settings: Mapping[str, Any]) -> None:
    """Their values may be secrets, which must not be written anywhere."""
    for key, _ in dotted(apply_overrides({}, settings)):
        if key.partition(".")[0] == "game":
            raise _fixed(key)


def _fixed(key: str) -> SparringError:
    fix = "start a new run" if key.startswith("policy.") else "stop it, and use `sparring resume --set`"
    return SparringError(f"{key} cannot change while a run trains; {fix}")
