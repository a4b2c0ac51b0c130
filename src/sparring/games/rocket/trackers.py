"""Figures about how the policy plays, pooled over all training matches. Shapes: M matches, C cars.

Each is a total and a count, so that a long match weighs more than a short one. The trainer reads figures where a match
ends and pays for each name, so now and then the pool is handed over with an ending.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from sparring.core.game import Step
from sparring.games.rocket.state import UNITS_PER_KPH, Scene
from sparring.games.rocket.transition import Transition, length

_CAR_STEPS = ("speed", "ball_distance", "on_ground", "behind_ball", "touch_rate", "demos_per_minute")
_HIGH_TOUCH_Z = 175.0
_REMEMBERED_GOALS = 200
_LEAST_STEPS = 32  # between reports


class Trackers:
    def __init__(self) -> None:
        self._totals: dict[str, float] = {}
        self._counts: dict[str, int] = {}
        self._goal_speeds: deque[float] = deque(maxlen=_REMEMBERED_GOALS)
        self._steps = 0

    def add_step(self, step: Transition, tracked: np.ndarray) -> None:  # [M, C] bool
        scene, cars = step.after, int(np.count_nonzero(tracked))
        self._steps += 1
        if not cars:
            return
        to_ball = scene.ball_position[:, None] - scene.position
        touched, finite_boost = step.touched & tracked, tracked & (scene.boost <= 100)
        figures = (
            length(scene.velocity),
            length(to_ball),
            scene.on_ground,
            to_ball[..., 1] * scene.attack > 0,
            touched,
            step.demos * (60 / step.seconds),
        )
        totals = np.array(figures, np.float32).reshape(len(figures), -1) @ tracked.ravel()
        for name, total in zip(_CAR_STEPS, totals.tolist(), strict=True):
            self._add(name, total, cars)
        self._add_all("boost", scene.boost[finite_boost])
        self._add("air_touch_rate", np.count_nonzero(scene.on_ground[touched] == 0), cars)
        ball = scene.ball[tracked.any(axis=1)]
        self._add_all("ball_speed", length(ball[:, 3:6]))
        self._add_all("ball_height", ball[:, 2])
        heights = scene.ball[touched.nonzero()[0], 2]
        self._add_all("touch_height", heights)
        self._add_all("high_touch_height", heights[heights >= _HIGH_TOUCH_Z])

    def add_terms(self, names: Sequence[str], rewards: np.ndarray) -> None:  # [cars, len(names)]
        for name, total in zip(names, rewards.sum(axis=0).tolist(), strict=True):
            self._add(f"unshared/{name}", total, len(rewards))

    def add_endings(self, last: Scene, tracked: np.ndarray, shots: np.ndarray, saves: np.ndarray) -> None:  # [M, C]
        counted, scored = tracked.any(axis=1), last.goal != 0
        self._add_all("timeout", ~scored[counted])
        self._add_all("shots", shots[tracked])
        self._add_all("saves", saves[tracked])
        self._goal_speeds.extend((length(last.ball_velocity[counted & scored]) / UNITS_PER_KPH).tolist())

    @property
    def is_due(self) -> bool:
        return self._steps >= _LEAST_STEPS

    def hand_over(self, step: Step, row: int) -> None:
        """Add the pool to `step` as the figures of its match `row`, which has ended, and begin a new one."""
        figures = {name: (self._totals[name] / count, count) for name, count in self._counts.items() if count}
        if self._goal_speeds:  # the trainer takes means, so extremes are those of the latest goals
            speeds = np.sort(self._goal_speeds)
            figures["goal_speed_max_kph"] = speeds[-1], 1
            figures["goal_speed_top_kph"] = speeds[-max(len(speeds) // 20, 1) :].mean(), 1
        for name, (figure, count) in figures.items():
            step.stats[name] = np.full(len(step.matches), np.nan)
            step.stats[name][row], step.stat_weights[name] = figure, np.full(len(step.matches), count)
        self._totals, self._counts = {}, {}
        self._steps = 0

    def _add_all(self, name: str, values: np.ndarray) -> None:
        if len(values):
            self._add(name, float(values.sum()), len(values))

    def _add(self, name: str, total: float, count: int) -> None:
        self._totals[name] = self._totals.get(name, 0.0) + total
        self._counts[name] = self._counts.get(name, 0) + count
