"""An actor plays matches with the newest weights and plan that it was given, and hands over reports."""

from collections.abc import Callable

import numpy as np
import torch

from sparring.algorithms.teamwork import Teamwork
from sparring.config.settings import Config
from sparring.core.game import Arrays, Game
from sparring.core.report import Report
from sparring.core.spec import GameSpec
from sparring.league.plan import MAIN, Plan, learner_name
from sparring.models.policy import ValueMeaning
from sparring.players.external import PlayerModel
from sparring.rollout.error_log import ErrorLog
from sparring.rollout.guidance import Guidance
from sparring.rollout.matchmaker import Matchmaker
from sparring.rollout.outbox import Outbox
from sparring.rollout.player_cache import PlayerCache
from sparring.rollout.run_capture import RunCapture
from sparring.rollout.runner import MatchRunner
from sparring.rollout.teacher import Teacher

REPORTS_PER_BATCH = 4  # of each actor: often enough to keep its weights fresh, and too few to cost time
_MOST_REPORTS = 8  # of all actors for one batch, unless there are more actors: reading each holds up the learner


def matches_at_once(config: Config, spec: GameSpec, actors: int) -> int:
    """By default, few enough that each seat plays about 8 steps of a batch, so that segments are not cut short."""
    return config.acting.matches or int(np.clip(config.ppo.batch_steps // (8 * actors * spec.seats), 4, 256))


class Actor:
    def __init__(
        self,
        game: Game,
        slots: int,
        config: Config,
        load: Callable[[str], PlayerModel],
        rng: np.random.Generator,
        *,
        session: str,
        actors: int,
        index: int = 0,
        make_capture: Callable[[MatchRunner], RunCapture] | None = None,
        outbox: Outbox | None = None,
    ) -> None:
        """`load` gives a league player by its file's name. This actor is number `index` of its machine's `actors`.

        Only a worker's actor has an `outbox`. It is sent no critics, so its replays have no value estimates.
        """
        algorithm, teamwork = config.chosen_algorithm, None
        if algorithm.team_critic:
            teamwork = Teamwork(game.spec, slots, config.ppo.gamma, adds_actions=algorithm.team_actions)
        self._guidance = Guidance(slots * game.spec.seats, config.guidance.actions, rng)
        self._runner = MatchRunner(game, slots, rng, teamwork, self._guidance)
        self._cache = PlayerCache(self._runner, config, lambda name: load(self._files.get(name, name)), rng, index)
        self._matchmaker = Matchmaker(self._runner, self._cache, config.league, rng)
        self._session, self._temperature = session, config.teacher.temperature
        reports = min(REPORTS_PER_BATCH * actors, max(_MOST_REPORTS, actors))
        self._report_steps_if_alone = self._report_steps = config.ppo.batch_steps / reports
        self._files: dict[str, str] = {}
        self._plan: Plan | None = None
        self._capture = make_capture(self._runner) if make_capture else None
        self._critics: dict[str, tuple[int, ValueMeaning]] = {}  # by learner, each with its version
        self._outbox, self._is_closing = outbox, False

    def set_plan(self, plan: Plan) -> None:
        if self._capture and not self._outbox and not plan.pools and plan.contests and not self._is_closing:
            self._is_closing = True
            self._capture.arm_for_last(plan.contests[0].first)
        self._plan, self._files = plan, plan.files
        self._report_steps = self._report_steps_if_alone / plan.senders
        self._runner.rewards.weigh(plan.reward_weights, plan.return_weights)
        for name in plan.trainees:
            self._cache.add_trainee(name)
        self._guidance.rate = plan.guidance
        if bool(plan.teacher) != bool(self._runner.teacher):
            self._set_teacher(plan.teacher)
        for controller in self._cache.learning_controllers.values():
            controller.exploration = plan.exploration

    def set_weights(self, learner: str, version: int, weights: Arrays) -> None:
        controller = self._cache.learning_controllers[learner]
        controller.policy.load_acting_state(weights)
        controller.version = version
        if controller.buffer:
            controller.buffer.flush_waiting(version)
        self._start_capture()

    def set_critic(self, learner: str, version: int, weights: Arrays, valuation: ValueMeaning, run_steps: int) -> None:
        if self._capture:
            state = self._cache.learning_controllers[learner].policy.critic_state()
            for name, array in weights.items():
                state[name].copy_(torch.from_numpy(array))
            self._critics[learner], self._capture.steps = (version, valuation), run_steps
            self._start_capture()

    def close(self) -> None:
        if self._capture:
            self._capture.close()

    def step(self, most_matches: int | None = None) -> bool:
        """False if there is nothing to play."""
        if self._plan is not None:
            self._matchmaker.fill(self._plan, most_matches)
        if not self._runner.running.any():
            return False
        endings = self._runner.step()
        if len(endings.slots):
            self._matchmaker.note(endings)
        return True

    @property
    def errors(self) -> ErrorLog:
        return self._runner.errors

    @property
    def only_fails(self) -> bool:
        """No match has ever finished, and as many have raised as are in play."""
        return not self.errors.has_finished and self.errors.has_lost(max(1, self._runner.in_play))

    @property
    def trains(self) -> bool:
        return self._plan is not None and bool(self._plan.pools)

    @property
    def ready_steps(self) -> int:
        return sum(
            learner.buffer.ready_steps for learner in self._cache.learning_controllers.values() if learner.buffer
        )

    @property
    def report_is_due(self) -> bool:
        return self.ready_steps >= self._report_steps

    def report(self) -> Report:
        collected = {
            name: learner.buffer.collect()
            for name, learner in self._cache.learning_controllers.items()
            if learner.buffer
        }
        results, training_results = self._matchmaker.take_outcomes()
        batches = {name: trajectories for name, trajectories in collected.items() if trajectories}
        episode_stats = self._runner.episode_stats
        counters, pictures = episode_stats.take_counters(), episode_stats.take_pictures()
        wants_critics = self._capture.is_due if self._capture else None
        versions = {name: self._cache.learning_controllers[name].version for name in batches}
        outcomes, files = (results, training_results, counters), self._outbox.take() if self._outbox else ()
        return Report(self._session, batches, versions, *outcomes, pictures, wants_critics, *files)

    def _set_teacher(self, name: str) -> None:
        controllers = self._cache.learning_controllers.items()
        students = [controller for learner, controller in controllers if learner.startswith(learner_name(MAIN, ""))]
        self._runner.teacher = None
        for buffer in filter(None, (student.buffer for student in students)):
            buffer.drop_labels()
        if name:
            player = self._cache.make_frozen(name, greedy=False)
            self._runner.teacher = Teacher(self._runner, player, students, self._temperature)

    def _start_capture(self) -> None:
        """A critic is of use only with the weights of its own version, so a capture starts only when all match."""
        if self._capture is None:
            return
        in_step = True
        for name, controller in self._cache.learning_controllers.items():
            version, valuation = self._critics.get(name, (None, ValueMeaning()))
            controller.policy.value_meaning = valuation if version == controller.version else ValueMeaning()
            in_step &= version == controller.version
        if in_step or self._outbox:
            self._capture.arm()
