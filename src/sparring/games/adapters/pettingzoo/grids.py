"""Reads a board out of the observations of a game in which two agents put down stones.

As in PettingZoo's own games, the observation's first two planes hold the stones, and an action is a cell or a column.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.core.scene import Sketch, Stage
from sparring.games.adapters.boards import MOST_CELLS, Piece, with_coordinates
from sparring.games.adapters.pettingzoo.layout import AgentLayout

_MOST_FIRST_STONES = 4


class PlaneGrid:
    """It follows one match. Games differ in whose stones each plane holds, so that is read off the moves."""

    def __init__(self, env: Any, layout: AgentLayout, rows: int, columns: int, is_by_column: bool) -> None:
        self._env, self._layout, self._columns, self._is_by_column = env, layout, columns, is_by_column
        cells = [(column, row) for row in range(rows) for column in range(columns)]
        self._board = with_coordinates(cells, range(columns), () if is_by_column else range(rows))
        self._stones = np.zeros((2, rows * columns), bool)  # by seat
        self._last_move: list[int] = []

    @staticmethod
    def of(env: Any, layout: AgentLayout) -> "PlaneGrid | None":
        """`env` has just been reset."""
        if len(layout.agents) != 2 or layout.spec.hidden_information or layout.agents[0] not in env.agents:
            return None
        planes, choices = _planes(env, layout), getattr(env.action_space(layout.agents[0]), "n", 0)
        if planes.ndim != 3 or planes.shape[2] < 2 or min(planes.shape[:2]) < 3 or not np.isin(planes, (0, 1)).all():
            return None
        rows, columns, _ = planes.shape
        is_by_column, stones = np.ndim(choices) == 0 and choices == columns, planes[..., :2].sum()
        is_by_cell = np.ndim(choices) == 0 and choices - rows * columns in (0, 1) and stones <= _MOST_FIRST_STONES
        if rows * columns > MOST_CELLS or not (is_by_cell or (is_by_column and not stones)):
            return None
        grid = PlaneGrid(env, layout, rows, columns, is_by_column)
        grid._stones = _stones(planes)
        return grid

    def follow(self, mover: int) -> None:
        """Call it after each move."""
        if self._layout.agents[0] not in self._env.agents:
            return
        stones = _stones(_planes(self._env, self._layout))
        placed = stones.any(0) & ~self._stones.any(0)
        own = (stones & (placed if placed.any() else self._stones[mover])).sum(1)
        others = (stones & self._stones[1 - mover]).sum(1) * (not placed.any())
        self._stones = stones if (own - others).argmax() == mover else stones[::-1]
        self._last_move = np.flatnonzero(placed).tolist()

    def stage(self, teams: Mapping[str, str]) -> Stage:
        return self._board.stage(teams)

    def sketch(self, viewer: int | None) -> Sketch:
        pieces = {cell: Piece(self._layout.teams[seat]) for seat, cell in np.argwhere(self._stones).tolist()}
        cells = range(self._stones.shape[1] * (viewer is not None))
        choices = {cell: [cell % self._columns if self._is_by_column else cell] for cell in cells}
        return Sketch(self._board.shapes(pieces, self._last_move, choices))

    def name(self, choice: int) -> str:
        if self._is_by_column:
            return f"column {choice}"
        return "row {}, column {}".format(*divmod(choice, self._columns)) if choice < self._stones.shape[1] else "pass"


def _planes(env: Any, layout: AgentLayout) -> np.ndarray:
    seen = env.observe(layout.agents[0])
    seen = seen.get("observation") if isinstance(seen, dict) else seen
    return seen if isinstance(seen, np.ndarray) else np.zeros(0)


def _stones(planes: np.ndarray) -> np.ndarray:  # [rows, columns, planes] gives [2, cells]
    return planes[..., :2].reshape(-1, 2).T.astype(bool)
