"""Simulated battles as the real game runs them: frames go out, and commands come in. Shapes: as in `moment`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.games.moba import actions, autopilot
from sparring.games.moba.bots import scripted
from sparring.games.moba.moment import Moment
from sparring.games.moba.protocol.commands import Instructions, read_commands
from sparring.games.moba.referee import Referee
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.sight import Sight
from sparring.games.moba.simulator.reports import Fields, Reporter
from sparring.games.moba.simulator.world import World


class Arena:
    """The scripted hero plays `settings.person`, as a stand-in, and any hero that was sent AUTO."""

    def __init__(self, settings: GameSettings, battle_ids: Sequence[int]) -> None:
        count, layout = len(battle_ids), settings.layout
        self.battle_ids, self.reporters = battle_ids, dict[int, Reporter]()
        self._world, self._person = World(layout, settings.line_up, count), settings.person
        self._referee = Referee(layout, count, np.inf, 0)
        self._moment = Moment.empty(layout, count)
        self._automatic = np.zeros((count, layout.heroes), bool)

    def begin(self, match: int, seed: int) -> Fields:
        matches = np.array([match])
        self._world.reset(matches, np.array([seed]))
        self._referee.begin(matches)
        self._automatic[match] = False
        self.reporters[match] = Reporter(self._world, match, self.battle_ids[match])
        return self._frames(matches)[0]

    def read(self, match: int, commands: Any) -> Instructions:
        return read_commands(commands, self._moment.units[match, : self._world.layout.heroes])

    def advance(self, matches: np.ndarray, instructions: Sequence[Instructions]) -> list[Fields]:
        orders = np.stack([own.orders for own in instructions], dtype=instructions[0].orders.dtype)
        for match, own in zip(matches.tolist(), instructions, strict=True):
            for seat, is_automatic in own.automatic.items():
                self._automatic[match, seat] = is_automatic
            for chores in own.chores:
                self._world.do_chores(np.array([match]), chores[None])
        self._play_scripted(matches, orders)
        self._world.play(matches, orders)
        return self._frames(matches)

    def _play_scripted(self, matches: np.ndarray, orders: np.ndarray) -> None:
        layout = self._world.layout
        seats = self._automatic[matches] | (self._moment.units["id"][matches, : layout.heroes] == self._person)
        if seats.any():
            moment = self._moment[matches]
            sight = Sight(layout, moment, self._referee.judge(matches, moment))
            own = actions.to_orders(sight, scripted(sight, actions.legal(sight)))
            autopilot.complete(sight, own)
            own["gold"] = own["levels"] = 0  # only the server gives these
            orders[seats] = own[seats]

    def _frames(self, matches: np.ndarray) -> list[Fields]:
        moment = self._moment[matches] = self._world.moment(matches)
        return [self.reporters[match].frame(moment, row) for row, match in enumerate(matches.tolist())]
