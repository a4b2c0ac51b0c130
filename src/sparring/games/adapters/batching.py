"""Runs many plain games side by side as one batched `Game`."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.core.errors import GAME_EXCEPTIONS, GameError
from sparring.core.game import NO_BOT, Arrays, Coder, Setups, Status
from sparring.core.scene import Picture, Sketch, Stage
from sparring.core.spec import GameSpec, dtype_of
from sparring.games.adapters.openings import Openings, random_action
from sparring.games.adapters.plain import PlainGame, Turn
from sparring.games.common.slots import SlotGame, rank_teams

_PIXELS = np.dtype(np.uint8)


def missing_members(game: object, methods: Sequence[str]) -> str:
    """Names what `game` lacks of a spec and these methods. Empty if it has them all."""
    missing = [] if isinstance(getattr(game, "spec", None), GameSpec) else ["spec (a sparring.GameSpec)"]
    return ", ".join(missing + [f"method {name}" for name in methods if not callable(getattr(game, name, None))])


def zero_actions(spec: GameSpec, matches: int) -> dict[str, Arrays]:  # view, head: [matches, seats, ...]
    return {
        key: {name: np.zeros((matches, spec.seats, *head.shape), dtype_of(head)) for name, head in view.actions.items()}
        for key, view in spec.views.items()
    }


@dataclass(slots=True)
class _Match:
    game: Any
    mode: int = 0
    bots: list[int] = field(default_factory=list)  # by seat
    movers: Sequence[int] = ()
    has_raised: bool = False  # since it last finished a match


class BatchedGame(SlotGame):
    """A `Game` made of plain games: `first`, and one from `factory` for each further slot that is used."""

    def __init__(self, first: PlainGame, factory: Callable[[], PlainGame], slots: int) -> None:
        spec = first.spec
        if spec.bots and not hasattr(first, "bot"):
            raise GameError(f"the spec names the bots {', '.join(spec.bots)}; add a method bot(name, seat)")
        super().__init__(spec, slots)
        self._factory = factory
        self._matches = {0: _Match(first)}
        self._mode_names = list(spec.modes)
        self._modes = list(spec.modes.values())
        self._views = [{seat: spec.view_of(mode, seat) for seat in range(mode.seats)} for mode in self._modes]
        self._terms = {name: index for index, name in enumerate(spec.rewards)}
        self._weights = np.array(list(spec.rewards.values()))
        self._totals = np.zeros((slots, spec.seats))
        self._unranked: dict[int, list[int]] = {}  # mode: slots that have ended with no ranks
        self._ended: list[int] = []
        self._openings = Openings()

    def vary_openings(self, matches: np.ndarray, moves: int) -> None:
        self._openings.vary(matches, moves)

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self._openings.start(matches, setups.seed)
        self.clear(matches)
        self.left[matches] = False
        self._totals[matches] = 0
        for column in self.stats.values():
            column[matches] = np.nan
        rows = zip(self.each(matches), setups.mode.tolist(), setups.seed.tolist(), setups.bots.tolist(), strict=True)
        errors: dict[int, BaseException] = {}
        for slot, mode, seed, bots in rows:
            try:
                match = self._matches.get(slot) or self._add(slot)
                match.mode, match.bots = mode, bots
                options = {"mode": self._mode_names[mode]} if len(self._modes) > 1 else {}
                self._write(slot, match, match.game.reset(seed, **options))
            except GAME_EXCEPTIONS as error:
                errors[slot] = error
        self._add_up_rewards(matches)
        self.fail(errors)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        self.clear(matches)
        # Plain ints for choices. Other values are copied, since a game may keep them.
        heads = {
            view: {name: array.tolist() if array.ndim == 2 else array.copy() for name, array in arrays.items()}
            for view, arrays in actions.items()
        }
        single = {view: next(iter(arrays.values())) for view, arrays in heads.items() if len(arrays) == 1}
        varied = bool(self._openings)
        errors: dict[int, BaseException] = {}
        for row, slot in enumerate(self.each(matches)):
            match = self._matches[slot]
            views, moves = self._views[match.mode], {}
            try:
                for seat in match.movers:
                    view = views[seat]
                    if varied and (rng := self._openings.generator(slot, seat)):
                        masks = {name: array[slot, seat] for name, array in self.masks[view].items()}
                        action = random_action(rng, self.spec.views[view], masks)
                        moves[seat] = action if len(action) > 1 else action.popitem()[1]
                    elif match.bots[seat] != NO_BOT:  # copied, since a bot may reuse one array for every seat
                        moves[seat] = copy.deepcopy(match.game.bot(self.spec.bots[match.bots[seat]], seat))
                    elif view in single:
                        moves[seat] = single[view][row][seat]
                    else:
                        moves[seat] = {name: values[row][seat] for name, values in heads[view].items()}
                self._write(slot, match, match.game.step(moves))
            except GAME_EXCEPTIONS as error:
                errors[slot] = error
        self._add_up_rewards(matches)
        self.fail(errors)

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        return self.advise_as(self.spec.bots[0], matches, seats)

    def advise_as(self, bot: str, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        advice = zero_actions(self.spec, len(seats))
        for row, seat in self.each(np.argwhere(seats)):
            match = self._matches[slot := int(matches[row])]
            try:
                heads, action = advice[self._views[match.mode][seat]], match.game.bot(bot, seat)
            except GAME_EXCEPTIONS as error:
                self.fail({slot: error})
            for name, value in (action if isinstance(action, dict) else dict.fromkeys(heads, action)).items():
                heads[name][row, seat] = value
        return advice

    def fail(self, errors: Mapping[int, BaseException]) -> None:
        """Also replaces a game that has raised twice without finishing a match, because its state may be broken."""
        for slot in errors.keys() & self._matches.keys():
            match = self._matches[slot]
            if match.has_raised:
                with suppress(*GAME_EXCEPTIONS):
                    self._matches.pop(slot).game.close()
            match.has_raised = True
        super().fail(errors)

    def on_match_end(self, teams: Sequence[int], totals: np.ndarray) -> None:
        """A hook for subclasses, which is given each seat's team and total reward."""

    def game_in(self, slot: int) -> Any:
        return (self._matches.get(slot) or self._add(slot)).game

    def coders(self, mode: str) -> Sequence[Coder]:
        """Those of an adapter's plain game. A user's own has none."""
        return self._call_optional(0, "coders", (), mode)

    def close(self) -> None:
        while self._matches:
            game = self._matches.popitem()[1].game
            if hasattr(game, "close"):
                game.close()

    # The methods of `core/scene.py`. Each goes to the slot's plain game, and has a default if that lacks it.

    def film(self, match: int, wanted: bool) -> None:
        self._call_optional(match, "film", None, wanted)

    def stage(self, match: int) -> Stage:
        return self._call_optional(match, "stage", Stage())

    def scene(self, match: int) -> Sketch:
        return _as_sketch(self._call_optional(match, "scene", Sketch()))

    def scene_for(self, match: int, seat: int) -> Sketch:
        game = self.game_in(match)
        if hasattr(game, "scene_for") or game.spec.hidden_information:  # the full scene may reveal hidden information
            return _as_sketch(self._call_optional(match, "scene_for", Sketch(), seat))
        return self.scene(match)

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return self._call_optional(match, "name_choices", [str(choice) for choice in choices], seat, head, choices)

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return self._call_optional(0, "key_legend", {})

    def action_for_keys(self, match: int, seat: int, held: Set[str]) -> Mapping[str, Any]:
        return self.game_in(match).action_for_keys(seat, held)

    def _call_optional(self, slot: int, name: str, default: Any, *arguments: Any) -> Any:
        game = self.game_in(slot)
        method = getattr(game, name, None)
        # A game with no `scene` may use the names `film` and `stage` for something else.
        is_for_viewer = name not in ("film", "stage") or callable(getattr(game, "scene", None))
        return method(*arguments) if is_for_viewer and callable(method) else default

    def _add(self, slot: int) -> _Match:
        self._matches[slot] = _Match(self._factory())
        return self._matches[slot]

    def _write(self, slot: int, match: _Match, turn: Turn) -> None:
        if not isinstance(turn, Turn):
            raise GameError(f"reset and step must return a sparring.Turn, not {type(turn).__name__}")
        views = self._views[match.mode]
        if turn.rewards is not None:
            store_rewards(self.rewards[slot], views, self._terms, turn.rewards)
        for seat in turn.left:
            if seat not in views:
                raise _no_such_seat("left", seat, views)
            self.left[slot, seat] = True
        if turn.terminated:
            self._end(slot, match, turn)
            return
        observations, masks = turn.observations, {} if turn.masks is None else turn.masks
        if not hasattr(observations, "items") or not hasattr(masks, "get"):
            raise GameError("a turn's observations and masks must be dicts by seat, such as {0: observation}")
        for seat, observation in observations.items():
            view = views.get(seat)
            if view is None:
                raise _no_such_seat("observations", seat, views)
            self.left[slot, seat] = False
            store_seat(self.observations[view], slot, seat, observation, "observation")
            mask = masks.get(seat)
            if mask is None:
                for array in self.masks[view].values():
                    array[slot, seat] = True
            else:
                store_seat(self.masks[view], slot, seat, mask, "mask")
            if match.bots[seat] == NO_BOT:
                self.acting[slot, seat] = True
        match.movers = tuple(observations)
        if turn.truncated:
            self._end(slot, match, turn)

    def _end(self, slot: int, match: _Match, turn: Turn) -> None:
        mode = self._modes[match.mode]
        self._ended.append(slot)
        match.has_raised = False
        self.status[slot] = Status.TERMINATED if turn.terminated else Status.TRUNCATED
        if not turn.terminated:
            self.acting[slot] = False
            for seat in range(mode.seats):
                if seat not in turn.observations and not self.left[slot, seat]:
                    raise GameError(
                        f"a truncated turn has no observation for seat {seat}; give the last one of every seat that "
                        "has not left, or set terminated if the rules ended the match"
                    )
        if turn.ranks is None:
            self._unranked.setdefault(match.mode, []).append(slot)
        elif np.shape(turn.ranks) == (mode.team_count,) and np.asarray(turn.ranks).dtype.kind in "iub":
            self.ranks[slot, : mode.team_count] = turn.ranks
        else:
            raise GameError(f"ranks is {turn.ranks!r}; give a whole number for each of the {mode.team_count} teams")
        for name, value in (turn.stats or {}).items():
            if name not in self.stats:
                self.stats[name] = np.full(len(self.status), np.nan, np.float32)
            self.stats[name][slot] = value

    def _add_up_rewards(self, matches: np.ndarray) -> None:
        """Adds this step's rewards to the totals, and ranks by those the matches that ended with no ranks."""
        self._totals[matches] += self.rewards[matches] @ self._weights
        while self._ended:
            slot = self._ended.pop()
            mode = self._modes[self._matches[slot].mode]
            self.on_match_end(mode.teams, self._totals[slot, : mode.seats])
        while self._unranked:
            index, slots = self._unranked.popitem()
            mode = self._modes[index]
            self.ranks[slots, : mode.team_count] = rank_teams(self._totals[slots], mode.teams)


def store_seat(arrays: Arrays, slot: int, seat: int, given: Any, what: str) -> None:
    """Writes one seat's observations or masks. It checks their shapes, since NumPy would broadcast a wrong one."""
    named = isinstance(given, dict)
    if named and what == "mask":  # a head with no mask is all legal
        given = {name: np.ones(array.shape[2:], bool) for name, array in arrays.items() if name not in given} | given
    if given.keys() != arrays.keys() if named else len(arrays) != 1:
        found = f"has the names {list(given)}" if named else "is a bare array"
        raise GameError(f"seat {seat}'s {what} {found}, but the spec asks for {list(arrays)}")
    for name, array in arrays.items():
        try:
            value = np.asarray(given[name] if named else given)
            if value.shape != array.shape[2:]:
                raise GameError(
                    f"seat {seat}'s {what} {name!r} has shape {value.shape}, but the spec says {array.shape[2:]}"
                )
            if array.dtype is _PIXELS and value.dtype != _PIXELS:
                if value.dtype.kind == "f":
                    raise GameError(f"seat {seat}'s image {name!r} is {value.dtype}; give whole numbers from 0 to 255")
                if value.min() < 0 or value.max() > 255:
                    raise GameError(
                        f"seat {seat}'s image {name!r} goes from {value.min()} to {value.max()}; use 0 to 255"
                    )
            elif what == "mask" and value.dtype.kind == "f" and not (value >= 0).all():  # an additive logit mask
                raise GameError(f"seat {seat}'s mask {name!r} holds {value.min()}; give 1 if legal and 0 if not")
            array[slot, seat] = value
        except (TypeError, ValueError) as error:
            raise GameError(f"seat {seat}'s {what} {name!r} is not an array of numbers: {error}") from None


def store_rewards(row: np.ndarray, seats: Collection[int], terms: Mapping[str, int], rewards: Any) -> None:
    """Writes a turn's rewards into `row` [seats, terms]."""
    if hasattr(rewards, "items"):
        pairs = rewards.items()
    elif hasattr(rewards, "__len__") and len(rewards) == len(seats):
        pairs = enumerate(rewards)
    else:
        raise GameError(f"rewards is {rewards!r}; give one for each of the {len(seats)} seats, or a dict by seat")
    for seat, reward in pairs:
        if seat not in seats:
            raise _no_such_seat("rewards", seat, seats)
        try:
            if len(terms) == 1 and not isinstance(reward, dict):
                row[seat, 0] = reward
            else:
                for term, value in reward.items():
                    row[seat, terms[term]] = value
        except (AttributeError, KeyError, TypeError, ValueError):
            wanted = "a number" if len(terms) == 1 else f"a dict of numbers by term: {', '.join(terms)}"
            raise GameError(f"seat {seat}'s reward is {reward!r}; it must be {wanted}") from None


def _as_sketch(scene: Any) -> Sketch:
    if isinstance(scene, str):
        return Sketch(text=scene)
    if isinstance(scene, np.ndarray):
        return Sketch(pictures=[Picture(scene)])
    if isinstance(scene, Sketch):
        return scene
    raise GameError(f"scene returned a {type(scene).__name__}; return text, an array of pixels or a sparring.Sketch")


def _no_such_seat(where: str, seat: object, seats: Collection[int]) -> GameError:
    return GameError(f"a turn names seat {seat!r} in {where}; the seats are 0 to {len(seats) - 1}")
