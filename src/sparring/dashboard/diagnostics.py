"""A run's headline, which says whether it is getting stronger, and its warnings, which say what to try."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median

from sparring.dashboard.league import Gain, Outcomes, Trend
from sparring.dashboard.rows import Row

FIRST_ROWS = 60  # in a slow game, many of them come before the first update
RECENT_ROWS = 60
_MIN_ROWS = 10
_MIN_MATCHES = 100
_MIN_VERSIONS = 10  # with fewer, a run is too young to be called flat or falling
_SMALL_ELO = 20  # a score of 53%
_MAX_FLAT_MARGIN = 80


class Direction(StrEnum):
    RISING = "rising"
    FLAT = "flat"
    FALLING = "falling"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Headline:
    tone: str  # good, warn, bad or plain
    title: str
    detail: str


def direction_of(trend: Trend) -> Direction:
    """Which way the rating has gone in the second half of the run."""
    gain = trend.since_halfway
    if gain is None:
        return Direction.UNCLEAR
    if gain.elo > max(gain.margin, _SMALL_ELO):
        return Direction.RISING
    if trend.versions < _MIN_VERSIONS:
        return Direction.UNCLEAR
    # Three standard errors, because the test is repeated often, and at two it would find falls in noise.
    if gain.elo < -max(1.5 * gain.margin, 2 * _SMALL_ELO):
        return Direction.FALLING
    # Flat means that the estimate is small, and precise enough to rule out a large gain.
    is_small = -max(gain.margin, _SMALL_ELO) <= gain.elo <= _SMALL_ELO
    return Direction.FLAT if is_small and gain.margin <= _MAX_FLAT_MARGIN else Direction.UNCLEAR


UNREADABLE = Headline("bad", "Its ratings cannot be read", "The rest of the run is shown.")


def headline_of(trend: Trend, *, training: bool) -> Headline:
    start, halfway, direction = trend.since_start, trend.since_halfway, direction_of(trend)
    if start is None:
        why = "Two versions must have played rated matches. A game for one team, or league.evaluation = 0, has none."
        return Headline("plain", "No ratings yet" if training else "No ratings to go by", why)
    subject = f"Its last rated version, {trend.last_rated}, is" if trend.last_rated else "Its newest versions are"
    detail = f"{subject} {_gap(start)} the first"
    if trend.first_elo is not None:
        detail += f" (which rates {round(trend.first_elo):,})"
    if halfway:
        detail += f", and {_gap(halfway)} those from halfway through"
    detail += ". Later versions have no rating." if trend.last_rated else "."
    has_gained = start.elo > start.margin
    if start.elo < -start.margin and direction != Direction.FALLING:
        is_rising = direction == Direction.RISING
        return Headline("bad", "Weaker than it began" + (", but recovering" if is_rising else ""), detail)
    if direction == Direction.RISING:
        if halfway and halfway.margin < halfway.elo / 2:
            detail += f" They would score about {_expected_score(halfway):.0%} against the latter."
        return Headline("good", "Getting stronger" if training else "It was still getting stronger", detail)
    if direction == Direction.FALLING:
        return Headline("bad", "Getting weaker", detail)
    if direction == Direction.FLAT:
        return Headline("warn", "Stronger, but it has levelled off" if has_gained else "Not getting stronger", detail)
    if has_gained and halfway and halfway.elo < -halfway.margin:
        return Headline("warn", "Stronger, but it may be slipping", detail)
    if has_gained:
        return Headline("good", "Stronger than it began", f"{detail} More rated matches would show if it still gains.")
    return Headline("plain", "No clear gain yet", f"{detail} That could be chance.")


def _gap(gain: Gain) -> str:
    return f"{abs(gain.elo):,.0f} ± {gain.margin:,.0f} Elo {'above' if gain.elo >= 0 else 'below'}"


def _expected_score(gain: Gain) -> float:
    return min(0.99, 1 / (1 + 10 ** (-gain.elo / 400)))


@dataclass(frozen=True)
class RunStats:
    """What the checks look at: the first and the latest rows of metrics, and the league's results."""

    first: Sequence[Row] = ()
    recent: Sequence[Row] = ()
    trends: Mapping[str, Trend] = field(default_factory=dict)  # by mode
    outcomes: Mapping[str, Outcomes] = field(default_factory=dict)

    def in_mode(self, mode: str) -> str:
        return f" in {mode}" if len(self.trends) > 1 else ""

    def values(self, name: str) -> list[float]:
        return [row[name] for row in self.recent if name in row]

    def medians(self, metric: str) -> Iterator[tuple[str, float]]:
        """The full name and the recent median of a learner's metric, for each policy with enough rows."""
        names = {name for row in self.recent for name in row if name.startswith("learner/")}
        for name in sorted(names):
            is_match = name.endswith(f"/{metric}") and "/entropy_of/" not in name
            if is_match and len(values := self.values(name)) >= _MIN_ROWS:
                yield name, median(values)


@dataclass(frozen=True)
class RunWarning:
    title: str
    seen: str
    advice: str  # `backticks` mark code


def entropy_collapsed(stats: RunStats) -> Iterator[RunWarning]:
    for name, now in stats.medians("entropy"):
        initial = max([row[name] for row in stats.first if name in row][:3], default=0)
        if now < min(0.05, 0.05 * initial):
            yield RunWarning(
                "Entropy has collapsed",
                f"{name} fell from {initial:.2f} to {now:.3f}. It nearly always acts alike, so it hardly explores.",
                "Unless it has solved the game, raise `ppo.entropy` or lower `ppo.learning_rate`.",
            )


def rating_flat(stats: RunStats) -> Iterator[RunWarning]:
    for mode, trend in stats.trends.items():
        if trend.since_halfway and direction_of(trend) == Direction.FLAT:
            gain = trend.since_halfway
            yield RunWarning(
                f"The rating is flat{stats.in_mode(mode)}",
                f"It has moved by {gain.elo:+.0f} ± {gain.margin:.0f} Elo since halfway through the run.",
                "It may be as good as this game allows. If not, try a larger `ppo.batch_steps`, a lower "
                "`ppo.learning_rate`, more `league.past`, or less weight on rewards other than winning.",
            )


def rating_falling(stats: RunStats) -> Iterator[RunWarning]:
    for mode, trend in stats.trends.items():
        if trend.since_halfway and direction_of(trend) == Direction.FALLING:
            gain = trend.since_halfway
            yield RunWarning(
                f"The rating is falling{stats.in_mode(mode)}",
                f"It has lost {-gain.elo:.0f} ± {gain.margin:.0f} Elo since halfway through the run.",
                "Look for a reward term that grows while the rating falls, and lower its weight. Or raise "
                "`league.past`. `RUN@best` is still its strongest version.",
            )


def much_stale_data(stats: RunStats) -> Iterator[RunWarning]:
    if len(stats.recent) < _MIN_ROWS:
        return
    # A row counts what happened since the one before.
    stale = sum(row.get("play/stale_steps", 0) for row in stats.recent[1:])
    learned = max(0, stats.recent[-1]["steps"] - stats.recent[0]["steps"])
    if stale > 0.1 * (stale + learned):
        yield RunWarning(
            "Much of the play is thrown away",
            f"{stale / (stale + learned):.0%} of recent steps were too old to learn from when they arrived.",
            "Raise `ppo.batch_steps` or `ppo.max_lag`, or lower `acting.matches`. Check the contributors' lag.",
        )


def one_side_always_wins(stats: RunStats) -> Iterator[RunWarning]:
    for mode, outcomes in stats.outcomes.items():
        most, decided = max(outcomes.side_wins), sum(outcomes.side_wins)
        if decided >= _MIN_MATCHES and most >= 0.9 * decided:
            side = ("first", "second")[outcomes.side_wins.index(most)]
            yield RunWarning(
                f"One side nearly always wins{stats.in_mode(mode)}",
                f"The {side} team won {most:,} of the last {decided:,} rated matches that had a winner, "
                "though players take turns at each side.",
                "If the game is meant to be fair, check its starts, and that both sides see it alike. If it is "
                "not, `policy.sharing` can give each team its own policy.",
            )


def nearly_all_draws(stats: RunStats) -> Iterator[RunWarning]:
    for mode, outcomes in stats.outcomes.items():
        matches = outcomes.draws + sum(outcomes.side_wins)
        if matches >= _MIN_MATCHES and outcomes.draws >= 0.95 * matches:
            yield RunWarning(
                f"Nearly every match is drawn{stats.in_mode(mode)}",
                f"{outcomes.draws:,} of the last {matches:,} rated matches had no winner, so ratings say little.",
                "That is right for a solved game. Otherwise let matches run longer, or reward progress towards a win.",
            )


def updates_too_large(stats: RunStats) -> Iterator[RunWarning]:
    if any(weight > 0.5 for _, weight in stats.medians("teacher_weight")):
        return  # labels are learned in large steps
    for name, now in stats.medians("kl"):
        if now > 0.1:
            yield RunWarning(
                "Updates are too large",
                f"{name} is {now:.2f}. Above about 0.1, each update undoes much of what earlier ones learned.",
                "Lower `ppo.learning_rate` or `ppo.epochs`.",
            )


def many_aborted_matches(stats: RunStats) -> Iterator[RunWarning]:
    aborted, finished = sum(stats.values("play/aborted")), sum(stats.values("play/matches"))
    if aborted >= 10 and aborted > 0.2 * (aborted + finished):
        yield RunWarning(
            "Many matches are aborted",
            f"{aborted:,.0f} recent matches broke off, and {finished:,.0f} finished. Aborted ones are not rated.",
            "See the actors' output in the run's `logs` folder. A game server may be failing or timing out.",
        )


def actors_keep_failing(stats: RunStats) -> Iterator[RunWarning]:
    counts = stats.values("play/actors_replaced")
    if counts and (replaced := counts[-1] - min(counts)) >= 2:
        yield RunWarning(
            "Actors keep failing",
            f"{replaced:.0f} have died or hung recently, and were replaced.",
            "See the run's `logs` folder for why. If the game is only slow, raise `acting.timeout_s`.",
        )


def learning_has_stalled(stats: RunStats) -> Iterator[RunWarning]:
    last = stats.recent[-_MIN_ROWS:]
    if len(last) < _MIN_ROWS or last[0]["steps"] != last[-1]["steps"]:
        return
    if (waited_s := last[-1].get("seconds", 0) - last[0].get("seconds", 0)) >= 60:
        yield RunWarning(
            "No updates are being made",
            f"The learner has waited {waited_s:,.0f} seconds or more for a full batch.",
            "Check that workers and the game's servers are running. If the game is slow, lower `ppo.batch_steps`.",
        )


CHECKS: tuple[Callable[[RunStats], Iterator[RunWarning]], ...] = (
    learning_has_stalled,
    actors_keep_failing,
    many_aborted_matches,
    rating_falling,
    one_side_always_wins,
    entropy_collapsed,
    updates_too_large,
    much_stale_data,
    nearly_all_draws,
    rating_flat,
)


def diagnose(stats: RunStats) -> list[RunWarning]:
    """Returns the warnings, the most serious first."""
    return [warning for check in CHECKS for warning in check(stats)]
