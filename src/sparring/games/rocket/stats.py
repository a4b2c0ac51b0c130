"""The game's metrics: those of each match, and those pooled over training matches. Shapes: M matches, C cars."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np

from sparring.core.game import Arrays, Step
from sparring.games.rocket.own_steps import step_functions
from sparring.games.rocket.state import UNITS_PER_KPH, Ball, Car, Events, Scene, Transition, attack_signs, length

STATS = ("seconds", "goal", "goal_speed_kph", "touches", "demos")
TEAM_STATS = ("goals", "touches", "shots", "saves", "demos")
_HIGH_TOUCH_Z = 175.0
_REMEMBERED_GOALS = 200
_LEAST_STEPS = 32  # between reports


class MatchCounters:
    """Counts for each slot of one mode, which are reported when its match ends."""

    def __init__(self, slots: int, cars: int) -> None:
        self._touches, self._demos, self.shots, self.saves = self._counts = np.zeros((4, slots, cars), np.float32)
        self._teams = np.stack([attack_signs(cars) > 0, attack_signs(cars) < 0], axis=1)  # [C, 2]

    def start(self, slots: np.ndarray) -> None:
        self._counts[:, slots] = 0

    def add(self, slots: np.ndarray, events: Events) -> None:
        self._touches[slots] += events.touches > 0  # the engine reports one hit several times
        self._demos[slots] += events.demos

    def add_shots(self, slots: np.ndarray, shots: np.ndarray, saves: np.ndarray) -> None:  # [M, C] twice
        self.shots[slots] += shots
        self.saves[slots] += saves

    def report(self, slots: np.ndarray, last: Scene, seconds: np.ndarray, goals: np.ndarray) -> Arrays:  # STATS: [M]
        ball_kph = np.linalg.norm(last.ball[:, Ball.VELOCITY], axis=1) / UNITS_PER_KPH
        return {
            "seconds": seconds,
            "goal": goals.any(axis=1),
            "goal_speed_kph": np.where(last.goal != 0, ball_kph, np.nan),
            "touches": self._touches[slots].mean(axis=1),
            "demos": self._demos[slots].mean(axis=1),
        }

    def report_teams(self, slots: np.ndarray, goals: np.ndarray) -> Arrays:  # TEAM_STATS: [M, 2]
        by_car = {"touches": self._touches, "shots": self.shots, "saves": self.saves, "demos": self._demos}
        return {"goals": goals} | {name: counts[slots] @ self._teams for name, counts in by_car.items()}


class PooledStats:
    """Statistics on how the policy plays, pooled over all training matches.

    Each is a total and a count, so a long match weighs more than a short one. The trainer reads statistics only where a
    match ends, and each name costs it time, so the pool is reported with an ending only now and then.
    """

    def __init__(self, step_s: float, own_stats: Mapping[str, str], slots: int) -> None:
        self._steps_per_minute = 60 / step_s
        self._own = step_functions("stats", own_stats, slots)
        self._buffered: dict[int, list[tuple[np.ndarray, ...]]] = defaultdict(list)  # by the number of cars
        self._totals: dict[str, float] = {}
        self._counts: dict[str, int] = {}
        self._goal_speeds: deque[float] = deque(maxlen=_REMEMBERED_GOALS)
        self._steps = 0

    def start(self, slots: np.ndarray) -> None:
        for stat in self._own.values():
            stat.start(slots)

    def add_step(self, step: Transition, slots: np.ndarray, tracked: np.ndarray) -> None:  # [M], [M, C] bool
        """Steps are buffered and summed together, which is several times faster."""
        for name, stat in self._own.items():
            values = np.broadcast_to(stat.values(step, slots, gaps=True), tracked.shape)
            self._add_all(f"own/{name}", values[tracked & ~np.isnan(values)])
        self._steps += 1
        buffered = self._buffered[tracked.shape[1]]
        buffered.append((step.after.ball, step.after.cars, step.touched, step.demos, tracked))
        if len(buffered) == _LEAST_STEPS:
            self._add_buffered()

    def add_terms(self, names: Sequence[str], rewards: np.ndarray) -> None:  # [cars, len(names)]
        for name, total in zip(names, rewards.sum(axis=0).tolist(), strict=True):
            self._add(f"unshared/{name}", total, len(rewards))

    def add_endings(
        self, last: Scene, truncated: np.ndarray, tracked: np.ndarray, shots: np.ndarray, saves: np.ndarray
    ) -> None:  # [M], then [M, C] thrice
        counted, scored = tracked.any(axis=1), last.goal != 0
        self._add_all("timeout", truncated[counted])
        self._add_all("shots", shots[tracked])
        self._add_all("saves", saves[tracked])
        self._goal_speeds.extend((length(last.ball_velocity[counted & scored]) / UNITS_PER_KPH).tolist())

    @property
    def is_due(self) -> bool:
        return self._steps >= _LEAST_STEPS

    def report(self, step: Step, row: int) -> None:
        """Add the pool to `step` as the statistics of its match `row`, which has ended, and begin a new one."""
        self._add_buffered()
        stats = {name: (self._totals[name] / count, count) for name, count in self._counts.items() if count}
        if self._goal_speeds:  # the trainer takes means, so extremes are those of the latest goals
            speeds = np.sort(self._goal_speeds)
            stats["goal_speed_max_kph"] = speeds[-1], 1
            stats["goal_speed_top_kph"] = speeds[-max(len(speeds) // 20, 1) :].mean(), 1
        for name, (value, count) in stats.items():
            step.stats[name] = np.full(len(step.matches), np.nan)
            step.stats[name][row], step.stat_weights[name] = value, np.full(len(step.matches), count)
        self._totals, self._counts = {}, {}
        self._steps = 0

    def _add_buffered(self) -> None:
        for steps in self._buffered.values():
            self._add_steps(*map(np.concatenate, zip(*steps, strict=True)))
        self._buffered.clear()

    def _add_steps(
        self, ball: np.ndarray, cars: np.ndarray, touched: np.ndarray, demos: np.ndarray, tracked: np.ndarray
    ) -> None:
        count = int(np.count_nonzero(tracked))
        if not count:
            return
        to_ball = [ball[:, None, axis] - cars[..., axis] for axis in range(3)]
        on_ground, boost = cars[..., Car.ON_GROUND] > 0, cars[..., Car.BOOST]
        stats = {
            "speed": length(cars[..., Car.VELOCITY]),
            "ball_distance": np.sqrt(sum(np.square(offset) for offset in to_ball)),
            "on_ground": on_ground,
            "behind_ball": to_ball[1] * attack_signs(cars.shape[1]) > 0,
            "touch_rate": touched,
            "air_touch_rate": touched & ~on_ground,
            "demos_per_minute": demos * self._steps_per_minute,
        }
        for name, values in stats.items():
            self._add(name, float((values * tracked).sum()), count)
        self._add_all("boost", boost[tracked & (boost <= 100)])
        counted = tracked.any(axis=1)
        self._add_all("ball_speed", length(ball[:, Ball.VELOCITY])[counted])
        self._add_all("ball_height", ball[:, 2][counted])
        heights = ball[(touched & tracked).nonzero()[0], 2]
        self._add_all("touch_height", heights)
        self._add_all("high_touch_height", heights[heights >= _HIGH_TOUCH_Z])

    def _add_all(self, name: str, values: np.ndarray) -> None:
        if len(values):
            self._add(name, float(values.sum()), len(values))

    def _add(self, name: str, total: float, count: int) -> None:
        self._totals[name] = self._totals.get(name, 0.0) + total
        self._counts[name] = self._counts.get(name, 0) + count
