"""Which of a server's units sits in which seat, and so how its frames become moments, and orders its commands."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from sparring.games.starcraft import commands
from sparring.games.starcraft.commands import Command, UnitCommandType
from sparring.games.starcraft.moment import NOBODY, SEEN
from sparring.games.starcraft.protocol.frames import WALKTILE, Unit
from sparring.games.starcraft.scenario import Scenario
from sparring.games.starcraft.state import State
from sparring.games.starcraft.units import KIND_OF_TYPE, KINDS, MAP_REVEALER, NAMES


def fighters(state: State, player: int) -> list[Unit]:
    return [unit for unit in state.units.get(player, ()) if unit.type != MAP_REVEALER]


def describe_armies(state: State) -> str:
    armies = []
    for player in (0, 1):
        counts = Counter(unit.type for unit in fighters(state, player)).most_common(8)
        names = [
            (count, NAMES[KIND_OF_TYPE[kind]] if kind in KIND_OF_TYPE else f"of type {kind}") for kind, count in counts
        ]
        armies.append(", ".join(f"{count} {name}" for count, name in names) or "nothing")
    return " against ".join(armies)


@dataclass(frozen=True)
class Roster:
    """Of one client: each has its own ids for the same units.

    A lone client is always the same player. To let it play the other team, the field is `turned` half round.
    """

    scenario: Scenario
    turned: bool
    ids: tuple[int, ...] = ()  # by seat

    @property
    def players(self) -> list[int]:
        """By seat."""
        return (self.scenario.teams ^ self.turned).tolist()

    def turn(self, pixels: np.ndarray) -> np.ndarray:
        """[..., 2] from the scenario's positions to the server's, or back."""
        return 2 * self.scenario.centre - pixels if self.turned else pixels

    def seated(self, state: State, positions: np.ndarray) -> "Roster | None":
        """Each seat takes the unit of its type that is nearest to its position. None unless the armies are exact."""
        free = [unit for player in (0, 1) for unit in fighters(state, player)]
        wanted = list(zip(self.players, KINDS["type"][self.scenario.kinds].tolist(), strict=True))
        if Counter((unit.playerId, unit.type) for unit in free) != Counter(wanted):
            return None
        ids = []
        for key, (x, y) in zip(wanted, self.turn(positions).tolist(), strict=True):
            fitting = [unit for unit in free if (unit.playerId, unit.type) == key]
            nearest = min(fitting, key=lambda unit: (unit.pixel_x - x) ** 2 + (unit.pixel_y - y) ** 2)
            free.remove(nearest)
            ids.append(nearest.id)
        return Roster(self.scenario, self.turned, tuple(ids))

    def moment(self, state: State, before: np.ndarray | None = None) -> np.ndarray:  # [S]
        """A unit that is not listed, and whose death is not reported, stays as it was `before`: it may be hidden."""
        moment = np.zeros(len(self.ids), SEEN)
        moment["kind"], moment["team"], moment["target"] = self.scenario.kinds, self.scenario.teams, NOBODY
        living = {unit.id: unit for player in (0, 1) for unit in fighters(state, player) if unit.health > 0}
        seats = {number: seat for seat, number in enumerate(self.ids) if number in living}
        for number, seat in seats.items():
            unit, seen = living[number], moment[seat]
            seen["x"], seen["y"] = self.turn(np.array([unit.pixel_x, unit.pixel_y]))
            velocity = np.clip(np.nan_to_num([unit.velocityX, unit.velocityY]), -100, 100)
            seen["velocity_x"], seen["velocity_y"] = -velocity if self.turned else velocity
            seen["health"], seen["shield"], seen["cooldown"] = unit.health, unit.shield, max(unit.groundCD, unit.airCD)
            seen["target"] = seats.get(unit.orders[-1].targetId, NOBODY) if unit.orders else NOBODY
        if before is not None:
            told = {unit.id for units in state.units.values() for unit in units}.union(state.deaths)
            hidden = [seat for seat, number in enumerate(self.ids) if number not in told]
            moment[hidden] = before[hidden]
        return moment

    def commands(self, orders: np.ndarray, player: int) -> list[Command]:
        """For that player's units, from orders [S]."""
        goals = np.rint(self.turn(np.stack([orders["x"], orders["y"]], axis=1) * WALKTILE) / WALKTILE).astype(int)
        made = []
        for unit, owner, order, (x, y) in zip(self.ids, self.players, orders, goals.clip(0).tolist(), strict=True):
            if owner != player or order["type"] == UnitCommandType.NONE:
                continue
            if order["type"] == UnitCommandType.ATTACK_UNIT:
                made.append(commands.attack(unit, self.ids[order["target"]]))
            else:
                made.append(commands.move(unit, x, y) if order["type"] == UnitCommandType.MOVE else commands.stop(unit))
        return made
