"""The plain form of a game, which plays one match at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

import numpy as np

from sparring.core.errors import GameError
from sparring.core.spec import DEFAULT, GameSpec, Head, Input, Mode, View


@dataclass(slots=True)
class Turn:
    """The result of a reset or a step. Seats count from 0.

    A seat's observation, mask or action is a dict by name. Where its view has only one, the bare value will do.
    """

    observations: Mapping[int, Any] = field(default_factory=dict)
    """One for each seat that must move now. On truncation, the final observation of every seat that has not left."""
    _: KW_ONLY
    masks: Mapping[int, Any] | None = None
    """True for each legal choice. Without a mask, every choice is legal."""
    rewards: Sequence[Any] | Mapping[int, Any] | np.ndarray | None = None
    """Earned since the previous turn, by seat: a number, or a dict by term if the spec has several terms."""
    terminated: bool = False
    """The rules ended the match."""
    truncated: bool = False
    """A limit cut the match short."""
    ranks: Sequence[int] | np.ndarray | None = None
    """At the end, one for each team; lower is better. By default, teams rank by their seats' mean total reward."""
    stats: Mapping[str, float] | None = None
    """At the end, statistics to log."""
    left: Collection[int] = ()
    """Seats that are out for good. Naming a seat once is enough."""


class PlainGame(Protocol):
    """A game that plays one match at a time.

    With several modes, `reset` also takes `mode`, a name. With `spec.bots`, a method `bot(name, seat)` gives that
    bot's action. A method `close()` is called if there is one. For search, `copy(seed)` gives an
    independent game in the same position, which draws its later chance from `seed`.

    For the viewer, `scene()` may give text, pixels or a `Sketch`. Any other method of `core/scene.py` may be added
    too, without its argument `match`.
    """

    spec: GameSpec

    def reset(self, seed: int) -> Turn: ...

    def step(self, actions: dict[int, Any]) -> Turn: ...


def simple_spec(
    *,
    observation: Input | dict[str, Input],
    action: Head | dict[str, Head],
    players: int = 2,
    teams: Sequence[int] | None = None,
    bots: Sequence[str] = (),
    hidden_information: bool = False,
) -> GameSpec:
    """The spec of a game with one view and one mode. `teams` gives each seat's team; by default each plays alone."""
    if teams is not None and len(teams) != players:
        raise GameError(f"teams is {teams}; give one team for each of the {players} players")
    observations = observation if isinstance(observation, dict) else {"observation": observation}
    actions = action if isinstance(action, dict) else {"action": action}
    if not all(isinstance(space, Input) for space in observations.values()):
        raise GameError(f"observation is {observation!r}; it must be a Vector, Entities or Image, or a dict of them")
    if not all(isinstance(head, Head) for head in actions.values()):
        raise GameError(f"action is {action!r}; it must be a Categorical or Continuous, or a dict of them")
    return GameSpec(
        views={DEFAULT: View(observations, actions)},
        modes={DEFAULT: Mode(tuple(range(players) if teams is None else teams))},
        bots=tuple(bots),
        hidden_information=hidden_information,
    )
