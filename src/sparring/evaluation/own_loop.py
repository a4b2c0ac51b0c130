"""`sparring.load`: a player for the user's own loop."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.core.game import NO_BOT, OWN_VIEW, Arrays, Coder, WrapsEnvironment
from sparring.core.spec import Categorical, View, dtype_of
from sparring.core.trajectories import bounded
from sparring.evaluation.seating import (
    GameSource,
    choose_game,
    load_players,
    mode_index,
    reward_weights,
    seated_player,
)
from sparring.games.adapters.batching import store_seat
from sparring.games.adapters.spaces import MASK_KEY
from sparring.games.registry import make_game
from sparring.rollout.controllers import Controller, HasGreedyMode
from sparring.rollout.runner import MatchRunner
from sparring.settings import suggest


class _CallersMatch(MatchRunner):
    """It plays nothing itself, so a search begins from the state that the caller gave."""

    state: Any = None

    def states_of(self, slots: np.ndarray) -> list[Any]:
        if isinstance(self.state, np.ndarray | Mapping | Sequence):
            raise SparringError("a search needs more than an observation; give act(..., state=) your game or its state")
        return [self.state]


class LoadedPlayer:
    """Plays any seats of one match at a time. Each seat has its own memory."""

    def __init__(
        self, controllers: Sequence[Controller], views: Sequence[View], coders: Sequence[Coder], match: _CallersMatch
    ) -> None:
        """Each has an entry for each seat, but `coders` is empty unless the game adapts an environment."""
        self._controllers, self._views, self._coders, self._match = controllers, views, coders, match
        self._seats: dict[Any, int] = {seat: seat for seat in range(len(views))}
        self._seats |= {coder.name: seat for seat, coder in enumerate(coders) if coder.name}
        self.reset()

    def reset(self) -> None:
        """Call it before each match, so that a recurrent policy forgets the last one."""
        for seat, controller in enumerate(self._controllers):
            controller.begin(np.array([seat]))

    def act(
        self, observation: Any, seat: int | str = 0, greedy: bool = False, *, mask: Any = None, state: Any = None
    ) -> Any:
        """The action for one observation, both as the environment has them. `seat` may be a PettingZoo agent.

        `mask` is for an environment that keeps its action mask outside the observation, such as in `info`. A player
        that searches needs the `state`: your own game, or a `pyspiel.State` unless that is the observation.
        """
        if seat not in self._seats:
            raise SparringError(f"there is no seat {seat!r}; {suggest(str(seat), map(str, self._seats))}")
        number, self._match.state = self._seats[seat], observation if state is None else state
        view, controller, decode = self._views[number], self._controllers[number], None
        if self._coders:
            observation, mask, decode = self._coders[number].encode(observation, mask)
        elif isinstance(observation, Mapping) and MASK_KEY in observation.keys() - view.observations.keys():
            mask, observation = observation[MASK_KEY], {k: v for k, v in observation.items() if k != MASK_KEY}
        if isinstance(controller, HasGreedyMode):
            controller.greedy = greedy
        chosen = controller.decide(np.array([number]), np.zeros(1), *_batch_of_one(view, number, observation, mask))
        heads = {
            name: int(chosen[name][0]) if isinstance(head, Categorical) else np.clip(chosen[name][0], -1, 1)
            for name, head in view.actions.items()
        }
        action = heads if len(heads) > 1 else heads.popitem()[1]
        return decode(action) if decode else action


def load(
    player: Where,
    *,
    game: GameSource | None = None,
    mode: str | None = None,
    seed: int | None = None,
    search: int | None = None,
    settings: Mapping[str, Any] | None = None,
    allow_changed_code: bool = False,
) -> LoadedPlayer:
    """Any PLAYER but a game's own bot. `game` defaults to the one that it was trained for. `seed` is for sampling.

    It runs `search` simulations before each move.
    """
    found = load_players([player], game, settings)[0].searching(search)
    table, rng = choose_game([found], game, settings, allow_changed_code), np.random.default_rng(seed)
    with closing(make_game(table, 1)) as made:
        spec, index = made.spec, mode_index(made.spec, table, mode)
        name, seating = list(spec.modes.items())[index]
        runner = _CallersMatch(made, 1, rng)
        runner.mode[:] = index
        if search:
            runner.rewards.weigh(reward_weights([found], table, spec))
        seated = seated_player(found, runner, table, rng, greedy=False)
        if seated.bot != NO_BOT:
            raise SparringError(f"{found.name} plays inside the game, and takes no observations; use `sparring.match`")
        if seated.view != OWN_VIEW:
            raise SparringError(f"{found.name} has a view of its own, and not this game's; leave out game and settings")
        keys, seats = seated.seat_keys(spec), range(seating.seats)
        return LoadedPlayer(
            [seated.controllers[keys[index, seat]] for seat in seats],
            [spec.views[spec.view_of(seating, seat)] for seat in seats],
            made.coders(name) if isinstance(made, WrapsEnvironment) else (),
            runner,
        )


def _batch_of_one(view: View, seat: int, observation: Any, mask: Any) -> tuple[Arrays, Arrays]:
    """Checks one seat's observation and mask, and gives each as [1, ...]."""
    lead = (1, seat + 1)
    observations = {name: np.zeros(lead + space.shape, dtype_of(space)) for name, space in view.observations.items()}
    masks = {name: np.ones((*lead, size), bool) for name, size in view.masks.items()}
    store_seat(observations, 0, seat, observation, "observation")
    if mask is not None:
        store_seat(masks, 0, seat, mask, "mask")
    if not all(np.isfinite(array).all() for array in observations.values()):
        raise SparringError(f"seat {seat}'s observation has NaN or infinity")
    for name, head in view.actions.items():
        if name in masks and not head.when and not masks[name][0, seat].any():
            raise SparringError(f"seat {seat}'s mask for {name!r} allows nothing, so it has no move")
    return {name: bounded(a[:, seat]) for name, a in observations.items()}, {
        name: a[:, seat] for name, a in masks.items()
    }
