"""Plays a game at random to find its faults before a run does."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.core.errors import CAUGHT, SparringError, describe
from sparring.evaluation.check.random_play import ModeReport, Trial
from sparring.games.registry import make_game, slots_for

_SLOTS = 64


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


class _Warnings(logging.Handler):
    """What a game logs about its input, such as states that it skips, belongs in the report."""

    def __init__(self, report: CheckReport) -> None:
        super().__init__(logging.WARNING)
        self._warnings = report.warnings

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() not in self._warnings:
            self._warnings.append(record.getMessage())


def check_game(table: Mapping[str, Any], matches: int = 1000, seconds: float = 10.0, seed: int = 0) -> CheckReport:
    """Play up to `matches` in each mode, for about `seconds` in all. A game that cannot be loaded raises its error."""
    if matches < 1 or not seconds > 0:
        raise SparringError(f"a check needs at least 1 match and some time, not {matches} matches and {seconds} s")
    report, rng = CheckReport(str(table.get("name"))), np.random.default_rng(seed)
    slots = slots_for(table, _SLOTS)
    game = make_game(table, slots)
    began, game_s = time.monotonic(), 0.0
    game_log, handler = logging.getLogger("sparring.games"), _Warnings(report)
    game_log.addHandler(handler)
    try:
        for index, name in enumerate(game.spec.modes):
            trial = Trial(game, slots, index, rng)
            prefix = f"in mode {name}, " if len(game.spec.modes) > 1 else ""
            now = time.monotonic()
            try:
                trial.play(matches, deadline=now + (began + seconds - now) / (len(game.spec.modes) - index))
            except CAUGHT as error:  # a crash in the game is a finding too
                report.problems.append(prefix + describe(error))
            else:
                problems, warnings = trial.findings()
                report.problems += [prefix + problem for problem in problems]
                report.warnings += [prefix + warning for warning in warnings]
            report.modes.append(trial.summary(name))
            report.decisions += trial.decisions
            report.shows = sorted({*report.shows, *trial.screen_test.shows})
            game_s += trial.game_s
            if report.problems:  # the game's state can no longer be trusted
                break
    finally:
        game_log.removeHandler(handler)
        game.close()
    report.matches = sum(mode.matches for mode in report.modes)
    report.seconds = time.monotonic() - began
    report.decisions_per_s = report.decisions / game_s if game_s else 0.0
    return report
