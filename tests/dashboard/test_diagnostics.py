import re

import pytest

from sparring.config.settings import Config
from sparring.dashboard import diagnostics
from sparring.dashboard.diagnostics import CHECKS, RunStats, diagnose, headline_of
from sparring.dashboard.league import Gain, Outcomes, Trend


def recent_rows(metrics, *, rows=60, steps_a_row=1000, began=None, **more):
    """Metrics are constants, or are functions of the row's number."""
    recent = [
        {"steps": steps_a_row * n, "seconds": 10 * n} | {k: v(n) if callable(v) else v for k, v in metrics.items()}
        for n in range(rows)
    ]
    return RunStats([began or {}], recent, **more)


def trend(since_start, since_halfway, versions=20):
    return Trend(versions, Gain(*since_start), Gain(*since_halfway))


def gained(elo, margin, versions=20):
    return RunStats(trends={"duel": trend((500, 100), (elo, margin), versions)})


def ended(first, second, draws=0):
    return RunStats(outcomes={"duel": Outcomes((first, second), draws)})


# For each: what must warn, words that it must say, and what must not warn.
CASES = {
    diagnostics.entropy_collapsed: (
        recent_rows({"learner/blue/entropy": 0.01}, began={"learner/blue/entropy": 2}),
        "from 2.00 to 0.010",
        [
            recent_rows({"learner/entropy": 0.4}, began={"learner/entropy": 4.5}),
            recent_rows({"learner/entropy": 0.01}, began={"learner/entropy": 0.02}),  # it never had more
            recent_rows({"learner/entropy": 0.01}, began={"learner/entropy": 2}, rows=5),
        ],
    ),
    diagnostics.rating_flat: (gained(5, 40), "+5 ± 40", [gained(90, 40), gained(5, 300), gained(5, 40, versions=4)]),
    diagnostics.rating_falling: (gained(-150, 60), "lost 150 ± 60", [gained(-150, 200), gained(150, 60)]),
    diagnostics.much_stale_data: (
        recent_rows({"play/stale_steps": 250}),
        "20%",  # 250 of 1250
        [recent_rows({"play/stale_steps": 50}), recent_rows({"play/stale_steps": 0}, steps_a_row=0), RunStats()],
    ),
    diagnostics.one_side_always_wins: (
        ended(4, 196),
        "second team won 196 of the last 200",
        [ended(130, 70), ended(9, 0, draws=30)],
    ),
    diagnostics.nearly_all_draws: (ended(1, 1, 198), "198 of the last 200", [ended(30, 30, 140), ended(0, 0, 20)]),
    diagnostics.updates_too_large: (
        recent_rows({"learner/kl": 0.3}),
        "0.30",
        [
            recent_rows({"learner/kl": lambda n: 5 if n == 30 else 0.01}),
            recent_rows({"learner/reference_kl": 2}),
            recent_rows({"learner/kl": 0.3, "learner/teacher_weight": 1}),
        ],
    ),
    diagnostics.many_aborted_matches: (
        recent_rows({"play/aborted": 1, "play/matches": 2}),
        "60 recent matches broke off, and 120 finished",
        [recent_rows({"play/aborted": 1, "play/matches": 50})],
    ),
    diagnostics.actors_keep_failing: (
        recent_rows({"play/actors_replaced": lambda n: 10 + n // 20}),
        "2 have died",
        [
            recent_rows({"play/actors_replaced": 9}),
            recent_rows({"play/actors_replaced": lambda n: 9 * (n < 30)}),
        ],  # resumed
    ),
    diagnostics.learning_has_stalled: (
        recent_rows({}, steps_a_row=0),
        "90 seconds",
        [recent_rows({}), recent_rows({"seconds": lambda n: n}, steps_a_row=0)],
    ),
}


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_each_warns_when_it_should_and_only_then(check):
    unhealthy, words, healthy = CASES[check]
    (warning,) = diagnose(unhealthy)
    assert [warning] == list(check(unhealthy))
    assert words in warning.seen
    assert [list(check(stats)) for stats in healthy] == [[]] * len(healthy)
    for table, key in re.findall(r"`(\w+)\.(\w+)`", warning.advice):
        assert hasattr(getattr(Config(), table), key)


@pytest.mark.parametrize(
    ("rated", "title"),
    [
        (Trend(), "No ratings yet"),
        (trend((400, 90), (191, 50)), "Getting stronger"),
        (trend((400, 90), (0, 50)), "Stronger, but it has levelled off"),
        (trend((400, 90), (60, 200)), "Stronger than it began"),
        (trend((10, 50), (0, 50)), "Not getting stronger"),
        (trend((400, 90), (-110, 90)), "Stronger, but it may be slipping"),
        (trend((400, 90), (-200, 50)), "Getting weaker"),
        (trend((-200, 90), (0, 200)), "Weaker than it began"),
        (trend((400, 90), (-100, 70)), "Stronger, but it may be slipping"),
        (trend((-300, 60), (0, 30)), "Weaker than it began"),
        (trend((-300, 60), (60, 30)), "Weaker than it began, but recovering"),
        (trend((80, 200), (60, 200)), "No clear gain yet"),
    ],
)
def test_the_headline_claims_no_more_than_the_intervals_allow(rated, title):
    headline = headline_of(rated, training=True)
    assert headline.title == title
    assert ("75%" in headline.detail) == (title == "Getting stronger")  # 400 log10(3) = 191
