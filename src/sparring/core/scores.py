"""From ranks to scores, and how sure a score is."""

import math

import numpy as np

Z_95 = 1.959964


def team_scores(ranks: np.ndarray, team_counts: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """[M] 1, 0.5 or 0: whether team `sides` beat more teams than it lost to. `ranks` is [M, teams]."""
    own = ranks[np.arange(len(ranks)), sides][:, None]
    present = np.arange(ranks.shape[1]) < team_counts[:, None]
    balance = ((ranks > own) & present).sum(axis=1) - ((ranks < own) & present).sum(axis=1)
    return 0.5 + 0.5 * np.sign(balance)


def score_interval(score: float, matches: int) -> tuple[float, float]:
    """Wilson's 95% interval. It treats a draw as half a win, which errs on the wide side."""
    if not matches:
        return 0.0, 1.0
    spread = Z_95**2 / matches
    centre = (score + spread / 2) / (1 + spread)
    half = math.sqrt(spread * score * (1 - score) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(score, centre - half)), min(1.0, max(score, centre + half))
