"""Shows a hand of Kuhn, Leduc or universal poker as a table: cards, the pot, each move in words, and the showdown."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sparring.core.scene import Box, Shape, Sketch, Text
from sparring.games.adapters.openspiel.loading import LoadedGame

_RANKS = "23456789TJQK"
_SUITS = {
    "s": "\N{BLACK SPADE SUIT}",
    "h": "\N{BLACK HEART SUIT}",
    "d": "\N{BLACK DIAMOND SUIT}",
    "c": "\N{BLACK CLUB SUIT}",
}
_LEDUC_RAISES = (2, 4)  # before and after the shared card
_RULES = {
    "kuhn_poker": "One round of betting. The highest card wins.",
    "leduc_poker": "Bets are 2, then a shared card is dealt, then bets are 4. A pair wins, or else the highest card.",
}
_FAINT = "#a8b3c4"
_LOG_LINES, _LOG_X, _TABLE_X = 13, 5.8, -2.9
BOUNDS, _FELT = (-8.2, -4.8, 9.5, 5.0), "#17553a"


@dataclass
class Hand:
    """Cards are written as "Kh", or "K" where suits do not exist."""

    spent: list[int]  # by seat, as are `cards` and `kinds`
    cards: list[list[str]]
    shared: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # such as "pair"
    folded: set[int] = field(default_factory=set)


def _kuhn(state: Any) -> Hand:
    players, history = state.num_players(), state.full_history()
    hand = Hand([1] * players, [[_RANKS[move.action - players - 1]] for move in history[:players]])
    for move in history[players:]:
        hand.folded |= {move.player} if max(hand.spent) > 1 and not move.action else set()
        hand.spent[move.player] += move.action
    return hand


def _leduc(state: Any) -> Hand:
    players = state.num_players()
    has_suits = not state.get_game().get_parameters()["suit_isomorphism"]
    hand = Hand([1] * players, [])
    for move in state.full_history():
        if move.player < 0:
            rank, suit = divmod(move.action, 1 + has_suits)
            card = _RANKS[rank - players - 1] + "sh"[suit] * has_suits
            hand.cards.append([card]) if len(hand.cards) < players else hand.shared.append(card)
        elif move.action == 0:
            hand.folded.add(move.player)
        else:
            hand.spent[move.player] = max(hand.spent) + (move.action == 2) * _LEDUC_RAISES[len(hand.shared)]
    hand.kinds = ["pair" if own[0][0] in "".join(hand.shared) else "high card" for own in hand.cards]
    return hand


def _universal(state: Any) -> Hand:
    facts = json.loads(state.to_json())
    *cards, shared = (re.findall("..", own) for own in (*facts["player_hands"], facts["board_cards"]))
    folded = {move.player for move in state.full_history() if move.player >= 0 and move.action == 0}
    return Hand(facts["player_contributions"], cards, shared, [*map(str.lower, facts["best_hand_rank_types"])], folded)


class PokerTable:
    def __init__(self, loaded: LoadedGame, read: Callable[[Any], Hand]) -> None:
        self._loaded, self._read = loaded, read
        rules = Text((BOUNDS[0] + BOUNDS[2]) / 2, -4.35, _RULES.get(loaded.name, ""), 0.3, _FAINT)
        self.backdrop: list[Shape] = [Box(_TABLE_X, 0, 10, 7.8, colour=_FELT), rules]

    @staticmethod
    def of(loaded: LoadedGame) -> "PokerTable | None":
        read = {"kuhn_poker": _kuhn, "leduc_poker": _leduc, "universal_poker": _universal}.get(loaded.name)
        is_plain = not loaded.parameters.get("action_mapping") and len({*loaded.teams}) == loaded.players
        return PokerTable(loaded, read) if read and is_plain else None

    def name_move(self, state: Any, action: int) -> str:
        return self._words(state, action)[0]

    def sketch(self, state: Any, viewer: int | None) -> Sketch:
        """A `viewer` sees its own cards, and others only at a showdown. A spectator sees all."""
        hand, seats, is_over = self._read(state), range(self._loaded.players), state.is_terminal()
        names = ["You" if seat == viewer else f"Player {seat}" for seat in seats]
        staying = [seat for seat in seats if seat not in hand.folded]
        is_showdown, log = is_over and len(staying) > 1, self._log(state, names)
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
            ranked = sorted(staying, key=lambda seat: -state.returns()[seat])
            log += [(f"{names[seat]} showed {_holding(hand, seat)}", seat) for seat in staying]
            reason = " against ".join(_holding(hand, seat) for seat in ranked) + " at the showdown"
        for seat, won in enumerate(state.returns() if is_over else ()):
            log += (
                [(f"{names[seat]} {'won' if won > 0 else 'lost'} {_chips(abs(won))}{' net' * (won > 0)}", seat)]
                if won
                else []
            )
        for row, (words, speaker) in enumerate(log[-_LOG_LINES:]):
            shapes.append(Text(_LOG_X, 3.6 - 0.6 * row, words, 0.36, _FAINT if speaker is None else speaker))
        return Sketch(shapes, reason=reason, chips=state.returns()) if is_over else Sketch(shapes)

    def _log(self, state: Any, names: Sequence[str]) -> list[tuple[str, int | None]]:
        """Each event in words, with the seat that it is of."""
        replayed, log, shown = self._loaded.new_state(0), list[tuple[str, int | None]](), 0
        for move in state.full_history():
            if move.player >= 0:
                if not log:
                    log.append((f"The pot began with {_chips(sum(self._read(replayed).spent))}", None))
                log.append((f"{names[move.player]} {self._words(replayed, move.action)[1]}", move.player))
            replayed.apply_action(move.action)
            if not replayed.is_chance_node() and (new := self._read(replayed).shared[shown:]):
                log.append((f"Shared card{'s' * (len(new) > 1)}: {' '.join(map(_face, new))}", None))
                shown += len(new)
        return log

    def _words(self, state: Any, action: int) -> tuple[str, str]:
        """A move as it is offered, and as it is told afterwards."""
        seat, before, after = state.current_player(), self._read(state), self._read(state.child(action))
        paid, owed = after.spent[seat] - before.spent[seat], max(before.spent) - before.spent[seat]
        if seat in after.folded:
            return "Fold", "folded"
        if paid <= owed:
            return (f"Call {paid}", f"called {paid}") if paid else ("Check", "checked")
        if not owed:
            return f"Bet {paid}", f"bet {paid}"
        return f"Raise {paid - owed} (pay {paid})", f"raised {paid - owed}, paying {paid}"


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
