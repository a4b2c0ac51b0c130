"""Raw logs as matches, with inferred actions and rewards. Shapes: T frames of a match, H heroes, R reward terms."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sparring.core.game import Status
from sparring.games.common.recordings import Track
from sparring.games.moba.actions import legal
from sparring.games.moba.inference import FRAMES_NEEDED, infer
from sparring.games.moba.moment import LAYOUTS, Layout, Moment
from sparring.games.moba.observation import observe
from sparring.games.moba.protocol.frames import Frame, Unit
from sparring.games.moba.protocol.merging import Arrival, LifeCycle
from sparring.games.moba.protocol.roster import Roster
from sparring.games.moba.referee import Referee, Verdict
from sparring.games.moba.sight import Sight

MOST_FRAMES = 20_000  # of a match: some three hours
MOST_OPEN_MATCHES = 4096
_JUDGED_TOGETHER = 32
Snapshot = tuple[int, Frame, dict[int, Unit]]  # its place in the log, a frame, and the merged units


@dataclass
class _Reel:
    """A match as it is read."""

    layout: Layout
    roster: Roster
    moment: Moment
    frames: int = 0
    snapshots: dict[int, Snapshot] = field(default_factory=dict)

    def add(self) -> None:
        if self.frames == len(self.moment.tick):
            self.moment = Moment.join([self.moment, self.moment])
        self.roster.write(self.moment, self.frames)
        self.frames += 1


@dataclass(frozen=True)
class Match:
    sight: Sight  # [T]
    snapshots: dict[int, Snapshot]  # by frame, for those that were asked for

    @cached_property
    def mask(self) -> np.ndarray:
        return legal(self.sight)

    @cached_property
    def observations(self) -> np.ndarray:
        return observe(self.sight)

    @cached_property
    def choices(self) -> np.ndarray:
        """[T, H] they mean something where a hero is deciding, except in the last frame."""
        frames = np.arange(len(self.mask))
        following = [self.sight.moment[np.minimum(frames + n + 1, frames[-1])] for n in range(FRAMES_NEEDED)]
        return infer(self.sight, self.mask, following)

    def rewards_of(self, seat: int) -> tuple[np.ndarray, np.ndarray]:
        """The frames [N] in which this hero decided, and what each decision earned [N, R]."""
        verdict = self.sight.verdict
        frames, terms = np.flatnonzero(verdict.deciding[:, seat]), verdict.rewards[:, seat]
        last = np.searchsorted(frames, np.arange(len(terms))) - 1  # the decision before each frame
        when, term = np.nonzero((terms != 0) & (last >= 0)[:, None])
        earned = np.zeros((len(frames), terms.shape[1]), np.float32)
        np.add.at(earned, (np.maximum(last[when] - verdict.ages[when, seat, term], 0), term), terms[when, term])
        return frames, earned

    def track_of(self, seat: int, weights: np.ndarray) -> Track:
        frames, earned = self.rewards_of(seat)
        return Track(
            self.sight.layout.name,
            seat,
            {"state": self.observations[frames, seat]},
            {"action": self.mask[frames, seat]},
            {"action": self.choices[frames, seat]},
            earned @ weights,
            terminated=bool(self.sight.verdict.status[-1] == Status.TERMINATED),
        )


def matches_in(frames: Iterable[Frame], reward_delay: int, snapshots: Container[int] = ()) -> Iterator[Match]:
    """The mode follows from the number of heroes. `snapshots` are places among `frames`."""
    waiting: dict[str, list[_Reel]] = {name: [] for name in LAYOUTS}
    for reel in _reels(frames, snapshots):
        group = waiting[reel.layout.name]
        group.append(reel)
        if len(group) == _JUDGED_TOGETHER:
            yield from _judge(group, reward_delay)
            group.clear()
    for group in filter(None, waiting.values()):
        yield from _judge(group, reward_delay)


def _reels(frames: Iterable[Frame], snapshots: Container[int]) -> Iterator[_Reel]:
    life, playing = LifeCycle(), dict[str, _Reel]()
    for place, frame in enumerate(frames):
        arrival = life.classify(frame, playing[frame.key].roster.frame if frame.key in playing else None)
        life.note(frame)
        if arrival not in (Arrival.NEW_MATCH, Arrival.NEXT_FRAME):
            continue
        reel = playing.pop(frame.key, None)
        if reel and arrival == Arrival.NEXT_FRAME:
            reel.roster.advance(frame)
        else:
            yield from [reel] if reel else []
            rosters = ((layout, Roster(layout, frame)) for layout in LAYOUTS.values())
            reel = next(
                (_Reel(own, roster, Moment.empty(own, 16)) for own, roster in rosters if roster.is_playable), None
            )
        if reel is None:
            continue
        if place in snapshots:
            reel.snapshots[reel.frames] = (place, frame, dict(reel.roster.state.units))
        reel.add()
        playing[frame.key] = reel
        if reel.frames >= MOST_FRAMES or len(playing) > MOST_OPEN_MATCHES:
            yield playing.pop(frame.key if reel.frames >= MOST_FRAMES else next(iter(playing)))
    yield from playing.values()


def _judge(reels: list[_Reel], reward_delay: int) -> Iterator[Match]:
    """The referee goes frame by frame, so it is given many matches at once. Frames after an ending are dropped."""
    layout, lengths = reels[0].layout, np.array([reel.frames for reel in reels])
    starts, referee = np.cumsum(lengths) - lengths, Referee(layout, len(reels), np.inf, reward_delay)
    moments = Moment.join([reel.moment[np.arange(reel.frames)] for reel in reels])
    referee.begin(np.arange(len(reels)))
    verdicts: Verdict = referee.judge(starts[:0], moments[starts[:0]]).blank(len(moments.tick))
    frame = 0
    while len(running := np.flatnonzero(lengths > frame)):
        places = starts[running] + frame
        moment = moments[places]
        verdicts[places], moments[places] = referee.judge(running, moment), moment
        frame += 1
        lengths[running[verdicts.status[places] != Status.RUNNING]] = frame
    for reel, start, length in zip(reels, starts, lengths, strict=True):
        places = start + np.arange(length)
        kept = {frame: snapshot for frame, snapshot in reel.snapshots.items() if frame < length}
        yield Match(Sight(layout, moments[places], verdicts[places]), kept)
