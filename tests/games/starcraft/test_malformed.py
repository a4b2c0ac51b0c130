"""Whatever bytes come, the result is a value or a clear error, at a bounded cost."""

import struct
import tracemalloc
from contextlib import contextmanager, suppress

import flatbuffers
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import SparringError
from sparring.core.errors import BadMessageError
from sparring.games.starcraft import Frame, Unit, read_replay
from sparring.games.starcraft.protocol import flat, messages
from sparring.games.starcraft.protocol.diffs import CreepChange, FrameDiff, UnitDiff, UnitDiffs, apply_diff, make_diff
from sparring.games.starcraft.protocol.frames import Order, UnitCommand
from sparring.games.starcraft.state import first_state, next_state

WORDS = st.sampled_from([b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\x80", bytes(4), b"\0\0\0\1"])
EDITS = st.lists(st.tuples(st.floats(0, 1), WORDS | st.binary(min_size=1, max_size=4)), min_size=1, max_size=4)


def edited(data, edits):
    data = bytearray(data)
    for where, patch in edits:
        place = int(where * len(data)) // len(patch) * len(patch)
        data[place : place + len(patch)] = patch
    return bytes(data)


@contextmanager
def allocating_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def replies(golden):
    """Each reply of the micro connection after the handshake, with the state that it met."""
    first, *rest = (path.read_bytes() for path in sorted(golden.glob("micro/*.server.bin")))
    state, pairs = first_state(messages.decode(first), micro_battles=True), []
    for data in rest:
        pairs.append((state, data))
        state = next_state(state, messages.decode(data))
    return pairs


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("replays") / "broken.tcr"


def test_a_cut_message_is_refused_unless_only_padding_is_lost(golden):
    for path in [*golden.glob("plain/0[124]*.bin"), *golden.glob("micro/0[23]*.client.bin")]:
        data = path.read_bytes()
        whole, refused = messages.decode(data), 0
        for length in range(len(data)):
            try:
                assert messages.decode(data[:length]) == whole
            except BadMessageError:
                refused += 1
        assert refused > len(data) // 2


@settings(max_examples=500)
@given(which=st.integers(0, 12), edits=EDITS)
def test_a_damaged_reply_gives_a_state_or_an_error(replies, which, edits):
    state, data = replies[which]
    with allocating_under(10), suppress(BadMessageError):
        next_state(state, messages.decode(edited(data, edits)))


@given(st.binary(max_size=200))
def test_noise_gives_a_message_or_an_error(data):
    with allocating_under(1), suppress(BadMessageError):
        messages.decode(data)


def test_many_offsets_to_one_large_thing_are_refused():
    builder = flatbuffers.Builder()
    text = builder.CreateString("x" * 100_000)
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(2, text, 0)
    command = builder.EndObject()
    builder.StartVector(4, 10_000, 4)
    for _ in range(10_000):
        builder.PrependUOffsetTRelative(command)
    vector = builder.EndVector()
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, vector, 0)
    builder.Finish(builder.EndObject())
    with allocating_under(2), pytest.raises(BadMessageError, match="claim more bytes"):
        flat.decode(messages.Commands, bytes(builder.Output()))  # it would be 1 GB of text


def one_unit_diff(**changes):
    unit = UnitDiff(1, (), (), (), (), 0, 0, 0, 0)._replace(**changes)
    return FrameDiff((0,), (UnitDiffs((unit,)),), {}, {}, (), (), 0, 0)


@pytest.mark.parametrize(
    "diff",
    [
        one_unit_diff(order_size=2**31 - 1),
        one_unit_diff(order_size=-1),
        one_unit_diff(order_size=1, order_ids=(5,), order_diffs=(1,)),
        one_unit_diff(order_size=1, order_ids=(-1,), order_diffs=(1,)),
        one_unit_diff(var_ids=(1, 2), var_diffs=(1,)),
        one_unit_diff()._replace(pids=(0, 1)),
        one_unit_diff()._replace(creep_map=(CreepChange(4, 1),)),
        one_unit_diff()._replace(creep_map=(CreepChange(-1, 1),)),
    ],
)
def test_the_indexes_of_a_diff_are_not_trusted(diff):
    with allocating_under(1), pytest.raises(BadMessageError):
        apply_diff(Frame({}, {}, {}, creep_map=bytes(4)), diff)


def test_an_unknown_field_of_a_diff_is_skipped():
    frame = apply_diff(Frame({}, {}, {}), one_unit_diff(var_ids=(10, 40, -1, 2), var_diffs=(7, 7, 7, 35)))
    assert frame.units == {0: (Unit(id=1, health=35),)}


NUMBERS = st.integers(-(2**31), 2**31 - 1)
UNITS = st.builds(
    lambda **fields: Unit(**fields),
    id=st.integers(0, 3),
    x=NUMBERS,
    associatedCount=NUMBERS,
    flags=st.integers(0, 2**62),
    velocityY=st.floats(-9, 9),
    orders=st.lists(st.builds(Order, *[NUMBERS] * 5), max_size=2).map(tuple),
    command=st.builds(UnitCommand, *[NUMBERS] * 6),
)
ARMIES = st.lists(UNITS, max_size=2, unique_by=lambda unit: unit.id).map(lambda units: tuple(sorted(units)))
FRAMES = st.builds(
    lambda units, creep: Frame(units, {}, {}, creep_map=creep),
    st.dictionaries(st.integers(0, 1), ARMIES),
    st.binary(min_size=3, max_size=3),
)


@settings(max_examples=50)
@given(before=FRAMES, after=FRAMES)
def test_any_frame_comes_back_from_its_diff(before, after):
    assert apply_diff(before, flat.decode(FrameDiff, flat.encode(make_diff(before, after)))) == after


@given(name=st.sampled_from(["full.tcr", "keyframes.tcr", "diffs.zstd.tcr"]), share=st.floats(0, 0.9999))
def test_a_cut_replay_is_refused(golden, scratch, name, share):
    data = (golden / name).read_bytes()
    scratch.write_bytes(data[: int(share * (len(data) - 8))])
    with pytest.raises(SparringError, match=r"broken\.tcr is damaged"):
        read_replay(scratch)


@settings(max_examples=300)
@given(name=st.sampled_from(["full.tcr", "keyframes.tcr", "keyframes.zstd.tcr"]), edits=EDITS)
def test_a_damaged_replay_gives_frames_or_an_error(golden, scratch, name, edits):
    scratch.write_bytes(edited((golden / name).read_bytes(), edits))
    with allocating_under(40), suppress(SparringError):
        list(read_replay(scratch))


@pytest.mark.parametrize(
    ("head", "complaint"),
    [
        (b"", "height is not a number"),
        (b"10000 10000 ", "width is 10,000"),
        (b"1 1 x999999999 ", "number of frames"),
        (b"1 1 x5 ", "frame 0 claims to have 0 bytes"),
        (b"1 1 x5 " + struct.pack("<Q", 2**40), "frame 0 claims"),
        (b"0 -1 1 1 x0 0 ", "key-frame interval"),
        (b"1 1 x0 999999 ", "number of players"),
    ],
)
def test_a_small_file_cannot_ask_for_much(scratch, head, complaint):
    with zstandard.open(scratch, "wb") as file:
        file.write(head)
        for _ in range(128):
            file.write(bytes(1 << 20))
    with allocating_under(2), pytest.raises(SparringError, match=complaint):
        read_replay(scratch)
