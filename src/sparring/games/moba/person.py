"""Shows a person's seat three frames late, when what they chose can be inferred. Shapes: as in `moment`."""

from dataclasses import replace

import numpy as np

from sparring.core.game import Status, Step, Taken
from sparring.core.spec import DEFAULT
from sparring.games.moba.actions import legal
from sparring.games.moba.inference import FRAMES_NEEDED, infer
from sparring.games.moba.moment import Layout, Moment
from sparring.games.moba.observation import observe
from sparring.games.moba.referee import Verdict
from sparring.games.moba.sight import Sight

_KEPT = FRAMES_NEEDED + 1


class Follower:
    def __init__(self, layout: Layout, slots: int, hero_id: int) -> None:
        self._layout, self._slots, self._hero_id = layout, slots, hero_id
        self._moments = Moment.empty(layout, slots * _KEPT)  # a ring for each slot
        self._verdicts: Verdict | None = None

    def seats(self, sight: Sight) -> np.ndarray:
        return sight.me["id"] == self._hero_id

    def delay(self, step: Step, sight: Sight, players: np.ndarray) -> Step:
        """`step` with that seat's observation, rewards and turn as they were. `players` [M, H] are not bots."""
        now, seats = sight.verdict, self.seats(sight)
        kept = self._verdicts = self._verdicts or now.blank(self._slots * _KEPT)
        places = [step.matches * _KEPT + (now.frame - age) % _KEPT for age in range(FRAMES_NEEDED, -1, -1)]
        self._moments[places[-1]], kept[places[-1]] = sight.moment, now
        then = Sight(self._layout, self._moments[places[0]], kept[places[0]])
        mask = legal(then)
        chosen = infer(then, mask, [self._moments[place] for place in places[1:]])
        known = [(now.frame >= age)[:, None, None] for age in range(FRAMES_NEEDED, -1, -1)]
        rewards = then.verdict.rewards * known[0]
        ended = (step.status != Status.RUNNING)[:, None, None]  # its last step shown gets all that is left
        for place, is_known in zip(places[1:], known[1:], strict=True):
            rewards += kept.rewards[place] * (is_known & ended)
        acts = then.verdict.deciding & known[0][:, :, 0] & players & (step.status == Status.RUNNING)[:, None]
        own = seats[:, :, None]
        late, was_out = own & ~ended, (then.verdict.deaths > 0) & known[0][:, 0]
        return replace(
            step,
            observations={DEFAULT: {"state": np.where(late, observe(then), step.observations[DEFAULT]["state"])}},
            masks={DEFAULT: {"action": np.where(late, mask, step.masks[DEFAULT]["action"])}},
            acting=np.where(seats, acts, step.acting),
            rewards=np.where(own, rewards, step.rewards),
            reward_ages=np.where(own, then.verdict.ages * ~ended, now.ages),
            left=None if step.left is None else np.where(late[:, :, 0], was_out, step.left),
            taken=Taken(seats & (acts | ~players), {DEFAULT: {"action": chosen.astype(np.int32)}}),
        )
