"""Decides when learning agents join the league, and when the plan is made again."""

import logging
from collections.abc import Mapping

from sparring.config.settings import Config
from sparring.core.report import Result, TrainingResults
from sparring.league.league import League
from sparring.league.plan import MAIN, Plan
from sparring.league.store import Kind
from sparring.training.learning_agents import LearningAgents, exploiter_names
from sparring.training.state import RunState

log = logging.getLogger(__name__)

PLANS_PER_SNAPSHOT = 10
EXPLOITER_TRIAL_MATCHES = 200
_QUICKLY_FITTED = 200  # snapshots. A plan refits the ratings, which takes the cube of their number
_SETTLING_UPDATES = 3  # until then, an exploiter's results may still be those of the one before


class LeagueScheduler:
    """Its cadences count updates, not seconds, so that a run in one process repeats exactly."""

    def __init__(self, league: League, agents: LearningAgents, config: Config, state: RunState) -> None:
        self._league = league
        self._agents = agents
        self._settings = config.league
        self._state = state
        self._exploiters = exploiter_names(config)
        self._trials = dict.fromkeys(self._exploiters, (0, 0.0))  # matches, summed score
        self._results: list[Result] = []
        self._snapshot_at = self._planned_at = agents.updates_of(MAIN)
        if not league.snapshots:
            self._snapshot()

    def reconfigure(self, config: Config) -> None:
        self._settings = config.league
        self._league.reconfigure(config)

    def note(self, results: list[Result], training_results: list[TrainingResults]) -> None:
        self._results += results
        stored = self._league.stored_players if training_results else []
        for record in training_results:
            if record.trainee == MAIN and record.opponent in stored:
                self._league.win_rates.add(record.opponent, record.matches, record.score)
            elif record.trainee in self._trials and self._age(record.trainee) >= _SETTLING_UPDATES:
                matches, score = self._trials[record.trainee]
                self._trials[record.trainee] = (matches + record.matches, score + record.score)

    def after_update(self, trainee: str) -> bool:
        """Whether the plan is due to be made again."""
        if trainee != MAIN:
            return self._review_exploiter(trainee)
        updates = self._agents.updates_of(MAIN)
        gap = max(self._settings.snapshot_every, updates // self._settings.capacity)
        if updates >= self._snapshot_at + gap:
            self._snapshot()
            return True
        stretch = max(1, len(self._league.snapshots) // _QUICKLY_FITTED) ** 2
        return updates >= self._planned_at + max(1, gap // PLANS_PER_SNAPSHOT) * stretch

    def store_results(self) -> None:
        results, self._results = self._results, []
        if results:
            self._league.record(results)

    def plan(self, scheduled: Mapping[str, float]) -> Plan:
        self.store_results()
        self._planned_at = self._agents.updates_of(MAIN)
        return self._league.plan(self._exploiters, scheduled)

    def snapshot_if_changed(self) -> None:
        if self._league.newest_steps != self._state.steps:
            self._snapshot()

    def _snapshot(self) -> None:
        self._snapshot_at = self._agents.updates_of(MAIN)
        self._league.enrol(self._agents.main, Kind.SNAPSHOT, self._state.steps)

    def _age(self, exploiter: str) -> int:
        return self._state.exploiter_ages.get(exploiter, 0)

    def _review_exploiter(self, name: str) -> bool:
        self._state.exploiter_ages[name] = self._age(name) + 1
        matches, score = self._trials[name]
        won = matches >= EXPLOITER_TRIAL_MATCHES and score >= self._settings.exploiter_score * matches
        if won:
            joined = self._league.enrol(self._agents.agents[name], Kind.EXPLOITER, self._state.steps)
            log.info("%s scored %.2f against the newest snapshot, and joins as %s", name, score / matches, joined)
        if won or self._age(name) >= self._settings.exploiter_updates:
            self._agents.start_afresh(name)
            self._state.exploiter_ages[name] = 0
        if matches >= EXPLOITER_TRIAL_MATCHES or not self._age(name):
            self._trials[name] = (0, 0.0)
        return won
