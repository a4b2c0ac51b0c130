"""Draws a hand of poker as a table: cards, the pot, each move in words, and the showdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sparring.core.scene import Box, Shape, Sketch, Stage, Text

_SUITS = {
    "s": "\N{BLACK SPADE SUIT}",
    "h": "\N{BLACK HEART SUIT}",
    "d": "\N{BLACK DIAMOND SUIT}",
    "c": "\N{BLACK CLUB SUIT}",
}
LEDUC_RULES = "Bets are 2, then a shared card is dealt, then bets are 4. A pair wins, or else the highest card."
_FAINT, _FELT = "#a8b3c4", "#17553a"
_LOG_LINES, _LOG_X, _TABLE_X = 13, 5.8, -2.9
_BOUNDS = (-8.2, -4.8, 9.5, 5.0)


@dataclass
class Hand:
    """Cards are written as "Kh", or "K" where suits do not exist."""

    spent: list[int]  # by seat, as are `cards` and `kinds`
    cards: list[list[str]]
    shared: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # such as "pair"
    folded: set[int] = field(default_factory=set)

    def rank_as_in_leduc(self) -> None:
        self.kinds = ["pair" if own[0][0] in "".join(self.shared) else "high card" for own in self.cards]


@dataclass(frozen=True)
class Move:
    seat: int
    before: Hand
    after: Hand

    def words(self) -> tuple[str, str]:
        """The move as it is offered, and as it is told afterwards."""
        seat, spent = self.seat, self.before.spent
        paid, owed = self.after.spent[seat] - spent[seat], max(spent) - spent[seat]
        if seat in self.after.folded:
            return "Fold", "folded"
        if paid <= owed:
            return (f"Call {paid}", f"called {paid}") if paid else ("Check", "checked")
        if not owed:
            return f"Bet {paid}", f"bet {paid}"
        return f"Raise {paid - owed} (pay {paid})", f"raised {paid - owed}, paying {paid}"


def table_stage(teams: Mapping[str, str], rules: str) -> Stage:
    footer = Text((_BOUNDS[0] + _BOUNDS[2]) / 2, -4.35, rules, 0.3, _FAINT)
    return Stage(_BOUNDS, backdrop=[Box(_TABLE_X, 0, 10, 7.8, colour=_FELT), footer], teams=teams)


def sketch_table(hand: Hand, moves: Sequence[Move], won: Sequence[float], viewer: int | None) -> Sketch:
    """`won` is empty until the hand is over. A `viewer` sees others' cards only at a showdown. A spectator sees all."""
    seats = range(len(hand.spent))
    names = ["You" if seat == viewer else f"Player {seat}" for seat in seats]
    staying = [seat for seat in seats if seat not in hand.folded]
    is_showdown, log = bool(won) and len(staying) > 1, _log(hand, moves, names)
    shapes = _cards(hand.shared, _TABLE_X, 0, 4.4)
    shapes += [Text(_TABLE_X - 3.6, 0, "Shared", 0.42, "#ffffff")] if hand.shared else []
    shapes.append(Text(_TABLE_X + 3.6 * bool(hand.shared), 0, f"Pot: {sum(hand.spent)}", 0.5, "#fde68a"))
    others = [seat for seat in seats if seat != (viewer or 0)]
    for seat in seats:
        room = 9.6 / (len(others) if seat in others else 1)
        x, side = (_TABLE_X - 4.8 + room * (others.index(seat) + 0.5), 1) if seat in others else (_TABLE_X, -1)
        is_shown = viewer in (None, seat) or (is_showdown and seat in staying)
        shapes += _cards([card if is_shown else "" for card in hand.cards[seat]], x, 2.1 * side, room, seat)
        words = f"{names[seat]}: {'folded' if seat in hand.folded else f'{hand.spent[seat]} in the pot'}"
        shapes.append(Text(x, 3.4 * side, words, min(0.42, room / 12), "#ffffff"))
    reason = " and ".join(names[seat] for seat in sorted(hand.folded)) + " folded"
    if is_showdown:
        ranked = sorted(staying, key=lambda seat: -won[seat])
        log += [(f"{names[seat]} showed {_holding(hand, seat)}", seat) for seat in staying]
        reason = " against ".join(_holding(hand, seat) for seat in ranked) + " at the showdown"
    for seat, net in enumerate(won):
        if net:
            log.append((f"{names[seat]} {f'won {_chips(net)} net' if net > 0 else f'lost {_chips(-net)}'}", seat))
    for row, (words, speaker) in enumerate(log[-_LOG_LINES:]):
        shapes.append(Text(_LOG_X, 3.6 - 0.6 * row, words, 0.36, _FAINT if speaker is None else speaker))
    return Sketch(shapes, reason=reason, chips=won) if won else Sketch(shapes)


def _log(hand: Hand, moves: Sequence[Move], names: Sequence[str]) -> list[tuple[str, int | None]]:
    """Each event in words, with the seat that it is of."""
    hands = [*(move.before for move in moves), hand]
    log: list[tuple[str, int | None]] = [(f"The pot began with {_chips(sum(hands[0].spent))}", None)]
    for move, later in zip(moves, hands[1:], strict=True):
        log.append((f"{names[move.seat]} {move.words()[1]}", move.seat))
        if new := later.shared[len(move.before.shared) :]:
            log.append((f"Shared card{'s' * (len(new) > 1)}: {' '.join(map(_face, new))}", None))
    return log


def _cards(cards: Sequence[str], x: float, y: float, room: float, team: int = 0) -> list[Shape]:
    """An empty card lies face down."""
    shapes: list[Shape] = []
    width = min(1.25, room / max(1, len(cards)))
    for place, card in enumerate(cards):
        centre = x + width * (place - (len(cards) - 1) / 2)
        shapes.append(Box(centre, y, 0.9 * width, 1.3 * width, colour="#f8fafc" if card else team))
        ink = "#dc2626" if card.endswith(("h", "d")) else "#111827" if card else "#ffffff"
        shapes.append(Text(centre, y, _face(card) if card else "?", 0.42 * width, ink))
    return shapes


def _face(card: str) -> str:
    return card[0].replace("T", "10") + _SUITS.get(card[1:], "")


def _holding(hand: Hand, seat: int) -> str:
    return " ".join(map(_face, hand.cards[seat])) + (f" ({hand.kinds[seat]})" if hand.kinds else "")


def _chips(amount: float) -> str:
    return f"{amount:g} chip{'s' * (amount != 1)}"
