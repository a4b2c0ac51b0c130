"""Turns raw logs into matches, with inferred actions and rewards. Shapes: T frames, H heroes, R reward terms."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparring.core.game import Status
from sparring.games.common.recordings import Track
from sparring.games.moba.actions import legal
from sparring.games.moba.inference import FRAMES_NEEDED, infer
from sparring.games.moba.observation import observe
from sparring.games.moba.protocol.frames import Frame, Unit
from sparring.games.moba.protocol.merging import FrameClassifier, FrameKind, SnapshotBuilder
from sparring.games.moba.rules import MatchRules, Outcome
from sparring.games.moba.snapshot import LAYOUTS, Snapshot
from sparring.games.moba.view import AgentView

MOST_FRAMES = 20_000  # of a match: some three hours
MOST_OPEN_MATCHES = 4096
_BATCH_MATCHES = 32
LoggedFrame = tuple[int, Frame, dict[int, Unit]]  # its place in the log, a frame, and the merged units


class _MatchBuffer:
    """Collects a match's snapshots while the log is read."""

    def __init__(self, builder: SnapshotBuilder) -> None:
        self.builder, self.layout = builder, builder.layout
        self.snapshot = Snapshot.empty(self.layout, 16)  # it doubles when full
        self.frames = 0
        self.logged: dict[int, LoggedFrame] = {}

    def add(self) -> None:
        if self.frames == len(self.snapshot.tick):
            self.snapshot = Snapshot.join([self.snapshot, self.snapshot])
        self.builder.write(self.snapshot, self.frames)
        self.frames += 1


@dataclass(frozen=True)
class Match:
    view: AgentView  # [T]
    logged: dict[int, LoggedFrame]  # by frame, for those that were asked for

    @cached_property
    def mask(self) -> np.ndarray:
        return legal(self.view)

    @cached_property
    def observations(self) -> np.ndarray:
        return observe(self.view)

    @cached_property
    def choices(self) -> np.ndarray:
        """[T, H] inferred actions. They are valid where a hero is deciding, except in the last frame."""
        frames = np.arange(len(self.mask))
        following = [self.view.snapshot[np.minimum(frames + n + 1, frames[-1])] for n in range(FRAMES_NEEDED)]
        return infer(self.view, self.mask, following)

    def rewards_of(self, seat: int) -> tuple[np.ndarray, np.ndarray]:
        """The frames [N] in which this hero decided, and what each decision earned [N, R]."""
        outcome = self.view.outcome
        frames, terms = np.flatnonzero(outcome.deciding[:, seat]), outcome.rewards[:, seat]
        last = np.searchsorted(frames, np.arange(len(terms))) - 1  # the decision before each frame
        when, term = np.nonzero((terms != 0) & (last >= 0)[:, None])
        earned = np.zeros((len(frames), terms.shape[1]), np.float32)
        np.add.at(earned, (np.maximum(last[when] - outcome.ages[when, seat, term], 0), term), terms[when, term])
        return frames, earned

    def track_of(self, seat: int, weights: np.ndarray) -> Track:
        frames, earned = self.rewards_of(seat)
        return Track(
            self.view.layout.name,
            seat,
            {"state": self.observations[frames, seat]},
            {"action": self.mask[frames, seat]},
            {"action": self.choices[frames, seat]},
            earned @ weights,
            terminated=bool(self.view.outcome.status[-1] == Status.TERMINATED),
        )


def matches_in(frames: Iterable[Frame], reward_delay: int, keep: Container[int] = ()) -> Iterator[Match]:
    """Yields each match, whose number of heroes gives its mode. Frames whose index is in `keep` go in `logged`."""
    waiting: dict[str, list[_MatchBuffer]] = {name: [] for name in LAYOUTS}
    for buffer in _split_matches(frames, keep):
        group = waiting[buffer.layout.name]
        group.append(buffer)
        if len(group) == _BATCH_MATCHES:
            yield from _apply_rules(group, reward_delay)
            group.clear()
    for group in filter(None, waiting.values()):
        yield from _apply_rules(group, reward_delay)


def _split_matches(frames: Iterable[Frame], keep: Container[int]) -> Iterator[_MatchBuffer]:
    classifier, playing = FrameClassifier(), dict[str, _MatchBuffer]()
    for place, frame in enumerate(frames):
        kind = classifier.classify(frame, playing[frame.key].builder.frame if frame.key in playing else None)
        classifier.record(frame)
        if kind not in (FrameKind.NEW_MATCH, FrameKind.NEXT_FRAME):
            continue
        buffer = playing.pop(frame.key, None)
        if buffer and kind == FrameKind.NEXT_FRAME:
            buffer.builder.advance(frame)
        else:
            if buffer:
                yield buffer
            builders = (SnapshotBuilder(layout, frame) for layout in LAYOUTS.values())
            buffer = next((_MatchBuffer(builder) for builder in builders if builder.is_playable), None)
        if buffer is None:
            continue
        if place in keep:
            buffer.logged[buffer.frames] = (place, frame, dict(buffer.builder.state.units))
        buffer.add()
        playing[frame.key] = buffer
        if buffer.frames >= MOST_FRAMES or len(playing) > MOST_OPEN_MATCHES:
            yield playing.pop(frame.key if buffer.frames >= MOST_FRAMES else next(iter(playing)))
    yield from playing.values()


def _apply_rules(buffers: list[_MatchBuffer], reward_delay: int) -> Iterator[Match]:
    """The rules run frame by frame, so matches are batched for speed. Frames after a match's end are dropped."""
    layout, lengths = buffers[0].layout, np.array([buffer.frames for buffer in buffers])
    starts, rules = np.cumsum(lengths) - lengths, MatchRules(layout, len(buffers), np.inf, reward_delay)
    snapshots = Snapshot.join([buffer.snapshot[np.arange(buffer.frames)] for buffer in buffers])
    rules.reset(np.arange(len(buffers)))
    outcomes: Outcome = rules.step(starts[:0], snapshots[starts[:0]]).blank(len(snapshots.tick))
    frame = 0
    while len(running := np.flatnonzero(lengths > frame)):
        places = starts[running] + frame
        snapshot = snapshots[places]
        outcomes[places], snapshots[places] = rules.step(running, snapshot), snapshot
        frame += 1
        lengths[running[outcomes.status[places] != Status.RUNNING]] = frame
    for buffer, start, length in zip(buffers, starts, lengths, strict=True):
        places = start + np.arange(length)
        kept = {frame: entry for frame, entry in buffer.logged.items() if frame < length}
        yield Match(AgentView(layout, snapshots[places], outcomes[places]), kept)
