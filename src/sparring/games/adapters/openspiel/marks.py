"""Finds out which characters of a game's text are each player's pieces, by watching random play."""

import itertools
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from sparring.games.adapters.openspiel.loading import LoadedGame

_MATCHES, _MOVES = 20, 500  # play stops at either
_OWN_SHARE = 0.9  # of a mark's appearances, that must follow one player's moves
_FEWEST = 10  # appearances of each player's commonest mark
STATUS_LINE = re.compile(r"[:=]|[A-Z][a-z]+ ")

Move = tuple[int, list[str], list[str]]  # who moved, and the lines of the text before and after


def lines_of(state: object) -> list[str]:
    """A chess position is written out row by row."""
    text = str(state)
    if found := re.match(r"(\w{1,8}/){7}\w{1,8}\b", text):
        return re.sub(r"\d", lambda run: "." * int(run[0]), found[0]).split("/")
    return re.sub(r"\] (?=[a-z]\n)", "]", text).split("\n")  # in Havannah, a bracket pushes a coordinate aside


def random_moves(loaded: LoadedGame) -> list[Move]:
    """They are the same every time. Card games have no marks, and some take seconds to score a match."""
    kind, rng = loaded.game.get_type(), random.Random(0)
    if loaded.simultaneous or (loaded.hides_state and kind.chance_mode != kind.ChanceMode.DETERMINISTIC):
        return []

    def moves() -> Iterator[Move]:
        for seed in range(1, 1 + _MATCHES):
            state = loaded.new_state(seed)
            while not state.is_terminal():
                mover, before = state.current_player(), lines_of(state)
                state.apply_action(rng.choice(state.legal_actions()))
                if mover >= 0:
                    yield mover, before, lines_of(state)

    return list(itertools.islice(moves(), _MOVES))


def owners_of(moves: list[Move], players: int) -> dict[str, int]:
    """The seat of each mark, the commonest first. It is empty unless there are several players, and each has one."""
    appearances: dict[str, Counter[int]] = defaultdict(Counter)
    for mover, before, after in moves:
        for old, new in zip(before, after, strict=False) if len(before) > 2 else ():
            if old != new and len(old) == len(new) > 2 and not STATUS_LINE.search(old + new):
                for mark in sorted({now for was, now in zip(old, new, strict=True) if was != now} - {*" []()"}):
                    appearances[mark][mover] += 1
    most = sorted(((*counts.most_common(1)[0], mark) for mark, counts in appearances.items()), key=lambda own: -own[1])
    owned = [(seat, count, mark) for seat, count, mark in most if count >= _OWN_SHARE * appearances[mark].total()]
    sure = {seat for seat, count, _ in owned if count >= _FEWEST}
    return {mark: seat for seat, _, mark in owned} if len(sure) == players > 1 else {}
