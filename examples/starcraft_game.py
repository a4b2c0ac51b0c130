"""A player of whole StarCraft games: at each step it picks one tactic for its whole army.

sparring train examples/starcraft_game.toml --minutes 2
"""

import math

import numpy as np

from sparring import Categorical, Vector
from sparring.games.starcraft import commands

STOP, RETREAT, ATTACK_FARTHEST, ATTACK_CLOSEST, ATTACK_WEAKEST = range(5)


def strength(units):
    return sum(unit.health + unit.shield for unit in units)


def centre(units):
    return np.mean([(unit.x, unit.y) for unit in units], axis=0) if units else np.zeros(2)


class Commander:
    observation = Vector(6)
    action = Categorical(5)

    def observe(self, state):
        own, enemies = state.own_units, state.enemy_units
        reloading = sum(unit.groundCD > 0 for unit in own)
        gap = math.dist(centre(own), centre(enemies))
        return [len(own), len(enemies), strength(own), strength(enemies), reloading, gap]

    def mask(self, state):
        return [True] + [bool(state.enemy_units)] * 4

    def act(self, state, action):
        own, enemies = state.own_units, state.enemy_units
        if action == STOP:
            return [commands.stop(unit.id) for unit in own]
        if action == RETREAT:
            x, y = (2 * centre(own) - centre(enemies)).clip(0, np.subtract(state.game.map_size, 1)).astype(int)
            return [commands.move(unit.id, x, y) for unit in own]
        middle = centre(own)
        by_distance = sorted(enemies, key=lambda enemy: math.dist((enemy.x, enemy.y), middle))
        targets = by_distance[-1], by_distance[0], min(by_distance, key=lambda enemy: strength([enemy]))
        return [commands.attack(unit.id, targets[action - ATTACK_FARTHEST].id) for unit in own]

    def reward(self, before, after):
        dealt = strength(before.enemy_units) - strength(after.enemy_units)
        return (dealt - 0.5 * (strength(before.own_units) - strength(after.own_units))) / 100
