"""The `vector` view, in which each unit has a place of its own, and the critic's state of the whole battle.

Team 1 sees the field rotated by 180 degrees. Shapes: M battles, S seats, B squads (one team of one battle), N slots of
a squad, F features.
"""

from collections.abc import Sequence

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Vector, View
from sparring.games.starcraft.actions import FIRST_ATTACK, FIRST_MOVE, STOP, field_limits, legal_moves
from sparring.games.starcraft.battles import NOBODY, Scenario
from sparring.games.starcraft.units import CAN_HIT, KINDS

POS_SCALE, DIST_SCALE, SPEED_SCALE, COOLDOWN_SCALE = 512, 256, 8, 32  # features are divided by these
_X, _Y, _ALIVE = 0, 1, 2  # the first features of a unit
_PAIR_FEATURES = 4


class VectorView:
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
        self._own_choices = FIRST_ATTACK + np.array(counts)[1 - scenario.teams]  # [S]
        self.view = View({"units": Vector(self.size, normalise=False)}, {"order": Categorical(self.choices)})

    def observe(
        self, matches: np.ndarray, snapshot: np.ndarray, wanted: np.ndarray
    ) -> tuple[Arrays, Arrays, np.ndarray]:
        """Observations and masks [M, S, ...] for the `wanted` [M, 2] teams, and states [M, 2, size].

        Skipping a bot's team saves half of the work.
        """
        states, (count, seats) = self.states(snapshot), snapshot.shape
        observations = np.zeros((count, seats, self.size), np.float32)
        masks = np.zeros((count, seats, self.choices), bool)
        rows, teams = np.nonzero(wanted)
        if len(rows):
            seen, allowed = self._observe_squads(states[rows, teams], snapshot["target"][rows], teams)
            squads, slots = np.nonzero(self.seats[teams] < seats)
            places = rows[squads], self.seats[teams[squads], slots]
            observations[places], masks[places] = seen[squads, slots], allowed[squads, slots]
        return {"units": observations}, {"order": masks}, states.reshape(count, 2, self.state_size)

    def actions_of(self, matches: np.ndarray, heads: Arrays, acting: np.ndarray) -> np.ndarray:  # [M, S]
        chosen = np.where(acting, heads["order"], STOP)
        if ((chosen < 0) | (chosen >= self._own_choices)).any():
            raise GameError(f"an action is none of the unit's choices; order must be below {self._own_choices.max()}")
        return chosen

    def legal_actions(self, matches: np.ndarray, masks: Arrays) -> np.ndarray:  # [M, S, choices]
        return masks["order"]

    def heads_of(self, matches: np.ndarray, actions: np.ndarray) -> Arrays:
        return {"order": actions}

    def actions_named(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[int | str]:
        return choices

    def states(self, snapshot: np.ndarray) -> np.ndarray:
        """[M, 2, 2N, F] every unit as each team would see it, its own first. The dead are zeros."""
        units = np.zeros((len(snapshot), snapshot.shape[1] + 1, self._features), np.float32)
        columns = (
            (snapshot["x"] - self._centre[0]) / POS_SCALE,
            (snapshot["y"] - self._centre[1]) / POS_SCALE,
            1,
            snapshot["velocity_x"] / SPEED_SCALE,
            snapshot["velocity_y"] / SPEED_SCALE,
            snapshot["health"] / self._full_health,
            snapshot["shield"] / self._full_shield,
            snapshot["cooldown"] / COOLDOWN_SCALE,
        )
        for number, column in enumerate(columns):
            units[:, :-1, number] = column
        units[:, :-1, len(columns) :] = self._kind_flags
        units[:, :-1] *= (snapshot["health"] > 0)[:, :, None]
        states = units[:, self._listed]
        states[:, 1, :, :2] *= -1
        states[:, 1, :, 3:5] *= -1
        return states

    def _observe_squads(
        self, units: np.ndarray, targets: np.ndarray, teams: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Observations [B, N, size] and masks [B, N, choices].

        `units` [B, 2N, F] are the squads' rows of `states`, `targets` [B, S] are from their snapshots, `teams` is [B].
        """
        count, slots, features = len(units), self.slots, self._features
        own = units[:, :slots]
        observations = np.empty((count, slots, self.size), np.float32)
        observations[:, :, :slots] = np.eye(slots)
        observations[:, :, slots : slots + features] = own

        others = units[:, self._others]  # [B, N, 2N - 1, F]
        across, down = ((others[..., axis] - own[:, :, None, axis]) * POS_SCALE for axis in (_X, _Y))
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
            across / DIST_SCALE,
            down / DIST_SCALE,
            distance / DIST_SCALE,
        )
        rows[..., features + 1] = attackable & (gap_x * gap_x + gap_y * gap_y <= self._reach[teams] ** 2)
        rows[..., features + 2] = aims[:, :slots, None] == self._other_seats[teams]
        rows[..., features + 3] = aims[:, self._others] == self.seats[teams][:, :, None]
        rows *= seen[..., None]
        observations[:, :, slots + features :] = rows.reshape(count, slots, -1)

        masks = np.empty((count, slots, self.choices), bool)
        masks[..., STOP] = True
        masks[..., FIRST_MOVE:FIRST_ATTACK] = legal_moves(
            own[..., _X] * POS_SCALE, own[..., _Y] * POS_SCALE, self._limits
        )
        masks[..., FIRST_ATTACK:] = attackable[..., slots - 1 :]
        return observations, masks
