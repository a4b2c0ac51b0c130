import numpy as np
import pytest

from sparring.games.registry import make_game
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.matches import Lineups
from sparring.rollout.runner import MatchRunner


@pytest.mark.parametrize("players", [2, 4])
def test_a_matchs_length_is_the_decisions_of_one_seat(players):
    """In Kuhn poker each seat decides once, and again only to answer a bet."""
    rng, slots = np.random.default_rng(0), np.arange(64)
    runner = MatchRunner(make_game({"name": f"openspiel:kuhn_poker(players={players})"}, len(slots)), len(slots), rng)
    player = runner.policy_map.add(SeatedPlayer.random("random", runner.spec, rng))
    zeros, both = np.zeros_like(slots), np.full_like(slots, player)
    runner.start(slots, Lineups(zeros, both, both, zeros, zeros.astype(bool)))
    lengths = set()
    while runner.running.any():
        lengths.update(runner.step().lengths.tolist())
    assert lengths == {1, 2}
