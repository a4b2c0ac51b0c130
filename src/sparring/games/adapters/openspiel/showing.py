"""An OpenSpiel match as text, in the game's own words."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from sparring.core.scene import Sketch, Stage
from sparring.games.adapters.openspiel.rules import Rules

_COLOURS = ("#3b82f6", "#f97316", "#22c55e", "#e11d48", "#a855f7", "#eab308")


class Showing(ABC):
    _rules: Rules

    @abstractmethod
    def state_of(self, match: int) -> Any:
        """OpenSpiel's state of that match, as its last step showed it."""

    def stage(self, match: int) -> Stage:
        teams = self._rules.teams
        members = [[seat for seat, own in enumerate(teams) if own == team] for team in range(max(teams) + 1)]
        return Stage(teams=dict(zip(map(_players, members), itertools.cycle(_COLOURS), strict=False)))

    def scene(self, match: int) -> Sketch:
        state = self.state_of(match)
        return self._sketch(state, str(state))

    def scene_for(self, match: int, seat: int) -> Sketch:
        state, kind = self.state_of(match), self._rules.game.get_type()
        if not self._rules.hides_state:
            return self.scene(match)
        if kind.provides_information_state_string:
            return self._sketch(state, state.information_state_string(seat))
        return self._sketch(state, state.observation_string(seat)) if kind.provides_observation_string else Sketch()

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        state = self.state_of(match)
        return [state.action_to_string(seat, int(choice)) for choice in choices]

    def _sketch(self, state: Any, text: str) -> Sketch:
        if state.is_terminal():
            caption = "Returns: " + ", ".join(f"{total:+g}" if total else "0" for total in state.returns())
        else:
            caption = f"{_players(list(self._rules.legal_actions(state)))} to move"
        return Sketch(text=text.replace("][", "]\n[").strip("\n"), caption=caption)


def _players(seats: list[int]) -> str:
    """Counted from 0, as in OpenSpiel's own text."""
    return f"Player{'s' * (len(seats) > 1)} {', '.join(map(str, seats))}"
