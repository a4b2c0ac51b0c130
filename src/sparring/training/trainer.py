"""The loop of a run: take a batch, learn from it, publish the weights, then see to league, metrics and checkpoints."""

import logging
import secrets
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import torch

from sparring.algorithms.outliers import clip_outliers
from sparring.core.errors import BrokenUpdateError, DiskFullError, FolderMovedError, SparringError
from sparring.core.files import write_atomically
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.core.trajectories import Chunk
from sparring.games.registry import actors_for
from sparring.league.league import League
from sparring.league.matchmaking import Form
from sparring.league.plan import MAIN, Plan
from sparring.league.store import LeagueStore
from sparring.models.agent import Extras
from sparring.storage.metrics import MetricsLog
from sparring.training.demonstrations import with_demonstrations
from sparring.training.display import Display
from sparring.training.final_rating import FinalRating
from sparring.training.launch import Launch
from sparring.training.league_scheduler import Coach
from sparring.training.learning_agents import CriticFeed, LearnerMaker, Trainees, policy_rate
from sparring.training.metrics import Meter
from sparring.training.saving import Saver
from sparring.training.state import Pace
from sparring.training.status import status_of
from sparring.training.threads import ThreadCount
from sparring.transport.experience_queue import Inbox
from sparring.transport.parameter_store import PLAN, Board
from sparring.transport.wire import ReportRules
from sparring.workers.allocator import keep_freed_memory
from sparring.workers.assignment import Assignment
from sparring.workers.inline import InlineActor
from sparring.workers.pool import ActorPool, usable_cores
from sparring.workers.profile import TRAINER, Profile, Sampler
from sparring.workers.stopping import Stop

log = logging.getLogger(__name__)

_WAIT_S = 0.1
_IDLE_PLAN_S = 2  # results that arrive while no update does still get into the plan


class Trainer:
    def __init__(
        self, launch: Launch, saver: Saver, demonstrations: dict[str, Chunk], display: Display | None, stack: ExitStack
    ) -> None:
        """`stack` ends all that the trainer starts."""
        folder, config, agent, state = launch.folder, launch.config, launch.agent, launch.state
        self._folder, self._config, self._state = folder, config, state
        options, self._place = launch.options, folder.path
        self._saver, self._data_parallel, self._display = saver, options.data_parallel, display
        self._is_checkpoint_requested = False
        self._demonstrations = demonstrations
        state.sessions += 1
        self._pace = Pace(state, config)
        self._pace.tick()
        self._rng = np.random.default_rng([config.seed, state.sessions])
        self._cores = usable_cores()
        wanted = 1 if config.single_process else self._cores if config.actors is None else config.actors
        self._actor_count = actors_for(config.game, wanted)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        keep_freed_memory()

        self._threads = ThreadCount(self._free_cores)
        self._trainees = Trainees(agent, config, LearnerMaker(launch, self._threads.before_pass), self._rng)
        unsuited = self._trainees.restore(launch.saved)
        state.warmups |= dict.fromkeys(self._trainees.learners_of(MAIN) if launch.warm_up else unsuited, 0)
        self._critics = CriticFeed(self._trainees, config)
        self._store = stack.enter_context(closing(LeagueStore.following(lambda: folder.database)))
        self._store.create_tables()
        for name in launch.replaced_imports:
            self._store.forget(name)
        self._league = League(folder, self._store, config, agent.spec, Form(state.form))
        self._coach = Coach(self._league, self._trainees, config, state)
        self._profile = Profile(self._cores, by_function=options.profile)
        self._sampler = stack.enter_context(closing(Sampler(by_function=options.profile)))
        self._meter = Meter(self._profile)
        self._profiled_from: int | None = None  # the run's steps after this session's first update

        learners, session = self._trainees.learners, f"{state.run_id}-{secrets.token_hex(8)}"
        self._views = {name: learner.setup.view for name, learner in learners.items()}
        accepts_demonstrations = config.remote.imitate or any(config.guidance.rate)
        rules = ReportRules(
            session, agent.spec, self._views, config.policy.memory, config.acting.segment_steps, accepts_demonstrations
        )
        versions = {name: learner.version for name, learner in learners.items()}
        self._inbox = Inbox(rules, versions, config.ppo.batch_steps, config.max_lag)
        self._inbox.restore_contributions(state.contributions)
        self._board = Board()
        for name in learners:
            self._board.post(self._trainees.weights_message(name))
        self._board.post(self._critics.messages(state.steps))
        self._post_plan(self._plan())
        self._checkpoint()  # it holds the new count of sessions, so no later one can repeat this one's seeds
        metrics = MetricsLog(folder, state.steps, wandb=config.wandb, run_id=state.run_id)
        self._metrics = stack.enter_context(closing(metrics))

        assignment = Assignment(
            session=session,
            config=config,
            spec=agent.spec,
            players=folder.league.absolute(),
            actors=self._actor_count,
            seed=(config.seed, state.sessions),
            replays=folder.replays.absolute(),
        )
        self._actors: InlineActor | ActorPool = (
            stack.enter_context(InlineActor(assignment, self._inbox, self._board))
            if config.single_process
            else stack.enter_context(ActorPool(assignment, self._inbox, self._board, folder.logs, self._profile))
        )
        self._supervisors = [self._actors.supervise]
        if options.redis is not None:
            from sparring.training.hosting import Host

            key = launch.identity.key
            host = Host(options.redis, key, assignment, folder, self._inbox, self._board, agent.fingerprint)
            self._supervisors.append(stack.enter_context(host).supervise)

    def run(self, stop: Stop) -> None:
        try:
            with STOPWATCH.timing(Part.BOOKKEEPING):
                while not stop.is_set() and self._pace.fraction != 1:
                    self._iterate()
            self._actors.require_play(stop.is_set)
            self._finish(stop)
            self._checkpoint()
        except Exception as error:
            self._save_after(error)
            raise
        if self._saver.is_on_trial:
            log.warning("it stopped before an update, so the changed settings are not stored")

    def _save_after(self, error: Exception) -> None:
        folder, has_moved = self._folder, self._folder.path != self._place
        is_fault_of_settings = self._saver.is_on_trial and not (has_moved or isinstance(error, DiskFullError))
        if is_fault_of_settings:
            self._saver.abandon_trial()
            if isinstance(error, SparringError):
                error.args = (f"{error}. The changed settings are not stored",)
        elif isinstance(error, BrokenUpdateError):
            pass  # these weights must not be saved
        elif not folder.config.exists():
            rescued = self._saver.rescue(self._checkpoint_bytes())
            raise SparringError(
                f"{self._place} was deleted, or moved to another disk, so its last update is saved in {rescued}; "
                "resume that, or add its checkpoint to those of the moved folder"
            ) from None
        else:
            self._checkpoint(even_on_trial=has_moved)
            if has_moved:
                raise FolderMovedError from None

    def _finish(self, stop: Stop) -> None:
        self._pace.tick()
        if self._profile.by_function:
            self._report_profile()
        self._coach.snapshot_if_changed()
        is_finished, has_players = self._pace.fraction == 1, self._actor_count or self._inbox.active_senders()
        if self._config.league.evaluation and self._state.updates and has_players:
            self._checkpoint()
            self._rate_final_weights(stop)
        if is_finished:
            self._state.end_steps = self._state.end_seconds = None
        self._take_delivery()
        self._coach.store_results()
        self._write_metrics(last=True)

    def _iterate(self) -> None:
        config = self._config
        self._supervise()
        with STOPWATCH.timing(Part.WAITING):
            batch = self._inbox.take_batch(0 if config.single_process else _WAIT_S)
        self._take_delivery()
        self._pace.tick()
        if batch:
            self._learn(*batch)
            if self._profiled_from is None:
                self._sampler.take()
                self._profile.restart()
                self._profiled_from = self._state.steps
        elif not config.single_process and _since(self._planned_at) > _IDLE_PLAN_S:
            self._post_plan(self._plan())
        # A row ends with an update, so that its speed is not that of half a batch.
        if self._meter.age_s >= config.metrics_every_s * (1 if batch else 5):
            self._write_metrics()
        if self._saver.is_due(is_requested=self._is_checkpoint_requested):
            self._checkpoint()

    def _learn(self, name: str, chunk: Chunk) -> None:
        trainees, began = self._trainees, time.monotonic()
        learner, (trainee, _, key) = trainees.learners[name], name.partition("/")
        rate = policy_rate(self._state.warmups, name, self._config.ppo.critic_warmup, self._pace.fraction)
        coefficients, played = replace(trainees.coefficients(name, self._pace.values), policy_rate=rate), chunk.steps
        metrics = {"lag": learner.version - float(chunk.versions.mean()), "learning_rate": coefficients.learning_rate}
        chunk = clip_outliers(chunk, self._state.usual_sizes.setdefault(name, {}))
        if trainee == MAIN and key in self._demonstrations:
            steps = self._config.imitation.share * chunk.steps
            chunk = with_demonstrations(chunk, self._demonstrations[key], self._views[name], steps, self._rng)
        seed = int(self._rng.integers(2**63))
        with STOPWATCH.timing(Part.LEARNING):
            if self._data_parallel:
                metrics |= self._data_parallel.update(name, learner, chunk, coefficients, seed)
            else:
                metrics |= learner.update(chunk, coefficients, seed)
            self._threads.after_pass()
            trainees.average(name)
        self._pace.count_update(played)
        self._publish(name)
        prefix = "learner" if trainee == MAIN else trainee
        prefix += f"/{key}" if len(trainees.main.policies) > 1 else ""
        self._meter.add_update(prefix, metrics, played, _since(began))
        version = learner.version
        plan_is_due = self._coach.after_update(trainee)
        if learner.version != version:  # it was started afresh
            for sibling in trainees.learners_of(trainee):
                self._publish(sibling)
        if plan_is_due:
            self._post_plan(self._plan())

    def _rate_final_weights(self, stop: Stop) -> None:
        stops_before, plan = min(stop.requests, 1), self._plan()
        self._inbox.stop_taking_steps()
        if self._display:
            self._display.say(f"Saved. Rating the last version, {self._league.snapshots[-1]}; Ctrl-C skips that.")
        final = FinalRating(self._league, self._meter, self._config, self._pace.session_s)
        while stop.requests <= stops_before and (contests := final.contests()) is not None:
            self._post_plan(plan.model_copy(update={"pools": {}, "contests": tuple(contests)}))
            self._supervise()
            time.sleep(0 if self._config.single_process else _WAIT_S)
            self._take_delivery()
            self._coach.store_results()

    def _supervise(self) -> None:
        if self._folder.path != self._place:
            raise FolderMovedError
        with STOPWATCH.timing(Part.ACTING if self._config.single_process else Part.BOOKKEEPING):
            for supervise in self._supervisors:
                supervise()

    def _free_cores(self) -> int:
        """Actors stop once the next batch is waiting. Their cores then help the learner."""
        if (
            self._config.single_process or self._data_parallel or self._config.compile
        ):  # torch compiles again for each count
            return 1
        return self._cores if self._inbox.is_full else self._cores - self._actor_count

    def _publish(self, learner: str) -> None:
        self._inbox.advance(learner, self._trainees.learners[learner].version)
        with STOPWATCH.timing(Part.REPORTS):
            critics = self._critics.messages(self._state.steps) if self._inbox.wants_critics else {}
            self._board.post(self._trainees.weights_message(learner) | critics)

    def _plan(self) -> Plan:
        return self._coach.plan(self._pace.values)

    def _post_plan(self, plan: Plan) -> None:
        self._planned_at = time.monotonic()
        plan = plan.model_copy(update={"senders": max(1, self._inbox.active_senders())})
        self._board.post({PLAN: plan.model_dump_json().encode()})

    def _take_delivery(self) -> None:
        delivery = self._inbox.take_delivery()
        self._meter.add_play(delivery.tally, delivery.stale_steps)
        self._metrics.show(self._state.steps, delivery.pictures)
        self._is_checkpoint_requested |= bool(delivery.tally.checkpoint_requests)
        self._coach.note(delivery.results, delivery.sparred)

    def _write_metrics(self, *, last: bool = False) -> None:
        state = self._state
        self._profile.add(TRAINER, self._sampler.take())
        metrics = {"seconds": state.seconds, "updates": state.updates, "play/actors_replaced": self._actors.replaced}
        metrics |= self._meter.take(last=last) | self._league.figures(last=last)
        self._metrics.write(state.steps, metrics)
        self._write_status()
        if self._display:
            self._display.show(state, self._pace.fraction, self._pace.session_s, metrics)

    def _report_profile(self) -> None:
        self._profile.add(TRAINER, self._sampler.take())
        text = self._profile.report(self._state.steps - (self._profiled_from or self._state.steps))
        write_atomically(self._folder.logs / "profile.txt", f"{text}\n".encode(), durable=False)
        if self._display:
            self._display.say(text)

    def _write_status(self) -> None:
        self._state.contributions = self._inbox.contributions()
        self._folder.write_status(status_of(self._state) | {"best": self._league.best()})

    def _checkpoint_bytes(self) -> bytes:
        self._state.form = self._league.form.records
        self._state.contributions = self._inbox.contributions()
        extras = Extras({"steps": self._state.steps, "run": self._state.model_dump()}, self._trainees.state())
        return self._trainees.main.to_bytes(extras)

    def _checkpoint(self, *, even_on_trial: bool = False) -> None:
        if self._saver.is_on_trial and not self._saver.updates and not even_on_trial:
            return
        checkpoint, self._is_checkpoint_requested = self._checkpoint_bytes(), False
        self._saver.save(checkpoint)
        self._coach.store_results()  # only now: on a full disk the weights matter most
        self._write_status()
        self._saver.copy_to_mirror(checkpoint, self._store)


def _since(moment: float) -> float:
    return time.monotonic() - moment
