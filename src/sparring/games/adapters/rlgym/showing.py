"""Shows an RLGym environment's match as the built-in Rocket League shows its own, and lets a person play it."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from sparring.core.scene import Sketch, Stage
from sparring.core.spec import Categorical, GameSpec
from sparring.games.rocket import keys
from sparring.games.rocket.drawing import FIELD, sketch_of
from sparring.games.rocket.state import CONTROLS, PADS, TICKS_PER_S, Car


class Showing:
    """RLGym can hold other games than Rocket League. Those have no cars, and show nothing."""

    def __init__(self, env: Any, spec: GameSpec) -> None:
        self._env = env
        self._table = _table_of(env.action_parser, spec)
        self._agents: list[Any] = []  # by seat
        self._first_tick = 0

    def stage(self) -> Stage:
        return FIELD if self._has_cars() else Stage()

    def scene(self) -> Sketch:
        if not self._has_cars():
            return Sketch()
        state = self._env.state
        cars = [state.cars[agent] for agent in self._agents]
        columns, teams = np.array([_columns_of(car) for car in cars]), [int(car.team_num) for car in cars]
        teams = [sorted(set(teams)).index(team) for team in teams]  # a lone orange team is team 0
        seconds = (state.tick_count - self._first_tick) / TICKS_PER_S
        return sketch_of(state.ball.position, columns, state.boost_pad_timers[:PADS], teams, seconds)

    def name_choices(self, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return [str(choice) if self._table is None else keys.name_of(self._table[choice]) for choice in choices]

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return {} if self._table is None else keys.LEGEND

    def action_for_keys(self, seat: int, held: Set[str]) -> Mapping[str, Any]:
        assert self._table is not None
        return {"action": keys.nearest_row(self._table, held, _columns_of(self._env.state.cars[self._agents[seat]]))}

    def _has_cars(self) -> bool:
        return hasattr(self._env.state, "boost_pad_timers")


def _table_of(parser: Any, spec: GameSpec) -> np.ndarray | None:
    """That of a `LookupTableAction`, within any wrappers. Asking the parser itself could change its state."""
    while not hasattr(parser, "_lookup_table") and hasattr(parser, "parser"):
        parser = parser.parser
    table = getattr(parser, "_lookup_table", None)
    if not isinstance(table, np.ndarray):
        return None
    heads = [view.actions.get("action") for view in spec.views.values()]
    fits = all(isinstance(head, Categorical) and table.shape == (head.size, len(CONTROLS)) for head in heads)
    return table if fits else None


def _columns_of(car: Any) -> np.ndarray:
    """Those of `Car` that drawing and the keys need."""
    columns = np.zeros(Car.COLUMNS, np.float32)
    columns[Car.POSITION], columns[Car.FORWARD] = car.physics.position, car.physics.forward
    columns[Car.BOOST], columns[Car.BOOSTING_S] = car.boost_amount, car.boost_active_time
    columns[Car.RESPAWN_S] = car.demo_respawn_timer
    columns[Car.ON_GROUND], columns[Car.HOLDING_JUMP] = car.on_ground, car.is_holding_jump
    return columns
