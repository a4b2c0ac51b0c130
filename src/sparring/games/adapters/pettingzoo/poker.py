"""Reads hands of PettingZoo's Leduc and Texas hold'em from RLCard, which plays them."""

import copy
from collections.abc import Mapping
from typing import Any

from sparring.core.scene import Sketch, Stage
from sparring.games.adapters.pettingzoo.layout import AgentLayout
from sparring.games.adapters.poker import LEDUC_RULES, Hand, Move, sketch_table, table_stage

_LEDUC, _LIMIT, _NO_LIMIT = "leduc-holdem", "limit-holdem", "no-limit-holdem"
_KINDS = (  # by RLCard's category, which counts from 1
    *("high card", "pair", "two pair", "three of a kind", "straight"),
    *("flush", "full house", "four of a kind", "straight flush"),
)


class PokerTable:
    """It follows one hand."""

    def __init__(self, engine: Any) -> None:
        self._engine, self._hand = engine, _read(engine)
        self._moves: list[Move] = []

    @staticmethod
    def of(env: Any, layout: AgentLayout) -> "PokerTable | None":
        """`env` has just been reset."""
        engine = getattr(env.unwrapped, "env", None)
        is_poker = getattr(engine, "name", None) in (_LEDUC, _LIMIT, _NO_LIMIT)
        return PokerTable(engine) if is_poker and len({*layout.teams}) == len(layout.agents) else None

    def follow(self, mover: int) -> None:
        """Call it after each move."""
        self._moves.append(Move(mover, self._hand, hand := _read(self._engine)))
        self._hand = hand

    def stage(self, teams: Mapping[str, str]) -> Stage:
        return table_stage(teams, LEDUC_RULES if self._engine.name == _LEDUC else "")

    def sketch(self, viewer: int | None) -> Sketch:
        engine = self._engine
        unit = 1 if engine.name == _NO_LIMIT else engine.game.big_blind  # the limit games pay in big blinds
        won = [float(payoff * unit) for payoff in engine.get_payoffs()] if engine.is_over() else []
        return sketch_table(self._hand, self._moves, won, viewer)

    def name(self, choice: int) -> str:
        trial = copy.deepcopy(self._engine)
        trial.step(choice)
        return Move(self._engine.get_player_id(), self._hand, _read(trial)).words()[0]


def _read(engine: Any) -> Hand:
    from rlcard.games.limitholdem import PlayerStatus, utils

    players, is_leduc = engine.game.players, engine.name == _LEDUC
    held = [[player.hand] if is_leduc else player.hand for player in players]
    shared = list(filter(None, [engine.game.public_card])) if is_leduc else engine.game.public_cards
    *cards, shared_cards = ([card.rank + card.suit.lower() for card in own] for own in (*held, shared))
    folded = {seat for seat, player in enumerate(players) if player.status in ("folded", PlayerStatus.FOLDED)}
    hand = Hand([int(player.in_chips) for player in players], cards, shared_cards, folded=folded)
    if is_leduc:
        hand.rank_as_in_leduc()
    elif len(shared) == 5:
        for own in held:
            seven = utils.Hand([card.get_index() for card in own + shared])
            seven.evaluateHand()
            hand.kinds.append(_KINDS[seven.category - 1])
    return hand
