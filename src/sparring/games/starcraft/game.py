"""StarCraft's micro battles behind the `Game` interface. Each unit is a seat. Shapes: M matches, S seats."""

from collections.abc import Sequence

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, GameSpec, Mode, Vector
from sparring.games.common.slots import BackendGame
from sparring.games.starcraft.actions import BOTS, nearest_actions, to_orders
from sparring.games.starcraft.battles import UNIT_STATE, Battles
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.drawing import SceneBuilder
from sparring.games.starcraft.entities import EntityView
from sparring.games.starcraft.observation import VectorView
from sparring.games.starcraft.protocol.frames import FRAMES_PER_S
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.units import NAMES

# The weights are those of the COMA paper (arXiv:1705.08926).
DEFAULT_WEIGHTS = {
    "damage_dealt": 1.0,
    "damage_taken": -0.5,
    "kill": 10.0,
    "death": 0.0,
    "win": 200.0,
    "loss": 0.0,
    "health_left": 1.0,
}


def make(target: str, settings: GameSettings, slots: int) -> Game:
    if settings.whole_game:
        from sparring.games.starcraft.whole_game import WholeGames

        return WholeGames(settings, slots)
    return MicroBattles(settings, slots)


class MicroBattles(BackendGame[Battles]):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(slots)
        self._settings = settings
        scenario = self._scenario = settings.battle
        view = self._view = EntityView(scenario, slots) if settings.observation == "entities" else VectorView(scenario)
        mode = Mode(tuple(scenario.teams.tolist()), roles=tuple(NAMES[kind] for kind in scenario.kinds))
        self.spec = GameSpec(
            {DEFAULT: view.view},
            {"battle": mode},
            dict(DEFAULT_WEIGHTS),
            bots=tuple(BOTS),
            symmetric=scenario.armies[0] == scenario.armies[1] and len(set(scenario.ranges or ())) < 2,
            state=Vector(view.state_size, normalise=False),
        )
        self._scenes = SceneBuilder(scenario, settings.frames_per_step)
        self._most_steps = settings.most_steps
        self._snapshot = np.zeros((slots, mode.seats), UNIT_STATE)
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
        snapshot, bots = self._snapshot.take(matches, 0), self._bots[matches]
        alive = snapshot["health"] > 0
        chosen = self._view.actions_of(matches, actions[DEFAULT], alive & (bots == NO_BOT))
        orders = to_orders(self._scenario, snapshot, chosen)
        for number, bot in enumerate(BOTS.values()):
            if (seats := bots == number).any():
                np.putmask(orders, seats, bot(snapshot))
        orders["type"][~alive] = UnitCommandType.NONE
        self.phases.send(matches)
        self._steps[matches] += 1
        self.backend.send(matches, orders)

    def poll(self, timeout: float) -> Step:
        nothing = (np.zeros(0, int), self._snapshot[:0], np.zeros(0, bool))
        matches, snapshot, failed = self.opened.poll(timeout) if self.opened else nothing
        teams, steps = self._scenario.teams, self._steps[matches]
        terms = reward_terms(self._snapshot.take(matches, 0), snapshot, teams) * (steps > 0)[:, None, None]
        alive, players = snapshot["health"] > 0, self._bots[matches] == NO_BOT
        survivors = by_team(alive, teams)
        is_decided = (survivors == 0).any(1)
        endings = [Status.ABORTED, Status.TERMINATED, Status.TRUNCATED]
        status = np.select([failed, is_decided, steps >= self._most_steps], endings, Status.RUNNING)
        running = status == Status.RUNNING
        self._snapshot[matches] = snapshot
        self.phases.wait(matches)
        if not running.all():
            self.abort(matches[~running])
        observations, masks, states = self._view.observe(matches, snapshot, by_team(alive & players, teams) > 0)
        return Step(
            matches=matches,
            observations={DEFAULT: observations},
            masks={DEFAULT: masks},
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
            state=states,
        )

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        return self.advise_as("scripted", matches, seats)

    def advise_as(self, bot: str, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        snapshot = self._snapshot[matches]
        masks = self._view.observe(matches, snapshot, by_team(seats, self._scenario.teams) > 0)[1]
        actions = nearest_actions(
            self._scenario, snapshot, BOTS[bot](snapshot), self._view.legal_actions(matches, masks)
        )
        return {DEFAULT: self._view.heads_of(matches, actions)}

    def stage(self, match: int) -> Stage:
        return self._scenes.stage

    def scene(self, match: int) -> Sketch:
        frames = int(self._steps[match]) * self._settings.frames_per_step
        return self._scenes.sketch(self._snapshot[match], frames / FRAMES_PER_S, match)

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return self._scenes.name_choices(seat, self._view.actions_named(match, seat, head, choices))

    def _open(self) -> Battles:
        if self._settings.servers:
            from sparring.games.starcraft.remote.battles import ServedBattles

            return ServedBattles(self._settings)
        from sparring.games.starcraft.simulator.world import DirectBattles

        return DirectBattles(self._scenario, len(self._snapshot), self._settings.frames_per_step)


def by_team(values: np.ndarray, teams: np.ndarray) -> np.ndarray:
    """Sums values [M, S] over each team, to [M, 2]."""
    return values.astype(np.float32) @ np.eye(2, dtype=np.float32)[teams]


def reward_terms(before: np.ndarray, after: np.ndarray, teams: np.ndarray) -> np.ndarray:  # [M, 2, terms]
    """Each team's reward terms between two snapshots, in the order of `DEFAULT_WEIGHTS`."""
    hp_before, hp_after = (snapshot["health"] + snapshot["shield"] for snapshot in (before, after))
    # Regeneration is ignored, so that waiting for shields earns nothing.
    damage = by_team(np.maximum(hp_before - hp_after, 0), teams)
    deaths = by_team((before["health"] > 0) & (after["health"] <= 0), teams)
    left = by_team(hp_after, teams)
    won = (left > 0) & (left[:, ::-1] == 0)
    return np.stack([damage[:, ::-1], damage, deaths[:, ::-1], deaths, won, won[:, ::-1], won * left], axis=2)
