"""Each hero's observation vector, and the critic's state. Shapes: as in `view`."""

import numpy as np

from sparring.games.moba import constants
from sparring.games.moba.rules import LANE_HALF_LENGTH
from sparring.games.moba.snapshot import Layout
from sparring.games.moba.view import AgentView

_KINDS = np.eye(constants.UNKNOWN_HERO + 1, len(constants.HEROES), dtype=np.float32)
_PUBLIC, _PRIVATE, _PLACE = 7 + len(constants.HEROES), 9, 4
_LANE, _MINION = 12, 6


def size_of(layout: Layout) -> int:
    others = (layout.heroes - 1) * (_PLACE + _PUBLIC)
    return _PUBLIC + _PRIVATE + others + (_LANE + _MINION * layout.minion_targets if layout.is_lane else 2)


def state_size_of(layout: Layout) -> int:
    return 1 + layout.heroes * (2 + _PUBLIC)


def observe(view: AgentView) -> np.ndarray:
    """[M, H, size]"""
    layout, heroes, public = view.layout, view.snapshot.heroes, _public(view)
    waits = heroes["cooldown"] / np.maximum(heroes["longest"], 1)
    own = [view.x / LANE_HALF_LENGTH, view.z / constants.SIGHT, heroes["speed"] / 5000, heroes["locked"]]
    parts = [public, _columns(*own, view.outcome.hurt), waits]
    offsets = (view.of_pairs(view.dx), view.of_pairs(view.dz), view.target_distance)
    places = _columns(view.present, *(offset / constants.SIGHT for offset in offsets))  # [M, H, T, 4]
    rivals, battles = slice(1, 1 + layout.team_size), np.arange(len(public))[:, None, None]
    seen = np.concatenate([places[:, :, rivals], public[battles, view.targets[:, :, rivals]]], axis=3)
    parts.append(seen * view.present[:, :, rivals, None])
    parts += _lane(view, places) if layout.is_lane else _team(view, public)
    flat = [part.reshape(*view.x.shape, int(np.prod(part.shape[2:]))) for part in parts]
    return np.concatenate(flat, axis=2, dtype=np.float32)


def state_of(view: AgentView) -> np.ndarray:
    """[M, team, size] every hero, seen or not, for a central critic. The team's own come first."""
    layout, count = view.layout, len(view.x)
    rows = np.concatenate([_columns(view.x, view.z) / constants.FIGHT_RADIUS, _public(view)], axis=2)
    rows *= view.alive[:, : layout.heroes, None]
    ones, zeros = rows.reshape(count, 2, layout.team_size * rows.shape[2]).swapaxes(0, 1)
    radius = (view.outcome.radius / constants.FIGHT_RADIUS)[:, None]
    return np.stack([np.hstack([radius, zeros, ones]), np.hstack([radius, ones, zeros])], axis=1, dtype=np.float32)


def _columns(*values: np.ndarray) -> np.ndarray:
    return np.stack(values, axis=-1, dtype=np.float32)


def _public(view: AgentView) -> np.ndarray:
    """[M, H, _PUBLIC] what anyone who sees a hero knows of it."""
    me, heroes = view.me, view.snapshot.heroes
    mana = heroes["mp"] / np.maximum(heroes["maxmp"], 1)
    stats = _columns(view.health[:, : view.layout.heroes], me["hp"] / 1000, mana, me["att"] / 100)
    return np.concatenate([stats, view.ready[:, :, 1:], _KINDS[view.kinds]], axis=2, dtype=np.float32)


def _lane(view: AgentView, places: np.ndarray) -> list[np.ndarray]:
    layout, deaths = view.layout, view.outcome.deaths
    towers, minions = view.health[:, layout.heroes : layout.first_minion], slice(1 + layout.team_size, None)
    near = view.escorts & (view.distance[:, :, layout.first_minion :] <= constants.SIGHT)
    tower_distance = view.target_distance[:, :, 0]
    lane = _columns(
        deaths,
        deaths[:, ::-1],
        ~view.alive[:, 1::-1],
        towers,
        towers[:, ::-1],
        np.minimum(tower_distance / constants.TOWER_REACH, 2),
        tower_distance <= constants.TOWER_REACH,
        view.cover / 4,
        view.of_pairs(view.under_tower)[:, :, 1] & view.present[:, :, 1],
        np.clip((view.front - view.x) / constants.SIGHT, -2, 2),
        near.sum(2) / 4,
        (near * view.snapshot.units["hp"][:, None, layout.first_minion :]).sum(2) / 1000,
    )
    hp = view.of_targets(view.snapshot.units["hp"])[:, :, minions]
    swings = hp / np.maximum(view.me["att"], 1)[:, :, None]
    seen = np.concatenate([places[:, :, minions], _columns(hp / 500, np.minimum(swings, 3) / 3)], axis=3)
    return [lane, seen * view.present[:, :, minions, None]]


def _team(view: AgentView, public: np.ndarray) -> list[np.ndarray]:
    layout = view.layout
    pairs = slice(None), layout.seats[:, None], layout.mates
    living = view.friends[pairs]
    places = _columns(living, *(offset[pairs] / constants.SIGHT for offset in (view.dx, view.dz, view.distance)))
    mates = np.concatenate([places, public[:, layout.mates]], axis=3) * living[:, :, :, None]
    radius = np.broadcast_to(view.outcome.radius[:, None], view.x.shape)
    return [mates, _columns(radius, radius - np.hypot(view.x, view.z)) / constants.FIGHT_RADIUS]
