"""What validation says about each reward term."""

from sparring.core.report import Result
from sparring.league.evaluation import Validation
from tests.driving import latest, metrics_of, train_inline


def test_each_side_counts_equally_in_a_terms_mean():
    validation = Validation("1v1", 2, ["scripted"], 1, greedy=False)
    validation.begin("v1", 100)
    played = [(0, 1.0), (0, 3.0), (1, 10.0)]
    validation.note([Result("id", "1v1", "v1", "scripted", side, 1, rewards={"xp": xp}) for side, xp in played])
    assert validation.take_metrics()["validation/scripted/reward/xp"] == 6  # ((1 + 3) / 2 + 10) / 2


def test_dotas_validation_gives_the_snapshots_own_weighted_terms(tmp_path):
    settings = {"game.time_limit_s": 20, "acting.matches": 8, "league.validation": ["idle"], "rewards.win": 8}
    run = train_inline("dota", tmp_path / "run", 600, settings | {"league.validation_matches": 1}).run
    assert latest(run, "validation/idle/reward/win") == -2  # a quarter of the weight, for the time limit
    terms = {name.rpartition("/")[2] for row in metrics_of(run) for name in row if "idle/reward/" in name}
    assert {"xp", "lh", "siege"} < terms and "mana" not in terms  # the preset gives that no weight
