"""Turns ranks into scores, and gives a score's confidence interval."""

import math

import numpy as np

Z_95 = 1.959964


def duel_scores(ranks: np.ndarray, sides: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """[M] the score of team `sides` against team `rivals`: 1 if it ranked better, 0.5 if equal, and else 0.

    `ranks` is [M, teams]. Averaged over all rivals, equally strong teams score 0.5, however many there are.
    """
    rows = np.arange(len(ranks))
    own, other = ranks[rows, sides], ranks[rows, rivals]
    return 0.5 + 0.5 * (own < other) - 0.5 * (own > other)


def score_interval(score: float, matches: int) -> tuple[float, float]:
    """Wilson's 95% interval. It treats a draw as half a win, which errs on the wide side."""
    if not matches:
        return 0.0, 1.0
    spread = Z_95**2 / matches
    centre = (score + spread / 2) / (1 + spread)
    half = math.sqrt(spread * score * (1 - score) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(score, centre - half)), min(1.0, max(score, centre + half))
