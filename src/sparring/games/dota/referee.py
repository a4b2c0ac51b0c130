"""Turns worlds into steps and actions into orders, in the same way for the services and the simulator.

Shapes: M matches, N = 2M views (Radiant's, then Dire's, of each match), R rows.
"""

from enum import IntEnum

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, Arrays, Setups, Status, Step
from sparring.core.spec import DEFAULT, Entities, GameSpec, Mode, Vector, View
from sparring.games.dota import actions, observation, relative, rewards
from sparring.games.dota.ending import with_endings
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.trails import Trails
from sparring.games.dota.world import NO_SKILL, XP_FOR_LEVEL, Control, World

_OBSERVATIONS = {"original": observation, "relative": relative}
_BOTS = {"scripted": Control.BOT, "idle": Control.IDLE}
_TERMS = list(rewards.DEFAULT_WEIGHTS)


class Outcome(IntEnum):
    RADIANT_WON = 0
    DIRE_WON = 1
    RUNNING = 2
    OUT_OF_TIME = 3
    FAILED = 4
    STAGGERED = 5  # cut short by `game.stagger`, which is no fault of the players


# By outcome.
_STATUS = np.array(
    [*[Status.TERMINATED] * 2, Status.RUNNING, Status.TRUNCATED, Status.ABORTED, Status.TRUNCATED], np.int8
)
_RANKS = np.array([[0, 1], [1, 0], [0, 0], [0, 0], [0, 0], [0, 0]], np.int32)
_WIN_TERMS = np.array([[1, -1], [-1, 1], [0, 0], [rewards.AT_TIME_LIMIT] * 2, [0, 0], [0, 0]], np.float32)


class Referee:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        builder = self._builder = _OBSERVATIONS[settings.observation]
        self.layout = builder.LAYOUT
        rows = self.layout.count
        view = View({"env": Vector(builder.ENV_SIZE), "units": Entities(rows, builder.COLUMNS)}, actions.heads(rows))
        self.spec = GameSpec({DEFAULT: view}, {"1v1": Mode((0, 1))}, dict(rewards.DEFAULT_WEIGHTS), bots=tuple(_BOTS))
        self.weights = np.array(list(rewards.DEFAULT_WEIGHTS.values()))
        self.controls = np.zeros((slots, 2), np.int8)
        self.left_out = np.zeros((slots, 2), int)  # units that had no row in the last step
        self.turn = np.array([1, -1 if builder.MIRRORS else 1])  # -1 for a seat that sees the map turned
        self._trails = Trails(slots)
        self._standings = np.zeros((slots, 2), rewards.STANDING)
        # Of the last step, which the next actions answer.
        self._acting = np.zeros((slots, 2), bool)
        self._places = np.zeros((slots, 2, 2), np.float32)
        self._targets = np.zeros((slots, 2, rows), np.int64)
        self._skills = np.zeros((slots, 2), np.int8)

    def seat(self, matches: np.ndarray, setups: Setups) -> None:
        self.controls[matches] = np.where(setups.bots == NO_BOT, Control.AGENT, np.take([*_BOTS.values()], setups.bots))
        self._trails.clear(matches)

    def begin(self, matches: np.ndarray, world: World) -> None:
        """`world` is what the first step's rewards are measured from."""
        self._standings[matches] = rewards.standing_of(world).reshape(-1, 2)

    def judge(self, matches: np.ndarray, world: World, outcomes: np.ndarray, turns: np.ndarray | bool = True) -> Step:
        """`turns` [M, 2] says whose orders the game is waiting for."""
        count = len(matches)

        def by_seat(array: np.ndarray) -> np.ndarray:
            return array.reshape(count, 2, *array.shape[1:])

        won = outcomes <= Outcome.DIRE_WON
        if won.any():
            world = with_endings(world, 2 * np.flatnonzero(won) + 1 - outcomes[won])
        before, after = self._standings[matches], by_seat(rewards.standing_of(world))
        rewards.carry_over(before, after)
        paid = np.where(won[:, None], rewards.deciding_changes(before, after), after) if won.any() else after
        terms = rewards.reward_terms(before, paid, self.weights)
        terms[..., rewards.WIN] = _WIN_TERMS[outcomes]

        agents = self.controls[matches] == Control.AGENT
        views = np.flatnonzero(agents)  # a bot's seat needs nothing more

        def spread(array: np.ndarray, blank: int = 0) -> np.ndarray:
            if len(views) == 2 * count:
                return by_seat(array)
            whole = np.full((2 * count, *array.shape[1:]), blank, array.dtype)
            whole[views] = array
            return by_seat(whole)

        seen = world.pick(views)
        rows = self.layout.fill(seen)
        targets, places = actions.targets_of(rows), np.stack([seen.hero["x"], seen.hero["y"]], axis=1)
        is_free = seen.own["alive"] & ~(seen.hero["casting"] & self._builder.FINISHES_CASTS)
        acting = spread(is_free) & turns & (outcomes == Outcome.RUNNING)[:, None]
        self._standings[matches], self._acting[matches], self._places[matches] = after, acting, spread(places)
        self._targets[matches], self.left_out[matches] = spread(targets), spread(rows.left_out)
        self._skills[matches] = spread(actions.skills_to_train(seen), NO_SKILL)
        placed = seen.own["placed"]
        self._trails.paint(matches[views[placed] // 2], views[placed] % 2, places[placed])

        played_out = np.flatnonzero((outcomes != Outcome.RUNNING) & (outcomes != Outcome.FAILED) & agents.any(1))
        return Step(
            matches=matches,
            observations={DEFAULT: {name: spread(a) for name, a in self._builder.observe(seen, rows).items()}},
            masks={DEFAULT: {name: spread(mask) for name, mask in actions.masks_of(seen, targets).items()}},
            acting=acting,
            rewards=terms,
            status=_STATUS[outcomes],
            ranks=_RANKS[outcomes],
            stats=_stats(after, world.own["time"][::2], outcomes, agents)
            if (outcomes != Outcome.RUNNING).any()
            else {},
            pictures={"walked": self._trails.picture(matches[played_out[0]])} if len(played_out) else {},
        )

    def orders(self, matches: np.ndarray, chosen: Arrays) -> np.ndarray:
        """[M, 2] ORDER. A seat that was not acting has no new order, but may spend an ability point."""
        acting, used = self._acting[matches].ravel(), {}
        for name, head in self.spec.views[DEFAULT].actions.items():
            used[name] = np.where(acting, chosen[name].ravel(), 0)
            if used[name].min(initial=0) < 0 or used[name].max(initial=0) >= head.size:
                raise GameError(f"an action is out of range; {name} must be from 0 to {head.size - 1}")
        orders = actions.orders_of(used, *self._frame(matches)).reshape(-1, 2)
        orders["skill"] = self._skills[matches]
        return orders

    def choices(self, matches: np.ndarray, orders: np.ndarray) -> Arrays:
        """[M, 2] for each head: the legal actions that come closest to these orders."""
        chosen = actions.choices_of(orders.reshape(-1), *self._frame(matches))
        return {name: choice.reshape(-1, 2).astype(np.int32) for name, choice in chosen.items()}

    def no_news(self) -> Step:
        seats = np.zeros((0, 2), bool)
        terms = np.zeros((0, 2, len(_TERMS)), np.float32)
        return Step(np.zeros(0, np.intp), {DEFAULT: {}}, {DEFAULT: {}}, seats, terms, _STATUS[:0], _RANKS[:0])

    def _frame(self, matches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each view's place, targets and turn, in which its actions have their meaning."""
        targets = self._targets[matches].reshape(-1, self._targets.shape[-1])
        return self._places[matches].reshape(-1, 2), targets, np.tile(self.turn, len(matches))


def _stats(standings: np.ndarray, seconds: np.ndarray, outcomes: np.ndarray, agents: np.ndarray) -> Arrays:
    """A hero's figures are the mean over the seats that agents play. A match that was cut short has none."""
    figures = dict(zip(_TERMS, np.moveaxis(standings["figures"], -1, 0), strict=False))
    by_hero = {
        "last_hits": figures["lh"],
        "last_hits_per_min": figures["lh"] * 60 / np.maximum(seconds, 60)[:, None],
        "denies": figures["denies"],
        "level": XP_FOR_LEVEL[1:].searchsorted(figures["xp"], side="right"),
        "kills": figures["kills"],
        "deaths": figures["death"],
        "enemy_tower_health": figures["tower_hp"][:, ::-1] * rewards.TOWER_SCALE,
    }
    seats = np.where(agents.any(1), agents.sum(1), np.nan)
    stats = {name: (figure * agents).sum(1) / seats for name, figure in by_hero.items()}
    stats |= {"seconds": seconds, "decided": outcomes <= Outcome.DIRE_WON}
    return {
        name: np.where(outcomes == Outcome.STAGGERED, np.nan, figure.astype(float)) for name, figure in stats.items()
    }
