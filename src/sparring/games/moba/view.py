"""What each hero sees, rotated so that its own base lies towards -x. Shapes: as in `snapshot`, and T targets."""

from functools import cached_property

import numpy as np

from sparring.games.moba import constants
from sparring.games.moba.rules import Outcome
from sparring.games.moba.snapshot import Layout, Snapshot

FIGHT_SIGHT = 2 * constants.FIGHT_RADIUS + 1000
_LAST = np.iinfo(np.int64).max


class AgentView:
    """Target 0 is the enemy's tower, or in the team fight nobody. The rivals and minions in sight follow, each
    weakest first, so that a choice means much the same from one frame to the next.
    """

    def __init__(self, layout: Layout, snapshot: Snapshot, outcome: Outcome) -> None:
        self.layout, self.snapshot, self.outcome = layout, snapshot, outcome
        units, heroes, facing = snapshot.units, layout.heroes, layout.facing[:, None]
        self.me = units[:, :heroes]
        self.kinds = constants.hero_rows(self.me["kind"])
        x, z = ((units[axis] - centre).astype(np.float32) for axis, centre in zip("xz", layout.centre, strict=True))
        self.x, self.z = x[:, :heroes] * layout.facing, z[:, :heroes] * layout.facing  # [M, H] from the centre
        self.dx = x[:, None] * facing - self.x[:, :, None]  # [M, H, U]
        self.dz = z[:, None] * facing - self.z[:, :, None]
        self.distance = np.sqrt(self.dx * self.dx + self.dz * self.dz)
        self.alive = units["hp"] > 0  # [M, U]
        if not layout.is_lane:
            self.alive &= outcome.deaths == 0
        self.health = units["hp"].astype(np.float32) / np.maximum(units["maxhp"], 1).astype(np.float32)  # [M, U]
        hostile = units["team"][:, None] != layout.teams[:, None]
        near = self.distance <= (constants.SIGHT if layout.is_lane else FIGHT_SIGHT)
        self.friends = ~hostile & self.alive[:, None]  # [M, H, U]
        self.enemies = hostile & near & (self.alive & (units["visible"] != 0))[:, None]
        self.targets = self._list_targets()  # [M, H, T] rows
        self._unit_places = self.targets + layout.rows * np.arange(len(units))[:, None, None]
        self._pair_places = self.targets + layout.rows * np.arange(self.x.size).reshape(*self.x.shape, 1)
        self.present = self.of_pairs(self.enemies)  # [M, H, T]
        self.target_distance = self.of_pairs(self.distance)

    def of_targets(self, values: np.ndarray) -> np.ndarray:
        """Gathers per-unit values [M, U, ...] for each hero's targets: [M, H, T, ...]."""
        return values.reshape(-1, *values.shape[2:]).take(self._unit_places, axis=0)

    def of_pairs(self, values: np.ndarray) -> np.ndarray:
        """Gathers per-pair values [M, H, U] for each hero's targets: [M, H, T]."""
        return values.take(self._pair_places)

    @cached_property
    def ready(self) -> np.ndarray:
        """[M, H, slot] whether each skill can be used now."""
        heroes = self.snapshot.heroes
        return (heroes["usable"] != 0) & (heroes["cooldown"] <= 0) & (heroes["cost"] <= heroes["mp"][:, :, None])

    @cached_property
    def escorts(self) -> np.ndarray:
        """[M, H, minions] the hero's own living minions."""
        return self.friends[:, :, self.layout.first_minion :]

    @cached_property
    def front(self) -> np.ndarray:
        """[M, H] the x of the hero's foremost minion, or of the hero's own tower."""
        ahead = self.dx[:, :, self.layout.first_minion :] + self.x[:, :, None]
        return np.where(self.escorts, ahead, -constants.OUTER_TOWER[0]).max(2)

    @cached_property
    def under_tower(self) -> np.ndarray:
        """[M, H, U] within reach of the tower of the hero's enemy."""
        dx, dz = self.dx - self.of_pairs(self.dx)[:, :, :1], self.dz - self.of_pairs(self.dz)[:, :, :1]
        return dx * dx + dz * dz <= constants.TOWER_REACH**2

    @cached_property
    def cover(self) -> np.ndarray:
        """[M, H] how many of the hero's minions the enemy's tower can shoot at."""
        return (self.under_tower[:, :, self.layout.first_minion :] & self.escorts).sum(2)

    def _list_targets(self) -> np.ndarray:
        layout, units = self.layout, self.snapshot.units
        weakness = (units["hp"].astype(np.int64) << 32) + units["id"]
        order = np.where(self.enemies, weakness[:, None], _LAST)
        seats = layout.seats[:, None]
        first = layout.heroes + layout.rivals if layout.is_lane else seats
        rivals = layout.rivals[seats, order[:, seats, layout.rivals].argsort(2)]
        minions = layout.first_minion + order[:, :, layout.first_minion :].argsort(2)[:, :, : layout.minion_targets]
        return np.concatenate([np.broadcast_to(first, (len(units), *first.shape)), rivals, minions], axis=2)
