"""Settings that reach beyond the process stay with the run and the machine that they were written for."""

import pytest

from sparring import SparringError
from sparring.games.registry import complete_game_table, without_local_keys, without_run_keys


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("dota", "servers"),
        ("starcraft", "servers"),
        ("doom", "person"),
        ("doom", "record"),
        ("rocket", "record"),
        ("moba", "log"),
    ],
)
def test_neither_a_later_match_nor_a_stranger_inherits_what_fed_a_run(name, key):
    assert without_run_keys({"name": name, key: 1}) == without_local_keys({"name": name, key: 1}) == {"name": name}


def test_a_stranger_does_not_choose_how_many_engines_start():
    assert without_local_keys({"name": "doom", "engines": 512}) == {"name": "doom"}


@pytest.mark.parametrize(("shape", "seats", "message"), [([50_001], 2, "over all seats"), ([513, 2], 1, "512 rows")])
def test_a_declared_game_is_bounded(shape, seats, message):
    with pytest.raises(SparringError, match=message):
        complete_game_table({"name": "http", "observations": {"x": shape}, "actions": {"a": 2}, "teams": [0] * seats})
