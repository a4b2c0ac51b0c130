"""Pools a sweep's outcomes over seeds, and says which differences are beyond the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparring.core.intervals import t_quantile
from sparring.core.scores import Z_95
from sparring.training.sweeps.folder import Outcome, label_of


@dataclass(frozen=True)
class Trial:
    """One combination of settings. `low` to `high` is the mean's 95% interval over seeds; None if none has finished."""

    settings: dict[str, Any]
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    seeds: dict[int, float] = field(default_factory=dict)  # each finished one's result
    errors: dict[int, str] = field(default_factory=dict)  # of those that failed
    runs: dict[int, str] = field(default_factory=dict)
    within_noise: bool | None = None  # of the best trial, itself included; None if that cannot be told


def pooled(settings: dict[str, Any], outcomes: dict[int, Outcome], runs: dict[int, str], *, is_score: bool) -> Trial:
    done = {seed: own for seed, own in outcomes.items() if not own.error}
    seeds, errors = {seed: own.mean for seed, own in done.items()}, {s: o.error for s, o in outcomes.items() if o.error}
    trial, count = Trial(settings, seeds=seeds, errors=errors, runs=runs), len(done)
    if count < 2:  # all that is known is the interval over its matches
        return next((replace(trial, mean=own.mean, low=own.low, high=own.high) for own in done.values()), trial)
    # A few seeds may agree by luck, but they cannot truly vary less than their matches do.
    of_matches = np.mean([((own.high - own.low) / 2 / Z_95) ** 2 for own in done.values()])
    mean, variance = float(np.mean([*seeds.values()])), max(np.var([*seeds.values()], ddof=1), of_matches)
    error = math.sqrt(variance / count)
    low, high = (mean + sign * t_quantile(0.95, count - 1) * error for sign in (-1, 1))
    if is_score:
        low, high = max(low, 0), min(high, 1)
    return replace(trial, mean=mean, low=low, high=high, standard_error=error)


def compared(trials: Sequence[Trial]) -> tuple[list[Trial], Trial | None, str]:
    """The trials with `within_noise` set, the one with the highest mean, and the conclusion in words."""
    done = [trial for trial in trials if trial.mean is not None]
    best = max(done, key=lambda trial: trial.mean or 0, default=None)
    if best is None:
        return list(trials), None, "No run has finished."
    if len(done) == 1:
        return list(trials), best, "There is one result, so nothing is compared."
    pairs = math.comb(len(done), 2)  # any pair could have been the best and the worst
    marked = [replace(trial, within_noise=_within_noise(best, trial, 1 - 0.05 / pairs)) for trial in trials]
    others = [own for own, trial in zip(marked, trials, strict=True) if trial.mean is not None and trial is not best]
    tied, unknown = ([label_of(own.settings) for own in others if own.within_noise is kind] for kind in (True, None))
    name = label_of(best.settings)
    if len(unknown) == len(others):
        return marked, best, f"{name} has the highest mean, but one seed cannot tell a difference from noise."
    if len(tied) + len(unknown) == len(others):
        text = "No difference found: all are within the noise of the best. More seeds would show smaller ones."
    elif tied:
        text = f"{name} is best, but within the noise of {' and of '.join(tied)}. The others are worse."
    else:
        text = f"{name} is best, beyond the noise."
    return marked, best, text + (f" Too few seeds have finished for {' and for '.join(unknown)}." if unknown else "")


def _within_noise(best: Trial, other: Trial, confidence: float) -> bool | None:
    """Welch's t-test."""
    if best.mean is None or other.mean is None or best.standard_error is None or other.standard_error is None:
        return None
    first, second = best.standard_error**2, other.standard_error**2
    if not first + second:
        return best.mean == other.mean
    freedom = (first + second) ** 2 / (first**2 / (len(best.seeds) - 1) + second**2 / (len(other.seeds) - 1))
    return best.mean - other.mean <= t_quantile(confidence, freedom) * math.sqrt(first + second)


def band(curves: Sequence[Sequence[tuple[float, float]]], points: int = 60) -> tuple[np.ndarray, np.ndarray]:
    """Places [X] on the x axis that all curves reach, and their values there [curves, X]. Both are empty if none do."""
    arrays = [np.array(curve, float) for curve in curves if len(curve)]
    start, end = max((own[0, 0] for own in arrays), default=1), min((own[-1, 0] for own in arrays), default=0)
    if start > end:
        return np.zeros(0), np.zeros((0, 0))
    x = np.linspace(start, end, points if start < end else 1)
    return x, np.array([np.interp(x, *own.T) for own in arrays])
