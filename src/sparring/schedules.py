"""Settings that change as a run goes on."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from sparring.settings import Float32

Points = tuple[float, ...]
_BY_METRIC_KEYS = {"by", "at", "values"}


class PointsByStep(Points):
    """A schedule with a step count for each point. The points of a plain tuple are spread evenly over a stage."""

    steps: tuple[int, ...]


class PointsByMetric(Points):
    """A schedule that moves on as a metric reaches the level of each point, so that skill sets its pace."""

    metric: str
    levels: tuple[float, ...]  # all rising, or all falling

    def progress_at(self, level: float) -> float:
        sign = np.sign(self.levels[-1] - self.levels[0])
        return float(np.interp(sign * level, sign * np.array(self.levels), np.linspace(0, 1, len(self))))


def scheduled(points: Points, progress: float, steps: float) -> float:
    """The schedule's value at `progress` through the stage, from 0 to 1, or for `PointsByStep` at the run's `steps`."""
    if isinstance(points, PointsByStep):
        return float(np.interp(steps, points.steps, points))
    return float(np.interp(progress, np.linspace(0, 1, len(points)), points))


def as_written(points: Points) -> float | list[float] | dict[str, Any]:
    if isinstance(points, PointsByMetric):
        return {"by": points.metric, "at": list(points.levels), "values": list(points)}
    if isinstance(points, PointsByStep):
        return dict(zip(map(str, points.steps), points, strict=True))
    return float(points[0]) if len(points) == 1 else list(map(float, points))


def is_schedule_table(value: Any) -> bool:
    """Whether it is a schedule by steps or by a metric. Such a table replaces another, and is not merged with it."""
    if not isinstance(value, Mapping):
        return False
    with suppress(ValueError, TypeError):
        return value.keys() == _BY_METRIC_KEYS or bool([float(key) for key in value])
    return False


def _by_metric(table: Mapping[str, Any], check: ValidatorFunctionWrapHandler) -> PointsByMetric:
    if table.keys() != _BY_METRIC_KEYS or not isinstance(table["at"], list | tuple):
        raise ValueError('write a schedule by a metric as {by = "game/touch_rate", at = [0, 0.02], values = [1, 0]}')
    if not str(table["by"]).startswith(("game/", "match/", "validation/")):
        raise ValueError("`by` must name a metric that begins with game/, match/ or validation/")
    points = PointsByMetric(check(table["values"]))
    points.metric, points.levels = table["by"], check(table["at"])
    directions = set(np.sign(np.diff(points.levels)))
    if len(points.levels) != len(points) or directions not in ({1}, {-1}):
        raise ValueError("`at` needs a level for each of two or more `values`, and they must all rise or all fall")
    return points


def _by_step(table: Mapping[Any, Any]) -> Iterator[tuple[float, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):  # TOML reads the key 1.5e6 as 5e6 in a table named 1
            yield from ((float(f"{key}.{rest}"), inner) for rest, inner in value.items())
        else:
            yield float(key), value


def _read(value: Any, check: ValidatorFunctionWrapHandler) -> Points:
    if isinstance(value, PointsByStep | PointsByMetric):
        return value
    if isinstance(value, str) and "," in value:
        raise ValueError(f"it must be a number or a list, so write [{value.strip('[]() ')}] with no quotes")
    if not isinstance(value, Mapping):
        return check(value if isinstance(value, list | tuple) else (value,))
    if value.keys() & _BY_METRIC_KEYS:
        return _by_metric(value, check)
    try:
        pairs = sorted(_by_step(value), key=lambda pair: pair[0])
    except (ValueError, TypeError):
        pairs = []
    steps = [step for step, _ in pairs]
    if not steps or len(set(steps)) < len(steps) or not all(step >= 0 and step.is_integer() for step in steps):
        raise ValueError("points by steps need different whole numbers as keys, as in {0 = 1e-3, 50e6 = 1e-4}")
    points = PointsByStep(check([point for _, point in pairs]))
    points.steps = tuple(map(int, steps))
    return points


def _not_negative(points: Points) -> Points:
    if min(points) < 0:
        raise ValueError("it must not be negative")
    return points


def _at_most_one(points: Points) -> Points:
    if max(points) > 1:
        raise ValueError("a chance must not be above 1")
    return points


Schedule = Annotated[tuple[Float32, ...], Field(min_length=1), WrapValidator(_read), PlainSerializer(as_written)]
PositiveSchedule = Annotated[Schedule, AfterValidator(_not_negative)]
ChanceSchedule = Annotated[PositiveSchedule, AfterValidator(_at_most_one)]
