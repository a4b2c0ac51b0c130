"""StarCraft's micro battles behind the `Game` interface. Each unit is a seat. Shapes: M matches, S seats."""

import math
from collections.abc import Sequence

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Mode, Vector, View
from sparring.games.common.phases import BackedGame
from sparring.games.starcraft.actions import FIRST_ATTACK, STOP, nearest_actions, to_orders
from sparring.games.starcraft.bots import BOTS
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.drawing import Painter
from sparring.games.starcraft.moment import SEEN, Battles
from sparring.games.starcraft.observation import Observer
from sparring.games.starcraft.protocol.frames import FRAMES_PER_S
from sparring.games.starcraft.rewards import DEFAULT_WEIGHTS, by_team, reward_terms
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.units import NAMES

__all__ = ["GameSettings", "make"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return MicroBattles(settings, slots)


class MicroBattles(BackedGame[Battles]):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(slots)
        self._settings = settings
        scenario = self._scenario = settings.battle
        observer = self._observer = Observer(scenario)
        view = View({"units": Vector(observer.size, normalise=False)}, {"order": Categorical(observer.choices)})
        mode = Mode(tuple(scenario.teams.tolist()), roles=tuple(NAMES[kind] for kind in scenario.kinds))
        self.spec = GameSpec(
            {DEFAULT: view},
            {"battle": mode},
            dict(DEFAULT_WEIGHTS),
            bots=tuple(BOTS),
            symmetric=scenario.armies[0] == scenario.armies[1],
            state=Vector(observer.state_size, normalise=False),
        )
        self._painter = Painter(scenario, settings.frames_per_step)
        self._most_steps = math.ceil(settings.time_limit_s * FRAMES_PER_S / settings.frames_per_step)
        self._choices = FIRST_ATTACK + np.array([len(army) for army in scenario.armies])[1 - scenario.teams]  # [S]
        self._moment = np.zeros((slots, mode.seats), SEEN)
        self._bots = np.full((slots, mode.seats), NO_BOT)
        self._steps = np.zeros(slots, int)

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        if setups.mode.any() or setups.bots.max(initial=NO_BOT) >= len(BOTS):
            raise GameError(f"StarCraft has one mode, and the bots {', '.join(BOTS)}")
        self._bots[matches], self._steps[matches] = setups.bots, 0
        self.phases.start(matches)
        teams = self._scenario.teams
        whole_teams = np.stack([setups.bots[:, teams == team].min(1) for team in (0, 1)], axis=1)
        self.backend.start(matches, setups.seed, whole_teams, setups.rated)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        self.phases.require_waiting(matches)
        moment, bots = self._moment[matches], self._bots[matches]
        alive = moment["health"] > 0
        chosen = np.where(alive & (bots == NO_BOT), actions[DEFAULT]["order"], STOP)
        if ((chosen < 0) | (chosen >= self._choices)).any():
            raise GameError(f"an action is none of the unit's choices; order must be below {self._choices.max()}")
        orders = to_orders(self._scenario, moment, chosen)
        for number, bot in enumerate(BOTS.values()):
            rows = np.flatnonzero((bots == number).any(1))
            if len(rows):
                orders[rows] = np.where(bots[rows] == number, bot(moment[rows]), orders[rows])
        orders["type"][~alive] = UnitCommandType.NONE
        self.phases.send(matches)
        self._steps[matches] += 1
        self.backend.send(matches, orders)

    def poll(self, timeout: float) -> Step:
        nothing = (np.zeros(0, int), self._moment[:0], np.zeros(0, bool))
        matches, moment, failed = self.opened.poll(timeout) if self.opened else nothing
        teams, steps = self._scenario.teams, self._steps[matches]
        terms = reward_terms(self._moment[matches], moment, teams) * (steps > 0)[:, None, None]
        alive, players = moment["health"] > 0, self._bots[matches] == NO_BOT
        survivors = by_team(alive, teams)
        is_decided = (survivors == 0).any(1)
        endings = [Status.ABORTED, Status.TERMINATED, Status.TRUNCATED]
        status = np.select([failed, is_decided, steps >= self._most_steps], endings, Status.RUNNING)
        running = status == Status.RUNNING
        self._moment[matches] = moment
        self.phases.wait(matches)
        if not running.all():
            self.abort(matches[~running])
        states = self._observer.states(moment)
        observations, masks = self._observe(moment, states, by_team(alive & players, teams) > 0)
        return Step(
            matches=matches,
            observations={DEFAULT: {"units": observations}},
            masks={DEFAULT: {"order": masks}},
            acting=alive & players & running[:, None],
            rewards=terms[:, teams],
            status=status,
            ranks=(survivors == 0).astype(np.int32),
            stats={
                "seconds": steps * self._settings.frames_per_step / FRAMES_PER_S,
                "timed_out": (~is_decided).astype(float),
                "survivors": np.where(is_decided, survivors.sum(1), np.nan),
            },
            left=~alive,
            state=states.reshape(len(matches), 2, self._observer.state_size),
        )

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        moment = self._moment[matches]
        masks = self._observe(moment, self._observer.states(moment), by_team(seats, self._scenario.teams) > 0)[1]
        return {DEFAULT: {"order": nearest_actions(self._scenario, moment, BOTS["scripted"](moment), masks)}}

    def stage(self, match: int) -> Stage:
        return self._painter.stage

    def scene(self, match: int) -> Sketch:
        frames = int(self._steps[match]) * self._settings.frames_per_step
        return self._painter.sketch(self._moment[match], frames / FRAMES_PER_S)

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return self._painter.name_choices(seat, choices)

    def _open(self) -> Battles:
        if self._settings.servers:
            from sparring.games.starcraft.remote.servers import Servers

            return Servers(self._settings)
        from sparring.games.starcraft.simulator.direct import DirectBattles

        return DirectBattles(self._scenario, len(self._moment), self._settings.frames_per_step)

    def _observe(self, moment: np.ndarray, states: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`wanted` [M, 2] leaves out teams that a bot plays, which would be half of the work."""
        observer, (count, seats) = self._observer, moment.shape
        observations = np.zeros((count, seats, observer.size), np.float32)
        masks = np.zeros((count, seats, observer.choices), bool)
        rows, teams = np.nonzero(wanted)
        if len(rows):
            seen, allowed = observer.observe(states[rows, teams], moment["target"][rows], teams)
            squads, slots = np.nonzero(observer.seats[teams] < seats)
            places = rows[squads], observer.seats[teams[squads], slots]
            observations[places], masks[places] = seen[squads, slots], allowed[squads, slots]
        return observations, masks
