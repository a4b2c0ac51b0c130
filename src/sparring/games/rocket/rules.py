"""Keeps the score and the clock, and decides when a match ends. Shapes: M matches.

Play runs from a start or a kickoff to a goal. Only a full game has several such stretches.
"""

import numpy as np

from sparring.core.game import Status
from sparring.games.rocket.own_steps import step_functions
from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.state import BALL_REST_Z, TICKS_PER_S, Transition

_KICKOFF_TICKS = 5 * TICKS_PER_S  # the clock runs after this long, even if nobody has touched the ball
_BOUNCE_Z = 300.0  # a ball that has just left the floor is below this


class Rules:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self.goals = np.zeros((slots, 2), np.int32)  # blue's, and orange's
        self.earlier_ticks = np.zeros(slots, np.int64)  # before the latest kickoff
        self.is_full_game = np.zeros(slots, bool)
        self._settings = settings
        self._rated, self._in_overtime = np.zeros((2, slots), bool)
        self._clock, self._touched_at = np.zeros((2, slots), np.int64)  # in ticks
        self._limit_s, self._no_touch_s = np.zeros((2, slots))
        self._own = {  # a termination comes last, so that it wins over a truncation
            Status.TRUNCATED: step_functions("truncations", settings.truncations, slots).values(),
            Status.TERMINATED: step_functions("terminations", settings.terminations, slots).values(),
        }

    def start(self, slots: np.ndarray, rated: np.ndarray) -> None:
        settings = self._settings
        self._rated[slots], self.is_full_game[slots] = rated, rated & settings.full_game
        self._limit_s[slots] = np.where(rated, settings.match_s or np.inf, settings.time_limit_s or np.inf)
        self._no_touch_s[slots] = np.where(rated, np.inf, settings.no_touch_s or np.inf)
        self.goals[slots] = self.earlier_ticks[slots] = self._clock[slots] = self._touched_at[slots] = 0
        self._in_overtime[slots] = False
        for conditions in self._own.values():
            for condition in conditions:
                condition.start(slots)

    def judge(self, slots: np.ndarray, step: Transition, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[M] each match's `Status`, and whether it goes on from a kickoff. `ticks` are those since its last one."""
        goal, touched = step.after.goal, step.touched.any(axis=1)
        self._touched_at[slots[touched]] = ticks[touched]
        untouched_s = (ticks - self._touched_at[slots]) / TICKS_PER_S
        is_late = (ticks / TICKS_PER_S >= self._limit_s[slots]) | (untouched_s >= self._no_touch_s[slots])
        status, kickoff = np.where(is_late, Status.TRUNCATED, Status.RUNNING), np.zeros(len(slots), bool)
        for ending, conditions in self._own.items():
            for condition in conditions if not self._rated[slots].all() else ():
                status[condition.holds(step, slots) & ~self._rated[slots]] = ending
        if len(scored := np.flatnonzero(goal)):
            self.goals[slots[scored], (goal[scored] < 0).astype(np.intp)] += 1
            status[scored] = Status.TERMINATED
        if len(rows := np.flatnonzero(self.is_full_game[slots])):
            arrays = slots, ticks, goal != 0, _has_landed(step)
            status[rows], kickoff[rows] = self._judge_games(*(array[rows] for array in arrays))
        return status, kickoff

    def caption(self, slot: int) -> str:
        blue, orange = self.goals[slot].tolist()
        ticks = self._settings.game_s * TICKS_PER_S - self._clock[slot]
        clock = "{}:{:02}".format(*divmod(max(int(np.ceil(ticks / TICKS_PER_S)), 0), 60))
        return f"Blue {blue}, Orange {orange} · {'overtime' if self._in_overtime[slot] else clock}"

    def _judge_games(
        self, slots: np.ndarray, ticks: np.ndarray, scored: np.ndarray, landed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As in the real game, play goes on at 0:00 until the ball lands, and overtime ends at its first goal."""
        length, in_overtime = self._settings.game_s * TICKS_PER_S, self._in_overtime[slots]
        self._clock[slots] += self._settings.tick_skip * ((self._touched_at[slots] > 0) | (ticks > _KICKOFF_TICKS))
        time_is_up = ~in_overtime & (self._clock[slots] >= length) & (scored | landed)
        is_decided = (time_is_up | in_overtime) & (self.goals[slots, 0] != self.goals[slots, 1])
        endings = [is_decided, self._clock[slots] >= 2 * length], [Status.TERMINATED, Status.TRUNCATED]
        status = np.select(*endings, Status.RUNNING)
        kickoff = (status == Status.RUNNING) & (scored | time_is_up)
        self._in_overtime[slots] |= kickoff & time_is_up
        self.earlier_ticks[slots[kickoff]] += ticks[kickoff]
        self._touched_at[slots[kickoff]] = 0
        return status, kickoff


def _has_landed(step: Transition) -> np.ndarray:  # [M]
    """The ball is on the floor, or has bounced since the last step."""
    height, rise, earlier_rise = (
        vectors[:, 2] for vectors in (step.after.ball_position, step.after.ball_velocity, step.before.ball_velocity)
    )
    has_bounced = (earlier_rise < 0) & (rise > 0) & (height < _BOUNCE_Z) & ~step.touched.any(axis=1)
    return (height < BALL_REST_Z + 2) | has_bounced
