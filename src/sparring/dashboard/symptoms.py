"""Signs that something is off. Each is a pure function that says what it saw and what to try."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from sparring.dashboard.ladder import Outcomes, Trend
from sparring.dashboard.rows import Row
from sparring.dashboard.verdict import Course, course_of

FIRST_ROWS = 60  # of which, in a slow game, many come before the first update
RECENT_ROWS = 60
_ENOUGH_ROWS = 10
_ENOUGH_MATCHES = 100


@dataclass(frozen=True)
class Evidence:
    first: Sequence[Row] = ()
    recent: Sequence[Row] = ()
    trends: Mapping[str, Trend] = field(default_factory=dict)  # by mode
    outcomes: Mapping[str, Outcomes] = field(default_factory=dict)

    def where(self, mode: str) -> str:
        return f" in {mode}" if len(self.trends) > 1 else ""

    def values(self, name: str) -> list[float]:
        return [row[name] for row in self.recent if name in row]

    def typical(self, figure: str) -> Iterator[tuple[str, float]]:
        """The full name and the recent median of a learner's figure, for each policy with enough rows."""
        names = {name for row in self.recent for name in row if name.startswith("learner/")}
        for name in sorted(names):
            is_match = name.endswith(f"/{figure}") and "/entropy_of/" not in name
            if is_match and len(values := self.values(name)) >= _ENOUGH_ROWS:
                yield name, median(values)


@dataclass(frozen=True)
class Symptom:
    title: str
    seen: str
    advice: str  # `backticks` mark code


Symptoms = Iterator[Symptom]


def entropy_collapsed(evidence: Evidence) -> Symptoms:
    for name, now in evidence.typical("entropy"):
        began = max([row[name] for row in evidence.first if name in row][:3], default=0)
        if now < min(0.05, 0.05 * began):
            yield Symptom(
                "Entropy has collapsed",
                f"{name} fell from {began:.2f} to {now:.3f}. It nearly always acts alike, and so finds nothing new.",
                "Unless it has solved the game, raise `ppo.entropy` or lower `ppo.learning_rate`.",
            )


def rating_flat(evidence: Evidence) -> Symptoms:
    for mode, trend in evidence.trends.items():
        if trend.since_halfway and course_of(trend) == Course.FLAT:
            gain = trend.since_halfway
            yield Symptom(
                f"The rating is flat{evidence.where(mode)}",
                f"It has moved by {gain.elo:+.0f} ± {gain.margin:.0f} Elo since halfway through the run.",
                "It may be as good as this game allows. If not, try a larger `ppo.batch_steps`, a lower "
                "`ppo.learning_rate`, more `league.past`, or less weight on rewards other than winning.",
            )


def rating_falling(evidence: Evidence) -> Symptoms:
    for mode, trend in evidence.trends.items():
        if trend.since_halfway and course_of(trend) == Course.FALLING:
            gain = trend.since_halfway
            yield Symptom(
                f"The rating is falling{evidence.where(mode)}",
                f"It has lost {-gain.elo:.0f} ± {gain.margin:.0f} Elo since halfway through the run.",
                "Look for a reward term that grows while the rating falls, and lower its weight. Or raise "
                "`league.past`. `RUN@best` is still its strongest version.",
            )


def much_stale_data(evidence: Evidence) -> Symptoms:
    if len(evidence.recent) < _ENOUGH_ROWS:
        return
    # A row counts what happened since the one before.
    stale = sum(row.get("play/stale_steps", 0) for row in evidence.recent[1:])
    learned = max(0, evidence.recent[-1]["steps"] - evidence.recent[0]["steps"])
    if stale > 0.1 * (stale + learned):
        yield Symptom(
            "Much of the play is thrown away",
            f"{stale / (stale + learned):.0%} of recent steps were too old to learn from when they arrived.",
            "Raise `ppo.batch_steps` or `ppo.max_lag`, or lower `acting.matches`. Check the contributors' lag.",
        )


def one_side_always_wins(evidence: Evidence) -> Symptoms:
    for mode, outcomes in evidence.outcomes.items():
        most, decided = max(outcomes.side_wins), sum(outcomes.side_wins)
        if decided >= _ENOUGH_MATCHES and most >= 0.9 * decided:
            side = ("first", "second")[outcomes.side_wins.index(most)]
            yield Symptom(
                f"One side nearly always wins{evidence.where(mode)}",
                f"The {side} team won {most:,} of the last {decided:,} rated matches that had a winner, "
                "though players take turns at each side.",
                "If the game is meant to be fair, check its starts, and that both sides see it alike. If it is "
                "not, `policy.sharing` can give each team its own policy.",
            )


def nearly_all_draws(evidence: Evidence) -> Symptoms:
    for mode, outcomes in evidence.outcomes.items():
        matches = outcomes.draws + sum(outcomes.side_wins)
        if matches >= _ENOUGH_MATCHES and outcomes.draws >= 0.95 * matches:
            yield Symptom(
                f"Nearly every match is drawn{evidence.where(mode)}",
                f"{outcomes.draws:,} of the last {matches:,} rated matches had no winner, so ratings say little.",
                "That is right for a solved game. Otherwise let matches run longer, or reward the way to a win.",
            )


def updates_too_large(evidence: Evidence) -> Symptoms:
    for name, now in evidence.typical("kl"):
        if now > 0.1:
            yield Symptom(
                "Updates are too large",
                f"{name} is {now:.2f}. Above about 0.1, each update undoes much of what earlier ones learned.",
                "Lower `ppo.learning_rate` or `ppo.epochs`.",
            )


def many_aborted_matches(evidence: Evidence) -> Symptoms:
    aborted, finished = sum(evidence.values("play/aborted")), sum(evidence.values("play/matches"))
    if aborted >= 10 and aborted > 0.2 * (aborted + finished):
        yield Symptom(
            "Many matches are aborted",
            f"{aborted:,.0f} recent matches broke off, and {finished:,.0f} finished. Aborted ones are not rated.",
            "See the actors' output in the run's `logs` folder. A game server may be failing or timing out.",
        )


def actors_keep_failing(evidence: Evidence) -> Symptoms:
    counts = evidence.values("play/actors_replaced")
    if counts and (replaced := counts[-1] - min(counts)) >= 2:
        yield Symptom(
            "Actors keep failing",
            f"{replaced:.0f} have died or hung of late, and were replaced.",
            "See the run's `logs` folder for why. If the game is only slow, raise `acting.timeout_s`.",
        )


def learning_has_stalled(evidence: Evidence) -> Symptoms:
    last = evidence.recent[-_ENOUGH_ROWS:]
    if len(last) < _ENOUGH_ROWS or last[0]["steps"] != last[-1]["steps"]:
        return
    if (waited_s := last[-1].get("seconds", 0) - last[0].get("seconds", 0)) >= 60:
        yield Symptom(
            "No updates are being made",
            f"The learner has waited {waited_s:,.0f} seconds or more for a full batch.",
            "Check that workers and the game's servers are running. If the game is slow, lower `ppo.batch_steps`.",
        )


CHECKS: tuple[Callable[[Evidence], Symptoms], ...] = (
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


def diagnose(evidence: Evidence) -> list[Symptom]:
    """The gravest first."""
    return [symptom for check in CHECKS for symptom in check(evidence)]
