"""Reads hands of Kuhn, Leduc and universal poker."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from sparring.core.scene import Sketch, Stage
from sparring.games.adapters.openspiel.loading import LoadedGame
from sparring.games.adapters.poker import LEDUC_RULES, Hand, Move, sketch_table, table_stage

_RANKS = "23456789TJQK"
_LEDUC_RAISES = (2, 4)  # before and after the shared card
_RULES = {"kuhn_poker": "One round of betting. The highest card wins.", "leduc_poker": LEDUC_RULES}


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
    hand.rank_as_in_leduc()
    return hand


def _universal(state: Any) -> Hand:
    facts = json.loads(state.to_json())
    *cards, shared = (re.findall("..", own) for own in (*facts["player_hands"], facts["board_cards"]))
    folded = {move.player for move in state.full_history() if move.player >= 0 and move.action == 0}
    return Hand(facts["player_contributions"], cards, shared, [*map(str.lower, facts["best_hand_rank_types"])], folded)


class PokerTable:
    def __init__(self, loaded: LoadedGame, read: Callable[[Any], Hand]) -> None:
        self._loaded, self._read = loaded, read

    @staticmethod
    def of(loaded: LoadedGame) -> "PokerTable | None":
        read = {"kuhn_poker": _kuhn, "leduc_poker": _leduc, "universal_poker": _universal}.get(loaded.name)
        is_plain = not loaded.parameters.get("action_mapping") and len({*loaded.teams}) == loaded.players
        return PokerTable(loaded, read) if read and is_plain else None

    def stage(self, teams: Mapping[str, str]) -> Stage:
        return table_stage(teams, _RULES.get(self._loaded.name, ""))

    def name_move(self, state: Any, action: int) -> str:
        return self._move(state, action).words()[0]

    def sketch(self, state: Any, viewer: int | None) -> Sketch:
        replayed, moves = self._loaded.new_state(0), []
        for move in state.full_history():
            if move.player >= 0:
                moves.append(self._move(replayed, move.action))
            replayed.apply_action(move.action)
        return sketch_table(self._read(state), moves, state.returns() if state.is_terminal() else (), viewer)

    def _move(self, state: Any, action: int) -> Move:
        return Move(state.current_player(), self._read(state), self._read(state.child(action)))
