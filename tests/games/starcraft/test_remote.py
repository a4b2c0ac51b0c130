"""The game on servers."""

import itertools
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

import sparring
from sparring import SparringError, Status
from sparring.core.game import NO_BOT
from sparring.games.registry import actor_share, actors_for, slots_for
from sparring.games.starcraft import Client
from sparring.games.starcraft.protocol import messages
from tests.driving import metrics_of, train_inline
from tests.games.starcraft.driving import canned_server, next_step, random_actions, send, simulator, starcraft, start

AGAINST_COMPUTER = (NO_BOT, 0)


def play(game, seed, bots=AGAINST_COMPUTER):
    """Every step of one battle."""
    start(game, [seed], bots)
    rng, steps = np.random.default_rng(seed), [next_step(game)]
    while steps[-1].status[0] == Status.RUNNING:
        send(game, steps[-1], random_actions(steps[-1], rng, attack_bias=0.3))
        steps.append(next_step(game))
    return steps


def parts(step):
    seen = step.observations["default"]["units"], step.masks["default"]["order"]
    return [*seen, step.rewards, step.state, step.acting, step.left, step.status, step.ranks]


@pytest.mark.parametrize("scenario", ["3m", "5w", "2d_3z", "2m_1w_vs_4zl_1d"])
def test_the_socket_and_the_arrays_give_the_same_battles(scenario):
    direct = starcraft(scenario=scenario)
    with (
        simulator(seeds=itertools.repeat(5)) as (address, _),
        closing(starcraft(scenario=scenario, servers=[address])) as served,
    ):
        for _ in range(2):  # the second begins among the survivors of the first
            ours, theirs = play(direct, 5), play(served, 5)
            assert ours[-1].status[0] == Status.TERMINATED
            for one, other in zip(ours, theirs, strict=True):
                np.testing.assert_equal(parts(one), parts(other))


def test_a_unit_that_is_missing_from_an_update_has_not_died(monkeypatch):
    def hide_an_enemy(client):
        state = receive(client)
        return replace(state, units=state.units | {1: state.units[1][1:]})

    receive = Client.receive
    with simulator(computer="idle") as (address, _), closing(starcraft(servers=[address])) as served:
        start(served, [3], AGAINST_COMPUTER)
        first = next_step(served)
        monkeypatch.setattr(Client, "receive", hide_an_enemy)
        send(served, first, 0)
        second = next_step(served)
    assert not second.rewards.any() and not second.left.any()


def test_a_lone_client_can_play_the_second_team():
    direct = starcraft(scenario="2m_vs_3zl")
    with simulator() as (address, _), closing(starcraft(scenario="2m_vs_3zl", servers=[address])) as served:
        for game in (direct, served):
            start(game, [3], (0, NO_BOT))
        for action in (1, 1, 3, 1):
            one, other = next_step(direct), next_step(served)
            np.testing.assert_allclose(one.state, other.state, atol=0.003)  # a pixel
            send(direct, one, action)
            send(served, other, action)


@pytest.mark.parametrize("setup", ["spawn", "map"])
@pytest.mark.parametrize("clients", [1, 2])
def test_bots_keep_their_strength_on_a_server(setup, clients):
    with simulator() as addresses:
        settings = {"game.servers": ["+".join(addresses[:clients])], "game.setup": setup}
        result = sparring.match("random", "scripted", game="starcraft", matches=4, settings=settings)
    assert result.losses == 4


@pytest.mark.parametrize("clients", [1, 2])
def test_a_map_is_restarted_after_a_battle_that_ran_out_of_time(clients):
    with simulator() as addresses:
        servers = ["+".join(addresses[:clients])]
        with closing(starcraft(servers=servers, setup="map", time_limit_s=3)) as game:
            for _ in range(3):
                steps = play(game, 0)
                assert (len(steps), steps[-1].status[0]) == (12, Status.TRUNCATED)  # 72 frames take 11 steps of 7
                units = steps[0].state[0, 0].reshape(6, -1)
                assert (units[:, 5] == 1).all() and (np.abs(units[:, 0]) > 0.2).all()  # unhurt, and far apart


def test_a_server_that_dies_costs_only_its_battle_and_may_come_back():
    rng, endings = np.random.default_rng(0), []

    def play_until(count):
        while len(endings) < count:
            step = next_step(game)
            send(game, step, random_actions(step, rng))
            for match, status in zip(step.matches, step.status, strict=True):
                if status != Status.RUNNING:
                    endings.append(status)
                    start(game, [len(endings)], AGAINST_COMPUTER, [match])

    with ExitStack() as first, ExitStack() as second:
        servers = [stack.enter_context(simulator())[0] for stack in (first, second)]
        with closing(starcraft(2, servers=servers, timeout_s=3)) as game:
            start(game, [0, 1], AGAINST_COMPUTER)
            play_until(2)
            second.close()
            while Status.ABORTED not in endings:
                play_until(len(endings) + 1)
            play_until(len(endings) + 3)
            assert endings.count(Status.ABORTED) == 1
            second.enter_context(simulator(port=int(servers[1].split(":")[1])))
            first.close()
            play_until(len(endings) + 3)
            assert endings.count(Status.ABORTED) <= 2
            assert endings.count(Status.TERMINATED) == len(endings) - endings.count(Status.ABORTED)


def test_polling_a_silent_server_returns_and_then_says_what_is_wrong():
    with canned_server([]) as (address, _):
        with closing(starcraft(servers=[address], timeout_s=1000)) as game:
            start(game, [0], AGAINST_COMPUTER)
            assert not len(game.poll(0.01).matches)
        with closing(starcraft(servers=[address], timeout_s=0.1)) as game:
            start(game, [0], AGAINST_COMPUTER)
            with pytest.raises(SparringError, match=f"{address} did not answer"):
                next_step(game)


def test_nonsense_aborts_a_battle_and_losing_every_server_is_an_error(golden):
    replies = [path.read_bytes() for path in sorted(golden.glob("micro/0[01]*.server.bin"))]
    with (
        canned_server([*replies, b"nonsense"]) as (address, _),
        closing(starcraft(servers=[address], give_up_s=0.1)) as game,
    ):
        start(game, [0], AGAINST_COMPUTER)
        assert next_step(game).status[0] == Status.ABORTED
        with pytest.raises(SparringError, match="no StarCraft server is left"):
            next_step(game)


def test_a_server_that_cannot_spawn_is_explained(golden):
    replies = [path.read_bytes() for path in sorted(golden.glob("micro/0[01]*.server.bin"))]
    refusal = messages.encode(messages.decode(replies[1])._replace(commands_status=(-7,) * 6))
    with canned_server([*replies, refusal]) as (address, _), closing(starcraft(servers=[address])) as game:
        start(game, [0], AGAINST_COMPUTER)
        with pytest.raises(SparringError, match="not OpenBW"):
            next_step(game)


def test_a_map_with_other_armies_is_explained_and_so_is_self_play_with_one_client():
    with simulator(scenario="2d_3z") as (address, _), closing(starcraft(servers=[address], setup="map")) as game:
        with pytest.raises(SparringError, match=r"HOST:PORT\+HOST:PORT"):
            start(game, [0])
        start(game, [0], AGAINST_COMPUTER)
        with pytest.raises(SparringError, match="3 zealot, 2 dragoon against 3 zealot, 2 dragoon, which is not 3m"):
            next_step(game)


def test_actors_share_the_servers_out():
    table = {"name": "starcraft", "servers": ["a:1", "b:1", "c:1"]}
    assert (actors_for(table, 8), slots_for(table, 64)) == (3, 3)
    assert [actor_share(table, actor, 2)["servers"] for actor in (0, 1)] == [["a:1", "c:1"], ["b:1"]]


def test_it_trains_by_self_play_through_two_clients(tmp_path):
    with simulator() as addresses:
        settings = {"game.servers": ["+".join(addresses)], "league.latest": 1, "league.scripted": 0}
        run = train_inline("starcraft", tmp_path, 600, settings | {"league.evaluation": 0})
    assert run.updates >= 2
    assert not any(row["play/aborted"] for row in metrics_of(run.run))


def test_a_lone_client_aborts_rated_battles_that_need_two(caplog):
    with simulator() as (address, _), pytest.raises(SparringError, match="aborted"):
        sparring.match("random", "focus_fire", game="starcraft", matches=1, settings={"game.servers": address})
    assert caplog.text.count("one client can only play") == 1
