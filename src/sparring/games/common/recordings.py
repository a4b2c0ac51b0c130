"""Recorded play for behaviour cloning: each seat's observations, actions and rewards. Shapes: T steps."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from sparring.core.errors import BadMessageError, SparringError
from sparring.core.files import metadata_of, require_format, write_atomically
from sparring.core.game import Arrays, under
from sparring.core.secret_args import shared_fingerprint, shared_game, without_variables
from sparring.core.spec import GameSpec, View, dtype_of
from sparring.core.trajectories import TrajectoryBatch, take

RECORDING_FORMAT = 1
MAX_RECORDING_BYTES = 4 << 30
_NOT_STORED = ("next_masks", "next_discounts")
SEGMENT_STEPS = 64
Seat = tuple[str, int]  # a mode's name, and a seat of it


@dataclass(frozen=True)
class Track:
    """Consecutive decisions of one seat in one match."""

    mode: str
    seat: int
    observations: Arrays  # [T, ...]
    masks: Arrays
    actions: Arrays
    rewards: np.ndarray  # [T] weighted: all that was earned between this action and the next
    terminated: bool  # if not, the last step only gives the next observation of the step before it


@dataclass(frozen=True)
class Recording:
    """The contents of a recording file: one trajectory batch for each seat of each mode."""

    game: dict[str, Any]  # the `[game]` table
    spec: GameSpec
    batches: dict[Seat, TrajectoryBatch]
    fingerprint: dict[str, Any] | None = None  # of the user's own code that gave the observations

    @property
    def steps(self) -> int:
        return sum(trajectories.steps for trajectories in self.batches.values())

    def view_of(self, seat: Seat) -> View:
        return self.spec.views[self.spec.view_of(self.spec.modes[seat[0]], seat[1])]

    @staticmethod
    def of_tracks(game: Mapping[str, Any], spec: GameSpec, tracks: Iterable[Track]) -> "Recording":
        recording, parts = Recording(dict(game), spec, {}), dict[Seat, list[TrajectoryBatch]]()
        for track in tracks:
            if len(track.rewards) > (not track.terminated):
                seat = (track.mode, track.seat)
                parts.setdefault(seat, []).append(_as_chunk(track, recording.view_of(seat)))
        recording.batches.update({seat: TrajectoryBatch.join(batches) for seat, batches in parts.items()})
        return recording

    def write(self, path: Path) -> None:
        if not self.steps:
            raise SparringError(f"there is no step to record, so {path} was not written")
        description = _Description(
            format=RECORDING_FORMAT,
            game=shared_game(self.game),
            spec=self.spec,
            seats=list(self.batches),
            fingerprint=shared_fingerprint(self.fingerprint),
        )
        numbered = enumerate(self.batches.values())
        arrays = {
            f"{n}/{name}": array for n, trajectories in numbered for name, array in trajectories.to_arrays().items()
        }
        arrays = {name: array for name, array in arrays.items() if name.split("/")[1] not in _NOT_STORED}
        if sum(array.nbytes for array in arrays.values()) > MAX_RECORDING_BYTES:
            raise SparringError(f"{path} would be over 4 GiB; record fewer matches in each file")
        write_atomically(path, safetensors.numpy.save(arrays, {"sparring.recording": description.model_dump_json()}))

    @staticmethod
    def read(path: Path) -> "Recording":
        try:
            if path.stat().st_size > MAX_RECORDING_BYTES + (1 << 24):
                raise SparringError(f"{path} is over 4 GiB, too large for a recording")
            data = path.read_bytes()
        except OSError as error:
            raise SparringError(f"cannot read {path}: {error.strerror}") from None
        try:
            arrays = safetensors.numpy.load(data)
            stored = json.loads(metadata_of(data)["sparring.recording"])
            require_format(stored["format"], RECORDING_FORMAT, path)
            description = _Description.model_validate(without_variables(stored))
            recording = Recording(description.game, description.spec, {}, description.fingerprint)
            for n, seat in enumerate(description.seats):
                own, view = under(arrays, f"{n}/"), recording.view_of(seat)
                continuing = np.count_nonzero(own["continues"])
                own["next_discounts"] = np.ones(continuing, np.float32)
                for name in view.masks:  # the last step's mask stands in for the one after it
                    own[f"next_masks/{name}"] = own[f"masks/{name}"][own["lengths"].cumsum()[own["continues"]] - 1]
                recording.batches[seat] = TrajectoryBatch.from_untrusted_arrays(own, view, 0, SEGMENT_STEPS)
        except (safetensors.SafetensorError, BadMessageError, LookupError, TypeError, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise SparringError(f"{path} is cut off, damaged or not a sparring recording ({reason})") from None
        return recording


class _Description(BaseModel):
    format: int
    game: dict[str, Any]
    spec: GameSpec
    seats: list[Seat]
    fingerprint: dict[str, Any] | None = None


def _as_chunk(track: Track, view: View) -> TrajectoryBatch:
    """Cuts a track into segments of at most `SEGMENT_STEPS` steps."""
    steps = len(track.rewards) - (not track.terminated)
    ends = np.append(np.arange(SEGMENT_STEPS, steps, SEGMENT_STEPS), steps)
    continues = ends < len(track.rewards)
    observations = {name: track.observations[name].astype(dtype_of(space)) for name, space in view.observations.items()}
    return TrajectoryBatch(
        lengths=np.diff(ends, prepend=0).astype(np.int32),
        continues=continues,
        memory=np.zeros((len(ends), 0), np.float32),
        next_observations=take(observations, ends[continues]),
        next_masks={name: track.masks[name][ends[continues]].astype(bool) for name in view.masks},
        next_discounts=np.ones(continues.sum(), np.float32),
        observations={name: array[:steps] for name, array in observations.items()},
        masks={name: track.masks[name][:steps].astype(bool) for name in view.masks},
        actions={name: track.actions[name][:steps].astype(dtype_of(head)) for name, head in view.actions.items()},
        log_probs=np.zeros(steps, np.float32),
        rewards=track.rewards[:steps].astype(np.float32),
        versions=np.zeros(steps, np.int32),
        demonstrated=np.ones(steps, bool),
    )
