"""Reads a board out of a game's text, where each cell is one character at a fixed line and column."""

import itertools
import re
import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sparring.core.scene import Shape
from sparring.games.adapters.boards import MOST_CELLS, NOBODYS, Board, Piece, with_coordinates
from sparring.games.adapters.openspiel.loading import LoadedGame
from sparring.games.adapters.openspiel.marks import STATUS_LINE, Move, lines_of
from sparring.games.common.drawing import Point

_EMPTY = ".-+_"  # unless it is a player's mark
_SPACING = " []()"  # brackets mark the last move
_LETTERS = re.compile(r"\s*a ?b ?c[a-z ]*", re.IGNORECASE)  # a line that names the columns

Spot = tuple[int, int]  # a line and a column of the text


class TextGrid:
    def __init__(self, loaded: LoadedGame, owners: dict[str, int], spots: list[Spot], board: Board) -> None:
        self.board, self._loaded, self._owners, self._spots = board, loaded, owners, spots
        self._has_kinds = len(owners) > loaded.players

    def shapes(self, state: Any, *, clickable: bool) -> list[Shape]:
        marks, choices = self._marks(state), defaultdict(list)
        pieces = {cell: self._piece(mark) for cell, mark in enumerate(marks) if not self._is_empty(mark)}
        width = len({x for x, _ in self.board.cells})
        for action in state.legal_actions() if clickable else ():
            cells = self._touched(marks, self._marks(state.child(action)), state.current_player())
            if self._loaded.choices == width:  # a move names a column
                cells = [own for cell in cells for own in range(cell % width, len(marks), width)]
            for cell in cells:
                choices[cell].append(action)
        return self.board.shapes(pieces, self._last_move(state, marks), choices)

    def _marks(self, state: Any) -> list[str]:
        return _read(lines_of(state), self._spots)

    def _is_empty(self, mark: str) -> bool:
        return mark in _EMPTY + " " and mark not in self._owners

    def _piece(self, mark: str) -> Piece:
        if mark not in self._owners:
            return Piece(NOBODYS, mark)
        return Piece(self._loaded.teams[self._owners[mark]], mark.upper() if self._has_kinds else "")

    def _touched(self, before: list[str], after: list[str], mover: int) -> list[int]:
        """The cells that a piece has left and reached, or else those where one was put. Captures are left out."""
        changed = [cell for cell, (old, new) in enumerate(zip(before, after, strict=True)) if old != new]
        left = [cell for cell in changed if self._owners.get(before[cell]) == mover]
        if left:
            return left + [cell for cell in changed if self._owners.get(after[cell]) == mover and cell not in left]
        return [cell for cell in changed if self._is_empty(before[cell])]

    def _last_move(self, state: Any, marks: list[str]) -> list[int]:
        history = state.full_history()
        if not history or history[-1].player < 0 or self._loaded.samples_chance:
            return []
        before = self._loaded.new_state(0)
        for move in history[:-1]:
            before.apply_action(move.action)
        return self._touched(self._marks(before), marks, history[-1].player)


def find_grid(loaded: LoadedGame, moves: list[Move], owners: dict[str, int]) -> TextGrid | None:
    """None unless the text has a grid, in which nothing but the cells changed during `moves`."""
    if not owners or loaded.hides_state:
        return None
    lines, spots, labels = moves[0][1], list[Spot](), list[tuple[float, float, str]]()
    letters = "".join(letter for letter in string.ascii_lowercase if letter not in owners)  # these may name a diagonal
    for number, line in enumerate(lines):
        row = re.fullmatch(rf"\s*(?P<number>\d*)(?P<cells>.*?)(\s(?P<end>\d+|[{letters}]))?\s*", line)
        if _LETTERS.fullmatch(line):
            labels += [(number, found.start(), found[0]) for found in re.finditer(r"\S", line)]
        elif row and len(line.strip()) > 1 and not STATUS_LINE.search(line):
            spots += [(number, column) for column in range(*row.span("cells")) if line[column] not in _SPACING]
            labels += [(number, row.end(name) - 1, row[name]) for name in ("number", "end") if row[name]]
    rows = sorted({line for line, _ in spots})
    if len(rows) < 3 or len(spots) > MOST_CELLS or not _is_steady(moves, spots):
        return None
    if any(mark not in owners and mark not in _EMPTY for mark in _read(lines, spots)):
        return None
    step = min((second - first for (a, first), (b, second) in itertools.pairwise(spots) if a == b), default=1)
    cells = [(column / step, line) for line, column in spots]
    if labels:
        board = Board(cells, [((column / step, line), text) for line, column, text in labels])
    else:
        board = with_coordinates(cells, *_coordinates(loaded, len(rows)))
    if loaded.name == "hex":
        board = replace(board, edges=_hex_edges(cells, len(cells) // len(rows), loaded.teams))
    return TextGrid(loaded, owners, spots, board)


def _hex_edges(cells: Sequence[Point], width: int, teams: Sequence[int]) -> list[tuple[int, Point, Point]]:
    """The first player joins top and bottom, and the second left and right."""
    corners = [cells[0], cells[width - 1], cells[-1], cells[-width]]  # clockwise
    outwards = [(-0.8, -0.55), (0.55, -0.55), (0.8, 0.55), (-0.55, 0.55)]
    ends = [(x + dx, y + dy) for (x, y), (dx, dy) in zip(corners, outwards, strict=True)]
    return [(teams[side % 2], ends[side], ends[(side + 1) % 4]) for side in range(4)]


def _read(lines: list[str], spots: list[Spot]) -> list[str]:
    return ["".join(lines[line : line + 1])[column : column + 1] or " " for line, column in spots]


def _is_steady(moves: list[Move], spots: list[Spot]) -> bool:
    """Whether every change in the board's lines is at a cell, and no cell is ever blank."""
    known = {*spots}
    for _, before, after in moves:
        for line in range(spots[0][0], spots[-1][0] + 1):
            old, new = ("".join(lines[line : line + 1]) for lines in (before, after))
            for column, (was, now) in enumerate(itertools.zip_longest(old, new, fillvalue=" ") if old != new else ()):
                if was != now and (now in _SPACING) == ((line, column) in known):
                    return False
    return True


def _coordinates(loaded: LoadedGame, rows: int) -> tuple[Sequence[object], Sequence[object]]:
    """The names of the columns and the rows, as the game's moves use them."""
    state = loaded.new_state(0)
    name = state.action_to_string(state.legal_actions()[-1])
    if re.search(r"[a-w]\d", name):
        is_chess = "/" in str(state)
        return string.ascii_lowercase, range(rows, 0, -1) if is_chess else range(1, rows + 1)
    if "," in name:
        first = int(loaded.name == "amazons")
        return range(first, MOST_CELLS), range(first, rows + first)
    return range(loaded.choices) if re.fullmatch(r"x\d+", name) else (), ()
