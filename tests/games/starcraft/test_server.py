"""The served simulator, as a client finds it."""

import re
import signal
import socket

import pytest
import zmq

from sparring import SparringError
from sparring.games.starcraft import Client, commands, read_replay
from sparring.games.starcraft.commands import Code, command
from sparring.games.starcraft.protocol import messages
from tests.driving import ROOT
from tests.games.starcraft.driving import DRAGOON, MARINE, ZEALOT, combine, connected, simulator
from tests.servers import free_port


def focus(state):
    """The weakest, and at first the one in front, which is the last."""
    weakest = min(state.enemy_units, key=lambda unit: (unit.health, -unit.id), default=None)
    return [commands.attack(unit.id, weakest.id) for unit in state.own_units if weakest]


def test_a_micro_map_spawns_battle_after_battle():
    with simulator() as (address, _), connected(address, micro_battles=True) as client:
        state, wins, fresh = client.step([combine(7)]), [], []
        while len(wins) < 4:
            before, state = state, client.step(focus(state))
            if state.battle_just_ended:
                wins.append(state.battle_won)
                assert bool(state.own_units) == state.battle_won
            if before.waiting_for_restart and not state.waiting_for_restart:
                fresh.append([unit.health for unit in state.own_units + state.enemy_units])
    assert sum(wins) >= 3
    assert fresh == [[40] * 6] * 3


def test_a_plain_game_ends_with_its_battle_and_the_map_can_change():
    with simulator(computer="idle") as (address, _), connected(address) as client:
        state = client.step([combine(7), commands.set_map("Maps\\BroodWar\\micro\\dragoons_zealots.scm")])
        while not state.game_ended:
            state = client.step(focus(state))
        assert (state.game_won, state.enemy_units) == (True, ())
        assert client.connect().game.map_name == "dragoons_zealots.scm"
        assert [unit.type for unit in client.receive().own_units] == [DRAGOON] * 2 + [ZEALOT] * 3
        assert client.step([command(Code.RESTART)]).game_ended


def test_spawning_and_killing_show_in_the_next_update():
    with simulator() as (address, _), connected(address, micro_battles=True) as client:
        for count in (1, 20, 7):
            state = client.step([commands.spawn(player, MARINE, 100, 100) for player in (0, 1)] * count)
            assert (len(state.own_units), len(state.enemy_units)) == (3 + count, 3 + count)
            doomed = [unit.id for unit in state.own_units[:count] + state.enemy_units[:count]]
            state = client.step(map(commands.kill, doomed))
            assert (len(state.own_units), len(state.enemy_units), list(state.deaths)) == (3, 3, doomed)


def test_each_command_gets_its_status():
    cases = [
        (command(Code.NOOP), 0),
        (command(Code.DRAW_LINE, 1, 2, 3, 4, 5), 0),
        (combine(10**9), -1),
        (command(99), -2),
        (command(Code.COMMAND_OPENBW, 7, 1), -2),
        (command(Code.SET_SPEED), -3),
        (command(Code.COMMAND_UNIT, 0), -3),
        (command(Code.COMMAND_OPENBW, 0), -3),
        (command(Code.COMMAND_OPENBW, 1, 0, 0, 100), -3),
        (commands.stop(99), -5),
        (commands.kill(-1), -5),
        (commands.spawn(5, MARINE, 100, 100), -8),
        (commands.spawn(0, 106, 100, 100), -9),
        (commands.spawn(0, MARINE, -5, 100), -9),
        (commands.attack(0, 99), 64),
        (commands.stop(3), 64 + 2),  # it is the enemy's
        (commands.unit_command(0, commands.UnitCommandType.SIEGE), 64 + 4),
    ]
    with simulator() as (address, _), connected(address) as client:
        assert list(client.step(one for one, _ in cases).commands_status) == [status for _, status in cases]


def test_bad_requests_get_errors_and_the_game_goes_on():
    def ask(*parts):
        socket.send_multipart(parts)
        assert socket.poll(60_000)
        return messages.decode(socket.recv())

    with simulator() as (address, _), zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(f"tcp://{address}")
        assert "handshake first" in ask(messages.encode(messages.Commands())).message
        assert "protocol version: 29" in ask(messages.encode(messages.HandshakeClient(29))).message
        assert ask(messages.encode(messages.HandshakeClient())).player_id == 0
        for parts in ([b""], [b"\xff" * 64], [b"a", b"b"], [messages.encode(messages.PlayerLeft("x"))]):
            assert isinstance(ask(*parts), messages.Error)
        update = ask(messages.encode(messages.Commands((command(Code.NOOP),) * 2502)))
        assert (update.frame_from_bwapi, update.commands_status[-3:]) == (1, (0, -4, -4))


def test_one_thread_can_drive_two_clients_and_neither_is_favoured():
    with simulator() as addresses, connected(addresses[0]) as first, connected(addresses[1]) as second:
        states = [client.step([combine(7)]) for client in (first, second)]
        assert [state.player_id for state in states] == [0, 1]
        starts = [state.own_units[0] for state in states]
        for client, unit, back in zip((first, second), starts, (0, 255), strict=True):
            client.step([commands.move(unit.id, back, unit.y)])
        states = [first.step(), second.step()]
        assert states[0].frame == states[1].frame
        walked = [state.own_units[0].pixel_x - unit.pixel_x for unit, state in zip(starts, states, strict=True)]
        assert walked == [-7 * 4, 7 * 4]
        while not states[0].game_ended:
            states = [first.step(focus(states[0])), second.step()]
        assert [(state.game_ended, state.game_won) for state in states] == [(True, True), (True, False)]


def test_a_client_that_falls_silent_has_left_and_the_computer_takes_over():
    with (
        simulator(peer_timeout_s=0.1) as addresses,
        connected(addresses[0]) as first,
        connected(addresses[1]) as second,
    ):
        assert not first.step([combine(7)]).players_left
        assert first.step().players_left == (1,)
        assert any(unit.velocityX for _ in range(3) for unit in first.step().enemy_units)
        assert "handshake" in second.step().error


def test_a_port_that_is_taken_is_named():
    with simulator() as (address, _), pytest.raises(SparringError, match=f"cannot listen on {address}"):
        simulator(port=int(address.split(":")[1])).__enter__()


def test_the_command_serves_until_it_is_interrupted(launch):
    process = launch("sim", "starcraft-5w", "--port", 0)
    address = process.stderr.readline().split("listens on ")[1].split(",")[0]
    assert address.startswith("127.0.0.1:")
    with Client(address) as client:
        client.connect()
        assert [unit.max_health for unit in client.receive().enemy_units] == [120] * 5
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


def test_the_examples_in_the_manual_run(cli, capfd, tmp_path, monkeypatch):
    script, copy = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "starcraft.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    with simulator() as (address, _):
        exec(script.replace("127.0.0.1:11111", address), {})
        assert capfd.readouterr().out in ("won\n", "lost\n")
        cli("tool", "starcraft", "record", "game.tcr", "--server", address, "--combine", 1)
    exec(copy, {})
    assert list(read_replay("shorter.tcr")) == list(read_replay("game.tcr"))[50:] != []


def test_the_second_player_gets_another_port_if_the_next_is_taken(caplog):
    port = free_port()
    with socket.create_server(("127.0.0.1", port + 1)), simulator(port=port) as addresses:
        assert addresses[0] == f"127.0.0.1:{port}" and addresses[1] != f"127.0.0.1:{port + 1}"
    assert f"player 1 is served on {addresses[1]}" in caplog.text
