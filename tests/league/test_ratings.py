import math
from collections import Counter

import numpy as np
import pytest

from sparring.core.report import Result
from sparring.league.covariance import Covariance, Elimination
from sparring.league.evaluation import Evaluation, RatedMode
from sparring.league.matchmaking import WinRates, most_redundant, past_weights
from sparring.league.ratings import Record, Returns, fit_ratings
from sparring.league.standings import best_rated, best_return, standings
from sparring.league.store import Kind, LeagueEntry, LeagueStore


@pytest.fixture
def store(tmp_path):
    store = LeagueStore.open(tmp_path / "league.sqlite")
    store.create_tables()
    yield store
    store.close()


def elo_of(ratings):
    return dict(zip(ratings.names, ratings.elo, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_results_does_not_matter(store, seed):
    wins = [("a", "random", 1)] * 20 + [("random", "a", 0)] * 10
    outcomes = wins + [("a", "random", 0)] * 4 + [("random", "a", 1)] * 6
    for n in np.random.default_rng(seed).permutation(40):
        first, second, score = outcomes[n]
        store.add_results([Result(f"m{n}", "duel", first, second, 0, score)])
    ratings = fit_ratings(store.records("duel"), "random", prior=False)
    assert elo_of(ratings) == pytest.approx({"random": 0, "a": 190.85}, abs=0.01)  # 400 * log10(30 / 10)
    assert ratings.margins[1] == pytest.approx(1.96 * 400 / math.log(10) / math.sqrt(40 * 0.75 * 0.25), abs=0.01)


def test_a_result_counts_once_and_for_its_own_mode(store):
    result, other = Result("m", "1v1", "b", "a", 0, 0.5), Result("n", "2v2", "'; DROP TABLE pairs; --", "a", 1, 1)
    assert store.add_results([result, result, other]) == [result, other]
    assert store.add_results([result]) == []
    assert store.records("1v1") == [Record("a", "b", 0, 1, 0)]
    assert store.records("2v2") == [Record(other.first, "a", 1, 0, 0)]


def test_old_rows_go_and_their_counts_stay(store, monkeypatch):
    monkeypatch.setattr("sparring.league.store.KEPT_RESULTS", 3)
    results = [Result(f"m{n}", "duel", "a", "b", 0, 1) for n in range(10)]
    store.add_results(results)
    assert store.records("duel") == [Record("a", "b", 10, 0, 0)]
    assert store.add_results(results[6:]) == [results[6]]  # only the newest three are still known


def test_an_unbeaten_player_has_a_finite_rating():
    ratings = fit_ratings([Record("a", "random", 100, 0, 0)], "random")
    assert ratings.elo[1] == pytest.approx(400 * math.log10(100.5 / 0.5), abs=0.1)  # Jeffreys: half a game each way
    assert np.isfinite(ratings.margins).all()


def test_the_fit_is_scipys_maximum_likelihood():
    from scipy.optimize import minimize

    records = [
        Record("a", "z", 9, 2, 3),
        Record("b", "a", 7, 0, 5),
        Record("z", "b", 1, 4, 8),
        Record("c", "b", 3, 1, 3),
    ]

    def negative_log_likelihood(values):
        elo = dict(zip("abcz", [*values, 0], strict=True))
        chances = [1 / (1 + 10 ** ((elo[r.second] - elo[r.first]) / 400)) for r in records]
        return -sum(
            r.matches * (r.score * math.log(p) + (1 - r.score) * math.log(1 - p))
            for r, p in zip(records, chances, strict=True)
        )

    expected = minimize(negative_log_likelihood, [100, 100, 100], method="Nelder-Mead").x
    assert fit_ratings(records, "z", prior=False).elo[1:] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("draws", [0, 0.6])
def test_about_95_percent_of_intervals_cover_the_truth(draws):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        truth = np.concatenate([[0], np.cumsum(rng.normal(80, 80, 11))])
        counts = Counter()
        first = rng.integers(1, 12, 600)
        second = np.maximum(first - rng.integers(1, 4, 600), 0)
        chance = 1 / (1 + 10 ** ((truth[second] - truth[first]) / 400))
        drawn, luck = draws * np.minimum(chance, 1 - chance), rng.random(600)
        outcome = (luck > chance - drawn / 2).astype(int) + (luck > chance + drawn / 2)
        counts.update(zip(first.tolist(), second.tolist(), outcome.tolist(), strict=True))
        records = [Record(str(a), str(b), *(counts[a, b, n] for n in range(3))) for a, b in {key[:2] for key in counts}]
        ratings = fit_ratings(records, "0")
        errors = np.abs(ratings.elo - truth[[int(name) for name in ratings.names]])
        covered += (errors <= ratings.margins)[1:].tolist()
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_players_that_no_result_links_to_the_anchor_are_unrated():
    table = standings([Record("a", "random", 3, 0, 1), Record("b", "c", 5, 0, 0)], ["random", "a", "b", "c"], "random")
    assert [player.name for player in table.players] == ["a", "random"]
    assert (table.unrated, table.scores["random"]) == (["b", "c"], {"a": 0.25})


@pytest.mark.parametrize(("wins", "cycles"), [(40, 1), (28, 0)])
def test_clear_cycles_are_found_and_noise_is_not(wins, cycles):
    records = [Record(a, b, wins, 0, 50 - wins) for a, b in ("pr", "sp", "rs")]
    assert len(standings(records, list("rps"), "r").cycles) == cycles


@pytest.mark.parametrize(
    ("records", "best"),
    [
        ([("v1", "random", 80, 0, 20), ("v2", "random", 6, 0, 0), ("bot", "random", 99, 0, 1)], "v1"),
        ([("v0", "random", 20, 0, 20), ("v2", "random", 25, 0, 0)], "v2"),
        ([("v0", "random", 8, 0, 7), ("v2", "v0", 25, 0, 0)], "v2"),
        # What links them to the anchor is weak, and must not hide that v2 has only had a little luck.
        ([("v0", "random", 3, 0, 0), ("v1", "v0", 130, 0, 70), ("v2", "v1", 5, 0, 2)], "v1"),
    ],
)
def test_the_best_is_the_one_that_the_evidence_favours(records, best):
    assert best_rated(fit_ratings([Record(*row) for row in records], "random"), ["v0", "v1", "v2"]) == best


def test_a_lucky_few_returns_do_not_make_the_best():
    returns = [Returns("m", "v1", 100, 9, 4), Returns("m", "v2", 2, 10, 0), Returns("m", "v3", 100, 5, 4)]
    assert best_return(returns, ["v1", "v2", "v3"]) == "v1"


def evaluation_of(*pairs):
    store = LeagueStore.of_image(b"", "league")
    store.create_tables()
    store.add_pairs([("m", *pair) for pair in pairs])
    return Evaluation([RatedMode(store, "m", 100)])


def wanted(evaluation, newest):
    contests = evaluation.pairings([f"v{n}" for n in range(newest + 1)], ["random"])
    return [{pairing.first, pairing.second} for pairing in contests]


def results(first, second, matches, repeats=False):
    ids = ["" if repeats else f"{first}{second}{matches}-{n}" for n in range(matches)]
    return [Result(name, "m", first, second, 0, n % 2) for n, name in enumerate(ids)]


def test_one_version_is_rated_well_before_the_next_and_the_live_metric_waits_for_that():
    evaluation = evaluation_of(("random", "v0", 500, 0, 500), ("v0", "v1", 500, 0, 500))
    assert wanted(evaluation, 2) == [{"v2", "v1"}]
    evaluation.record(results("v2", "v1", 10))
    assert wanted(evaluation, 4) == [{"v2", "random"}]
    live, last = (evaluation.metrics(["v0", "v1", "v2"], last=last)["rating/m/high"] for last in (False, True))
    assert live < 40 < 200 < last
    evaluation.record(results("v2", "random", 400))
    assert wanted(evaluation, 4) == [{"v4", "v2"}]
    evaluation.record(results("v4", "random", 400))
    assert wanted(evaluation, 4) == [{"v3", "v4"}]  # with time to spare
    evaluation.record(results("v3", "random", 400))
    assert wanted(evaluation, 4) == []


def test_a_weak_link_to_the_anchor_is_played_when_it_is_what_keeps_an_interval_wide():
    assert wanted(evaluation_of(("random", "v0", 1, 0, 4), ("v0", "v1", 1000, 0, 9000)), 1) == [{"random", "v0"}]


def test_a_pair_that_only_repeats_games_is_replaced_by_another():
    evaluation = evaluation_of(("random", "v0", 100, 0, 900), ("v0", "v1", 1, 0, 1))
    assert wanted(evaluation, 1) == [{"v1", "v0"}]
    evaluation.record(results("v1", "v0", 100, repeats=True))
    assert wanted(evaluation, 1) == [{"v1", "random"}]


def test_past_opponents_are_weighted_as_chosen():
    win_rates, names = WinRates(), ["v0", "v1", "v2", "v3"]
    win_rates.add("v0", 98, 98)  # never loses: 1 - 99 / 100
    win_rates.add("v1", 98, 19)  # mostly loses: 1 - 20 / 100
    assert past_weights(names, "uniform", win_rates, 2) == dict.fromkeys(names, 1)
    recent = past_weights(names, "recent", win_rates, 2)
    assert (recent["v3"], recent["v0"]) == (1, 0.5)
    expected = {"v0": 0.02**3, "v1": 1.6**3, "v2": 1, "v3": 1}
    assert past_weights(names, "prioritised", win_rates, 3) == pytest.approx(expected, abs=0.005)
    win_rates.decay()
    assert win_rates.loss_rate("v0") == pytest.approx(1 / (98 * 0.7 + 2))


def test_thinning_takes_the_most_crowded_snapshot_and_spares_the_ends():
    members = [
        LeagueEntry(f"v{n}", Kind.SNAPSHOT, steps, False) for n, steps in enumerate([0, 100, 110, 120, 300, 301])
    ]
    assert most_redundant(members, set()) == "v2"
    assert most_redundant(members, {"v2"}) == "v1"


def long_league(rng, size, reach):
    """Each player meets the anchor or some of the `reach` before it, and one veteran meets many. They are shuffled."""
    first = np.concatenate([np.arange(1, size), rng.integers(1, size, 3 * size), rng.integers(2, size, size // 3)])
    second = np.maximum(first - rng.integers(1, reach, len(first)), 0)
    second[-(size // 3) :] = 1
    shuffled = np.concatenate([[0], 1 + rng.permutation(size - 1)])
    return shuffled[first], shuffled[second]


@pytest.mark.parametrize(("size", "reach"), [(3, 2), (48, 9), (49, 9), (300, 5), (300, 200)])
def test_the_covariance_is_numpys_inverse_of_the_information(size, reach):
    rng = np.random.default_rng(size)
    first, second = long_league(rng, size, reach)
    information, vectors = 10 ** rng.uniform(-2, 2, len(first)), rng.normal(size=(size, 2))
    gaps = np.eye(size)[first] - np.eye(size)[second]
    expected = np.pad(np.linalg.inv(((gaps.T * information) @ gaps)[1:, 1:]), (1, 0))
    covariance, some = Covariance(Elimination(first, second, size), information), np.array([0, size - 1, 1])
    assert covariance @ vectors == pytest.approx(expected @ vectors)
    assert covariance.among(some) == pytest.approx(expected[np.ix_(some, some)])
    assert covariance.variances[0] == pytest.approx(expected.diagonal())
    assert covariance.variances[1] == pytest.approx(((gaps @ expected) * gaps).sum(1))


def test_ten_times_the_players_take_ten_times_the_arithmetic():
    def products(size):
        blocks = Elimination(*long_league(np.random.default_rng(0), size, 30), size).blocks
        return sum((len(block.players) + len(block.rest)) ** 3 for block in blocks)

    assert products(5000) < 12.5 * products(500)
