"""A small player that knows only dotaservice's stubs, and nothing of sparring. `dota_stubs.py` runs it."""

import asyncio
import math
import sys
from collections import Counter

from dotaservice.protos import DotaService_pb2 as service
from dotaservice.protos.dota_gcmessages_common_bot_script_pb2 import CMsgBotWorldState as World
from dotaservice.protos.dota_shared_enums_pb2 import DOTA_GAMEMODE_1V1MID
from dotaservice.protos.DotaService_grpc import DotaServiceStub
from grpclib.client import Channel

TEAMS = (service.TEAM_RADIANT, service.TEAM_DIRE)
Order = World.Action


def game_config(agents):
    config = service.GameConfig(ticks_per_observation=15, host_timescale=10, game_mode=DOTA_GAMEMODE_1V1MID)
    for team in TEAMS:
        mode = "HERO_CONTROL_MODE_CONTROLLED" if team in agents else "HERO_CONTROL_MODE_DEFAULT"
        config.hero_picks.add(team_id=team, hero_id="NPC_DOTA_HERO_NEVERMORE", control_mode=mode)
        for _ in range(4):
            config.hero_picks.add(team_id=team, hero_id="NPC_DOTA_HERO_SNIPER", control_mode="HERO_CONTROL_MODE_IDLE")
    return config


def reckless_orders(state, hero):
    """Walk to the middle, and raze or attack whatever is nearest."""

    def distance(unit):
        return math.hypot(unit.location.x - hero.location.x, unit.location.y - hero.location.y)

    enemies = [unit for unit in state.units if unit.team_id != hero.team_id and unit.unit_type != World.TOWER]
    nearest = min(enemies, key=distance, default=None)
    if any(ability.is_in_ability_phase for ability in hero.abilities):
        yield Order(actionType=Order.DOTA_UNIT_ORDER_NONE)
    elif nearest is None or distance(nearest) > 900:
        yield Order(
            actionType=Order.DOTA_UNIT_ORDER_MOVE_DIRECTLY, moveDirectly={"location": {"x": -500, "y": -400, "z": 0}}
        )
    elif distance(nearest) < 600 and hero.abilities[1].is_fully_castable:
        yield Order(actionType=Order.DOTA_UNIT_ORDER_CAST_NO_TARGET, cast={"abilitySlot": 1})
    else:
        yield Order(
            actionType=Order.DOTA_UNIT_ORDER_ATTACK_TARGET, attackTarget={"target": nearest.handle, "once": True}
        )
    if hero.ability_points and hero.abilities[0].level < min((hero.level + 1) // 2, 4):
        yield Order(actionType=Order.DOTA_UNIT_ORDER_TRAIN_ABILITY, trainAbility={"ability": "nevermore_shadowraze1"})


async def play(stub, agents):
    first = await stub.reset(game_config(agents), timeout=120)
    players = {team: first.players[5 * number].id for number, team in enumerate(TEAMS)}
    sent, heroes, time = Counter(), {}, -90
    while time < 3600:
        for team in TEAMS:
            reply = await stub.observe(service.ObserveConfig(team_id=team), timeout=30)
            if reply.status != service.OK:
                return reply.status, time, sent, heroes
            state, time = reply.world_state, reply.world_state.dota_time
            assert reply.IsInitialized() and not state.UnknownFields(), "the stubs do not know all of the state"
            hero = heroes[team] = next(unit for unit in state.units if unit.player_id == players[team])
            orders = list(reckless_orders(state, hero)) if team in agents else []
            for order in orders:
                order.player = players[team]
                sent[Order.Type.Name(order.actionType).removeprefix("DOTA_UNIT_ORDER_")] += 1
            await stub.act(service.Actions(actions=World.Actions(dota_time=time, actions=orders), team_id=team))
    sys.exit("the match did not end")


async def main(port):
    async with Channel("127.0.0.1", port) as channel:
        for agents in (TEAMS, TEAMS[:1], TEAMS[1:]):
            status, time, sent, heroes = await play(DotaServiceStub(channel), agents)
            names = " and ".join(service.Team.Name(team) for team in agents)
            stats = [(hero.level, hero.last_hits, hero.abilities[0].level) for hero in heroes.values()]
            print(f"playing {names}: {service.Status.Name(status)} at {time:.0f} s; orders {dict(sent)}")
            print(f"  each hero's level, last hits and raze level: {stats}")
            assert status in (service.RADIANT_WIN, service.DIRE_WIN)
            assert all(heroes[team].abilities[0].level for team in agents) and len(sent) == 5, "orders had no effect"


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
