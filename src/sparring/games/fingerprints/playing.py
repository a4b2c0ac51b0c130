"""The observations in the first steps of a few seeded matches, with fixed actions. Shapes: M matches, S seats."""

import zlib
from collections.abc import Iterator

import numpy as np

from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status
from sparring.core.spec import Continuous, dtype_of
from sparring.games.common.projection import Projection, differences, fixed_random

_SEEDS = 8
_COPIES = 3  # of each match. With two, a game with a little unseeded randomness would too often look deterministic
_STEPS = 8  # few, so that rounding errors cannot grow and change the match
_GROUPS = 32
SLOTS = _SEEDS * _COPIES


def first_steps(game: Game) -> Iterator[tuple[str, dict[str, Projection]]]:
    """Yields each step's key and projected observations, for as long as the copies of each match agree.

    The key is a hash of which seats have acted so far. After an edit to how matches end, or to who moves, the later
    steps have different keys and so are not compared.
    """
    spec, slots = game.spec, np.arange(SLOTS)
    modes, seeds = slots % _SEEDS % len(spec.modes), fixed_random("seeds").randint(2**31 - 1, size=_SEEDS)
    views = np.full((SLOTS, spec.seats), "", object)
    for index, mode in enumerate(spec.modes.values()):
        views[modes == index, : mode.seats] = [spec.view_of(mode, seat) for seat in range(mode.seats)]
    # Rated matches, because a game's training starts are often edited.
    bots, rated = np.full(views.shape, NO_BOT), np.ones(SLOTS, bool)
    game.start(slots, Setups(modes, np.tile(seeds, _COPIES).astype(np.int64), bots, rated))

    history = zlib.crc32(repr(list(spec.modes)).encode())
    for number in range(_STEPS + 1):
        running, acting, observations, masks = _gather(game, len(slots))
        by_copy = acting.reshape(_COPIES, -1)
        if (by_copy != by_copy[0]).any():
            return
        history = zlib.crc32(by_copy[0].tobytes(), history)
        key, copies = f"{number}/{history:08x}", [dict[str, Projection]() for _ in range(_COPIES)]
        for (view, name), array in observations.items():
            if len(seen := array[acting & (views == view)]):
                for copy, part in zip(copies, np.split(seen, _COPIES), strict=True):
                    copy[f"{view}/{name}"] = Projection.of(part, key, _GROUPS)
        if any(differences({key: copies[0]}, {key: copy}) for copy in copies[1:]):
            return
        if copies[0]:
            yield key, copies[0]
        slots = np.flatnonzero(running)
        if not len(slots) or number == _STEPS:
            return
        game.send(slots, {view: _actions(game, view, masks, number, slots) for view in spec.views})


_ByViewAndName = dict[tuple[str, str], np.ndarray]


def _gather(game: Game, count: int) -> tuple[np.ndarray, np.ndarray, _ByViewAndName, _ByViewAndName]:
    """Polls until `count` matches are back. Returns, by slot: which are running, who acts, observations and masks."""
    running, acting = np.zeros(SLOTS, bool), np.zeros((SLOTS, game.spec.seats), bool)
    observations: _ByViewAndName = {}
    masks: _ByViewAndName = {}
    while count > 0:
        step = game.poll(0.1)
        if not len(step.matches):
            continue
        count -= len(step.matches)
        running[step.matches], acting[step.matches] = step.status == Status.RUNNING, step.acting
        for kept, given in ((observations, step.observations), (masks, step.masks)):
            for view, arrays in given.items():
                for name, array in arrays.items():
                    blank = np.zeros((SLOTS, *array.shape[1:]), array.dtype)
                    kept.setdefault((view, name), blank)[step.matches] = array
    return running, acting & running[:, None], observations, masks


def _actions(game: Game, view: str, masks: _ByViewAndName, number: int, slots: np.ndarray) -> Arrays:  # [M, S, ...]
    actions = {}
    for name, head in game.spec.views[view].actions.items():
        noise = fixed_random(f"{number}/{name}").random_sample((_SEEDS, game.spec.seats, head.size))[slots % _SEEDS]
        if isinstance(head, Continuous):
            chosen = 2 * noise - 1
        else:
            chosen = (noise + masks[view, name][slots] if head.masked else noise).argmax(-1)
        actions[name] = chosen.astype(dtype_of(head))
    return actions
