"""The messages that the client sends."""

from collections.abc import Sequence

import numpy as np

from sparring.games.dota import protocol
from sparring.games.dota.protocol import TEAM_IDS, HeroId, HostMode, Message, OrderType
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import NO_SKILL, SKILLS, TICKS_PER_STEP, Control, Kind


def game_config(settings: GameSettings, controls: Sequence[int]) -> Message:
    """The game insists on ten heroes, so each Shadow Fiend has four idle Snipers."""
    config = protocol.GameConfig(
        host_timescale=settings.timescale,
        ticks_per_observation=TICKS_PER_STEP,
        host_mode=HostMode[settings.host_mode.upper()],
        game_mode=protocol.ONE_ON_ONE_MID,
    )
    for team_id, control in zip(TEAM_IDS, controls, strict=True):
        config.hero_picks.add(team_id=team_id, hero_id=HeroId.NEVERMORE, control_mode=control)
        for _ in range(protocol.PICKS_A_TEAM - 1):
            config.hero_picks.add(team_id=team_id, hero_id=HeroId.SNIPER, control_mode=Control.IDLE)
    return config


def observe_config(team: int) -> Message:
    return protocol.ObserveConfig(team_id=TEAM_IDS[team])


def team_actions(team: int, time: float, player: int, order: np.void | None) -> Message:
    """`time` must be that of the team's last state, exactly. `order` is None if no agent plays the hero."""
    message = protocol.Actions(team_id=TEAM_IDS[team], actions={"dota_time": time})
    if order is None:
        return message
    add, kind = message.actions.actions.add, int(order["kind"])
    if kind == Kind.MOVE:
        place = {"x": float(order["x"]), "y": float(order["y"]), "z": 0}
        add(actionType=OrderType.MOVE_DIRECTLY, player=player, actionDelay=0, moveDirectly={"location": place})
    elif kind == Kind.ATTACK:
        attack = {"target": int(order["target"]), "once": bool(order["once"])}
        add(actionType=OrderType.ATTACK_TARGET, player=player, actionDelay=0, attackTarget=attack)
    elif kind == Kind.CAST:
        add(actionType=OrderType.CAST_NO_TARGET, player=player, cast={"abilitySlot": int(order["slot"])})
    else:
        add(actionType=OrderType.NONE, player=player, actionDelay=0)
    if order["skill"] != NO_SKILL:
        add(actionType=OrderType.TRAIN_ABILITY, player=player, trainAbility={"ability": SKILLS[order["skill"]]})
    return message
