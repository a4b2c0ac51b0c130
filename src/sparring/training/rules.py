"""Settles one `[game]` table for players that were trained with different ones."""

import json
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.secret_args import HIDDEN, shared_game
from sparring.games.registry import options_of
from sparring.run.loading import merge

Table = dict[str, Any]


def common_table(tables: dict[str, Table], named: Table) -> Table:
    """`tables` are by player, and `named` is what the user wrote. Keys on which no result depends are the first's."""
    tables = {player: _overridden(table, named) for player, table in tables.items()}
    _require_same(tables, "name", "name the game with --game")
    options = {player: options_of(table) for player, table in tables.items()}
    first, *others = options.values()
    settled = first.settle(others)
    # Whether a player can keep its view is decided when it is seated.
    free = {*settled, *first.view_fields, *first.training_keys, *first.local_keys}
    name = {"name": next(iter(tables.values()))["name"]}
    rules = {player: name | own.model_dump(mode="json", exclude=free) for player, own in options.items()}
    for key in next(iter(rules.values())):
        _require_same(rules, key, f"choose with --set game.{key}=VALUE")
    return _overridden(next(iter(tables.values())), settled | named)


def _overridden(table: Table, top: Table) -> Table:
    """A view that clashes with `top`, such as a padding too small for its modes, is left to its player."""
    merged = merge(table, top)
    try:
        options_of(merged)
    except SparringError:
        view = options_of({"name": merged["name"]}).view_fields
        return merge({key: value for key, value in table.items() if key not in view}, top)
    return merged


def _require_same(tables: dict[str, Table], key: str, cure: str) -> None:
    values = [table[key] for table in tables.values()]
    if values.count(values[0]) < len(values):
        shown = {player: json.dumps(shared_game(table)[key]) for player, table in tables.items()}
        each = " and ".join(f"{text} for {player}" for player, text in shown.items())
        if len(set(shown.values())) == 1:
            each, cure = f"{each}, and what is {HIDDEN} differs", f"choose with --set game.{key}.KEY=VALUE"
        raise SparringError(f"game.{key} is {each}; {cure}")
