"""The covariance of ratings, in time and memory that grow with the league's size and not with its cube.

It is the inverse of the results' Fisher information, and is never written out. Players are eliminated a block at a
time, as in the frontal method (Irons, 1970). Only the front is dense: those who have met an eliminated player and are
not yet eliminated. In a run that is about the active players, however many have retired. Shapes: P players, of whom
player 0 is fixed; E pairs; B players of a block; R the rest of its front.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_SMALLEST_BLOCK = 48  # with fewer, NumPy's calls cost more than the arithmetic


@dataclass(frozen=True)
class _Block:
    players: np.ndarray  # [B]
    rest: np.ndarray  # [R]
    pairs: np.ndarray  # those that are first eliminated here
    ends: np.ndarray  # [2, pairs] their players' places in the front, which is `players` and then `rest`
    carried: np.ndarray  # the places there of the last block's `rest`


class Elimination:
    """The order in which to eliminate the players of a connected league. It does not depend on the results."""

    def __init__(self, first: np.ndarray, second: np.ndarray, size: int) -> None:  # [E], [E]
        self.size, self.pairs = size, len(first)
        order = _narrow_order(first, second, size) if size > _SMALLEST_BLOCK else np.arange(size)[::-1]
        ends = np.sort(order.argsort()[np.stack([first, second])], axis=0)  # [2, E] as places in `order`
        by_end = ends[0].argsort()
        bounds = ends[0, by_end].searchsorted(np.arange(size))
        self.blocks: list[_Block] = []
        start, rest = 0, np.zeros(0, int)
        while start < size - 1:
            stop = min(start + max(_SMALLEST_BLOCK, len(rest) // 2), size - 1)
            pairs = by_end[bounds[start] : bounds[stop]]
            front = np.unique(np.concatenate([np.arange(start, stop), rest, ends[1, pairs], [size - 1]]))
            places, rest = (front.searchsorted(ends[:, pairs]), front.searchsorted(rest)), front[stop - start :]
            self.blocks.append(_Block(order[start:stop], order[rest], pairs, *places))
            start = stop


def _narrow_order(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """[P] King's ordering: next comes whoever adds the fewest to the front. The fixed player comes last.

    Players outside the front are passed over if possible, since each would open a second front.
    """
    sources, targets = np.divmod(np.unique(np.concatenate([first * size + second, second * size + first])), size)
    met = np.split(targets, sources.searchsorted(np.arange(1, size)))
    growth, is_outside = np.bincount(sources, minlength=size) + float(_SMALLEST_BLOCK), np.ones(size, bool)
    growth[0], order = np.inf, np.zeros(size, int)
    for place in range(size - 1):
        order[place] = player = growth.argmin()
        growth[player], reached = np.inf, np.append(met[player], player)
        for joining in reached[is_outside[reached]].tolist():
            is_outside[joining] = False
            growth[joining] -= _SMALLEST_BLOCK
            growth[met[joining]] -= 1
    return order


class Covariance:
    def __init__(self, elimination: Elimination, information: np.ndarray) -> None:
        """`information` [E] is the inverse variance with which each pair's own results measure its gap."""
        self._elimination = elimination
        self._factors: list[tuple[_Block, np.ndarray, np.ndarray]] = []  # with an inverse [B, B] and weights [B, R]
        carried = np.zeros((0, 0))
        for block in elimination.blocks:
            own, width = len(block.players), len(block.players) + len(block.rest)
            links = np.bincount(block.ends[0] * width + block.ends[1], information[block.pairs], width**2)
            links = links.reshape(width, width) + links.reshape(width, width).T.astype(float)
            links[np.ix_(block.carried, block.carried)] += carried
            np.fill_diagonal(links, 0)  # it is summed afresh, since subtracting would cancel the weakest links
            inverse = np.linalg.inv(np.diag(links[:own].sum(1)) - links[:own, :own])
            weights = inverse @ links[:own, own:]
            carried = links[own:, own:] + links[own:, :own] @ weights
            self._factors.append((block, inverse, weights))

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:  # [P] or [P, n]
        vectors, product = vectors.astype(float), np.zeros(vectors.shape)
        for block, _, weights in self._factors:
            vectors[block.rest] += weights.T @ vectors[block.players]
        for block, inverse, weights in reversed(self._factors):
            product[block.players] = inverse @ vectors[block.players] + weights @ product[block.rest]
        return product

    def among(self, players: np.ndarray) -> np.ndarray:  # [n] gives [n, n]
        return (self @ (np.arange(self._elimination.size)[:, None] == players))[players]

    @cached_property
    def variances(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each player [P] and of each pair's gap [E], by Takahashi's recursion."""
        of_players, of_gaps = np.zeros(self._elimination.size), np.zeros(self._elimination.pairs)
        of_rest = np.zeros((1, 1))
        for block, inverse, weights in reversed(self._factors):
            across = weights @ of_rest
            front = np.block([[inverse + across @ weights.T, across], [across.T, of_rest]])
            of_players[block.players] = front.diagonal()[: len(inverse)]
            of_gaps[block.pairs] = gap_variance(front, *block.ends)
            of_rest = front[np.ix_(block.carried, block.carried)]
        return of_players, of_gaps


def gap_variance(covariance: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
