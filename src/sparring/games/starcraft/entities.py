"""The `entities` view: the nearest allies and enemies as sets, so that one policy fits armies of any size and mix.

Team 1 sees the field rotated by 180 degrees. Shapes: M battles, S seats, U units that observe, K rows of a set.
"""

from collections.abc import Sequence

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Entities, Vector, View
from sparring.games.starcraft.actions import FIRST_ATTACK, STOP, field_limits, legal_moves
from sparring.games.starcraft.battles import NOBODY, Scenario
from sparring.games.starcraft.observation import COOLDOWN_SCALE, DIST_SCALE, POS_SCALE, SPEED_SCALE
from sparring.games.starcraft.units import CAN_HIT, KINDS, NAMES

ALLIES, ENEMIES = 5, 8  # rows
ATTACK = FIRST_ATTACK  # the choice of the head `order` that uses the head `target`
_UNIT_FEATURES = 6 + len(NAMES)  # velocity, health, shield, cooldown, attackers and kind
_PAIR_FEATURES = 6
_COUNT_SCALE = 5
_ARMY_FEATURES = 3 + 2 * len(NAMES)  # its centre and spread, and each kind's count and health


class EntityView:
    view = View(
        {
            "own": Vector(_UNIT_FEATURES + 4, normalise=False),
            "allies": Entities(ALLIES, _UNIT_FEATURES + _PAIR_FEATURES, normalise=False),
            "enemies": Entities(ENEMIES, _UNIT_FEATURES + _PAIR_FEATURES, normalise=False),
        },
        {
            "order": Categorical(ATTACK + 1),
            "target": Categorical(ENEMIES, when=("order", (ATTACK,)), points_at="enemies"),
        },
    )
    state_size = 2 * _ARMY_FEATURES

    def __init__(self, scenario: Scenario, slots: int) -> None:
        teams, seats, kinds = scenario.teams, len(scenario.kinds), KINDS[scenario.kinds]
        self._centre, self._limits = scenario.centre.astype(np.float32), field_limits(scenario)
        self._teams, self._signs = teams, (1 - 2 * teams).astype(np.float32)
        self._in_team = np.eye(2, dtype=np.float32)[teams]  # [S, 2]
        self._kind_flags = np.eye(len(NAMES), dtype=np.float32)[scenario.kinds]
        self._full_health, self._full_shield = kinds["max_health"], np.maximum(kinds["max_shield"], 1)
        self._sight, self._reach = kinds["sight"], kinds["reach"]
        self._touching = [(kinds[side][:, None] + kinds[side]).astype(np.float32) / 2 for side in ("width", "height")]
        self._are_enemies = teams[:, None] != teams  # [S, S]
        self._are_allies = ~self._are_enemies & ~np.eye(seats, dtype=bool)
        self._can_hit = CAN_HIT[scenario.kinds[:, None], scenario.kinds] & self._are_enemies
        # An enemy's action is this much above its seat.
        self._offsets = FIRST_ATTACK - np.where(teams == 0, len(scenario.armies[0]), 0)  # [S]
        self._choices = FIRST_ATTACK + max(map(len, scenario.armies))
        self._attacks = np.zeros((slots, seats, ENEMIES), np.int32)  # each row's action as last observed, or STOP

    def observe(
        self, matches: np.ndarray, snapshot: np.ndarray, wanted: np.ndarray
    ) -> tuple[Arrays, Arrays, np.ndarray]:
        """As `VectorView.observe`."""
        alive, targets = snapshot["health"] > 0, snapshot["target"]
        x, y = (snapshot[axis] - centre for axis, centre in zip("xy", self._centre, strict=True))
        units = self._unit_features(snapshot)  # [M, S, F]
        battles, seats = places = np.nonzero(alive & wanted[:, self._teams])  # [U]
        signs = self._signs[seats, None]
        across, down = ((axis[battles] - axis[places][:, None]) * signs for axis in (x, y))  # [U, S]
        distances = np.sqrt(across * across + down * down)
        seen = alive[battles] & (distances <= self._sight[seats, None])
        gap_x, gap_y = (
            np.maximum(np.abs(way) - own[seats], 0) for way, own in zip((across, down), self._touching, strict=True)
        )
        in_reach = self._can_hit[seats] & (gap_x * gap_x + gap_y * gap_y <= self._reach[seats, None] ** 2)
        is_target, aims_here = (
            targets[places][:, None] == np.arange(len(self._teams)),
            targets[battles] == seats[:, None],
        )
        pairs = np.stack([across, down, distances, in_reach, is_target, aims_here], axis=2, dtype=np.float32)
        pairs[..., :3] /= DIST_SCALE

        built, allies, enemies = {}, seen & self._are_allies[seats], seen & self._are_enemies[seats]
        for name, group, rows in (("allies", allies, ALLIES), ("enemies", enemies, ENEMIES)):
            nearest = np.where(group, distances, np.inf).argsort(axis=1, kind="stable")[:, :rows]  # [U, K] or fewer
            picked = np.arange(len(seats))[:, None], nearest
            built[name] = np.concatenate([units[battles[:, None], nearest], pairs[picked]], axis=2)
            built[name][..., :2] *= signs[..., None]
            built[name] *= group[picked][..., None]
        attacks = np.zeros((len(seats), ENEMIES), np.int32)
        attacks[:, : nearest.shape[1]] = (nearest + self._offsets[seats, None]) * (enemies & self._can_hit[seats])[
            picked
        ]
        self._attacks[matches[battles], seats] = attacks

        own_x, own_y = x[places] * signs[:, 0], y[places] * signs[:, 0]
        counts = [group.sum(axis=1) / _COUNT_SCALE for group in (allies, enemies)]
        own = np.column_stack([units[places], own_x / POS_SCALE, own_y / POS_SCALE, *counts])
        own[:, :2] *= signs
        can_attack = np.count_nonzero(attacks, axis=1) > 0
        orders = np.column_stack([np.ones_like(can_attack), legal_moves(own_x, own_y, self._limits), can_attack])
        legal = {"order": orders, "target": (attacks != STOP) | ~can_attack[:, None]}

        observations = {
            name: np.zeros(alive.shape + space.shape, np.float32) for name, space in self.view.observations.items()
        }
        masks = {name: np.zeros((*alive.shape, size), bool) for name, size in self.view.masks.items()}
        for filled, parts in ((observations, built | {"own": own}), (masks, legal)):
            for name, part in parts.items():
                filled[name][battles, seats, : part.shape[1]] = part
        return observations, masks, self._states(units, x / POS_SCALE, y / POS_SCALE, alive)

    def actions_of(self, matches: np.ndarray, heads: Arrays, acting: np.ndarray) -> np.ndarray:  # [M, S]
        orders = np.where(acting, heads["order"], STOP)
        rows = np.where(orders == ATTACK, heads["target"], 0)
        if ((orders < 0) | (orders > ATTACK) | (rows < 0) | (rows >= ENEMIES)).any():
            raise GameError(
                f"an action is none of the unit's choices; order is 0 to {ATTACK}, and target below {ENEMIES}"
            )
        return np.where(
            orders == ATTACK, np.take_along_axis(self._attacks[matches], rows[..., None], 2)[..., 0], orders
        )

    def legal_actions(self, matches: np.ndarray, masks: Arrays) -> np.ndarray:  # [M, S, choices]
        legal = np.zeros((*masks["order"].shape[:2], self._choices), bool)
        np.put_along_axis(legal, self._attacks[matches], True, axis=2)
        legal[..., :ATTACK] = masks["order"][..., :ATTACK]
        return legal

    def heads_of(self, matches: np.ndarray, actions: np.ndarray) -> Arrays:
        rows = (self._attacks[matches] == actions[..., None]) & (actions >= ATTACK)[..., None]
        first_legal = (self._attacks[matches] != STOP).argmax(axis=2)
        targets = np.where(rows.any(axis=2), rows.argmax(axis=2), first_legal)
        return {"order": np.minimum(actions, ATTACK), "target": targets.astype(np.int32)}

    def actions_named(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[int | str]:
        """The action that each choice stands for, or its name if it is none."""
        if head == "order":
            return ["attack" if choice == ATTACK else choice for choice in choices]
        return [int(self._attacks[match, seat, choice]) or "nobody" for choice in choices]

    def _unit_features(self, snapshot: np.ndarray) -> np.ndarray:  # [M, S, F]; the velocity comes first
        battles, seats = np.nonzero(snapshot["target"] != NOBODY)
        attacked = battles * snapshot.shape[1] + snapshot["target"][battles, seats]
        columns = (
            snapshot["velocity_x"] / SPEED_SCALE,
            snapshot["velocity_y"] / SPEED_SCALE,
            snapshot["health"] / self._full_health,
            snapshot["shield"] / self._full_shield,
            snapshot["cooldown"] / COOLDOWN_SCALE,
            np.bincount(attacked, minlength=snapshot.size).reshape(snapshot.shape) / _COUNT_SCALE,
        )
        kinds = np.broadcast_to(self._kind_flags, (*snapshot.shape, len(NAMES)))
        return np.concatenate([np.stack(columns, axis=2, dtype=np.float32), kinds], axis=2)

    def _states(self, units: np.ndarray, x: np.ndarray, y: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """[M, 2, size] both armies as each team sees them, its own first."""
        members = self._in_team.T * alive[:, None]  # [M, 2, S]
        means = members / np.maximum(members.sum(axis=2, keepdims=True), 1) @ np.stack([x, y, x * x + y * y], axis=2)
        means[..., 2] = np.sqrt(np.maximum(means[..., 2] - np.square(means[..., :2]).sum(axis=2), 0))
        kinds, strength = units[..., -len(NAMES) :], units[..., 2:3] + units[..., 3:4]
        armies = np.concatenate([means, members @ np.concatenate([kinds, kinds * strength], 2) / _COUNT_SCALE], axis=2)
        states = np.stack([armies, armies[:, ::-1]], axis=1)
        states[:, 1, :, :2] *= -1
        return states.reshape(len(units), 2, self.state_size)
