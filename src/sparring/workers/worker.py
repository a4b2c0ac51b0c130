"""A remote worker: runs the same actors as a trainer does, and talks to the trainer through Redis until stopped."""

import dataclasses
import logging
import secrets
import socket
import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import redis
from pydantic import TypeAdapter, ValidationError

from sparring.config.loading import apply_overrides
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.secret_args import hidden_keys, without_addresses, without_variables
from sparring.core.spec import GameSpec
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import (
    actors_for,
    game_spec,
    local_keys_of,
    played_on,
    require_chosen_simulator,
    user_code_of,
    without_local_keys,
)
from sparring.players.trust import covers, require_allowed, require_allowed_game, require_allowed_opponent
from sparring.settings import parse_settings, suggest
from sparring.transport.remote.connection import (
    LONGEST_RETRY_S,
    Connection,
    RepeatedWarning,
    RetryLoop,
    UnreachableError,
)
from sparring.transport.remote.downlink import Downlink, PlayerCache, Session, default_cache
from sparring.transport.remote.protocol import RunDescription, is_name_character, worker_name_of
from sparring.transport.remote.uplink import Uplink
from sparring.workers.actor_count import usable_cores
from sparring.workers.assignment import Assignment
from sparring.workers.memory_estimate import estimate_worker, require_memory
from sparring.workers.pool import ActorPool

log = logging.getLogger(__name__)
_WAIT_S = 0.1
_START_UP_POLLS = 20  # polls before logging that no trainer is there


@dataclass(frozen=True)
class WorkerOptions:
    url: str = dataclasses.field(repr=False)
    name: str | None = None
    actors: int | None = None
    allow: tuple[str, ...] = ()
    evaluate_only: bool = False
    allow_changed_code: bool = False
    cache: str | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)  # local `game.KEY` values


@dataclass
class WorkerSummary:
    name: str
    sent_bytes: int = 0
    waits: int = 0


def work(options: WorkerOptions, stop: threading.Event) -> WorkerSummary:
    if options.actors is not None and not 1 <= options.actors <= 1024:
        raise SparringError(f"actors is {options.actors}; it must be from 1 to 1024")
    for key in options.settings:
        if not key.startswith("game."):
            raise SparringError(f"{key} is the run's to set; a worker sets only its own game.KEY, such as its servers")
    with closing(Connection(options.url)) as connection:
        summary = WorkerSummary(worker_name(options.name, connection))
        log_in(connection, summary.name, stop)
        cache = Path(options.cache or default_cache()).absolute()
        players = PlayerCache(cache / "players", partial(require_allowed_opponent, allowed=options.allow))
        downlink = Downlink(connection, players, evaluate_only=options.evaluate_only)
        receiving, warning = RetryLoop(downlink.turn, connection, "receiving weights"), RepeatedWarning()

        def watch() -> None:
            receiving.raise_failure()
            if downlink.trainer_is_online():
                warning.resolve("found the trainer")
            else:
                warning.warn(f"no run is training in {connection.label}; waiting for one")

        receiving.start()
        try:
            for _ in range(_START_UP_POLLS):
                stop.wait(0 if downlink.trainer_is_online() else _WAIT_S)
            while not stop.is_set():
                session = downlink.session
                with ExitStack() as stack:
                    supervised = _join(session, options, connection, downlink, cache, summary, stack) if session else ()
                    while downlink.session is session and not stop.wait(_WAIT_S):
                        watch()
                        for supervise in supervised:
                            supervise()
        finally:
            receiving.stop()
    return summary


def worker_name(given: str | None, connection: Connection) -> str:
    """The name to report under. The default is the contributor's name, or else the host name."""
    prefix, login = connection.keys.user(""), connection.username or ""
    own = login.removeprefix(prefix) if login.startswith(prefix) else None
    if own and given is not None and worker_name_of(given) != own:
        raise SparringError(f"this login may add experience only as {own}; leave out --name {given}")
    host = "".join(filter(is_name_character, socket.gethostname()))[:40]
    return worker_name_of(given if given is not None else own or host)


def log_in(connection: Connection, name: str, stop: threading.Event) -> None:
    """Waits until Redis is reachable. It raises if Redis refuses the login."""
    warning = RepeatedWarning()
    while not stop.is_set():
        try:
            connection.redis.xlen(connection.keys.reports(name))
            return
        except redis.RedisError as error:
            problem = connection.explain(error)
            if not isinstance(problem, UnreachableError):
                raise problem from None
            warning.warn(f"{problem} (trying again)")
            stop.wait(LONGEST_RETRY_S / 5)


def accept(
    run: RunDescription, allowed: tuple[str, ...], own: Mapping[str, Any] | None = None
) -> tuple[Config, GameSpec]:
    """Returns the run's config, with this machine's `own` local keys, and the game's spec.

    It raises if this worker is not allowed to run the game, or if its copy of the game differs from the run's.
    """
    try:
        config = parse_settings(Config, without_variables(run.config))
        theirs = TypeAdapter(GameSpec).validate_python(run.spec)
    except (SparringError, ValidationError) as error:
        reason = str(error).splitlines()[0]
        raise SparringError(
            f"the run's config is not for this version of sparring ({reason}); install the version that its owner has"
        ) from None
    name = str(config.game.get("name"))
    require_allowed_game(name, allowed)
    config = config.model_copy(update={"game": _with_own_keys(config.game, own or {})})
    require_allowed(user_code_of(config.game), allowed, "the run's game")
    require_allowed(config.own_code, allowed, "the run")
    if run.real_game:
        require_chosen_simulator(config.game, "the run trains")
    ours = game_spec(config.game)
    for field in dataclasses.fields(GameSpec):
        # Compared as text, so that the order of modes, reward terms and action heads counts too.
        here, there = repr(getattr(ours, field.name)), repr(getattr(theirs, field.name))
        if here != there:
            raise SparringError(
                f"{name} is not the same game here as in the run: its {field.name} are {here} here and {there} there; "
                "install the version that the run's owner has"
            )
    return config, ours


def _with_own_keys(table: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    if any(covers(["game.args"], key) for key in own):
        table = without_addresses(table)
    local = [*(f"game.{key}" for key in local_keys_of(str(table.get("name")))), *hidden_keys(table)]
    for key in own:
        if not covers(local, key):
            raise SparringError(
                f"{key} is not one of a worker's own keys for {table.get('name')}; {suggest(key, local)}"
            )
    return apply_overrides({"game": without_local_keys(table)}, own)["game"]


def _join(
    session: Session,
    options: WorkerOptions,
    connection: Connection,
    downlink: Downlink,
    cache: Path,
    summary: WorkerSummary,
    stack: ExitStack,
) -> tuple:
    """Starts the actors and the uplink for a session. Returns the functions that supervise them."""
    config, spec = accept(session.run, options.allow, options.settings)
    CodeCheck(options.allow_changed_code).require_same("the run", session.run.fingerprint, config.game, trusted=False)
    actors = actors_for(config.game, options.actors or usable_cores())
    require_memory(estimate_worker(config, spec, actors))
    uplink = Uplink(connection, summary.name, config.remote, actors, downlink.trainer_is_online)
    sending = RetryLoop(uplink.turn, connection, "sending experience")

    def leave() -> None:
        sending.stop()
        summary.sent_bytes += uplink.sent_bytes
        summary.waits += uplink.waits

    sending.start()
    stack.callback(leave)
    logs = cache / "logs" / summary.name
    logs.mkdir(parents=True, exist_ok=True)
    # Workers do not know of each other, so each adds a random number to the seed.
    seed = (config.seed, secrets.randbits(63))
    assignment = Assignment(
        session=session.run.session,
        config=config,
        spec=spec,
        players=cache / "players",
        actors=actors,
        seed=seed,
        allowed=options.allow,
        sends_replays=session.run.wants_replays,
        recordings=session.run.recordings,
    )
    pool = stack.enter_context(ActorPool(assignment, uplink, session.parameters, logs))
    name, where = config.game["name"], played_on(config.game)
    log.info("playing %s as %s, with %d actors, on the %s", name, summary.name, actors, where)
    return pool.supervise, sending.raise_failure
