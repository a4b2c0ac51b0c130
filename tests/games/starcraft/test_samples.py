"""The client against bytes from TorchCraft's own library, over a real socket."""

from itertools import pairwise

import pytest

from sparring.games.starcraft import Client, commands
from sparring.games.starcraft.commands import Code, command
from sparring.games.starcraft.protocol import messages
from sparring.games.starcraft.protocol.diffs import make_diff
from tests.games.starcraft.driving import DRAGOON, MARINE, ZEALOT, as_expected, canned_server, combine, sha256

# What the notes of the samples say was meant, in our own terms. None is a receive with no send.
SCRIPTS = {
    "micro": [
        [
            combine(7),
            command(Code.SET_SPEED, 0),
            command(Code.SET_GUI, 0),
            command(Code.SET_FRAMESKIP, 1),
            command(Code.SET_CMD_OPTIM, 1),
            command(Code.MAP_HACK),
        ],
        [
            commands.spawn(0, MARINE, 100, 200),
            commands.spawn(0, MARINE, 100, 232),
            commands.spawn(1, ZEALOT, 300, 200),
            commands.spawn(1, DRAGOON, 340, 232),
        ],
        [commands.move(1, 30, 25), commands.attack(2, 3), commands.stop(99, protected=True)],
        [commands.attack(2, 3)],
        None,
        [commands.kill(3), commands.kill(4)],
        [],
        [command(Code.NOOP)],
        [],
        [],
        [],
        [commands.set_map("Maps/BroodWar/micro/m5v5_c_far.scm")],
        [command(Code.QUIT)],
    ],
    "plain": [
        [
            command(Code.SET_COMBINE_FRAMES, 3, 3),
            command(Code.SET_MAX_FRAME_TIME_MS, 0),
            command(Code.SET_BLOCKING, 0),
            command(Code.SET_LOG, 0),
        ],
        [],
        [],
        [command(Code.RESTART)],
    ],
}
WINDOWS = {"micro": {}, "plain": {"window_size": (640, 480), "window_position": (10, 20)}}


@pytest.fixture(params=SCRIPTS)
def replayed(request, golden, expected):
    """Each exchange as expected, what our client sent in it, and its state after it."""
    name, exchanges = request.param, expected["connections"][request.param]
    replies = [(golden / exchange["server"]).read_bytes() for exchange in exchanges]
    with canned_server(replies) as (address, requests), Client(address, micro_battles=name == "micro") as client:
        states = [client.connect(**WINDOWS[name])]
        states += [client.receive() if batch is None else client.step(batch) for batch in SCRIPTS[name]]
    return list(zip(exchanges, requests, states, strict=True))


def test_every_state_is_the_expected_one_without_the_faults(replayed):
    for exchange, _, state in replayed:
        wanted = exchange["state"] | exchange.get("without_fault", {})
        units = {int(player): rows for player, rows in wanted.pop("units").items() if rows}
        assert {p: [[u.id, u.health, u.shield] for u in own] for p, own in state.units.items() if own} == units
        for name, value in wanted.items():
            assert getattr(state, name) == (tuple(value) if isinstance(value, list) else value), exchange["note"]
        assert list(state.commands_status) == exchange.get("commands_status", [])
        assert (state.error is not None) == (exchange["reply"] == "Error")
        if "frame" in exchange:
            assert as_expected(state.frame) == exchange["frame"], exchange["note"]


def test_the_handshake_gives_the_map_and_the_players(replayed):
    exchange, _, state = replayed[0]
    game = state.game
    assert exchange["handshake"] == {
        **{name: getattr(game, name) for name in ("lag_frames", "map_name", "is_replay", "player_id", "neutral_id")},
        **{
            f"{name}_sha256": sha256(getattr(game, f"{name}_data"))
            for name in ("ground_height", "walkable", "buildable")
        },
        "map_size": list(game.map_size),
        "start_locations": [list(place) for place in game.start_locations],
        "players": [player._asdict() for player in game.players],
    }


def test_our_requests_mean_what_the_recorded_ones_mean(replayed, golden):
    for exchange, request, _ in replayed:
        ours, sent = messages.decode(request), exchange["sent"]
        assert ours == messages.decode((golden / exchange["client"]).read_bytes())
        assert type(ours).__name__ == sent["type"]
        if "commands" in sent:
            assert [[code, list(args), text] for code, args, text in ours.commands] == [
                [one["code"], one["args"], one["str"]] for one in sent["commands"]
            ]
        else:
            assert (ours.protocol, ours.micro_mode, ours.map) == (sent["protocol"], sent["micro_mode"], None)
            assert [pair and list(pair) for pair in ours[2:4]] == [sent["window_size"], sent["window_pos"]]


def test_we_write_the_diffs_that_the_library_wrote(replayed):
    pairs = pairwise(replayed[1:])
    diffs = [(before.frame, after.frame, after.update.data) for (*_, before), (*_, after) in pairs if after.update]
    assert diffs
    for before, after, recorded in diffs:
        assert make_diff(before, after) == recorded._replace(creep_map=tuple(sorted(recorded.creep_map)))


def test_every_message_survives_our_writer(golden):
    for path in golden.glob("*/*.bin"):
        message = messages.decode(path.read_bytes())
        assert messages.decode(messages.encode(message)) == message
