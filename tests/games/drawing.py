"""Finds things in a scene."""

from sparring.core.scene import Line


def of_seat(sketch, seat):
    (shape,) = [shape for shape in sketch.shapes if getattr(shape, "seat", None) == seat]
    return shape


def seats_in(sketch):
    return sorted(shape.seat for shape in sketch.shapes if getattr(shape, "seat", None) is not None)


def lines_in(sketch):
    return [[tuple(point) for point in shape.points] for shape in sketch.shapes if isinstance(shape, Line)]
