import numpy as np
import pytest

from sparring import SparringError
from sparring.games.starcraft import Client, ServerError, commands
from sparring.games.starcraft.client import full_address
from sparring.games.starcraft.protocol import messages
from tests.games.starcraft.driving import canned_server, connected, simulator


@pytest.fixture
def handshake(golden):
    return (golden / "micro/00-handshake.server.bin").read_bytes()


def test_silence_is_an_error_and_the_client_can_connect_again():
    with canned_server([]) as (address, _):
        client = Client(address, timeout_s=0.1)
        with pytest.raises(ServerError, match=f"{address} did not answer within 0.1 s"):
            client.connect()
    with simulator(port=int(address.split(":")[1])), client:
        client.timeout_s = 60
        client.connect()
        assert len(client.receive().own_units) == 3


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (b"", "cut short"),
        (b"HTTP/1.1 400 Bad Request", "cut short"),
        ([b"two", b"parts"], "several parts"),
        (messages.encode(messages.Error("Wrong protocol version")), "refused protocol 30: 'Wrong protocol"),
        (messages.encode(messages.PlayerLeft("A")), "no answer to a handshake"),
    ],
)
def test_a_failed_handshake_says_why(reply, complaint):
    with canned_server([reply]) as (address, _), pytest.raises(ServerError, match=complaint):
        Client(address).connect()


def test_a_diff_needs_a_frame_before_it(golden, handshake):
    diff = (golden / "micro/02-spawn.server.bin").read_bytes()
    with canned_server([handshake, diff]) as (address, _), connected(address) as client:
        with pytest.raises(ServerError, match="no full frame"):
            client.receive()
        with pytest.raises(SparringError, match="call connect"):
            client.send()


def test_terrain_must_fill_the_map(handshake):
    huge = messages.decode(handshake)._replace(map_size=(2**30, 2**30))
    with canned_server([messages.encode(huge)]) as (address, _), pytest.raises(ServerError, match="terrain"):
        Client(address).connect()


def test_misuse_is_refused_before_anything_is_sent(golden, handshake):
    end = (golden / "plain/04-restart.server.bin").read_bytes()
    with canned_server([handshake, end]) as (address, requests), connected(address) as client:
        for batch, complaint in [
            ([commands.move(1, 2.5, 3)], "32-bit integer"),
            ([commands.kill(2**31)], "32-bit integer"),
            ([[6, 0]], "not a command"),
            ([commands.stop(1)] * 2501, "too many"),
        ]:
            with pytest.raises(SparringError, match=complaint):
                client.send(batch)
        client.send([commands.stop(np.int64(1))])
        with pytest.raises(SparringError, match="twice in a row"):
            client.send()
        assert client.receive().game_ended
        with pytest.raises(SparringError, match="has ended"):
            client.receive()
    assert len(requests) == 2


def test_addresses():
    assert [full_address(text) for text in ("host", "tcp://h:1", "[::1]:5")] == ["host:11111", "h:1", "[::1]:5"]
    for text in ("", "h:0", "h:65536", "ipc:///tmp/x", "a:1;b:2", "*:5"):
        with pytest.raises(SparringError, match="HOST:PORT"):
            full_address(text)
