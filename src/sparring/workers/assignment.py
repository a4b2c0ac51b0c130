"""All that an actor needs to know, wherever it runs."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.game import Game, SharesRecordings
from sparring.core.spec import GameSpec
from sparring.games.registry import actor_share, make_game, slots_for
from sparring.league.plan import Plan, is_file_name
from sparring.models.agent import trusts_all
from sparring.players.external import PlayerModel, read_player_model
from sparring.players.trust import require_allowed_opponent
from sparring.replays.file import ReplaySink, ReplayStore
from sparring.rollout.actor import Actor, matches_at_once
from sparring.rollout.outbox import Outbox
from sparring.rollout.run_capture import RunCapture
from sparring.settings import Settings
from sparring.storage.folder import player_file
from sparring.transport.parameter_store import CRITIC, PLAN
from sparring.transport.wire import CriticHeader, WeightsHeader, parse, unpack

_CAPTURE_DELAY_S = 60  # in a replacement actor: if capturing killed the last one, it must not kill this one soon


class Assignment(Settings):
    session: str
    config: Config
    spec: GameSpec
    players: Path  # the folder with the league's policy files
    actors: int  # on this machine
    seed: tuple[int, ...]
    index: int = 0  # among this machine's actors
    allowed: tuple[str, ...] | None = None  # on a worker, the code that a league file may name
    replays: Path | None = None  # the folder that the first actor captures into; a worker has none
    sends_replays: bool = False  # on a worker, if the run keeps them
    recordings: dict[str, Any] | None = None  # on a worker, those that the trainer wants of the game
    life: int = 0  # how many of this machine's actors had been replaced when it started

    def for_actor(self, index: int, life: int) -> "Assignment":
        return self.model_copy(update={"seed": (*self.seed, index, life), "index": index, "life": life})


def build_actor(assignment: Assignment) -> tuple[Game, Actor]:
    """The caller closes the actor, and then the game."""
    config = assignment.config

    def load(name: str) -> PlayerModel:
        if not is_file_name(name):
            raise SparringError(f"the plan names a player {name!r}, which cannot be one of the league's")
        data = player_file(assignment.players, name).read_bytes()
        if assignment.allowed is not None:  # the cache may hold what another worker of this machine was allowed
            require_allowed_opponent(data, assignment.allowed, config.game["name"])
        return read_player_model(data, name, trusts_all)

    table = actor_share(config.game, assignment.index, assignment.actors)
    slots = slots_for(table, matches_at_once(config, assignment.spec, assignment.actors))
    game = make_game(table, slots)
    # The length goes in too, because NumPy gives (1, 2) and (1, 2, 0) the same stream.
    rng = np.random.default_rng([len(assignment.seed), *assignment.seed])
    outbox = Outbox(config.remote.largest_upload_bytes // 4) if assignment.allowed is not None else None
    if outbox and assignment.recordings and isinstance(game, SharesRecordings):
        game.send_recordings(assignment.recordings, outbox.add_recording)
    store: ReplaySink | None = outbox if assignment.sends_replays else None
    if assignment.replays:
        store = replay_store(assignment.replays, config)
    session, actors, index, capture = assignment.session, assignment.actors, assignment.index, None
    if store and index == 0:
        delay_s = _CAPTURE_DELAY_S if assignment.life else 0
        capture = partial(RunCapture, store=store, game=config.game["name"], actors=actors, delay_s=delay_s)
    return game, Actor(
        game, slots, config, load, rng, session=session, actors=actors, index=index, make_capture=capture, outbox=outbox
    )


def replay_store(folder: Path, config: Config) -> ReplayStore | None:
    keep = config.replays.keep
    return ReplayStore(folder, keep, int(config.replays.total_mb * 1e6)) if keep else None


def apply_messages(actor: Actor, messages: dict[str, bytes]) -> None:
    for topic, message in sorted(messages.items(), key=lambda item: item[0] != PLAN):  # the plan names the learners
        if topic == PLAN:
            actor.set_plan(parse(message, Plan))
        elif topic.startswith(CRITIC):
            critic, weights = unpack(message, CriticHeader)
            actor.set_critic(critic.learner, critic.version, weights, critic.valuation, critic.steps)
        else:
            header, weights = unpack(message, WeightsHeader)
            actor.set_weights(header.learner, header.version, weights)
