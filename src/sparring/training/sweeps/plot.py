"""Draws a sweep as an SVG figure: learning curves on the left, and final results on the right."""

import math
from collections.abc import Callable, Iterable, Sequence
from html import escape

import numpy as np

from sparring.training.sweeps.comparison import Trial, band
from sparring.training.sweeps.folder import Grid, label_of

# Okabe and Ito's, which colour-blind readers can tell apart. Dashes tell further trials apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")
_WIDTH, _TOP, _BOTTOM, _ROW = 760, 30, 290, 18
_CURVES, _FINALS = (70, 470), (550, 745)  # the left and right edge of each panel

Scale = Callable[[float], float]
Curves = Sequence[Sequence[tuple[float, float]]]  # one for each seed


def svg_of(grid: Grid, trials: Sequence[Trial], curves: Sequence[Curves]) -> str:
    bands = [band(own) for own in curves]
    shown = [value for _, values in bands for value in values.ravel()]
    shown += [
        value for trial in trials for value in (trial.low, trial.high, *trial.seeds.values()) if value is not None
    ]
    y_ticks = _ticks(0, 1) if grid.against else _ticks(min(shown, default=0), max(shown, default=1))
    end = max((x[-1] for x, _ in bands if len(x)), default=0) or 1
    x_ticks = [tick for tick in _ticks(0, end) if tick <= end]
    y, x = _scale(y_ticks[0], y_ticks[-1], _BOTTOM, _TOP), _scale(0, end, *_CURVES)
    column = _scale(-0.6, len(trials) - 0.4, *_FINALS)

    measure = grid.measure_text[0].upper() + grid.measure_text[1:]
    parts = _axes(_CURVES, "Training (band: range of seeds)", "Steps", measure, y_ticks, y)
    parts += _axes(_FINALS, "Final (bar: 95% interval)", "Trial", measure, y_ticks, y)
    parts += [_text(x(tick), _BOTTOM + 17, _compact(tick)) for tick in x_ticks]
    for number, (trial, (steps, values)) in enumerate(zip(trials, bands, strict=True)):
        colour, dash = _COLOURS[number % len(_COLOURS)], _DASHES[number // len(_COLOURS) % len(_DASHES)]
        style, at, row = f'stroke="{colour}" stroke-width="2"', column(number), _BOTTOM + 62 + _ROW * number
        if len(steps):
            outline = [*zip(steps, values.min(0), strict=True), *zip(steps[::-1], values.max(0)[::-1], strict=True)]
            parts.append(_path(((x(a), y(b)) for a, b in outline), f'fill="{colour}" fill-opacity="0.18"'))
            line = zip(map(x, steps), map(y, values.mean(0)), strict=True)
            parts.append(_path(line, f'{style} stroke-dasharray="{dash}"'))
        if trial.mean is not None and trial.low is not None and trial.high is not None:
            parts.append(_path([(at, y(trial.low)), (at, y(trial.high))], style))
            parts.append(_path([(at - 6, y(trial.mean)), (at + 6, y(trial.mean))], style))
            parts += [
                f'<circle cx="{at + 11:.1f}" cy="{y(own):.1f}" r="2" fill="{colour}"/>' for own in trial.seeds.values()
            ]
        if number % math.ceil(len(trials) / 10) == 0:
            parts.append(_text(at, _BOTTOM + 17, str(number + 1)))
        parts.append(_path([(_CURVES[0], row - 4), (_CURVES[0] + 28, row - 4)], f'{style} stroke-dasharray="{dash}"'))
        seeds = f"{len(trial.seeds)} seed{'s' * (len(trial.seeds) != 1)}"
        parts.append(_text(_CURVES[0] + 36, row, f"{number + 1}: {label_of(trial.settings)} ({seeds})", "start"))
    height = _BOTTOM + 56 + _ROW * len(trials)
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" fill="none" '
    head += 'font-family="Helvetica, Arial, sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, *parts, "</svg>\n"])


def _axes(edges: tuple[int, int], title: str, x_label: str, y_label: str, ticks: list[float], y: Scale) -> list[str]:
    (left, right), middle = edges, sum(edges) / 2
    parts = [_path([(left, y(tick)), (right, y(tick))], 'stroke="#e5e5e5"') for tick in ticks]
    parts += [_text(left - 6, y(tick) + 4, _compact(tick), "end") for tick in ticks]
    return [
        *parts,
        _path([(left, _TOP), (left, _BOTTOM), (right, _BOTTOM)], 'stroke="black"'),
        _text(middle, _TOP - 12, title),
        _text(middle, _BOTTOM + 36, x_label),
        f'<g transform="translate({left - 50} {(_TOP + _BOTTOM) / 2}) rotate(-90)">{_text(0, 0, y_label)}</g>',
    ]


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that enclose the range."""
    if math.isclose(low, high):
        low, high = low - max(abs(low), 1) / 10, high + max(abs(low), 1) / 10
    power = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(size * power for size in (1, 2, 5, 10, 20) if size * power >= (high - low) / 6)
    return (np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1) * step).tolist()


def _scale(low: float, high: float, start: float, stop: float) -> Scale:
    return lambda value: start + (value - low) / (high - low) * (stop - start)


def _compact(value: float) -> str:
    size, suffix = next(pair for pair in ((1e9, "B"), (1e6, "M"), (1e3, "k"), (0, "")) if abs(value) >= pair[0])
    return f"{value / (size or 1):g}{suffix}".replace("-", "\N{MINUS SIGN}")


def _path(points: Iterable[tuple[float, float]], style: str) -> str:
    places = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<path d="M{places}" {style}/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="black">{escape(text)}</text>'
