"""Each unit's observation and action mask, and the critic's state of the whole battle.

Team 1 sees the field rotated by 180 degrees. Shapes: M battles, S seats, B squads (one team of one battle), N slots of
a squad, F features.
"""

import numpy as np

from sparring.games.starcraft.actions import FIRST_ATTACK, FIRST_MOVE, MOVES, STOP, field_limits
from sparring.games.starcraft.battles import NOBODY, Scenario
from sparring.games.starcraft.units import CAN_HIT, KINDS

_POS_SCALE, _DIST_SCALE, _SPEED_SCALE, _COOLDOWN_SCALE = 512, 256, 8, 32  # features are divided by these
_X, _Y, _ALIVE = 0, 1, 2  # the first features of a unit
_PAIR_FEATURES = 4


class Observer:
    def __init__(self, scenario: Scenario) -> None:
        counts = [len(army) for army in scenario.armies]
        slots = self.slots = max(counts)
        self._centre, self._limits = scenario.centre.astype(np.float32), field_limits(scenario)
        # [2, N] each team's seats. The smaller army's spare slots name seat S, a unit that is always dead.
        self.seats = np.full((2, slots), sum(counts))
        self.seats[0, : counts[0]], self.seats[1, : counts[1]] = np.split(np.arange(sum(counts)), counts[:1])
        self._listed = np.concatenate([self.seats, self.seats[::-1]], axis=1)  # [2, 2N] own slots, then the enemy's
        others = np.array([np.delete(np.arange(2 * slots), own) for own in range(slots)])
        self._others, self._other_seats = others, self._listed[:, others]  # [N, 2N - 1], [2, N, 2N - 1]

        kinds = np.append(scenario.kinds, 0)
        own, other = KINDS[kinds[self.seats]][:, :, None], KINDS[kinds[self._other_seats]]
        self._sight, self._reach = own["sight"].astype(np.float32), own["reach"].astype(np.float32)
        self._touching = [((own[side] + other[side]) / 2).astype(np.float32) for side in ("width", "height")]
        self._can_hit = CAN_HIT[kinds[self.seats][:, :, None], kinds[self._other_seats]] & (others >= slots)

        present = np.unique(scenario.kinds)
        self._kind_flags = (scenario.kinds[:, None] == present)[:, : len(present) * (len(present) > 1)]
        self._full_health = KINDS["max_health"][scenario.kinds].astype(np.float32)
        self._full_shield = np.maximum(KINDS["max_shield"][scenario.kinds], 1).astype(np.float32)
        self._features = 8 + self._kind_flags.shape[1]
        self.size = slots + self._features + (2 * slots - 1) * (self._features + _PAIR_FEATURES)
        self.state_size = 2 * slots * self._features
        self.choices = FIRST_ATTACK + slots

    def states(self, snapshot: np.ndarray) -> np.ndarray:
        """[M, 2, 2N, F] every unit as each team would see it, its own first. The dead are zeros."""
        units = np.zeros((len(snapshot), snapshot.shape[1] + 1, self._features), np.float32)
        columns = (
            (snapshot["x"] - self._centre[0]) / _POS_SCALE,
            (snapshot["y"] - self._centre[1]) / _POS_SCALE,
            1,
            snapshot["velocity_x"] / _SPEED_SCALE,
            snapshot["velocity_y"] / _SPEED_SCALE,
            snapshot["health"] / self._full_health,
            snapshot["shield"] / self._full_shield,
            snapshot["cooldown"] / _COOLDOWN_SCALE,
        )
        for number, column in enumerate(columns):
            units[:, :-1, number] = column
        units[:, :-1, len(columns) :] = self._kind_flags
        units[:, :-1] *= (snapshot["health"] > 0)[:, :, None]
        states = units[:, self._listed]
        states[:, 1, :, :2] *= -1
        states[:, 1, :, 3:5] *= -1
        return states

    def observe(self, units: np.ndarray, targets: np.ndarray, teams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Observations [B, N, size] and masks [B, N, choices].

        `units` [B, 2N, F] are the squads' rows of `states`, `targets` [B, S] are from their snapshots, `teams` is [B].
        """
        count, slots, features = len(units), self.slots, self._features
        own = units[:, :slots]
        observations = np.empty((count, slots, self.size), np.float32)
        observations[:, :, :slots] = np.eye(slots)
        observations[:, :, slots : slots + features] = own

        others = units[:, self._others]  # [B, N, 2N - 1, F]
        across, down = ((others[..., axis] - own[:, :, None, axis]) * _POS_SCALE for axis in (_X, _Y))
        distance = np.sqrt(across * across + down * down)
        seen = (distance <= self._sight[teams]) & (others[..., _ALIVE] > 0)
        gap_x = np.maximum(np.abs(across) - self._touching[0][teams], 0)
        gap_y = np.maximum(np.abs(down) - self._touching[1][teams], 0)
        attackable = seen & self._can_hit[teams]
        padded = np.concatenate([targets, np.full((count, 1), NOBODY, targets.dtype)], axis=1)
        aims = np.take_along_axis(padded, self._listed[teams], axis=1)  # [B, 2N] seats

        rows = np.empty((*seen.shape, features + _PAIR_FEATURES), np.float32)
        rows[..., :features] = others
        rows[..., _X], rows[..., _Y], rows[..., features] = (
            across / _DIST_SCALE,
            down / _DIST_SCALE,
            distance / _DIST_SCALE,
        )
        rows[..., features + 1] = attackable & (gap_x * gap_x + gap_y * gap_y <= self._reach[teams] ** 2)
        rows[..., features + 2] = aims[:, :slots, None] == self._other_seats[teams]
        rows[..., features + 3] = aims[:, self._others] == self.seats[teams][:, :, None]
        rows *= seen[..., None]
        observations[:, :, slots + features :] = rows.reshape(count, slots, -1)

        masks = np.empty((count, slots, self.choices), bool)
        masks[..., STOP] = True
        masks[..., FIRST_MOVE:FIRST_ATTACK] = self._stays_inside(own, _X) & self._stays_inside(own, _Y)
        masks[..., FIRST_ATTACK:] = attackable[..., slots - 1 :]
        return observations, masks

    def _stays_inside(self, own: np.ndarray, axis: int) -> np.ndarray:  # [B, N, moves]
        """Which moves stay in the field. A unit that is already outside may make any move but one further out."""
        position = own[:, :, None, axis] * _POS_SCALE
        return np.abs(position + MOVES[:, axis]) <= np.maximum(np.abs(position), self._limits[axis])
