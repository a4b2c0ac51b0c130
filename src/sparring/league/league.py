"""A run's league while it trains: who is in it, how they rate, and whom actors should play."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from sparring.config.settings import Config
from sparring.core.files import discard, write_atomically
from sparring.core.report import Result
from sparring.core.search import mcts_simulations
from sparring.core.spec import GameSpec
from sparring.league.evaluation import Evaluation, RatedMode, ReturnMode, Validation
from sparring.league.matchmaking import WinRates, most_redundant, past_weights
from sparring.league.plan import MAIN, RANDOM, SCRIPTED, EvaluationPairing, OpponentPool, Plan, bot_names
from sparring.league.standings import best_snapshot
from sparring.league.store import PREFIXES, Kind, LeagueEntry, LeagueStore
from sparring.models.agent import Agent, Extras
from sparring.storage.checkpoints import is_whole
from sparring.storage.folder import RunFolder, player_file

log = logging.getLogger(__name__)


class League:
    def __init__(
        self, folder: RunFolder, store: LeagueStore, config: Config, spec: GameSpec, win_rates: WinRates
    ) -> None:
        self.win_rates = win_rates  # of the main agent
        self._folder = folder
        self._store = store
        self._config = config
        settings = self._settings = config.league
        self._mode_shares = settings.modes or dict.fromkeys(spec.modes, 1.0)
        played = sorted(
            (mode for mode, share in self._mode_shares.items() if share), key=lambda m: -self._mode_shares[m]
        )
        contested = [mode for mode in played if spec.modes[mode].team_count > 1]
        self._return_weights = None if contested else {term: points[-1] for term, points in config.rewards.items()}
        self.evaluation = Evaluation(
            [ReturnMode(store, played[0], self._return_weights)]
            if self._return_weights
            else [RatedMode(store, mode, settings.target_width) for mode in contested]
        )
        mcts_bots = dict.fromkeys(filter(mcts_simulations, settings.validation))
        self._fixed = [RANDOM, *bot_names(spec.bots), *mcts_bots, *settings.imports]
        self._validated_at = 1  # snapshots so far; the first has learned nothing, and is not worth validating
        self.validation: Validation | None = None
        if contested:
            mode = contested[0]
            named = dict.fromkeys(SCRIPTED if (name,) == spec.bots[:1] else name for name in settings.validation)
            opponents = [name for name in named if name in self._fixed]
            sides, matches = spec.modes[mode].team_count, settings.validation_matches
            self.validation = Validation(mode, sides, opponents, matches, greedy=settings.validation_greedy)
        for name in self._fixed:
            store.add_player(name, Kind.IMPORTED if name in settings.imports else Kind.BUILT_IN, 0)
        self._unusable = self._check_files()
        self._members = self._read_members()

    @property
    def snapshots(self) -> list[str]:
        return self._active(Kind.SNAPSHOT)

    @property
    def newest_steps(self) -> int:
        """The run's steps when its newest snapshot was taken."""
        return next(member.steps for member in self._members if member.name == self.snapshots[-1])

    @property
    def stored_players(self) -> list[str]:
        """The players that have a policy file."""
        return [*self._settings.imports, *self._active(Kind.SNAPSHOT, Kind.EXPLOITER)]

    def enrol(self, agent: Agent, kind: Kind, steps: int) -> str:
        """Adds a copy of `agent` to the league. Its file is written first, so that no entry is ever without one."""
        numbers = [int(member.name[1:]) for member in self._members if member.kind == kind]
        name = f"{PREFIXES[kind]}{max(numbers, default=-1 if kind == Kind.SNAPSHOT else 0) + 1}"
        write_atomically(player_file(self._folder.league, name), agent.to_bytes(Extras({"steps": steps}, {})))
        self._store.add_player(name, kind, steps)
        self._members = self._read_members()
        self._thin(kind)
        if kind == Kind.SNAPSHOT:
            self.win_rates.decay()
        return name

    def reconfigure(self, config: Config) -> None:
        """The file of a new import must be in place. Returns are still rated by the stage's first weights."""
        for name in config.league.imports.keys() - self._fixed:
            self._store.add_player(name, Kind.IMPORTED, 0)
            self._fixed.append(name)
            self._members = self._read_members()
        self._config, self._settings = config, config.league

    def record(self, results: list[Result]) -> None:
        known = {member.name for member in self._members}
        results = [result for result in results if result.first in known and result.second in known]
        counted = self.evaluation.record([result for result in results if not result.greedy])
        if self.validation:
            self.validation.note([*counted, *(result for result in results if result.greedy)])

    def plan(self, exploiters: list[str], scheduled: Mapping[str, float]) -> Plan:
        """`scheduled` holds each schedule's value, by its key."""
        settings = self._settings
        past = past_weights(
            self._active(Kind.SNAPSHOT, Kind.EXPLOITER), settings.past_choice, self.win_rates, settings.priority
        )
        offers = {
            "latest": (settings.latest, MAIN, {MAIN: 1.0}),
            "past": (settings.past, MAIN, {name: weight for name, weight in past.items() if weight}),
            "scripted": (settings.scripted, MAIN, {SCRIPTED: 1.0}),
            "random": (settings.random, MAIN, {RANDOM: 1.0}),
            "imported": (settings.imported, MAIN, dict.fromkeys(settings.imports, 1.0)),
        }
        offers |= {
            name: (settings.exploiters / len(exploiters), name, {self.snapshots[-1]: 1.0}) for name in exploiters
        }
        return Plan(
            trainees=(MAIN, *exploiters),
            pools={
                key: OpponentPool(share=share, trainee=trainee, opponents=opponents)
                for key, (share, trainee, opponents) in offers.items()
                if share
            },
            contests=tuple(self._pairings()),
            mode_shares=self._mode_shares,
            reward_weights={term: scheduled[f"rewards.{term}"] for term in self._config.rewards},
            return_weights=self._return_weights,
            guidance=scheduled["guidance.rate"],
            teacher=self._config.teacher.player if scheduled["teacher.weight"] else "",
            exploration=scheduled[key] if (key := self._config.chosen_algorithm.exploration) else 0,
        )

    @property
    def newest_is_rated(self) -> bool:
        return self.evaluation.is_rated(self.snapshots[-1])

    def closing_pairings(self) -> list[EvaluationPairing]:
        """The pairings that the last snapshot still needs. Actors play the first, any validation, before the others.

        While the snapshot has no rating, the last pairing would give it one.
        """
        newest = self.snapshots[-1]
        if self.validation and self.validation.subject != newest:
            self.validation.begin(newest, self.newest_steps)
        needs = self.evaluation.pairings_for(newest, [*self._others(), *self.snapshots])
        return _evenly(self.validation.pairings() if self.validation else [], needs[::-1])

    def metrics(self, *, last: bool) -> dict[str, float]:
        """A recent snapshot's rating or return, and new validation scores."""
        metrics = self.validation.take_metrics() if self.validation else {}
        return metrics | self.evaluation.metrics(self.snapshots, last=last)

    def best(self) -> str | None:
        fitted = {own.mode: own.ratings for own in self.evaluation.modes if isinstance(own, RatedMode)}
        return best_snapshot(self._store, fitted)

    def _others(self) -> list[str]:
        """The players that are rated beside the snapshots, the anchor first."""
        return [RANDOM] if self._return_weights else [*self._fixed, *self._active(Kind.EXPLOITER)]

    def _pairings(self) -> list[EvaluationPairing]:
        if not self._settings.evaluation:
            return []
        snapshots, validation = self.snapshots, self.validation
        rating = self.evaluation.pairings(snapshots, self._others())
        taken = sum(member.kind == Kind.SNAPSHOT for member in self._members)
        overdue = taken - self._validated_at - self._settings.validate_every
        # Its matches are rated too, so it waits a little for the snapshot that is being rated anyway.
        if validation and validation.is_idle and overdue >= (0 if self.evaluation.subject == snapshots[-1] else 3):
            self._validated_at = taken
            validation.begin(snapshots[-1], self.newest_steps)
        return _evenly(validation.pairings() if validation else [], rating)

    def _thin(self, kind: Kind) -> None:
        while len(self._active(kind)) > self._settings.capacity:
            members = [member for member in self._members if member.kind == kind and not member.retired]
            protected = {self.best(), self.evaluation.subject, self.validation.subject if self.validation else None}
            name = most_redundant(members, protected)
            if name is None:
                return
            self._store.retire(name)
            discard(player_file(self._folder.league, name))
            self.win_rates.records.pop(name, None)
            self._members = self._read_members()

    def _check_files(self) -> set[str]:
        """The players whose file is lost or cut off. They are not retired, so that the file can be put back."""
        unusable = []
        for member in (member for member in self._store.members() if member.kind in PREFIXES):
            path = player_file(self._folder.league, member.name)
            if member.retired:
                discard(path)  # a crash, or a reader on Windows, may have left it
            elif not is_whole(path):
                unusable.append(member.name)
        if unusable:
            names = ", ".join(unusable)
            log.warning("training goes on without %s, whose file in %s is lost or cut off", names, self._folder.league)
        return set(unusable)

    def _read_members(self) -> list[LeagueEntry]:
        members = self._store.members()
        return [replace(member, retired=True) if member.name in self._unusable else member for member in members]

    def _active(self, *kinds: Kind) -> list[str]:
        return [member.name for member in self._members if member.kind in kinds and not member.retired]


def _evenly(*groups: list[EvaluationPairing]) -> list[EvaluationPairing]:
    """Each purpose gets as many of the rated matches, so that none can starve another."""
    return [pairing.model_copy(update={"weight": 1 / len(group)}) for group in groups for pairing in group]
