"""Passes the viewer's questions on to a plain game, which need answer none of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.core.scene import Picture, Sketch, Stage


class Showing(ABC):
    @abstractmethod
    def game_in(self, slot: int) -> Any:
        """The plain game of that slot."""

    def film(self, match: int, wanted: bool) -> None:
        self._ask(match, "film", None, wanted)

    def stage(self, match: int) -> Stage:
        return self._ask(match, "stage", Stage())

    def scene(self, match: int) -> Sketch:
        return _as_sketch(self._ask(match, "scene", Sketch()))

    def scene_for(self, match: int, seat: int) -> Sketch:
        game = self.game_in(match)
        if hasattr(game, "scene_for") or game.spec.hidden_information:  # its whole scene may give secrets away
            return _as_sketch(self._ask(match, "scene_for", Sketch(), seat))
        return self.scene(match)

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return self._ask(match, "name_choices", [str(choice) for choice in choices], seat, head, choices)

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return self._ask(0, "key_legend", {})

    def action_for_keys(self, match: int, seat: int, held: Set[str]) -> Mapping[str, Any]:
        return self.game_in(match).action_for_keys(seat, held)

    def _ask(self, match: int, name: str, default: Any, *arguments: Any) -> Any:
        game = self.game_in(match)
        method = getattr(game, name, None)
        # A game that shows nothing may well use these two words for something else.
        is_meant = name not in ("film", "stage") or callable(getattr(game, "scene", None))
        return method(*arguments) if is_meant and callable(method) else default


def _as_sketch(shown: Any) -> Sketch:
    if isinstance(shown, str):
        return Sketch(text=shown)
    if isinstance(shown, np.ndarray):
        return Sketch(pictures=[Picture(shown)])
    if not isinstance(shown, Sketch):
        raise GameError(
            f"scene returned a {type(shown).__name__}; return text, an array of pixels or a sparring.Sketch"
        )
    return shown
