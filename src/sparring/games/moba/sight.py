"""What each hero sees, turned so that its own base lies towards -x. Shapes: as in `moment`, and T targets."""

from functools import cached_property

import numpy as np

from sparring.games.moba import facts
from sparring.games.moba.moment import Layout, Moment
from sparring.games.moba.referee import Verdict

FIGHT_SIGHT = 2 * facts.FIGHT_RADIUS + 1000
_LAST = np.iinfo(np.int64).max


class Sight:
    """Target 0 is the enemy's tower, or in the team fight nobody. The rivals and minions in sight follow, each
    weakest first, so that a choice means much the same from one frame to the next.
    """

    def __init__(self, layout: Layout, moment: Moment, verdict: Verdict) -> None:
        self.layout, self.moment, self.verdict = layout, moment, verdict
        units, heroes, facing = moment.units, layout.heroes, layout.facing[:, None]
        self.me = units[:, :heroes]
        self.kinds = facts.hero_rows(self.me["kind"])
        x, z = ((units[axis] - centre).astype(np.float32) for axis, centre in zip("xz", layout.centre, strict=True))
        self.x, self.z = x[:, :heroes] * layout.facing, z[:, :heroes] * layout.facing  # [M, H] from the centre
        self.dx = x[:, None] * facing - self.x[:, :, None]  # [M, H, U]
        self.dz = z[:, None] * facing - self.z[:, :, None]
        self.distance = np.sqrt(self.dx * self.dx + self.dz * self.dz)
        self.alive = units["hp"] > 0  # [M, U]
        if not layout.is_lane:
            self.alive &= verdict.deaths == 0
        self.health = units["hp"].astype(np.float32) / np.maximum(units["maxhp"], 1).astype(np.float32)  # [M, U]
        hostile = units["team"][:, None] != layout.teams[:, None]
        near = self.distance <= (facts.SIGHT if layout.is_lane else FIGHT_SIGHT)
        self.friends = ~hostile & self.alive[:, None]  # [M, H, U]
        self.enemies = hostile & near & (self.alive & (units["visible"] != 0))[:, None]
        self.targets = self._list_targets()  # [M, H, T] rows
        self._unit_places = self.targets + layout.rows * np.arange(len(units))[:, None, None]
        self._pair_places = self.targets + layout.rows * np.arange(self.x.size).reshape(*self.x.shape, 1)
        self.present = self.of_pairs(self.enemies)  # [M, H, T]
        self.target_distance = self.of_pairs(self.distance)

    def of_targets(self, values: np.ndarray) -> np.ndarray:
        """[M, U, ...] to [M, H, T, ...]."""
        return values.reshape(-1, *values.shape[2:]).take(self._unit_places, axis=0)

    def of_pairs(self, values: np.ndarray) -> np.ndarray:
        """[M, H, U] to [M, H, T]."""
        return values.take(self._pair_places)

    @cached_property
    def ready(self) -> np.ndarray:
        """[M, H, slot] it can be used now."""
        heroes = self.moment.heroes
        return (heroes["usable"] != 0) & (heroes["cooldown"] <= 0) & (heroes["cost"] <= heroes["mp"][:, :, None])

    @cached_property
    def escorts(self) -> np.ndarray:
        """[M, H, minions] the hero's own living minions."""
        return self.friends[:, :, self.layout.first_minion :]

    @cached_property
    def front(self) -> np.ndarray:
        """[M, H] the x of the foremost of them, or of the hero's own tower."""
        ahead = self.dx[:, :, self.layout.first_minion :] + self.x[:, :, None]
        return np.where(self.escorts, ahead, -facts.OUTER_TOWER[0]).max(2)

    @cached_property
    def under_tower(self) -> np.ndarray:
        """[M, H, U] within reach of the tower of the hero's enemy."""
        dx, dz = self.dx - self.of_pairs(self.dx)[:, :, :1], self.dz - self.of_pairs(self.dz)[:, :, :1]
        return dx * dx + dz * dz <= facts.TOWER_REACH**2

    @cached_property
    def cover(self) -> np.ndarray:
        """[M, H] how many of the hero's minions that tower can shoot at."""
        return (self.under_tower[:, :, self.layout.first_minion :] & self.escorts).sum(2)

    def _list_targets(self) -> np.ndarray:
        layout, units = self.layout, self.moment.units
        weakness = (units["hp"].astype(np.int64) << 32) + units["id"]
        order = np.where(self.enemies, weakness[:, None], _LAST)
        seats = layout.seats[:, None]
        first = layout.heroes + layout.rivals if layout.is_lane else seats
        rivals = layout.rivals[seats, order[:, seats, layout.rivals].argsort(2)]
        minions = layout.first_minion + order[:, :, layout.first_minion :].argsort(2)[:, :, : layout.minion_targets]
        return np.concatenate([np.broadcast_to(first, (len(units), *first.shape)), rivals, minions], axis=2)
