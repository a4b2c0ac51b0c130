"""The answer to "is it getting stronger?", in words."""

from dataclasses import dataclass
from enum import StrEnum

from sparring.dashboard.ladder import Gain, Trend

_ENOUGH_VERSIONS = 10  # with fewer, a run is too young to be called flat or falling
_SMALL_ELO = 20  # a score of 53%
_SHARP_MARGIN = 80


class Course(StrEnum):
    RISING = "rising"
    FLAT = "flat"
    FALLING = "falling"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Verdict:
    tone: str  # good, warn, bad or plain
    title: str
    detail: str


def course_of(trend: Trend) -> Course:
    """Over the second half of the run."""
    gain = trend.since_halfway
    if gain is None:
        return Course.UNCLEAR
    if gain.elo > max(gain.margin, _SMALL_ELO):
        return Course.RISING
    if trend.versions < _ENOUGH_VERSIONS:
        return Course.UNCLEAR
    # Three standard errors: a page that is looked at again and again would find a fall in noise at two.
    if gain.elo < -max(1.5 * gain.margin, 2 * _SMALL_ELO):
        return Course.FALLING
    # Not merely unproven: the estimate is small, and sharp enough to rule out a large gain.
    is_small = -max(gain.margin, _SMALL_ELO) <= gain.elo <= _SMALL_ELO
    return Course.FLAT if is_small and gain.margin <= _SHARP_MARGIN else Course.UNCLEAR


def verdict_on(trend: Trend, *, training: bool) -> Verdict:
    start, halfway, course = trend.since_start, trend.since_halfway, course_of(trend)
    if start is None:
        why = "Two versions must have played rated matches. A game for one team, or league.evaluation = 0, has none."
        return Verdict("plain", "No ratings yet" if training else "No ratings to go by", why)
    detail = f"Its newest versions are {_gap(start)} the first"
    if halfway:
        detail += f", and {_gap(halfway)} those from halfway through"
    detail += "."
    has_gained = start.elo > start.margin
    if start.elo < -start.margin and course != Course.FALLING:
        is_rising = course == Course.RISING
        return Verdict("bad", "Weaker than it began" + (", but recovering" if is_rising else ""), detail)
    if course == Course.RISING:
        if halfway and halfway.margin < halfway.elo / 2:
            detail += f" They would score about {_expected_score(halfway):.0%} against the latter."
        return Verdict("good", "Getting stronger" if training else "It was still getting stronger", detail)
    if course == Course.FALLING:
        return Verdict("bad", "Getting weaker", detail)
    if course == Course.FLAT:
        return Verdict("warn", "Stronger, but it has levelled off" if has_gained else "Not getting stronger", detail)
    if has_gained and halfway and halfway.elo < -halfway.margin:
        return Verdict("warn", "Stronger, but it may be slipping", detail)
    if has_gained:
        return Verdict("good", "Stronger than it began", f"{detail} More rated matches would show if it still gains.")
    return Verdict("plain", "No clear gain yet", f"{detail} That could be chance.")


def _gap(gain: Gain) -> str:
    return f"{abs(gain.elo):,.0f} ± {gain.margin:,.0f} Elo {'above' if gain.elo >= 0 else 'below'}"


def _expected_score(gain: Gain) -> float:
    return min(0.99, 1 / (1 + 10 ** (-gain.elo / 400)))
