"""Colours and shapes that several games use in their scenes."""

from sparring.core.scene import Box, Disc, Line, Shape

Bounds = tuple[float, float, float, float]  # left, bottom, right, top
Point = tuple[float, float]
LINE_COLOUR = "#ffffff40"


def faded(colour: str, opacity: float) -> str:
    return f"{colour}{round(255 * opacity):02x}"


def dimmed(colour: str) -> str:
    """A darker colour for a building, so that its own team's units stand out against it."""
    return "#" + "".join(f"{round(0.55 * part):02x}" for part in bytes.fromhex(colour[1:]))


def health_bar(health: float) -> float | None:
    """The health bar of a minor unit. It is hidden at full health, to keep crowds readable."""
    return health if health < 1 else None


def clamp_to_bounds(place: Point, bounds: Bounds, margin: float) -> tuple[float, float, bool]:
    """The nearest point to `place` that is `margin` inside the bounds, and whether `place` itself is."""
    left, bottom, right, top = bounds
    x, y = min(max(place[0], left + margin), right - margin), min(max(place[1], bottom + margin), top - margin)
    return x, y, (x, y) == place


def reach(place: Point, radius: float, colour: str) -> list[Shape]:
    """A tinted circle, such as a tower's range."""
    return [
        Disc(*place, radius, colour=faded(colour, 0.08)),
        Disc(*place, radius, colour=faded(colour, 0.3), filled=False),
    ]


def lane(bounds: Bounds, half_width: float) -> list[Shape]:
    """A road from left to right, and the line half way along it."""
    left, _, right, _ = bounds
    road = Box(0, 0, right - left, 2 * half_width, colour="#343b2f")
    return [road, Line([(0, -half_width), (0, half_width)], "#ffffff20")]


def cross(x: float, y: float, radius: float, team: int) -> list[Shape]:
    """Marks where a dead unit lies."""
    arm = 0.7 * radius
    return [Line([(x - arm, y - side * arm), (x + arm, y + side * arm)], team, 0.25 * radius) for side in (1, -1)]
