"""A run's league while it trains: who is in it, how they rate, and whom actors should play."""

import logging
from dataclasses import replace

from sparring.core.files import discard, write_atomically
from sparring.core.report import Result
from sparring.core.spec import GameSpec
from sparring.league.choices import Form, most_redundant, past_weights, rating_contests
from sparring.league.plan import MAIN, RANDOM, SCRIPTED, Contest, Plan, Pool, bot_names
from sparring.league.ratings import Ratings, fit_ratings
from sparring.league.standings import ENOUGH_FOR_BEST, best_of
from sparring.league.store import PREFIXES, Kind, LeagueStore, Member
from sparring.league.validation import Validation, with_interval
from sparring.policy.agent import Agent, Extras
from sparring.run.checkpoints import is_whole
from sparring.run.config import Config, scheduled
from sparring.run.folder import RunFolder, player_file

log = logging.getLogger(__name__)


class League:
    def __init__(self, folder: RunFolder, store: LeagueStore, config: Config, spec: GameSpec, form: Form) -> None:
        self.form = form  # of the main agent
        self.ratings: dict[str, Ratings] = {}  # by mode
        self._folder = folder
        self._store = store
        self._config = config
        settings = self._settings = config.league
        self._mode_shares = settings.modes or dict.fromkeys(spec.modes, 1.0)
        played = sorted(
            (mode for mode, share in self._mode_shares.items() if share), key=lambda m: -self._mode_shares[m]
        )
        self._rated_modes = [mode for mode in played if spec.modes[mode].team_count > 1]
        self._fixed = [RANDOM, *bot_names(spec.bots), *settings.imports]
        self._unfitted = set(self._rated_modes)
        self._validated_at = 1  # snapshots so far; the first has learned nothing, and is not worth validating
        self.validation: Validation | None = None
        if self._rated_modes:
            mode = self._rated_modes[0]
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
    def stored_players(self) -> list[str]:
        """Those with a policy file."""
        return [*self._settings.imports, *self._active(Kind.SNAPSHOT, Kind.EXPLOITER)]

    def enrol(self, agent: Agent, kind: Kind, steps: int) -> str:
        """The file is written first, so that no entry is ever without one."""
        numbers = [int(member.name[1:]) for member in self._members if member.kind == kind]
        name = f"{PREFIXES[kind]}{max(numbers, default=-1 if kind == Kind.SNAPSHOT else 0) + 1}"
        write_atomically(player_file(self._folder.league, name), agent.to_bytes(Extras({"steps": steps}, {})))
        self._store.add_player(name, kind, steps)
        self._members = self._read_members()
        self._thin(kind)
        if kind == Kind.SNAPSHOT:
            self.form.fade()
        return name

    def record(self, results: list[Result]) -> None:
        known = {member.name for member in self._members}
        new = self._store.add_results(r for r in results if r.first in known and r.second in known and not r.greedy)
        self._unfitted |= {result.mode for result in new} & set(self._rated_modes)
        if self.validation:
            self.validation.note([*new, *(result for result in results if result.greedy)])

    def refit(self) -> None:
        for mode in sorted(self._unfitted):
            self.ratings[mode] = fit_ratings(self._store.records(mode), RANDOM)
        self._unfitted.clear()

    def plan(self, exploiters: list[str], progress: float) -> Plan:
        settings = self._settings
        past = past_weights(
            self._active(Kind.SNAPSHOT, Kind.EXPLOITER), settings.past_choice, self.form, settings.priority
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
                key: Pool(share=share, trainee=trainee, opponents=opponents)
                for key, (share, trainee, opponents) in offers.items()
                if share
            },
            contests=tuple(self._contests()),
            mode_shares=self._mode_shares,
            reward_weights={name: scheduled(points, progress) for name, points in self._config.rewards.items()},
            guidance=scheduled(self._config.guidance.rate, progress),
            exploration=scheduled(self._config.dqn.epsilon, progress) if self._config.algorithm == "dqn" else 0,
        )

    def closing_contests(self) -> list[Contest]:
        """What the last snapshot still needs, to be validated and to stand for `@best`."""
        newest, contests = self.snapshots[-1], []
        if self.validation:
            if self.validation.subject != newest:
                self.validation.begin(newest)
            contests += self.validation.contests()
        for mode, ratings in self.ratings.items():
            matches = dict(zip(ratings.names, ratings.matches, strict=True))
            if matches.get(newest, 0) < 4 * ENOUGH_FOR_BEST:
                rivals = [name for name in self.snapshots[:-1] if name in matches] or [RANDOM]
                contests.append(Contest(mode=mode, first=newest, second=rivals[-1]))
        return contests

    def figures(self) -> dict[str, float]:
        """The rating of the newest snapshot that has one, and new validation scores."""
        figures = self.validation.take_figures() if self.validation else {}
        for mode, ratings in self.ratings.items():
            places = {name: place for place, name in enumerate(ratings.names)}
            rated = [places[name] for name in self.snapshots if name in places]
            if rated:
                elo, margin = float(ratings.elo[rated[-1]]), float(ratings.margins[rated[-1]])
                figures |= with_interval(f"rating/{mode}", "elo", elo, elo - margin, elo + margin)
        return figures

    def _contests(self) -> list[Contest]:
        self.refit()
        active = [*self._fixed, *self._active(Kind.SNAPSHOT, Kind.EXPLOITER)]
        rating = [
            contest
            for mode in self._rated_modes
            for contest in rating_contests(mode, self.ratings[mode], active, self._settings.target_width)
        ]
        validating = []
        if self.validation:
            taken = sum(member.kind == Kind.SNAPSHOT for member in self._members)
            if self.validation.is_idle and taken >= self._validated_at + self._settings.validate_every:
                self._validated_at = taken
                self.validation.begin(self.snapshots[-1])
            validating = self.validation.contests()
        # Each purpose gets half of the rated matches, so that neither can starve the other.
        return [c.model_copy(update={"weight": 1 / len(group)}) for group in (validating, rating) for c in group]

    def _thin(self, kind: Kind) -> None:
        while len(self._active(kind)) > self._settings.capacity:
            members = [member for member in self._members if member.kind == kind and not member.retired]
            protected = {self._best(), self.validation.subject if self.validation else None}
            name = most_redundant(members, protected)
            if name is None:
                return
            self._store.retire(name)
            discard(player_file(self._folder.league, name))
            self.form.records.pop(name, None)
            self._members = self._read_members()

    def _best(self) -> str | None:
        """Whom `@best` names: it goes by the most played mode."""
        self.refit()
        mode = next((mode for mode in self._store.modes() if mode in self.ratings), None)
        return None if mode is None else best_of(self.ratings[mode], self.snapshots)

    def _check_files(self) -> set[str]:
        """Those whose file is lost or cut off. They are not retired, so that the file can be put back."""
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

    def _read_members(self) -> list[Member]:
        members = self._store.members()
        return [replace(member, retired=True) if member.name in self._unusable else member for member in members]

    def _active(self, *kinds: Kind) -> list[str]:
        return [member.name for member in self._members if member.kind in kinds and not member.retired]
