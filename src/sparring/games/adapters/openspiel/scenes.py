"""Shows an OpenSpiel match: as a poker table, as a board, or else as the game's own text."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sparring.core.errors import GAME_EXCEPTIONS
from sparring.core.scene import TEAM_COLOURS, Sketch, Stage
from sparring.games.adapters.openspiel.grids import TextGrid, find_grid
from sparring.games.adapters.openspiel.loading import LoadedGame
from sparring.games.adapters.openspiel.marks import owners_of, random_moves
from sparring.games.adapters.openspiel.poker import PokerTable

_MOST_MARKS = 2  # a player with more, as in chess, does not go by the commonest


class SceneBuilder:
    def __init__(self, loaded: LoadedGame) -> None:
        self._loaded, self._table = loaded, PokerTable.of(loaded)
        self._grid: TextGrid | None = None
        owners: dict[str, int] = {}
        if self._table is None:
            with suppress(*GAME_EXCEPTIONS):  # a game written in Python may raise in random play
                owners = owners_of(moves := random_moves(loaded), loaded.players)
                self._grid = find_grid(loaded, moves, owners)
        names = []
        for team in range(max(loaded.teams) + 1):
            seats = [seat for seat, own in enumerate(loaded.teams) if own == team]
            marks = [mark for mark, seat in owners.items() if seat in seats]
            names.append(_players(seats) + (f" ({marks[0]})" if 0 < len(marks) <= _MOST_MARKS else ""))
        teams = dict(zip(names, itertools.cycle(TEAM_COLOURS), strict=False))
        drawing = self._grid.board if self._grid else self._table
        self.stage = drawing.stage(teams) if drawing else Stage(teams=teams)

    def sketch(self, state: Any, viewer: int | None = None) -> Sketch:
        """With a `viewer`, it shows only what that seat may know."""
        if self._table:
            sketch = self._table.sketch(state, viewer)
        elif self._grid:
            sketch = Sketch(self._grid.shapes(state, clickable=viewer == state.current_player()))
        elif (text := self._text(state, viewer)) is None:
            return Sketch()
        else:
            sketch = Sketch(text=text.replace("][", "]\n[").strip("\n"))
        if not state.is_terminal():
            movers = list(self._loaded.legal_actions(state))
            return replace(sketch, caption="Your move" if movers == [viewer] else f"{_players(movers)} to move")
        returns = ", ".join(f"{total:+g}" if total else "0" for total in state.returns())
        return sketch if self._table else replace(sketch, caption=f"Returns: {returns}")

    def name_choices(self, state: Any, seat: int, choices: Sequence[int]) -> list[str]:
        if self._table:
            return [self._table.name_move(state, int(choice)) for choice in choices]
        return [state.action_to_string(seat, int(choice)) for choice in choices]

    def _text(self, state: Any, viewer: int | None) -> str | None:
        kind = self._loaded.game.get_type()
        if viewer is None or not self._loaded.hides_state:
            return str(state)
        if kind.provides_information_state_string:
            return state.information_state_string(viewer)
        return state.observation_string(viewer) if kind.provides_observation_string else None


def _players(seats: list[int]) -> str:
    """Players count from 0, as in OpenSpiel's own text."""
    return f"Player{'s' * (len(seats) > 1)} {', '.join(map(str, seats))}"
