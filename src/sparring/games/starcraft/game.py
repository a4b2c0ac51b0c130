"""StarCraft's micro battles behind the `Game` interface. Each unit is a seat. Shapes: M matches, S seats."""

import math
from contextlib import AbstractContextManager

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Mode, Vector, View
from sparring.games.starcraft.actions import FIRST_ATTACK, STOP, nearest_actions, to_orders
from sparring.games.starcraft.bots import BOTS
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.observation import Observer
from sparring.games.starcraft.protocol.frames import FRAMES_PER_S
from sparring.games.starcraft.rewards import DEFAULT_WEIGHTS, by_team, reward_terms
from sparring.games.starcraft.scene import SEEN, Battles
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.units import NAMES

__all__ = ["GameSettings", "make", "serve_simulator"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return MicroBattles(settings, slots)


def serve_simulator(settings: GameSettings, host: str, port: int | None) -> AbstractContextManager[list[str]]:
    from sparring.games.starcraft.simulator.server import serving

    return serving(settings, host, port)


class MicroBattles:
    def __init__(self, settings: GameSettings, slots: int) -> None:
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
        self._most_steps = math.ceil(settings.time_limit_s * FRAMES_PER_S / settings.frames_per_step)
        self._choices = FIRST_ATTACK + np.array([len(army) for army in scenario.armies])[1 - scenario.teams]  # [S]
        self._battles: Battles | None = None
        self._scene = np.zeros((slots, mode.seats), SEEN)
        self._bots = np.full((slots, mode.seats), NO_BOT)
        self._steps = np.zeros(slots, int)
        self._waiting = np.zeros(slots, bool)

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        if setups.mode.any() or setups.bots.max(initial=NO_BOT) >= len(BOTS):
            raise GameError(f"StarCraft has one mode, and the bots {', '.join(BOTS)}")
        self._battles = self._battles or self._open()
        self._bots[matches], self._steps[matches], self._waiting[matches] = setups.bots, 0, False
        teams = self._scenario.teams
        whole_teams = np.stack([setups.bots[:, teams == team].min(1) for team in (0, 1)], axis=1)
        self._battles.start(matches, setups.seed, whole_teams, setups.rated)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        if not self._battles or not self._waiting[matches].all():
            raise GameError("actions came for a battle that is not waiting for them; send once after each poll")
        scene, bots = self._scene[matches], self._bots[matches]
        alive = scene["health"] > 0
        chosen = np.where(alive & (bots == NO_BOT), actions[DEFAULT]["order"], STOP)
        if ((chosen < 0) | (chosen >= self._choices)).any():
            raise GameError(f"an action is none of the unit's choices; order must be below {self._choices.max()}")
        orders = to_orders(self._scenario, scene, chosen)
        for number, bot in enumerate(BOTS.values()):
            rows = np.flatnonzero((bots == number).any(1))
            if len(rows):
                orders[rows] = np.where(bots[rows] == number, bot(scene[rows]), orders[rows])
        orders["type"][~alive] = UnitCommandType.NONE
        self._waiting[matches] = False
        self._steps[matches] += 1
        self._battles.send(matches, orders)

    def poll(self, timeout: float) -> Step:
        nothing = (np.zeros(0, int), self._scene[:0], np.zeros(0, bool))
        matches, scene, failed = self._battles.poll(timeout) if self._battles else nothing
        teams, steps = self._scenario.teams, self._steps[matches]
        terms = reward_terms(self._scene[matches], scene, teams) * (steps > 0)[:, None, None]
        alive, players = scene["health"] > 0, self._bots[matches] == NO_BOT
        survivors = by_team(alive, teams)
        is_decided = (survivors == 0).any(1)
        endings = [Status.ABORTED, Status.TERMINATED, Status.TRUNCATED]
        status = np.select([failed, is_decided, steps >= self._most_steps], endings, Status.RUNNING)
        running = status == Status.RUNNING
        self._scene[matches], self._waiting[matches] = scene, running
        if not running.all():
            self.abort(matches[~running])
        states = self._observer.states(scene)
        observations, masks = self._observe(scene, states, by_team(alive & players, teams) > 0)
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
        scene = self._scene[matches]
        masks = self._observe(scene, self._observer.states(scene), by_team(seats, self._scenario.teams) > 0)[1]
        return {DEFAULT: {"order": nearest_actions(self._scenario, scene, BOTS["scripted"](scene), masks)}}

    def abort(self, matches: np.ndarray) -> None:
        self._waiting[matches] = False
        if self._battles:
            self._battles.release(matches)

    def close(self) -> None:
        if self._battles:
            self._battles.close()
        self._battles = None

    def _open(self) -> Battles:
        if self._settings.servers:
            from sparring.games.starcraft.remote.servers import Servers

            return Servers(self._settings)
        from sparring.games.starcraft.simulator.direct import DirectBattles

        return DirectBattles(self._scenario, len(self._scene), self._settings.frames_per_step)

    def _observe(self, scene: np.ndarray, states: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`wanted` [M, 2] leaves out teams that a bot plays, which would be half of the work."""
        observer, (count, seats) = self._observer, scene.shape
        observations = np.zeros((count, seats, observer.size), np.float32)
        masks = np.zeros((count, seats, observer.choices), bool)
        rows, teams = np.nonzero(wanted)
        if len(rows):
            seen, allowed = observer.observe(states[rows, teams], scene["target"][rows], teams)
            squads, slots = np.nonzero(observer.seats[teams] < seats)
            places = rows[squads], observer.seats[teams[squads], slots]
            observations[places], masks[places] = seen[squads, slots], allowed[squads, slots]
        return observations, masks
