"""Shows a student's seats to a teacher with another observation, table of actions or pace.

An action is held for one tick skip, and that begins after a delay. The teacher is asked at whichever of the student's
decisions brings the middle of its own hold nearest to the middle of the student's. Shapes: M matches, n seats.
"""

import numpy as np

from sparring.core.game import TeacherInputs
from sparring.games.rocket.actions import nearest_rows
from sparring.games.rocket.mirroring import is_mirrored, mirrored
from sparring.games.rocket.settings import ViewSettings
from sparring.games.rocket.state import Scene
from sparring.games.rocket.views import HEAD, PlayerInterface


def decisions_later(student: ViewSettings, teacher: ViewSettings) -> int:
    """How long after a student's decision the teacher is asked about it: 1 at most, and negative if before."""
    ticks = student.action_delay - teacher.action_delay + (student.tick_skip - teacher.tick_skip) / 2
    return min(1, round(ticks / student.tick_skip))


class Translator:
    """For one teacher in one mode."""

    def __init__(self, student: PlayerInterface, teacher: PlayerInterface, slots: int, cars: int) -> None:
        self._student, self._teacher = student, teacher
        self._later = decisions_later(student.settings, teacher.settings)
        self._kept = abs(self._later) + 1  # scenes of each slot
        self._scenes, self._decisions = Scene.zeros(slots * self._kept, cars), np.full(slots * self._kept, -1)
        self._rows = nearest_rows(student.table, teacher.controls)  # [2, A] as it is, and where the teacher mirrors

    def translate(
        self, slots: np.ndarray, scene: Scene, ticks: np.ndarray, cars: tuple[np.ndarray, np.ndarray]
    ) -> TeacherInputs:
        """`slots` [M] are now at `scene` and `ticks`. `cars` holds each seat's index into them [n], and its car [n]."""
        earlier = self._earlier(slots, scene, ticks // self._student.settings.tick_skip)
        decided, shown = (earlier, scene) if self._later > 0 else (scene, earlier)
        # The teacher's previous action is the one that the student's decision replaces.
        shown = Scene(shown.ball, shown.cars, shown.pads, decided.controls)
        if self._student.settings.mirror_view:  # else a teacher that is not symmetric would give each view two answers
            shown = mirrored(shown, is_mirrored(decided))
        rows = self._rows[is_mirrored(shown).astype(np.intp)]  # [M, A]
        choices = self._student.allowed(
            np.broadcast_to(rows.T[..., None], (rows.shape[1], *scene.boost.shape)), decided
        )
        return TeacherInputs(*self._teacher.inputs(shown, *cars), {HEAD: choices[:, *cars].T})

    def _earlier(self, slots: np.ndarray, scene: Scene, decisions: np.ndarray) -> Scene:
        """Keeps `scene`, and gives the oldest that is kept of each match."""
        now, wanted = slots * self._kept + decisions % self._kept, np.maximum(decisions - self._kept + 1, 0)
        self._scenes[now], self._decisions[now] = scene, decisions
        then = slots * self._kept + wanted % self._kept
        return self._scenes[np.where(self._decisions[then] == wanted, then, now)]


def joined(parts: list[TeacherInputs], modes: np.ndarray) -> TeacherInputs:
    """One part for each mode, in order, as one for seats whose `modes` are [n]."""
    if len(parts) == 1:
        return parts[0]
    rows = modes.argsort(kind="stable").argsort()
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return TeacherInputs(
        *({name: np.concatenate([own[name] for own in same])[rows] for name in same[0]} for same in fields)
    )
