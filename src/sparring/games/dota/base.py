"""The part of the game that services and the simulator share.

Shapes: M matches, N = 2M views (Radiant's, then Dire's, of each match), R rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, Arrays, Setups, Status, Step
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, Entities, GameSpec, Mode, Vector, View
from sparring.games.common.slots import PhasedGame
from sparring.games.dota import actions, drawing, observation, rewards
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import NO_SKILL, XP_FOR_LEVEL, Control, World

_BOTS = {"scripted": Control.BOT, "idle": Control.IDLE}
_TERMS = list(rewards.DEFAULT_WEIGHTS)


class Outcome(IntEnum):
    RADIANT_WON = 0
    DIRE_WON = 1
    RUNNING = 2
    OUT_OF_TIME = 3
    FAILED = 4
    STAGGERED = 5  # cut short by `game.stagger`, without a penalty


# These are indexed by outcome.
_STATUS = np.array(
    [*[Status.TERMINATED] * 2, Status.RUNNING, Status.TRUNCATED, Status.ABORTED, Status.TRUNCATED], np.int8
)
_RANKS = np.array([[0, 1], [1, 0], [0, 0], [0, 0], [0, 0], [0, 0]], np.int32)
_WIN_TERMS = np.array([[1, -1], [-1, 1], [0, 0], [rewards.AT_TIME_LIMIT] * 2, [0, 0], [0, 0]], np.float32)


class StepBuilder:
    """Turns worlds into steps, and actions into orders."""

    def __init__(self, settings: GameSettings, slots: int) -> None:
        builder = self._observation = observation.BUILDERS[settings.observation]
        self.layout = builder.layout
        rows = self.layout.count
        view = View({"env": Vector(builder.env_size), "units": Entities(rows, builder.columns)}, actions.heads(rows))
        self.spec = GameSpec({DEFAULT: view}, {"1v1": Mode((0, 1))}, dict(rewards.DEFAULT_WEIGHTS), bots=tuple(_BOTS))
        self.weights = np.array(list(rewards.DEFAULT_WEIGHTS.values()))
        self.controls = np.zeros((slots, 2), np.int8)
        self.left_out = np.zeros((slots, 2), int)  # units that had no row in the last step
        self.signs = np.array([1, -1 if builder.mirrors else 1])  # -1 for a seat whose view is rotated
        self._walk_map = drawing.WalkMap(slots)
        self._reward_states = np.zeros((slots, 2), rewards.REWARD_STATE)
        # These describe the last step, and are needed to decode the next actions.
        self._acting = np.zeros((slots, 2), bool)
        self._positions = np.zeros((slots, 2, 2), np.float32)
        self._targets = np.zeros((slots, 2, rows), np.int64)
        self._skills = np.zeros((slots, 2), np.int8)

    def assign_seats(self, matches: np.ndarray, setups: Setups) -> None:
        self.controls[matches] = np.where(setups.bots == NO_BOT, Control.AGENT, np.take([*_BOTS.values()], setups.bots))
        self._walk_map.clear(matches)

    def set_baseline(self, matches: np.ndarray, world: World) -> None:
        """The first step's rewards are measured from `world`."""
        self._reward_states[matches] = rewards.reward_state(world).reshape(-1, 2)

    def build(self, matches: np.ndarray, world: World, outcomes: np.ndarray, in_turn: np.ndarray | bool = True) -> Step:
        """`in_turn` [M, 2] says which seats the game is waiting for."""
        count = len(matches)

        def by_seat(array: np.ndarray) -> np.ndarray:
            return array.reshape(count, 2, *array.shape[1:])

        won = outcomes <= Outcome.DIRE_WON
        if won.any():
            world = rewards.infer_endings(world, 2 * np.flatnonzero(won) + 1 - outcomes[won])
        before, after = self._reward_states[matches], by_seat(rewards.reward_state(world))
        rewards.carry_over(before, after)
        paid = np.where(won[:, None], rewards.deciding_changes(before, after), after) if won.any() else after
        terms = rewards.reward_terms(before, paid, self.weights)
        terms[..., rewards.WIN] = _WIN_TERMS[outcomes]

        agents = self.controls[matches] == Control.AGENT
        views = np.flatnonzero(agents)  # only agents need observations

        def spread(array: np.ndarray, blank: int = 0) -> np.ndarray:
            if len(views) == 2 * count:
                return by_seat(array)
            whole = np.full((2 * count, *array.shape[1:]), blank, array.dtype)
            whole[views] = array
            return by_seat(whole)

        seen = world.pick(views)
        rows = self.layout.fill(seen)
        targets, positions = actions.targets_of(rows), np.stack([seen.hero["x"], seen.hero["y"]], axis=1)
        is_free = seen.own["alive"] & ~(seen.hero["casting"] & self._observation.finishes_casts)
        acting = spread(is_free) & in_turn & (outcomes == Outcome.RUNNING)[:, None]
        self._reward_states[matches], self._acting[matches], self._positions[matches] = after, acting, spread(positions)
        self._targets[matches], self.left_out[matches] = spread(targets), spread(rows.left_out)
        self._skills[matches] = spread(actions.skills_to_train(seen), NO_SKILL)
        placed = seen.own["placed"]
        self._walk_map.paint(matches[views[placed] // 2], views[placed] % 2, positions[placed])

        finished = np.flatnonzero((outcomes != Outcome.RUNNING) & (outcomes != Outcome.FAILED) & agents.any(1))
        has_ended = (outcomes != Outcome.RUNNING).any()
        return Step(
            matches=matches,
            observations={DEFAULT: {name: spread(a) for name, a in self._observation.build(seen, rows).items()}},
            masks={DEFAULT: {name: spread(mask) for name, mask in actions.masks_of(seen, targets).items()}},
            acting=acting,
            rewards=terms,
            status=_STATUS[outcomes],
            ranks=_RANKS[outcomes],
            stats=_stats(after, world.own["time"][::2], outcomes, agents) if has_ended else {},
            pictures={"walked": self._walk_map.picture(matches[finished[0]])} if len(finished) else {},
        )

    def orders(self, matches: np.ndarray, chosen: Arrays) -> np.ndarray:
        """[M, 2] ORDER. A seat that was not acting has no new order, but may spend an ability point."""
        acting, used = self._acting[matches].ravel(), {}
        for name, head in self.spec.views[DEFAULT].actions.items():
            used[name] = np.where(acting, chosen[name].ravel(), 0)
            if used[name].min(initial=0) < 0 or used[name].max(initial=0) >= head.size:
                raise GameError(f"an action is out of range; {name} must be from 0 to {head.size - 1}")
        orders = actions.orders_of(used, *self._action_context(matches)).reshape(-1, 2)
        orders["skill"] = self._skills[matches]
        return orders

    def choices(self, matches: np.ndarray, orders: np.ndarray) -> Arrays:
        """Returns, as [M, 2] for each head, the legal actions that are closest to these orders."""
        chosen = actions.choices_of(orders.reshape(-1), *self._action_context(matches))
        return {name: choice.reshape(-1, 2).astype(np.int32) for name, choice in chosen.items()}

    def empty_step(self) -> Step:
        seats = np.zeros((0, 2), bool)
        terms = np.zeros((0, 2, len(_TERMS)), np.float32)
        return Step(np.zeros(0, np.intp), {DEFAULT: {}}, {DEFAULT: {}}, seats, terms, _STATUS[:0], _RANKS[:0])

    def _action_context(self, matches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each view's position, targets and sign, which its actions are relative to."""
        targets = self._targets[matches].reshape(-1, self._targets.shape[-1])
        return self._positions[matches].reshape(-1, 2), targets, np.tile(self.signs, len(matches))


def _stats(reward_states: np.ndarray, seconds: np.ndarray, outcomes: np.ndarray, agents: np.ndarray) -> Arrays:
    """Hero statistics are means over the agents' seats. A match that `game.stagger` cut short has only NaN."""
    values = dict(zip(_TERMS, np.moveaxis(reward_states["values"], -1, 0), strict=False))
    by_hero = {
        "last_hits": values["lh"],
        "last_hits_per_min": values["lh"] * 60 / np.maximum(seconds, 60)[:, None],
        "denies": values["denies"],
        "level": XP_FOR_LEVEL[1:].searchsorted(values["xp"], side="right"),
        "kills": values["kills"],
        "deaths": values["death"],
        "enemy_tower_health": values["tower_hp"][:, ::-1] * rewards.TOWER_SCALE,
    }
    seats = np.where(agents.any(1), agents.sum(1), np.nan)
    stats = {name: (value * agents).sum(1) / seats for name, value in by_hero.items()}
    stats |= {"seconds": seconds, "decided": outcomes <= Outcome.DIRE_WON}
    return {name: np.where(outcomes == Outcome.STAGGERED, np.nan, value.astype(float)) for name, value in stats.items()}


class DotaGame(PhasedGame, ABC):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(slots)
        self._settings = settings
        self._steps = StepBuilder(settings, slots)
        self.spec = self._steps.spec

    def read_weights(self, weights: np.ndarray) -> None:
        self._steps.weights[:] = weights

    def stage(self, match: int) -> Stage:
        return drawing.STAGE

    def scene(self, match: int) -> Sketch:
        return drawing.sketch_of(self._world_of(match))

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        own = self._world_of(match).pick(np.array([seat]))
        return drawing.name_choices(own, self._steps.layout, int(self._steps.signs[seat]), head, choices)

    @abstractmethod
    def _world_of(self, match: int) -> World:
        """Returns Radiant's view and then Dire's, as of the match's last step."""
