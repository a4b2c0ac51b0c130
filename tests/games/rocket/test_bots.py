import numpy as np
import pytest

from sparring.core.game import NO_BOT
from tests.games.rocket.driving import advance, rocket, start


@pytest.mark.parametrize("team", [0, 1])
@pytest.mark.parametrize(("size", "matches", "least"), [(1, 100, 0.93), (2, 24, 0.75), (3, 24, 0.75)])
def test_scripted_beats_random_play(size, matches, least, team):
    game = rocket(matches, modes=[f"{size}v{size}"])
    rng = np.random.default_rng(team)
    bots = np.where(np.arange(2 * size) // size == team, 0, NO_BOT)
    start(game, rng.integers(2**31, size=matches), bots=bots, rated=True)
    step, scores = game.poll(0), []
    while len(step.matches):
        ranks = step.ranks[step.status != 0]
        scores += (0.5 + 0.5 * (ranks[:, 1 - team] - ranks[:, team])).tolist()
        step = advance(game, step, rng.integers(90, size=step.acting.shape))
    assert len(scores) == matches
    assert np.mean(scores) >= least


def test_the_bot_is_not_consulted_when_it_has_no_seat(monkeypatch):
    monkeypatch.setattr("sparring.games.rocket.game.scripted", None)
    game = rocket()
    start(game, [0])
    assert advance(game, game.poll(0)).acting.all()
