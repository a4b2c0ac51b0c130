import json
from contextlib import suppress

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sparring.games.http.bodies import Refusal
from sparring.games.moba.history import matches_in
from sparring.games.moba.protocol.frames import read_frame
from sparring.games.moba.protocol.merging import BattleState
from tests.games.moba.driving import at, frame, lane, unit


def read(content):
    return read_frame(json.dumps(frame(528, content)))


def merged(*contents):
    state = BattleState(read(contents[0]))
    for content in contents[1:]:
        state.merge(read(content))
    return state


def test_the_real_frame(samples):
    state = BattleState(read_frame((samples / "moba" / "first-frame.json").read_text()))
    assert (state.hero_ids, len(state.units)) == ([27, 28], 28)
    assert [state.units[n]["team"] for n in (15, 18, 27, 28)] == [0, 1, 1, 0]
    assert (state.units[18]["pos"], state.units[28]["equip0"]) == ((17110, -80, -2080), {"ID": 41301, "NUM": 1})


def test_an_absent_field_keeps_its_value_but_a_skill_without_cd_is_ready():
    cooling = {"27": {"hp": 700.0, "Skill1": {"ID": 10110, "CD": 900}, "Skill2": {"ID": 10120, "CD": 500}}}
    hero = merged(lane(), cooling, {"27": {"Skill1": {"ID": 10110}}}, {"27": {"pos": at(-5)}}).units[27]
    assert (hero["hp"], hero["team"], hero["Skill2"]["CD"]) == (700, 1, 500)
    assert hero["Skill1"] == {"ID": 10110, "MaxCD": 1000, "canuse": True, "CD": 0}


def test_a_unit_is_new_only_with_state_in_and_leaves_a_frame_after_its_end():
    assert 40 not in merged(lane(), {"40": {"hp": 5, "pos": at(0)}}).units
    for end in ({"hp": 0}, {"state": "out"}):
        frames = [lane(), {"40": unit(911, 0)}, {"40": end}, {"40": {"hp": 9}}, {"40": {"pos": at(1)}}]
        assert [40 in merged(*frames[:n]).units for n in range(1, 6)] == [False, True, True, False, False]


def test_a_dead_hero_stays_a_hero():
    state = merged(lane(), {"27": {"hp": 0}}, {}, {"27": {"hp": 800}})
    assert (state.units[27]["hp"], state.hero_ids) == (800, [27, 28])


def test_an_equipment_slot_is_replaced():
    items = [{"27": {"equip0": {"ID": item, "NUM": 1.0}}} for item in (41301.0, 12203.0)]
    hero = merged(lane(), *items).units[27]
    assert {key: own for key, own in hero.items() if "equip" in key} == {"equip0": {"ID": 12203, "NUM": 1}}


def test_ids_in_events_may_be_numbers_or_strings():
    sent = read(
        {"attackinfos": [{"atker": "27", "skill": 10110.0, "defer": 28.0}], "dmginfos": [{"atker": 27, "dmg": 5}]}
    )
    assert (sent.attacks, sent.damages) == ([(27, 10110, 28, None)], [(27, 0, 5, 0)])


NUMBERS = st.sampled_from([0, 1, -1, 15, 27, 28, 40, 103, 911, 10130, 10**9, -(10**9)])
POINTS = st.builds(at, *[st.sampled_from([0, 2000, -99_999_999, 99_999_999])] * 2)
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5), st.lists, max_leaves=3
)


def entries(junk, numbers, **more):
    kinds = dict.fromkeys(numbers.split(), NUMBERS) | more
    return st.fixed_dictionaries({}, optional={key: kind | junk for key, kind in kinds.items()})


def contents(junk):
    skill = entries(junk, "CD MaxCD Cost", canuse=st.booleans())
    units = entries(
        junk, "hp maxhp mp maxmp att speed cfgID gold", pos=POINTS, Skill1=skill, state=st.sampled_from(["in", "out"])
    )
    events = st.lists(entries(junk, "atker tgt defer skill dmg skillslot", tgtpos=POINTS), max_size=3)
    return entries(junk, "", **dict.fromkeys(("0", "15", "27", "28", "40"), units), attackinfos=events, dmginfos=events)


@given(contents(JUNK))
def test_any_frame_is_read_or_refused(content):
    with suppress(Refusal):
        assert read(content).tick == 528


@given(st.lists(contents(st.nothing()), min_size=1, max_size=3))
def test_whatever_is_read_gives_finite_steps_and_legal_choices(deltas):
    frames = [read_frame(json.dumps(frame(528 * (n + 1), own))) for n, own in enumerate([lane(), *deltas])]
    (match,) = matches_in(frames, 1)
    assert np.abs(match.observations).max() < 1e12 > np.abs(match.view.outcome.rewards).max()
    assert np.take_along_axis(match.mask, match.choices[:, :, None], 2).all()
