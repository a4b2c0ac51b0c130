"""Whatever goes wrong with a service costs the match that it was playing, and a line in the log."""

import math
import threading
from contextlib import closing, suppress

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.core.game import Status
from sparring.games.dota import protocol
from sparring.games.dota.decoding import MatchFault, read_world
from sparring.games.dota.protocol import Observation, Reply
from sparring.games.dota.simulator.server import SimulatorService, serve
from tests.games.dota.driving import FIRST, build_step, chosen, new_game, next_step, play_out, served, setups
from tests.servers import free_port

SHORT = {"time_limit_s": -85}


class Corrupting(SimulatorService):
    """`corrupt` changes or replaces its fifth reply to `observe`."""

    def __init__(self, corrupt):
        super().__init__()
        self.corrupt, self.observed = corrupt, 0

    def observe(self, request):
        reply = super().observe(request)
        self.observed += 1
        return (self.corrupt(reply) or reply) if self.observed == 5 else reply


def endings(game, matches=1):
    steps = play_out(game, setups(seeds=range(matches)))
    return sorted(status for step in steps for status in step.status.tolist() if status != Status.RUNNING)


def without(name):
    def corrupt(reply):
        reply.world_state.units.remove(next(unit for unit in reply.world_state.units if name in unit.name))

    return corrupt


def with_creeps(count):
    def corrupt(reply):
        for handle in range(9000, 9000 + count):
            place = {"x": 0, "y": 0, "z": 0}
            reply.world_state.units.add(handle=handle, unit_type=3, is_alive=True, health_max=9, location=place)

    return corrupt


@pytest.mark.parametrize(
    ("corrupt", "words"),
    [
        (lambda reply: reply.SerializeToString()[:-9], "bytes do not parse"),
        (lambda reply: setattr(reply.world_state.units[0].location, "x", math.nan), "corrupt: unit 2 is at nan"),
        (lambda reply: setattr(reply.world_state.units[0], "health_max", 0), "impossible values"),
        (lambda reply: setattr(reply.world_state.units[0], "level", 99), "at level 99"),
        (lambda reply: setattr(reply.world_state, "dota_time", -89.5), "another client resets"),
        (lambda reply: setattr(reply.world_state, "dota_time", 20), "no creeps have spawned"),
        (lambda reply: Observation(status=Reply.OK), "holds no state"),
        (lambda reply: Observation(status=Reply.RESOURCE_EXHAUSTED), "RESOURCE_EXHAUSTED and no winner"),
        (lambda reply: Observation(status=Reply.OUT_OF_RANGE), "OUT_OF_RANGE"),
        (lambda reply: Observation(status=77), "status 77"),
        (without("nevermore"), "hero of player 0 is missing"),
        (without("goodguys_tower1"), "mid tower of Radiant is missing"),
        (with_creeps(2000), "over the limit of 2,000"),
    ],
)
def test_a_bad_reply_costs_that_match_alone(caplog, corrupt, words):
    with served(Corrupting(corrupt), SimulatorService(), **SHORT) as game:
        assert endings(game, 2) == [Status.TRUNCATED, Status.ABORTED]
        assert endings(game, 2) == [Status.TRUNCATED] * 2
    (line,) = caplog.messages
    assert line.startswith("dropped the match on 127.0.0.1:") and words in line


@pytest.mark.parametrize(("name", "words"), [("bad-truncated", "do not parse"), ("bad-no-hero", "hero of player 0")])
def test_so_does_a_really_broken_state(samples, caplog, name, words):
    state = (samples / "dota" / f"{name}.bin").read_bytes()
    reply = bytes([0x08, 0, 0x1A, len(state) & 0x7F | 0x80, len(state) >> 7]) + state  # status OK, then field 3
    with served(Corrupting(lambda _: reply), **SHORT) as game:
        assert endings(game) + endings(game) == [Status.ABORTED, Status.TRUNCATED]
    assert words in caplog.text


@pytest.mark.parametrize("observation", ["relative", "original"])
def test_more_units_than_rows_cost_nothing(caplog, observation):
    with served(Corrupting(with_creeps(200)), observation=observation, **SHORT) as game:
        assert endings(game) == [Status.TRUNCATED]
    (line,) = caplog.messages
    assert "more units than there are rows" in line


def test_a_stalled_service_holds_up_no_other_and_its_match_ends_at_the_deadline(caplog):
    released = threading.Event()
    with served(Corrupting(lambda _: released.wait(200) and None), SimulatorService(), timeout_s=3, **SHORT) as game:
        assert endings(game, 2) == [Status.TRUNCATED, Status.ABORTED]
        released.set()
        assert endings(game, 2) == [Status.TRUNCATED] * 2
    assert "the service has stalled: observe had no answer in 3 s" in caplog.text


def test_polling_aborting_and_closing_do_not_wait_for_a_slow_reset(caplog):
    entered, released = threading.Event(), threading.Event()

    class Slow(SimulatorService):
        def reset(self, config):
            entered.set()
            released.wait(3000)
            return super().reset(config)

        def close(self):
            released.set()

    with served(Slow(), timeout_s=1000) as game:
        for _ in range(2):
            game.start(FIRST, setups())
            assert entered.wait(60) and not len(game.poll(0.01).matches)
            entered.clear()
            game.abort(FIRST)
        assert not len(game.poll(0.2).matches)
    assert not caplog.messages


def test_a_restarted_service_costs_the_match_that_it_held(caplog):
    port = free_port()
    with closing(new_game(servers=[f"127.0.0.1:{port}"], **SHORT)) as game:
        with serve(SimulatorService(), "127.0.0.1", port):
            game.start(FIRST, setups())
            next_step(game)
        game.send(FIRST, {"default": chosen()})
        assert next_step(game).status[0] == Status.ABORTED
        game.start(FIRST, setups())  # while it is still down
        assert not len(game.poll(0.3).matches)
        with serve(SimulatorService(), "127.0.0.1", port):
            assert next_step(game).status[0] == Status.RUNNING
            assert endings(game) == [Status.TRUNCATED]
    (line,) = caplog.messages
    assert "as when a service stops or restarts" in line


def test_a_series_goes_round_a_service_whose_reset_fails(caplog):
    class Broken(SimulatorService):
        def reset(self, config):
            return protocol.InitialObservation(status=Reply.FAILED_PRECONDITION)

    with serve(Broken(), "127.0.0.1", 0) as broken, serve(SimulatorService(), "127.0.0.1", 0) as valid:
        settings = {"game.servers": broken + valid, "game.wait_until_s": -90, "game.time_limit_s": -85}
        assert sparring.match("random", "scripted", game="dota", matches=4, settings=settings).draws == 4
    assert "reset ended with the status FAILED_PRECONDITION" in caplog.text


def test_an_address_where_nothing_has_ever_answered_is_the_users_mistake(cli):
    address = f"127.0.0.1:{free_port()}"
    settings = [f"--set=game.servers=[{address}]", "--set=game.timeout_s=0.2"]
    message = cli("match", "random", "scripted", "--game", "dota", *settings, code=2)
    assert f"no dotaservice answers at {address}" in message


@given(st.lists(st.tuples(st.integers(0, 34_000), st.integers(0, 255)), max_size=12))
def test_damaged_bytes_are_refused_or_give_finite_numbers(samples, changes):
    data = bytearray((samples / "dota" / "radiant-0482.bin").read_bytes())
    for place, byte in changes:
        data[place] = byte
    with suppress(DecodeError, MatchFault):
        world = read_world(protocol.WorldState.FromString(bytes(data)), 0, 0)
        for observation in ("relative", "original"):
            step = build_step(world, world, observation=observation)[1]
            assert all(np.isfinite(array).all() for array in (*step.observations["default"].values(), step.rewards))
