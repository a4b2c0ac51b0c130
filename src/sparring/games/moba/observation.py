"""One flat vector for each hero. Shapes: as in `sight`."""

import numpy as np

from sparring.games.moba import facts
from sparring.games.moba.moment import Layout
from sparring.games.moba.referee import LANE_HALF_LENGTH
from sparring.games.moba.sight import Sight

_KINDS = np.eye(facts.UNKNOWN_HERO + 1, len(facts.HEROES), dtype=np.float32)
_PUBLIC, _PRIVATE, _PLACE = 7 + len(facts.HEROES), 9, 4
_LANE, _MINION = 12, 6


def size_of(layout: Layout) -> int:
    others = (layout.heroes - 1) * (_PLACE + _PUBLIC)
    return _PUBLIC + _PRIVATE + others + (_LANE + _MINION * layout.minion_targets if layout.is_lane else 2)


def state_size_of(layout: Layout) -> int:
    return 1 + layout.heroes * (2 + _PUBLIC)


def observe(sight: Sight) -> np.ndarray:
    """[M, H, size]"""
    layout, heroes, public = sight.layout, sight.moment.heroes, _public(sight)
    waits = heroes["cooldown"] / np.maximum(heroes["longest"], 1)
    own = [sight.x / LANE_HALF_LENGTH, sight.z / facts.SIGHT, heroes["speed"] / 5000, heroes["locked"]]
    parts = [public, _columns(*own, sight.verdict.hurt), waits]
    offsets = (sight.of_pairs(sight.dx), sight.of_pairs(sight.dz), sight.target_distance)
    places = _columns(sight.present, *(offset / facts.SIGHT for offset in offsets))  # [M, H, T, 4]
    rivals, battles = slice(1, 1 + layout.team_size), np.arange(len(public))[:, None, None]
    seen = np.concatenate([places[:, :, rivals], public[battles, sight.targets[:, :, rivals]]], axis=3)
    parts.append(seen * sight.present[:, :, rivals, None])
    parts += _lane(sight, places) if layout.is_lane else _team(sight, public)
    flat = [part.reshape(*sight.x.shape, int(np.prod(part.shape[2:]))) for part in parts]
    return np.concatenate(flat, axis=2, dtype=np.float32)


def state_of(sight: Sight) -> np.ndarray:
    """[M, team, size] every hero, seen or not, for a central critic. The team's own come first."""
    layout, count = sight.layout, len(sight.x)
    rows = np.concatenate([_columns(sight.x, sight.z) / facts.FIGHT_RADIUS, _public(sight)], axis=2)
    rows *= sight.alive[:, : layout.heroes, None]
    ones, zeros = rows.reshape(count, 2, layout.team_size * rows.shape[2]).swapaxes(0, 1)
    radius = (sight.verdict.radius / facts.FIGHT_RADIUS)[:, None]
    return np.stack([np.hstack([radius, zeros, ones]), np.hstack([radius, ones, zeros])], axis=1, dtype=np.float32)


def _columns(*values: np.ndarray) -> np.ndarray:
    return np.stack(values, axis=-1, dtype=np.float32)


def _public(sight: Sight) -> np.ndarray:
    """[M, H, _PUBLIC] what anyone who sees a hero knows of it."""
    me, heroes = sight.me, sight.moment.heroes
    mana = heroes["mp"] / np.maximum(heroes["maxmp"], 1)
    figures = _columns(sight.health[:, : sight.layout.heroes], me["hp"] / 1000, mana, me["att"] / 100)
    return np.concatenate([figures, sight.ready[:, :, 1:], _KINDS[sight.kinds]], axis=2, dtype=np.float32)


def _lane(sight: Sight, places: np.ndarray) -> list[np.ndarray]:
    layout, deaths = sight.layout, sight.verdict.deaths
    towers, minions = sight.health[:, layout.heroes : layout.first_minion], slice(1 + layout.team_size, None)
    near = sight.escorts & (sight.distance[:, :, layout.first_minion :] <= facts.SIGHT)
    tower_distance = sight.target_distance[:, :, 0]
    lane = _columns(
        deaths,
        deaths[:, ::-1],
        ~sight.alive[:, 1::-1],
        towers,
        towers[:, ::-1],
        np.minimum(tower_distance / facts.TOWER_REACH, 2),
        tower_distance <= facts.TOWER_REACH,
        sight.cover / 4,
        sight.of_pairs(sight.under_tower)[:, :, 1] & sight.present[:, :, 1],
        np.clip((sight.front - sight.x) / facts.SIGHT, -2, 2),
        near.sum(2) / 4,
        (near * sight.moment.units["hp"][:, None, layout.first_minion :]).sum(2) / 1000,
    )
    hp = sight.of_targets(sight.moment.units["hp"])[:, :, minions]
    swings = hp / np.maximum(sight.me["att"], 1)[:, :, None]
    seen = np.concatenate([places[:, :, minions], _columns(hp / 500, np.minimum(swings, 3) / 3)], axis=3)
    return [lane, seen * sight.present[:, :, minions, None]]


def _team(sight: Sight, public: np.ndarray) -> list[np.ndarray]:
    layout = sight.layout
    pairs = slice(None), layout.seats[:, None], layout.mates
    living = sight.friends[pairs]
    places = _columns(living, *(offset[pairs] / facts.SIGHT for offset in (sight.dx, sight.dz, sight.distance)))
    mates = np.concatenate([places, public[:, layout.mates]], axis=3) * living[:, :, :, None]
    radius = np.broadcast_to(sight.verdict.radius[:, None], sight.x.shape)
    return [mates, _columns(radius, radius - np.hypot(sight.x, sight.z)) / facts.FIGHT_RADIUS]
