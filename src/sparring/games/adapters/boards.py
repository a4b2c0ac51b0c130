"""Draws the board of a grid game. A cell's place is (column, row), with rows counted from the top."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sparring.core.scene import Box, Colour, Disc, Line, Shape, Stage, Text
from sparring.games.common.drawing import Point

_CELL, _LABEL, _LAST_MOVE, _CLEAR = "#334155", "#a8b3c4", "#fde04770", "#00000000"
MOST_CELLS = 625  # a larger board might need more shapes than a frame may have
NOBODYS = "#8b95a5"  # the colour of a piece that belongs to no player


@dataclass(frozen=True)
class Piece:
    colour: Colour
    letter: str = ""


@dataclass(frozen=True)
class Board:
    cells: Sequence[Point]  # a cell's number is its index
    labels: Sequence[tuple[Point, str]]  # the coordinates
    edges: Sequence[tuple[int, Point, Point]] = ()  # each with the team that must reach it

    def stage(self, teams: Mapping[str, str]) -> Stage:
        columns, rows = zip(
            *self.cells, *(place for place, _ in self.labels), *(end for *_, end in self.edges), strict=True
        )
        backdrop = [self._cell(number, _CELL) for number in range(len(self.cells))]
        backdrop += [Text(x, -y, label, 0.36, _LABEL) for (x, y), label in self.labels]
        backdrop += [Line([(x, -y) for x, y in ends], team, 0.1) for team, *ends in self.edges]
        top = max(0.8, 0.2 * (max(rows) - min(rows)))  # room for the result
        bounds = min(columns) - 0.7, -max(rows) - 0.7, max(columns) + 0.7, top - min(rows)
        return Stage(bounds, backdrop=backdrop, teams=teams)

    def shapes(
        self, pieces: Mapping[int, Piece], last_move: Collection[int], choices: Mapping[int, Sequence[int]]
    ) -> list[Shape]:
        """All are by cell. `choices` are the moves that a click there may mean."""
        shapes = [self._cell(number, _LAST_MOVE) for number in last_move]
        for number, piece in pieces.items():
            x, y = self.cells[number]
            shapes.append(Disc(x, -y, 0.36, colour=piece.colour))
            shapes += [Text(x, -y, piece.letter, 0.44, "#ffffff")] if piece.letter else []
        return shapes + [self._cell(number, _CLEAR, own) for number, own in choices.items()]

    def _cell(self, number: int, colour: str, choices: Sequence[int] = ()) -> Shape:
        x, y = self.cells[number]
        return Box(x, -y, 0.94, 0.94, colour=colour, choices=choices)


def with_coordinates(cells: Sequence[Point], columns: Sequence[object], rows: Sequence[object]) -> Board:
    """It labels the top of each column, and the left of each row."""
    top = [(x, y - 0.8) for x, y in cells if y == cells[0][1]]
    left = {y: (x - 0.8, y) for x, y in reversed(cells)}
    labels = [*zip(top, columns, strict=False), *zip(reversed(left.values()), rows, strict=False)]
    return Board(cells, [(place, str(label)) for place, label in labels])
