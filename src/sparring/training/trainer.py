"""The loop of a run: take a batch, learn from it, publish the weights, then see to league, metrics and checkpoints."""

import logging
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from sparring.algorithms.outliers import clip_outliers
from sparring.config.changes import changed_config
from sparring.config.loading import Table
from sparring.core.errors import BrokenUpdateError, DiskFullError, FolderMovedError, SparringError
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.core.trajectories import TrajectoryBatch
from sparring.league.league import League
from sparring.league.matchmaking import WinRates
from sparring.league.plan import MAIN, Plan
from sparring.league.store import LeagueStore
from sparring.models.agent import Extras
from sparring.storage.metrics import MetricsLog
from sparring.training.callbacks import LiveRun, call_each
from sparring.training.changing import ChangeRequests
from sparring.training.curriculum import Curriculum
from sparring.training.demonstrations import with_demonstrations
from sparring.training.display import Display
from sparring.training.final_rating import FinalRating
from sparring.training.imports import new_imports, store_imports
from sparring.training.launch import Launch
from sparring.training.league_scheduler import LeagueScheduler
from sparring.training.learning_agents import CriticFeed, LearnerMaker, LearningAgents, advance_warmup
from sparring.training.preflight import require_updates_end
from sparring.training.reporting import Reporter
from sparring.training.saving import Saver
from sparring.training.state import Progress, require_ahead
from sparring.training.threads import ThreadCount
from sparring.training.worker_files import WorkerFiles
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.parameter_store import PLAN, ParameterStore
from sparring.transport.wire import ReportRules
from sparring.workers.actor_count import ActorCount, usable_cores
from sparring.workers.assignment import Assignment
from sparring.workers.inline import InlineActor
from sparring.workers.pool import ActorPool
from sparring.workers.process_setup import keep_freed_memory
from sparring.workers.stopping import Stop

log = logging.getLogger(__name__)

_WAIT_S = 0.1
_IDLE_PLAN_S = 2  # results that arrive while no update does still get into the plan


class Trainer:
    def __init__(
        self,
        launch: Launch,
        saver: Saver,
        demonstrations: dict[str, TrajectoryBatch],
        display: Display | None,
        stack: ExitStack,
    ) -> None:
        """`stack` ends all that the trainer starts."""
        folder, config, agent, state = launch.folder, launch.config, launch.agent, launch.state
        self._folder, self._config, self._state = folder, config, state
        options, self._original_path = launch.options, folder.path
        self._saver, self._data_parallel = saver, options.data_parallel
        self._launch, self._callbacks = launch, options.callbacks
        self._update_metrics: dict[str, float] = {}
        self._live, self._requests = LiveRun(folder, state, self._change), ChangeRequests(folder, state, self._change)
        self._is_checkpoint_requested = False
        self._demonstrations = demonstrations
        state.sessions += 1
        self._progress = Progress(state, config)
        self._progress.tick()
        self._curriculum = Curriculum(self._progress)
        self._rng = np.random.default_rng([config.seed, state.sessions])
        self._cores = usable_cores()
        self._actor_count = ActorCount(config)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        keep_freed_memory()

        self._threads = ThreadCount(self._free_cores)
        make_learner = LearnerMaker(launch, self._threads.before_pass)
        self._agents = LearningAgents(agent, config, make_learner, self._rng, state.entropy_limiters)
        unsuited = self._agents.restore(launch.saved)
        state.warmups |= dict.fromkeys(self._agents.learners_of(MAIN) if launch.warm_up else unsuited, 0)
        self._critics = CriticFeed(self._agents, config)
        self._league_store = stack.enter_context(closing(LeagueStore.following(lambda: folder.database)))
        self._league_store.create_tables()
        for name in launch.replaced_imports:
            self._league_store.remove_player(name)
        self._league = League(folder, self._league_store, config, agent.spec, WinRates(state.form))
        self._scheduler = LeagueScheduler(self._league, self._agents, config, state)
        self._reporter = Reporter(launch, self._league, display, self._cores, stack)
        self._accumulator = self._reporter.accumulator

        learners, session = self._agents.learners, f"{state.run_id}-{secrets.token_hex(8)}"
        self._views = {name: learner.setup.view for name, learner in learners.items()}
        rules = ReportRules(
            session,
            agent.spec,
            self._views,
            config.policy.memory,
            config.acting.segment_steps,
            accepts_demonstrations=config.remote.imitate or any(config.guidance.rate),
            accepts_labels=bool(config.teacher.player or config.chosen_algorithm.planner),
        )
        versions = {name: learner.version for name, learner in learners.items()}
        self._queue = ExperienceQueue(rules, versions, config.ppo.batch_steps, config.max_lag)
        self._queue.restore_contributions(state.contributions)
        self._parameter_store = ParameterStore()
        for name in learners:
            self._parameter_store.publish(self._agents.weights_message(name))
        self._parameter_store.publish(self._critics.messages(state.steps))
        self._publish_plan(self._plan())
        self._checkpoint()  # it holds the new count of sessions, so no later one can repeat this one's seeds
        metrics = MetricsLog(folder, state.steps, wandb=config.wandb, run_id=state.run_id)
        self._metrics = stack.enter_context(closing(metrics))

        assignment = Assignment(
            session=session,
            config=config.model_copy(update={"precision": make_learner.precision_name}),
            spec=agent.spec,
            players=folder.league.absolute(),
            actors=self._actor_count.wanted,
            seed=(config.seed, state.sessions),
            replays=folder.replays.absolute(),
        )
        self._actors: InlineActor | ActorPool = (
            stack.enter_context(InlineActor(assignment, self._queue, self._parameter_store))
            if config.single_process
            else stack.enter_context(
                ActorPool(assignment, self._queue, self._parameter_store, folder.logs, self._reporter.profile)
            )
        )
        self._supervisors = [self._actors.supervise]
        self._worker_files: WorkerFiles | None = None
        if options.redis is not None:
            from sparring.training.hosting import Host

            key = launch.identity.key
            host = Host(options.redis, key, assignment, folder, self._queue, self._parameter_store, agent.fingerprint)
            self._supervisors.append(stack.enter_context(host).supervise)
            self._worker_files = host.files

    def run(self, stop: Stop) -> None:
        try:
            call_each((callback.on_start for callback in self._callbacks), self._live)
            with STOPWATCH.timing(Part.BOOKKEEPING):
                while not stop.is_set() and not self._is_finished:
                    self._iterate()
            self._actors.require_play(stop.is_set)
            self._finish(stop)
            self._checkpoint()
        except Exception as error:
            self._save_after(error)
            raise
        if self._saver.is_on_trial:
            log.warning("it stopped before an update, so the changed settings are not stored")
        call_each((callback.on_end for callback in self._callbacks), self._live)

    @property
    def _is_finished(self) -> bool:
        return self._progress.fraction == 1 or self._live.is_stopping

    def _change(self, settings: Mapping[str, Any]) -> Table:
        """Checks the settings, applies them, and returns those that differ. The next checkpoint stores them."""
        launch, state, known = self._launch, self._state, self._config.league.imports
        config, changes = changed_config(self._config, launch.agent.spec, settings)
        require_updates_end(config)
        schedules = {key: points for key, points in config.schedules.items() if key in changes}
        for key, points in schedules.items():
            require_ahead(key, points, state.steps)
        if config.league.imports != known:
            store_imports(self._folder, new_imports(config, self._folder, launch.options.check, known))
        if changes:
            self._config = config
            for part in (self._agents, self._scheduler, self._saver):
                part.reconfigure(config)
            self._progress.restart(schedules)
            state.note_change(launch.history.stages[-1].first_checkpoint, changes)
            self._publish_plan(self._plan())
        return changes

    def _save_after(self, error: Exception) -> None:
        folder, has_moved = self._folder, self._folder.path != self._original_path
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
                f"{self._original_path} was deleted, or moved to another disk, so its last update is saved in "
                f"{rescued}; resume that, or add its checkpoint to those of the moved folder"
            ) from None
        else:
            self._checkpoint(even_on_trial=has_moved)
            if has_moved:
                raise FolderMovedError from None

    def _finish(self, stop: Stop) -> None:
        self._progress.tick()
        self._reporter.write_profile()
        self._scheduler.snapshot_if_changed()
        is_finished, has_players = self._is_finished, self._actor_count.wanted or self._queue.active_senders()
        if self._config.league.evaluation and self._state.updates and has_players:
            self._checkpoint()
            self._rate_final_weights(stop)
        if is_finished:
            self._state.end_steps = self._state.end_seconds = None
        self._take_summary()
        self._scheduler.store_results()
        self._write_metrics(last=True)

    def _iterate(self) -> None:
        config = self._config
        self._supervise()
        batch = self._wait_for_batch()
        self._take_summary()
        self._progress.tick()
        if batch:
            self._learn(*batch)
            self._reporter.begin_profile()
        elif not config.single_process and _since(self._planned_at) > _IDLE_PLAN_S:
            self._publish_plan(self._plan())
        # A row ends with an update, so that its speed is not that of half a batch.
        if self._accumulator.age_s >= config.metrics_every_s * (1 if batch else 5):
            self._write_metrics()
        if self._requests.need_storing or self._saver.is_due(is_requested=self._is_checkpoint_requested):
            self._checkpoint()
        # Changes come last, so that an update has run with them before they are stored.
        if batch:
            self._live.metrics |= self._update_metrics  # a logged row holds only their means
            call_each((callback.on_update for callback in self._callbacks), self._live)
        self._requests.poll()

    def _wait_for_batch(self) -> tuple[str, TrajectoryBatch] | None:
        if isinstance(self._actors, InlineActor):
            return self._queue.take_batch(0)
        began, had_room = time.monotonic(), not self._queue.is_full
        with STOPWATCH.timing(Part.WAITING):
            batch = self._queue.take_batch(_WAIT_S)
        self._actor_count.add_wait(had_room * _since(began), all_started=self._actors.all_started)
        self._actors.grow_to(self._actor_count.wanted)
        return batch

    def _learn(self, name: str, trajectories: TrajectoryBatch) -> None:
        agents, began = self._agents, time.monotonic()
        learner, (trainee, _, key) = agents.learners[name], name.partition("/")
        scale = advance_warmup(self._state.warmups, name, self._config.ppo.critic_warmup, self._progress.fraction)
        values = self._progress.values
        coefficients = agents.coefficients(name, values, scale)
        played = trajectories.steps
        metrics = {
            "lag": learner.version - float(trajectories.versions.mean()),
            "learning_rate": coefficients.learning_rate,
        }
        if self._config.teacher.player:
            metrics["teacher_weight"] = coefficients.teacher
        trajectories = clip_outliers(trajectories, sizes := self._state.usual_sizes.setdefault(name, {}))
        coefficients = replace(coefficients, largest_reward=sizes.get("reward", 0))
        if trainee == MAIN and key in self._demonstrations:
            steps = self._config.imitation.share * trajectories.steps
            trajectories = with_demonstrations(
                trajectories, self._demonstrations[key], self._views[name], steps, self._rng
            )
        seed = int(self._rng.integers(2**63))
        with STOPWATCH.timing(Part.LEARNING):
            if self._data_parallel:
                metrics |= self._data_parallel.update(name, learner, trajectories, coefficients, seed)
            else:
                metrics |= learner.update(trajectories, coefficients, seed)
            self._threads.after_pass()
            agents.average(name)
        if scale and "entropy" in metrics:
            metrics |= agents.limit_entropy(name, trajectories, metrics["entropy"], values)
        self._progress.count_update(played)
        self._publish(name)
        prefix = "learner" if trainee == MAIN else trainee
        prefix += f"/{key}" if len(agents.main.policies) > 1 else ""
        log.debug("%s: update %d from %d steps, %s", prefix, learner.version, played, metrics)
        self._accumulator.add_update(prefix, metrics, played, _since(began))
        if self._callbacks:
            self._update_metrics |= {f"{prefix}/{name}": value for name, value in metrics.items()}
        version = learner.version
        plan_is_due = self._scheduler.after_update(trainee)
        if learner.version != version:  # it was started afresh
            for sibling in agents.learners_of(trainee):
                self._publish(sibling)
        if plan_is_due:
            self._publish_plan(self._plan())

    def _rate_final_weights(self, stop: Stop) -> None:
        stops_before, plan = min(stop.requests, 1), self._plan()
        self._queue.stop_taking_steps()
        self._reporter.say(f"Saved. Rating the last version, {self._league.snapshots[-1]}; Ctrl-C skips that.")
        final = FinalRating(self._league, self._accumulator, self._config, self._progress.session_s)
        self._parameter_store.publish(self._critics.messages(self._state.steps))  # they tell replays the run's steps
        while stop.requests <= stops_before and (pairings := final.pairings(self._queue.wants_critics)) is not None:
            self._publish_plan(plan.model_copy(update={"pools": {}, "contests": tuple(pairings)}))
            self._supervise()
            time.sleep(0 if self._config.single_process else _WAIT_S)
            self._take_summary()
            self._scheduler.store_results()

    def _supervise(self) -> None:
        if self._folder.path != self._original_path:
            raise FolderMovedError
        with STOPWATCH.timing(Part.ACTING if self._config.single_process else Part.BOOKKEEPING):
            for supervise in self._supervisors:
                supervise()

    def _free_cores(self) -> int:
        """Actors stop once the next batch is waiting. Their cores then help the learner."""
        # With `compile`, torch would compile again for each count.
        if self._config.single_process or self._data_parallel or self._config.compile:
            return 1
        return self._cores if self._queue.is_full else self._cores - self._actor_count.wanted

    def _publish(self, learner: str) -> None:
        self._queue.set_version(learner, self._agents.learners[learner].version)
        with STOPWATCH.timing(Part.REPORTS):
            critics = self._critics.messages(self._state.steps) if self._queue.wants_critics else {}
            self._parameter_store.publish(self._agents.weights_message(learner) | critics)

    def _plan(self) -> Plan:
        return self._scheduler.plan(self._progress.values)

    def _publish_plan(self, plan: Plan) -> None:
        self._planned_at = time.monotonic()
        plan = plan.model_copy(update={"senders": max(1, self._queue.active_senders())})
        self._parameter_store.publish({PLAN: plan.model_dump_json().encode()})

    def _take_summary(self) -> None:
        summary = self._queue.take_summary()
        self._accumulator.add_play(summary.counters, summary.stale_steps)
        validation = self._league.validation
        self._curriculum.add_play(summary.counters, validation.latest_scores if validation else {})
        self._metrics.show(self._state.steps, summary.pictures)
        if self._worker_files:
            self._worker_files.store(summary, self._state.steps)
        self._is_checkpoint_requested |= bool(summary.counters.checkpoint_requests)
        self._scheduler.note(summary.results, summary.training_results)

    def _write_metrics(self, *, last: bool = False) -> None:
        self._state.contributions = self._queue.contributions()
        actors: dict[str, float] = {
            "play/actors": self._actor_count.wanted,
            "play/actors_replaced": self._actors.replaced,
        }
        self._live.metrics |= self._reporter.write_row(self._metrics, self._progress, actors, last=last)

    def _checkpoint_bytes(self) -> bytes:
        self._state.form = self._league.win_rates.records
        self._state.contributions = self._queue.contributions()
        extras = Extras({"steps": self._state.steps, "run": self._state.model_dump()}, self._agents.state())
        return self._agents.main.to_bytes(extras)

    def _checkpoint(self, *, even_on_trial: bool = False) -> None:
        if self._saver.is_on_trial and not self._saver.updates and not (even_on_trial or self._requests.need_storing):
            return
        checkpoint, self._is_checkpoint_requested = self._checkpoint_bytes(), False
        self._saver.save(checkpoint)
        self._scheduler.store_results()  # only now: on a full disk the weights matter most
        self._reporter.write_status()
        self._saver.copy_to_mirror(checkpoint, self._league_store)
        self._requests.answer()


def _since(moment: float) -> float:
    return time.monotonic() - moment
