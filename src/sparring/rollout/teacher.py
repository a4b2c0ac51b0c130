"""Labels each step of the learning seats with what a teacher would have done there. Shapes: n seats, A choices."""

from collections.abc import Collection
from typing import cast

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import NO_BOT, OWN_VIEW, Arrays, Setups, Step, TranslatesViews, extra_view_name
from sparring.core.labels import as_labels, point_mass
from sparring.core.spec import View
from sparring.rollout.controllers import Controller, GivesDistributions, SeatedPlayer
from sparring.rollout.runner import MatchRunner


class Teacher:
    """A `MatchObserver`. It follows the students' seats, but never acts."""

    def __init__(
        self, runner: MatchRunner, player: SeatedPlayer, students: Collection[Controller], temperature: float
    ) -> None:
        if player.view != OWN_VIEW and not isinstance(runner.game, TranslatesViews):
            raise SparringError(f"{player.name} has a view of its own, and this game cannot show it a student's seat")
        self._runner, self._player, self._students, self._temperature = runner, player, students, temperature
        self._game, self._seats = cast(TranslatesViews, runner.game), runner.spec.seats
        self._labels_previous_step = player.view != OWN_VIEW and self._game.labels_previous_step(player.view)
        self._controllers = [player.controllers[key] for key in player.view_names(runner.spec)]
        self._seat_controllers = player.seat_table(runner.spec, range(len(self._controllers)))
        self._begin(np.flatnonzero(runner.running))

    def starting(self, slots: np.ndarray, setups: Setups, player_numbers: np.ndarray) -> None:
        self._begin(slots)

    def polled(self, step: Step) -> None:
        if self._labels_previous_step:  # each seat's open step is still that of its previous decision
            self._label(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        if not self._labels_previous_step:
            self._label(step)

    def _begin(self, slots: np.ndarray) -> None:
        for controller in self._controllers if len(slots) else ():
            controller.begin(self._runner.lanes.of(slots).ravel())

    def _label(self, step: Step) -> None:
        for student, name, places, lanes in self._runner.acting_in(step):
            if student.buffer is None or student not in self._students:
                continue
            view = self._runner.spec.views[name]
            numbers = self._seat_controllers[self._runner.mode[lanes // self._seats], lanes % self._seats]
            for number in np.unique(numbers).tolist():
                own_places, own_lanes = places[numbers == number], lanes[numbers == number]
                if self._player.bot != NO_BOT:
                    own_lanes, distributions = self._ask_bot(step, name, own_places, own_lanes)
                elif self._player.view == OWN_VIEW:
                    inputs = self._runner.inputs(step, name, own_places)
                    distributions = _ask(self._controllers[number], view, own_lanes, *inputs)
                else:
                    distributions = self._ask_in_own_view(self._controllers[number], view, own_lanes)
                if distributions:
                    student.buffer.label(own_lanes, as_labels(view.actions, distributions, self._temperature))

    def _ask_bot(self, step: Step, name: str, places: np.ndarray, lanes: np.ndarray) -> tuple[np.ndarray, Arrays]:
        """Also gives the lanes that it has an answer for."""
        seats = np.zeros_like(step.acting)
        seats.flat[places] = True
        advice = self._runner.advice(step, seats, self._player.bot).get(name, {})
        answered, heads = seats.ravel()[places], self._runner.spec.views[name].actions
        where = np.divmod(places[answered], self._seats)
        return lanes[answered], {key: point_mass(heads[key], actions[where]) for key, actions in advice.items()}

    def _ask_in_own_view(self, controller: Controller, view: View, lanes: np.ndarray) -> Arrays:
        seen = self._game.translate(self._player.view, *np.divmod(lanes, self._seats))
        own_view = self._runner.policy_map.views[extra_view_name(self._player.view)]
        distributions = _ask(controller, own_view, lanes, seen.observations, seen.masks)
        return {key: _summed(distributions[key], seen.choices[key], head.size) for key, head in view.actions.items()}


def _ask(controller: Controller, view: View, lanes: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
    if isinstance(controller, GivesDistributions):
        return controller.distributions(lanes, observations, masks)
    actions = controller.decide(lanes, np.zeros(len(lanes), np.float32), observations, masks)
    return {name: point_mass(head, actions[name]) for name, head in view.actions.items()}


def _summed(probabilities: np.ndarray, choices: np.ndarray, size: int) -> np.ndarray:  # [n, A] twice give [n, size]
    """Each of the student's choices gets the probabilities of the teacher's that are mapped to it."""
    cells = choices + size * np.arange(len(choices))[:, None]
    return np.bincount(cells.ravel(), probabilities.ravel(), size * len(choices)).reshape(-1, size)
