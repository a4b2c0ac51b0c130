import numpy as np
import pytest

import sparring
from sparring import SparringError
from tests.driving import DOORS, configure, fixed_agent, train_inline
from tests.players.bots import SHORT, written

OPENER = "tests.players.bots:Opener"


def handicapped(folder, player, share):
    return written(folder / "weak.toml", f"player = '{player}'\nhandicap = {share}")


@pytest.mark.parametrize(("share", "score"), [(0, 0.5), (0.4, 0.35), (1, 0.125)])
def test_a_handicap_replaces_that_share_of_actions(tmp_path, share, score):
    # A random door is wrong three times in four, and each wrong door turns a draw into a loss.
    result = sparring.match(handicapped(tmp_path, OPENER, share), OPENER, game=DOORS, matches=4000)
    assert result.score == pytest.approx(score, abs=0.012)


def test_the_random_actions_are_legal_and_equally_likely(tmp_path):
    player = sparring.load(handicapped(tmp_path, OPENER, 1), game=DOORS, seed=0)
    doors = [player.act(np.eye(4)[0], mask=[True, False, True, True]) for _ in range(900)]
    assert np.bincount(doors) == pytest.approx([300, 0, 300, 300], abs=45)


def test_a_league_keeps_the_handicap_of_an_import(tmp_path):
    run = train_inline(DOORS, tmp_path / "run", 500, {"league.imports.weak": str(handicapped(tmp_path, OPENER, 0.4))})
    assert sparring.match(f"{run.run}@weak", OPENER, matches=4000).score == pytest.approx(0.35, abs=0.012)
    twice = handicapped(tmp_path, f"{run.run}@weak", 0.5)  # 1 - 0.6 * 0.5 = 0.7 are random
    assert sparring.match(twice, OPENER, matches=4000).score == pytest.approx(0.5 - 0.7 * 0.375, abs=0.012)


def test_a_player_with_its_own_view_takes_a_handicap(tmp_path):
    weak = handicapped(tmp_path, "tests.players.bots:Watcher", 0.5)
    assert sparring.match(weak, "scripted", game="rocket", matches=8, settings=SHORT).distinct == 8


@pytest.fixture
def passing(tmp_path):
    """A player of Kuhn poker that never bets."""
    (file := tmp_path / "passing.safetensors").write_bytes(
        fixed_agent(*configure("openspiel:kuhn_poker"), 0).to_bytes()
    )
    return file


def test_exact_exploitability_counts_the_handicap(tmp_path, passing):
    assert sparring.exploitability(passing).exploitability == pytest.approx(1, abs=1e-3)
    # That of uniform play, by OpenSpiel.
    assert sparring.exploitability(handicapped(tmp_path, passing, 1)).exploitability == pytest.approx(11 / 24)


def test_what_takes_only_weights_refuses_a_handicap(tmp_path, passing):
    weak, game = handicapped(tmp_path, passing, 0.1), "openspiel:kuhn_poker"
    with pytest.raises(SparringError, match="not its handicap"):
        sparring.export_policy(weak, out=tmp_path / "model.onnx")
    with pytest.raises(SparringError, match="not its handicap"):
        sparring.train(game, run=tmp_path / "a", steps=1, init=weak)
    with pytest.raises(SparringError, match="without a handicap"):
        train_inline(game, tmp_path / "b", 1, {"league.imports.weak": str(weak), "ppo.reference": "weak"})


@pytest.mark.parametrize("share", [20, -0.1, "nan", "'20%'"])
def test_a_handicap_must_be_a_share(tmp_path, share):
    with pytest.raises(SparringError, match="handicap"):
        sparring.match(handicapped(tmp_path, OPENER, share), "random", game=DOORS)
