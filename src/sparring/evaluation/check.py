"""`sparring check`: plays a game at random to find its faults before a run does."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.core.errors import GAME_EXCEPTIONS, GameError, SparringError, describe
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.spec import Continuous, dtype_of
from sparring.evaluation.contract import RenderCheck, check_layout, check_values
from sparring.games.registry import make_game, slots_for

_SLOTS = 64
_ENDLESS_STEPS = 10_000
_BOT_SHARE = 0.1  # of matches, in a game that has bots
_BIAS_DEVIATIONS = 3.3  # a fair side sets off the warning once in a thousand checks


@dataclass(frozen=True)
class TeamScore:
    """A team's mean result against each other team (a win is 1, a draw 0.5), with its 95% interval."""

    team: int
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class ModeReport:
    mode: str
    matches: int
    truncated: int
    aborted: int
    mean_steps: float | None  # of the matches that ended
    teams: list[TeamScore]


@dataclass
class CheckReport:
    game: str
    matches: int = 0
    decisions: int = 0
    seconds: float = 0.0
    decisions_per_s: float = 0.0  # over the time spent inside the game
    modes: list[ModeReport] = field(default_factory=list)
    shows: list[str] = field(default_factory=list)  # what its scenes hold, of "pictures", "shapes" and "text"
    problems: list[str] = field(default_factory=list)  # training would fail, or learn from nonsense
    warnings: list[str] = field(default_factory=list)


class _WarningCollector(logging.Handler):
    """Adds the warnings that a game logs, such as about states that it skips, to the report."""

    def __init__(self, report: CheckReport) -> None:
        super().__init__(logging.WARNING)
        self._warnings = report.warnings

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self._warnings:
            self._warnings.append(record.getMessage())


def check_game(table: Mapping[str, Any], matches: int = 1000, seconds: float = 10.0, seed: int = 0) -> CheckReport:
    """Plays up to `matches` in each mode, for about `seconds` in all. A game that cannot be loaded raises its error."""
    if matches < 1 or not seconds > 0:
        raise SparringError(f"a check needs at least 1 match and some time, not {matches} matches and {seconds} s")
    report, rng = CheckReport(str(table.get("name"))), np.random.default_rng(seed)
    slots = slots_for(table, _SLOTS)
    game = make_game(table, slots)
    began, game_s = time.monotonic(), 0.0
    game_log, handler = logging.getLogger("sparring.games"), _WarningCollector(report)
    game_log.addHandler(handler)
    try:
        for index, name in enumerate(game.spec.modes):
            random_play = _RandomPlay(game, slots, index, rng)
            prefix = f"in mode {name}, " if len(game.spec.modes) > 1 else ""
            now = time.monotonic()
            try:
                random_play.play(matches, deadline=now + (began + seconds - now) / (len(game.spec.modes) - index))
            except GAME_EXCEPTIONS as error:  # a crash in the game is a finding too
                report.problems.append(prefix + describe(error))
            else:
                problems, warnings = random_play.findings()
                report.problems += [prefix + problem for problem in problems]
                report.warnings += [prefix + warning for warning in warnings]
            report.modes.append(random_play.summary(name))
            report.decisions += random_play.decisions
            report.shows = sorted({*report.shows, *random_play.render_check.shows})
            game_s += random_play.game_s
            if report.problems:  # the game's state can no longer be trusted
                break
    finally:
        game_log.removeHandler(handler)
        game.close()
    report.matches = sum(mode.matches for mode in report.modes)
    report.seconds = time.monotonic() - began
    report.decisions_per_s = report.decisions / game_s if game_s else 0.0
    return report


def _wilson(score: float, count: int, deviations: float) -> tuple[float, float]:
    """Wilson's interval for a mean score, to this many standard deviations."""
    shrink = deviations**2 / count
    spread = math.sqrt(shrink * score * (1 - score) + shrink**2 / 4)
    return max(0.0, (score + shrink / 2 - spread) / (1 + shrink)), min(
        1.0, (score + shrink / 2 + spread) / (1 + shrink)
    )


class _RandomPlay:
    """Plays one mode of a game at random, checks every step, and keeps statistics."""

    def __init__(self, game: Game, slots: int, mode_index: int, rng: np.random.Generator) -> None:
        self._game, self._spec, self._rng = game, game.spec, rng
        self._mode_index = mode_index
        self._mode = mode = list(game.spec.modes.values())[mode_index]
        self._seats_of_view = {view: np.zeros(game.spec.seats, bool) for view in game.spec.views}
        for seat in range(mode.seats):
            self._seats_of_view[game.spec.view_of(mode, seat)][seat] = True
        self._playing = np.zeros(slots, bool)
        self._steps = np.zeros(slots, int)
        self._bots = np.full((slots, game.spec.seats), NO_BOT)
        self._lengths: list[int] = []
        self._ranks: list[np.ndarray] = []  # [teams] of each match with no bot
        self._truncated = self._aborted = self._started = 0
        self._rewarded = False
        self.render_check = RenderCheck(game, mode, slot=0)  # of the first match
        self.decisions = 0
        self.game_s = 0.0

    def play(self, matches: int, deadline: float) -> None:
        self.render_check.begin()
        while self._started < matches or self._playing.any():
            # Few matches at first, so that a slow game finishes some.
            room = min(len(self._playing), 1 + len(self._lengths) + self._aborted) - int(self._playing.sum())
            if (count := min(room, matches - self._started)) > 0:
                self._start(np.flatnonzero(~self._playing)[:count])
            step = self._timed(self._game.poll, 0.1)
            check_layout(self._spec, step)
            if len(step.matches):
                self._handle_step(step)
            if time.monotonic() > deadline:
                break
        self.render_check.stop()
        if self._playing.any():
            self._game.abort(np.flatnonzero(self._playing))

    def summary(self, name: str) -> ModeReport:
        count = len(self._ranks)
        teams = [TeamScore(team, score, *_wilson(score, count, 1.96)) for team, score in enumerate(self._scores())]
        mean_steps = float(np.mean(self._lengths)) if self._lengths else None
        return ModeReport(name, len(self._lengths), self._truncated, self._aborted, mean_steps, teams)

    def findings(self) -> tuple[list[str], list[str]]:
        """Returns the problems and the warnings."""
        problems: list[str] = []
        warnings: list[str] = []
        longest = int(self._steps[self._playing].max(initial=0))
        if self._aborted:
            (warnings if self._lengths else problems).append(f"{self._aborted} of {self._started} matches were aborted")
        if longest > max([_ENDLESS_STEPS, *self._lengths]):
            finding = f"a match had not ended after {longest} steps; end it as truncated at some limit"
            (warnings if self._lengths else problems).append(finding)
        elif not self._lengths:
            warnings.append(f"no match ended in the time given ({longest} steps); check for longer to test endings")
        if self._lengths and not self.decisions:
            problems.append("no seat was ever asked to act")
        if self._lengths and not self._rewarded:
            warnings.append("random play earned no reward, so learning may be slow to start")
        if len(self._ranks) >= 20 and self._mode.team_count > 1 and not np.ptp(self._ranks, axis=1).any():
            warnings.append("every match was a draw, so ratings may tell players apart poorly")
        scores = self._scores()
        if scores and _wilson(best := max(scores), len(self._ranks), _BIAS_DEVIATIONS)[0] > 0.5:
            hint = "the game calls itself symmetric, so look for a fault" if self._spec.symmetric else "sides differ"
            warnings.append(f"team {scores.index(best)} scores {best:.2f} in random play, not 0.50: {hint}")
        return problems, warnings

    def _scores(self) -> list[float]:
        """Each team's mean score against the other teams."""
        if not self._ranks or self._mode.team_count < 2:
            return []
        ranks = np.array(self._ranks, float)  # [matches, teams]
        margins = np.sign(ranks[:, None, :] - ranks[:, :, None]).sum(-1) / (self._mode.team_count - 1)
        return (0.5 + margins.mean(0) / 2).tolist()

    def _timed(self, method: Any, *arguments: Any) -> Any:
        began = time.perf_counter()
        result = method(*arguments)
        self.game_s += time.perf_counter() - began
        return result

    def _start(self, slots: np.ndarray) -> None:
        count, rng, teams = len(slots), self._rng, np.array(self._mode.teams)
        self._bots[slots] = NO_BOT
        if self._spec.bots and self._mode.team_count > 1:
            for slot in slots[rng.random(count) < _BOT_SHARE]:
                self._bots[slot, np.flatnonzero(teams == rng.choice(teams))] = rng.integers(len(self._spec.bots))
        self._playing[slots], self._steps[slots] = True, 0
        self._started += count
        seeds = rng.integers(2**31, size=count)
        setups = Setups(np.full(count, self._mode_index), seeds, self._bots[slots], np.zeros(count, bool))
        self._timed(self._game.start, slots, setups)

    def _handle_step(self, step: Step) -> None:
        slots = step.matches
        if (
            len(set(slots.tolist())) < len(slots)
            or slots.min() < 0
            or slots.max() >= len(self._playing)
            or not self._playing[slots].all()
        ):
            raise GameError(f"poll returned the slots {slots.tolist()}; each must be in play, and come back once")
        bots = self._bots[slots] != NO_BOT
        check_values(self._spec, step, self._seats_of_view, bots)
        self.render_check.watch(step)
        self._rewarded |= bool(step.rewards[step.status != Status.ABORTED].any())
        running = step.status == Status.RUNNING
        for row in np.flatnonzero(~running):
            self._playing[slots[row]] = False
            if step.status[row] == Status.ABORTED:
                self._aborted += 1
                continue
            ranks = step.ranks[row, : self._mode.team_count].copy()
            if not np.isfinite(ranks).all():
                raise GameError(f"a match ended with the ranks {ranks.tolist()}; they must be finite")
            self._lengths.append(int(self._steps[slots[row]]))
            self._truncated += int(step.status[row] == Status.TRUNCATED)
            if not bots[row].any():
                self._ranks.append(ranks)
        if running.any():
            actions = {view: self._random_actions(step, view, running) for view in self._spec.views}
            self.decisions += int(step.acting[running].sum())
            self._steps[slots[running]] += 1
            self._timed(self._game.send, slots[running], actions)

    def _random_actions(self, step: Step, view: str, running: np.ndarray) -> Arrays:
        acting = step.acting[running] & self._seats_of_view[view]  # [M, S]
        actions: Arrays = {}
        used: Arrays = {}
        for name, head in self._spec.views[view].actions.items():
            used[name] = used[head.when[0]] & np.isin(actions[head.when[0]], head.when[1]) if head.when else acting
            noise = self._rng.random((*acting.shape, head.size))
            if isinstance(head, Continuous):
                actions[name] = (2 * noise - 1).astype(dtype_of(head))
                continue
            if head.masked:
                mask = step.masks[view][name][running]
                if (empty := used[name] & ~mask.any(-1)).any():
                    raise GameError(
                        f"seat {np.argwhere(empty)[0, 1]} must act, but its mask {name!r} allows nothing; "
                        "offer a pass, or leave the seat out of that turn"
                    )
                noise += mask
            actions[name] = noise.argmax(-1).astype(dtype_of(head))
        return actions
