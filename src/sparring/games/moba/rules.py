"""The rules of the two training modes: who acts, the rewards, and when a match ends. Shapes: as in `snapshot`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.compiling import rule
from sparring.core.game import Arrays, Status
from sparring.games.moba import constants
from sparring.games.moba.constants import SLOTS
from sparring.games.moba.snapshot import Batch, Layout, Snapshot

LANE_HALF_LENGTH, LANE_HALF_WIDTH = 24_000, 7000  # short of the reach of the second towers
LIVES = 2
SLACK = 500  # a hero this far out of bounds still counts as in
_LANE_SHAPING = dict.fromkeys(("damage", "hurt", "push", "tower", "advance"), 0)
LANE_WEIGHTS = {"gold": 1e-4, "kill": 1, "death": -1, "win": 10, **_LANE_SHAPING}
FIGHT_WEIGHTS = {"kill": 10, "rival_death": 2, "death": -10, "mate_death": -2, "win": 0, "damage": 0, "hurt": 0}
_LONG_AGO = 1000
_GOLD = np.zeros(max(constants.MINION_GOLD) + 2, np.int32)
_GOLD[list(constants.MINION_GOLD)] = list(constants.MINION_GOLD.values())


def weights_of(layout: Layout) -> dict[str, float]:
    return {name: float(weight) for name, weight in (LANE_WEIGHTS if layout.is_lane else FIGHT_WEIGHTS).items()}


@dataclass(frozen=True)
class Outcome(Batch):
    """What the rules make of one frame."""

    frame: np.ndarray  # [M] counted from 0
    radius: np.ndarray  # [M] of the team fight's circle; 0 before the fight
    deciding: np.ndarray  # [M, H] the others are dead, recalling or on their way
    deaths: np.ndarray  # [M, H]
    hurt: np.ndarray  # [M, H] the share of its health that it has just lost
    rewards: np.ndarray  # [M, H, R]
    ages: np.ndarray  # [M, H, R] how many decisions ago each reward was caused
    status: np.ndarray  # [M]
    ranks: np.ndarray  # [M, 2] by team


@dataclass(frozen=True)
class _History(Batch):
    frame: np.ndarray  # [M]
    fight_frame: np.ndarray  # [M] counted from 1
    hp: np.ndarray  # [M, heroes and towers]
    x: np.ndarray  # [M, H]
    deaths: np.ndarray  # [M, H]
    immunity: np.ndarray  # [M, H] frames for which a reported 1 hp may be false
    decided: np.ndarray  # [M, H]
    cast_age: np.ndarray  # [M, H, slot] decisions since the one that last began this attack or skill
    hit_age: np.ndarray  # [M, H, H] frames since a hero last hurt another
    hit_slot: np.ndarray  # [M, H, H]


class MatchRules:
    def __init__(self, layout: Layout, slots: int, time_limit_s: float, reward_delay: int) -> None:
        self._layout, self._limit_ms, self._delay = layout, time_limit_s * 1000, reward_delay
        self._terms = list(weights_of(layout))
        heroes = layout.heroes
        shapes = (), (), (layout.first_minion,), *[(heroes,)] * 4, (heroes, SLOTS), *[(heroes, heroes)] * 2
        self._history = _History(*(np.zeros((slots, *shape), np.int32) for shape in shapes))
        self._are_rivals = layout.teams[:, None] != layout.teams

    def reset(self, matches: np.ndarray) -> None:
        self._history[matches] = self._history.blank(len(matches))
        self._history.hit_age[matches] = _LONG_AGO

    def step(self, matches: np.ndarray, snapshot: Snapshot) -> Outcome:
        """Call it once for each frame. It also corrects the 1 hp that `snapshot` shows for an immune hero."""
        layout, past = self._layout, self._history[matches]
        heroes, first = snapshot.units[:, : layout.heroes], past.frame == 0
        self._restore_hidden_hp(snapshot, past)
        self._track_casts(snapshot, past)
        hp = snapshot.units["hp"][:, : layout.first_minion]
        before = np.where(first[:, None], hp, past.hp)
        lost = np.maximum(before - hp, 0) / np.maximum(snapshot.units["maxhp"][:, : layout.first_minion], 1)
        fell = (before > 0) & (hp <= 0)
        was_in = past.deaths == 0
        died = fell[:, : layout.heroes] & (layout.is_lane | was_in)
        past.deaths[:] += died
        dealt = snapshot.damages["damage"][:, :, : layout.heroes] * self._are_rivals
        terms = {"death": died, "hurt": lost[:, : layout.heroes]}
        terms["damage"] = (dealt / np.maximum(heroes["maxhp"], 1)[:, None]).sum(2)
        causes = {"damage": _slot_of_most(dealt, past.hit_slot)}
        if layout.is_lane:
            radius = np.zeros(len(matches), np.int32)
            beaten = (past.deaths >= LIVES) | fell[:, layout.heroes :]  # [M, 2] by seat
            self._lane_terms(snapshot, died, lost, terms, causes)
            over = beaten.any(1)
            inside = in_lane(heroes["x"], heroes["z"], SLACK)
            terms["advance"] = (heroes["x"] - past.x) * layout.facing * (inside * past.decided) / 10_000
        else:
            radius, inside = self._circle(snapshot, past)
            beaten = np.all((past.deaths > 0).reshape(len(matches), 2, layout.team_size), axis=2)
            self._fight_terms(past, died, was_in, terms, causes)
            over = beaten.any(1) | ((past.fight_frame > 0) & (radius <= 0))
        terms["win"] = np.repeat(beaten[:, ::-1].astype(int) - beaten, layout.team_size, axis=1)
        status = np.where(over, Status.TERMINATED, np.where(snapshot.tick >= self._limit_ms, Status.TRUNCATED, 0))
        deciding = (
            inside & (heroes["hp"] > 0) & (snapshot.heroes["recalling"] == 0) & (status == Status.RUNNING)[:, None]
        )
        rewards = np.stack([terms[name] for name in self._terms], axis=2, dtype=np.float32)
        ages = np.zeros(rewards.shape, np.int32)
        for name, slots in causes.items():
            age = np.take_along_axis(past.cast_age, slots[:, :, None], 2)[:, :, 0]
            ages[:, :, self._terms.index(name)] = np.minimum(age, self._delay) * (terms[name] != 0)
        frame, hurt = past.frame.copy(), terms["hurt"].astype(np.float32)
        past.frame[:], past.hp[:], past.x[:], past.decided[:] = frame + 1, hp, heroes["x"], deciding
        self._history[matches] = past
        ranks = beaten[:, ::-1].astype(np.int32)
        return Outcome(frame, radius, deciding, past.deaths, hurt, rewards, ages, status, ranks)

    def _restore_hidden_hp(self, snapshot: Snapshot, past: _History) -> None:
        heroes = snapshot.units[:, : self._layout.heroes]
        began = (heroes["kind"] == constants.IMMUNE_HERO) & (snapshot.heroes["cast"] == constants.ULTIMATE)
        past.immunity[:] = np.where(began, constants.IMMUNE_FRAMES, np.maximum(past.immunity - 1, 0))
        immune = (past.immunity > 0) & (heroes["hp"] == 1) & (past.frame > 0)[:, None]
        heroes["hp"][immune] = past.hp[:, : self._layout.heroes][immune]

    def _track_casts(self, snapshot: Snapshot, past: _History) -> None:
        began = snapshot.heroes["cast"][:, :, None] == np.arange(SLOTS)
        past.cast_age[:] = np.where(began, 0, past.cast_age + past.decided[:, :, None])
        damages = snapshot.damages[:, :, : self._layout.heroes]
        struck = damages["damage"] > 0
        past.hit_age[:] = np.where(struck, 0, past.hit_age + 1)
        past.hit_slot[:] = np.where(struck, damages["slot"], past.hit_slot)

    def _lane_terms(
        self, snapshot: Snapshot, died: np.ndarray, lost: np.ndarray, terms: Arrays, causes: Arrays
    ) -> None:
        layout = self._layout
        minions, damages = snapshot.units[:, None, layout.first_minion :], snapshot.damages[:, :, layout.first_minion :]
        hostile = minions["team"] != layout.teams[:, None]  # [M, H, minions]
        finished = hostile & (minions["striker"] == layout.seats[:, None]) & (minions["hp"] <= 0)
        gold, pushed = finished * _GOLD.take(minions["kind"], mode="clip"), damages["damage"] * hostile
        terms["gold"], causes["gold"] = gold.sum(2), _slot_of_most(gold, damages["slot"])
        terms["push"], causes["push"] = pushed.sum(2) / 1000, _slot_of_most(pushed, damages["slot"])
        terms["kill"] = (died & (snapshot.units["striker"][:, : layout.heroes] == layout.seats[::-1]))[:, ::-1]
        causes["kill"] = causes["damage"]
        towers = lost[:, layout.heroes :]
        terms["tower"] = towers[:, ::-1] - towers

    def _fight_terms(self, past: _History, died: np.ndarray, was_in: np.ndarray, terms: Arrays, causes: Arrays) -> None:
        rival_died = died[:, None, :] & self._are_rivals  # [M, H, H]
        attacked = rival_died & (past.hit_age <= self._delay)
        terms["kill"], causes["kill"] = attacked.sum(2), _slot_of_most(attacked, past.hit_slot)
        terms["rival_death"] = (rival_died & ~attacked).sum(2) * was_in
        terms["mate_death"] = (died[:, None, :] & ~self._are_rivals).sum(2) * (past.deaths == 0)
        terms["hurt"] = terms["hurt"] * was_in

    def _circle(self, snapshot: Snapshot, past: _History) -> tuple[np.ndarray, np.ndarray]:
        """The radius [M], and who is in the fight [M, H]."""
        heroes, out = snapshot.units[:, : self._layout.heroes], past.deaths > 0
        distance = np.hypot(heroes["x"] - constants.CIRCLE[0], heroes["z"] - constants.CIRCLE[1])
        fighting = (past.fight_frame > 0) | ((distance <= constants.GATHERING_RADIUS) | out).all(1)
        radius = fighting * (constants.FIGHT_RADIUS - constants.SHRINK * (past.fight_frame // constants.SHRINK_FRAMES))
        past.fight_frame[:] += fighting
        return radius.astype(np.int32), fighting[:, None] & ~out & (distance <= radius[:, None] + SLACK)


@rule
def in_lane(x: Any, z: Any, slack: int) -> Any:
    return (np.abs(x) <= LANE_HALF_LENGTH + slack) & (np.abs(z) <= LANE_HALF_WIDTH + slack)


def _slot_of_most(amounts: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """[M, H] the slot that goes with the largest amount, from two [M, H, units]. Ties go to the higher slot."""
    return (amounts * SLOTS + slots).max(2) % SLOTS
