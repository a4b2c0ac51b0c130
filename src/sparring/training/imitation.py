"""Recording a player's matches, and cloning a policy from recordings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.algorithms.cloning import Fit, clone_policy
from sparring.config.loading import apply_overrides, game_name, game_source, presets
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.files import Where, output_file, require_unused, write_output
from sparring.core.game import NO_BOT, OWN_VIEW
from sparring.evaluation.seating import GameSource, choose_game, load_players, open_runner
from sparring.games.common.recordings import Recording
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import gives_advice
from sparring.models.agent import Agent
from sparring.own_code.importing import SCRIPT_MODULE
from sparring.own_code.store import with_names
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.guidance import Guidance
from sparring.rollout.recorder import recorders_for, recording_of
from sparring.rollout.series import play_series
from sparring.settings import parse_settings
from sparring.training.demonstrations import demonstrations_for
from sparring.workers.memory_estimate import estimate_cloning, require_memory


@dataclass(frozen=True)
class Recorded:
    out: str
    matches: int
    steps: int
    score: float


@dataclass(frozen=True)
class Cloned:
    out: str
    policies: dict[str, Fit]


def record(
    first: Where,
    second: Where,
    out: Where,
    *,
    game: GameSource | None = None,
    matches: int = 100,
    seed: int = 0,
    mode: str | None = None,
    greedy: bool = False,
    settings: Mapping[str, Any] | None = None,
    allow_changed_code: bool = False,
    force: bool = False,
) -> Recorded:
    """The first player's steps, with the game's own reward weights or those of `game`."""
    require_unused(out := Path(out), force=force)
    players = load_players([first, second], game, settings)
    table = choose_game(players, game, settings, allow_changed_code, view_of=players[0])
    with open_runner(players, table, matches, seed, mode, greedy) as (runner, (subject, opponent), index):
        spec, rng = runner.spec, np.random.default_rng([seed, 1])
        weights = parse_settings(Config, {"rewards": _source(game, table).get("rewards", {})}).rewards
        runner.rewards.weigh(spec.rewards | {name: points[0] for name, points in weights.items()})
        if subject.view != OWN_VIEW:
            raise SparringError(
                f"{subject.name} has a view or a pace of its own, so its steps are not this game's; "
                "give the game those with --set"
            )
        if subject.bot != NO_BOT:  # a bot's seat has no observations, so the bot guides an agent's seat at every step
            if subject.bot or not gives_advice(table):
                raise SparringError(f"{table['name']} cannot say what {subject.name} does, so it cannot be recorded")
            subject, runner.guidance = SeatedPlayer.random(subject.name, spec, rng), Guidance(runner.lane_count, 1, rng)
            runner.guidance.rate = 1
        subject, recorders = recorders_for(subject, spec, index, runner.lane_count)
        scores = play_series(runner, subject, opponent, index, matches).scores
    recording = replace(recording_of(table, spec, recorders), fingerprint=CodeCheck().take(table))
    with output_file(out, force=force) as partial:
        recording.write(partial)
    return Recorded(str(out), matches, recording.steps, float(scores.mean()))


def clone(
    files: Where | Sequence[Where],
    out: Where,
    *,
    game: GameSource | None = None,
    epochs: int = 20,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Cloned:
    """The recordings say what the game is, so it is neither imported nor needed. `game` gives only the network."""
    require_unused(out := Path(out), force=force)
    names, settings = [files] if isinstance(files, str | os.PathLike) else files, with_names(settings)
    if not 1 <= epochs <= 10_000:
        raise SparringError(f"epochs is {epochs}; it must be from 1 to 10,000")
    for key in settings:
        if not key.startswith("policy."):
            raise SparringError(f"{key} has no part in cloning; here only policy.KEY can be set")
    recordings = {os.fspath(name): Recording.read(Path(name)) for name in names}
    first = next(iter(recordings.values()))
    network = apply_overrides({"policy": _source(game, first.game).get("policy", {}), "seed": seed}, settings)
    policy = parse_settings(Config, network).policy
    if SCRIPT_MODULE.match(policy.encoder):
        raise SparringError("a policy file cannot keep an encoder from a script; move it to a module of its own")
    require_memory(estimate_cloning(policy, first.spec))
    agent = Agent(first.game, first.spec, policy)
    agent.initialise(seed)
    agent.fingerprint = first.fingerprint
    demonstrations, rng = demonstrations_for(agent, recordings), np.random.default_rng(seed)
    if missing := [key for key in agent.policies if key not in demonstrations]:
        raise SparringError(
            f"no recorded step is for the policy {missing[0]}; record more, or set policy.sharing=shared"
        )
    fits = {
        key: clone_policy(agent.policies[key], trajectories, epochs, rng)
        for key, trajectories in demonstrations.items()
    }
    write_output(out, agent.to_bytes(), force=force)
    return Cloned(str(out), fits)


def _source(game: GameSource | None, table: Mapping[str, Any]) -> dict[str, Any]:
    """What `game` says, or else the preset that has the game's name."""
    name = str(table.get("name"))
    return game_source(game_name(game or name)) if game or name in presets() else {}
