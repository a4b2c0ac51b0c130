"""Messages as bytes: a JSON header, then arrays in the safetensors layout. Nothing is ever unpickled."""

import math
import struct
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from sparring.core.errors import BadMessageError
from sparring.core.game import Arrays, under
from sparring.core.report import Counters, Report, Result, TrainingResults
from sparring.core.spec import GameSpec, View
from sparring.core.trajectories import LARGEST_VALUE, TrajectoryBatch
from sparring.models.policy import ValueMeaning
from sparring.settings import Settings

LARGEST_HEADER_BYTES = 4 << 20
LONGEST_NAME = 100
MOST_STATS = 100
MOST_PICTURES = 4
LARGEST_PICTURE = 512  # pixels a side
_PICTURE, _REPLAY, _RECORDING = "picture/", "replay", "recording/"
_LENGTH = struct.Struct("<I")

HeaderT = TypeVar("HeaderT", bound=BaseModel)


class WeightsHeader(Settings):
    learner: str
    version: int


class CriticHeader(WeightsHeader):
    valuation: ValueMeaning
    steps: int  # of the run


class _ReportHeader(Settings):
    session: str
    versions: dict[str, int]  # by learner, in the order of the trajectory batches
    results: list[Result]
    sparred: list[TrainingResults]  # the wire's name for `Report.training_results`
    tally: Counters  # and for `Report.counters`
    wants_critics: bool | None = None


@dataclass(frozen=True)
class ReportRules:
    """What a report to this trainer must fit."""

    session: str  # the run's id, a hyphen, and this start's
    spec: GameSpec
    views: dict[str, View]  # by learner
    memory_size: int
    segment_steps: int
    accepts_demonstrations: bool = False  # their loss is not clipped, so a stranger could steer the policy
    accepts_labels: bool = False


def pack(header: BaseModel, arrays: Arrays) -> bytes:
    text = header.model_dump_json(exclude_none=True).encode()
    return b"".join([_LENGTH.pack(len(text)), text, safetensors.numpy.save(arrays)])


def unpack(data: bytes, kind: type[HeaderT]) -> tuple[HeaderT, Arrays]:
    if len(data) < _LENGTH.size:
        raise BadMessageError("the message is cut off")
    end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
    if end > min(len(data), LARGEST_HEADER_BYTES):
        raise BadMessageError("the message is cut off, or is not one of sparring's")
    header = parse(data[_LENGTH.size : end], kind)
    try:
        return header, safetensors.numpy.load(data[end:])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError):
        raise BadMessageError("the message's arrays are cut off or damaged") from None


def parse(text: bytes, kind: type[HeaderT]) -> HeaderT:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(part) for part in problem["loc"])[:LONGEST_NAME]
        raise BadMessageError(f"the message's header is wrong at {place!r}: {problem['type']}") from None


def encode_report(report: Report) -> bytes:
    for name, total in report.counters.reward_sums.items():
        if not math.isfinite(total):  # JSON cannot carry it, and the game's author needs the name
            raise BadMessageError(f"the game's reward term {name!r} is not finite")
    header = _ReportHeader.model_construct(
        session=report.session,
        versions={learner: report.versions[learner] for learner in report.batches},
        results=report.results,
        sparred=report.training_results,
        tally=report.counters,
        wants_critics=report.wants_critics,
    )
    batches = enumerate(report.batches.values())
    arrays = {f"{n}/{name}": array for n, trajectories in batches for name, array in trajectories.to_arrays().items()}
    for number, recording in enumerate(report.recordings):
        arrays |= {f"{_RECORDING}{number}/{name}": array for name, array in recording.items()}
    if report.replay:
        arrays[_REPLAY] = np.frombuffer(report.replay, np.uint8)
    return pack(header, arrays | {_PICTURE + name: picture for name, picture in report.pictures.items()})


def decode_report(data: bytes, rules: ReportRules) -> Report:
    """Raises `BadMessageError` for whatever does not fit. Of a report to an earlier session, the results are kept."""
    header, arrays = unpack(data, _ReportHeader)
    if header.session != rules.session:
        same_run = header.session.partition("-")[0] == rules.session.partition("-")[0]
        return Report(header.session, results=[r for r in header.results if same_run and _is_sound(r, rules.spec)])
    if not all(_is_sound(result, rules.spec) for result in header.results):
        raise BadMessageError("a result has an unknown mode, side, score or reward term")
    if not all(0 <= record.score <= record.matches <= LARGEST_VALUE for record in header.sparred):
        raise BadMessageError("a score is larger than its number of matches")
    _check_counters(header.tally, rules.spec)
    if not set(header.versions) <= set(rules.views):
        raise BadMessageError("a trajectory batch is for a learner that this run does not have")
    grouped: dict[str, Arrays] = {str(number): {} for number in range(len(header.versions))}
    replay, recordings = arrays.pop(_REPLAY, np.zeros(0)).tobytes(), dict[str, Arrays]()
    for key, array in arrays.items():
        number, _, name = key.removeprefix(_RECORDING).partition("/")
        if key.startswith(_RECORDING):
            recordings.setdefault(number, {})[name] = array
        elif number in grouped:
            grouped[number][name] = array
        elif not key.startswith(_PICTURE):
            raise BadMessageError("an array belongs to no trajectory batch")
    pictures = under(arrays, _PICTURE)
    _check_pictures(pictures)
    batches = {
        learner: TrajectoryBatch.from_untrusted_arrays(
            own, rules.views[learner], rules.memory_size, rules.segment_steps
        )
        for learner, own in zip(header.versions, grouped.values(), strict=True)
    }
    if not rules.accepts_labels and any(trajectories.labels for trajectories in batches.values()):
        raise BadMessageError("some steps have labels, and the run has no teacher")
    outcomes, files = (header.results, header.sparred, header.tally), (replay, [*recordings.values()])
    return Report(header.session, batches, header.versions, *outcomes, pictures, header.wants_critics, *files)


def _check_pictures(pictures: Arrays) -> None:
    if len(pictures) > MOST_PICTURES or not all(len(name) <= LONGEST_NAME and name.isprintable() for name in pictures):
        raise BadMessageError(f"there are more than {MOST_PICTURES} pictures, or one has a long or unprintable name")
    for picture in pictures.values():
        fits = picture.shape[2:] == (3,) and 1 <= min(picture.shape) <= max(picture.shape) <= LARGEST_PICTURE
        if picture.dtype != np.uint8 or not fits:
            raise BadMessageError(f"a picture is not uint8 [height, width, 3] of at most {LARGEST_PICTURE} a side")


def _is_sound(result: Result, spec: GameSpec) -> bool:
    mode = spec.modes.get(result.mode)
    return (
        mode is not None
        and 0 <= result.side < mode.team_count
        and (result.score in (0, 0.5, 1) if mode.team_count > 1 else abs(result.score) <= LARGEST_VALUE**2)
        and (result.first != result.second) == (mode.team_count > 1)
        and len(result.match_id) <= LONGEST_NAME
        and all(term in spec.rewards and abs(amount) <= LARGEST_VALUE**2 for term, amount in result.rewards.items())
    )


def _check_counters(counters: Counters, spec: GameSpec) -> None:
    counts = [
        counters.decisions,
        counters.matches,
        counters.aborted,
        *counters.mode_steps.values(),
        *counters.stat_counts.values(),
    ]
    counts += [*counters.role_seats.values(), *counters.role_steps.values()]
    sums = [*counters.reward_sums.values(), *counters.stat_sums.values(), *counters.role_returns.values()]
    if not 0 <= min(counts) <= max(counts) <= LARGEST_VALUE or not all(abs(s) <= LARGEST_VALUE**2 for s in sums):
        raise BadMessageError("a count is negative or absurd, or a sum is not finite")
    if not (set(counters.mode_steps) <= set(spec.modes) and set(counters.reward_sums) <= set(spec.rewards)):
        raise BadMessageError("a count is for a mode or a reward term that this game does not have")
    roles = {group for mode in spec.modes.values() for group in mode.groups}
    if not set(counters.role_seats) == set(counters.role_returns) == set(counters.role_steps) <= roles:
        raise BadMessageError("a return is for a role that this game does not have, or has no count")
    if set(counters.stat_sums) != set(counters.stat_counts) or len(counters.stat_sums) > MOST_STATS:
        raise BadMessageError(f"there are more than {MOST_STATS} stats, or one has no count")
    if not all(len(name) <= LONGEST_NAME and name.isprintable() for name in counters.stat_sums):
        raise BadMessageError(f"a stat's name is not printable, or is longer than {LONGEST_NAME}")
