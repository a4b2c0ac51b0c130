"""Settings that change as a run goes on."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from sparring.settings import Float32

Points = tuple[float, ...]


class PointsByStep(Points):
    """A schedule with a step count for each point. The points of a plain tuple are spread evenly over a stage."""

    steps: tuple[int, ...]


def scheduled(points: Points, progress: float, steps: float) -> float:
    """The schedule's value at `progress` through the stage, from 0 to 1, or for `PointsByStep` at the run's `steps`."""
    if isinstance(points, PointsByStep):
        return float(np.interp(steps, points.steps, points))
    return float(np.interp(progress, np.linspace(0, 1, len(points)), points))


def as_written(points: Points) -> float | list[float] | dict[str, float]:
    if isinstance(points, PointsByStep):
        return dict(zip(map(str, points.steps), points, strict=True))
    return float(points[0]) if len(points) == 1 else list(map(float, points))


def is_by_step(value: Any) -> bool:
    """Whether it is a table whose keys are numbers. Such a table replaces another, and is not merged with it."""
    with suppress(ValueError, TypeError):
        return isinstance(value, Mapping) and bool([float(key) for key in value])
    return False


def _by_step(table: Mapping[Any, Any]) -> Iterator[tuple[float, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):  # TOML reads the key 1.5e6 as 5e6 in a table named 1
            yield from ((float(f"{key}.{rest}"), inner) for rest, inner in value.items())
        else:
            yield float(key), value


def _read(value: Any, check: ValidatorFunctionWrapHandler) -> Points:
    if isinstance(value, PointsByStep):
        return value
    if isinstance(value, str) and "," in value:
        raise ValueError(f"it must be a number or a list, so write [{value.strip('[]() ')}] with no quotes")
    if not isinstance(value, Mapping):
        return check(value if isinstance(value, list | tuple) else (value,))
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
