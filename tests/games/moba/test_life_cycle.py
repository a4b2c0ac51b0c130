import codecs
import json
import time

import numpy as np
import pytest

from sparring.core.game import Request, Status
from tests.games.moba.driving import RESTART, RIVAL, always, at, damage, frame, lane, moba_trainer

LONG_ID = 6442537685409333250
FIRST = frame(528, lane())


@pytest.fixture
def trainer():
    with moba_trainer() as started:
        yield started


def commands(trainer, sent):
    status, reply = trainer.call("GET", "/", sent)
    assert (status, reply["ID"], reply["tick"]) == (200, sent["wldstatic"]["ID"], sent["wldruntime"]["tick"])
    return reply["cmd"]


def holding(x27=2000, x28=-2000):
    return [{"hero_id": hero, "action": "MOVE", "pos": at(x)} for hero, x in (("27", x27), ("28", x28))]


@pytest.mark.parametrize("written", [str(LONG_ID), f"{LONG_ID}.0"])
@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_the_real_frame_gets_a_valid_reply_with_its_id_intact(trainer, samples, written, mark):
    body = (samples / "moba" / "first-frame.json").read_bytes().replace(b'"ID":9999', f'"ID":{written}'.encode())
    assert trainer.call("GET", "/", mark + body) == (
        200,
        {
            "ID": LONG_ID,
            "tick": 528,
            "cmd": [  # 27 has 450 gold for boots; 28 has them, and 210 gold. Both walk to behind their own tower.
                {"hero_id": "27", "action": "UPDATE", "skillid": "1"},
                {"hero_id": "27", "action": "BUY", "itemid": "41301"},
                {"hero_id": "27", "action": "MOVE", "pos": "( 20110, 0, -2080)"},
                {"hero_id": "28", "action": "UPDATE", "skillid": "1"},
                {"hero_id": "28", "action": "MOVE", "pos": "( -20110, 0, 2080)"},
            ],
        },
    )


def test_a_frame_with_no_tick_gets_no_commands(trainer):
    restarting = {"wldstatic": {"ID": 9051}, "wldruntime": {"State": 0}}
    assert trainer.call("GET", "/", restarting) == (200, {"ID": 9051, "tick": -1, "cmd": []})
    assert not trainer.steps


def test_a_match_may_begin_at_66_and_go_on_at_528(trainer):
    assert commands(trainer, frame(66, lane())) == holding()
    assert commands(trainer, frame(528, {"27": {"pos": at(2500)}})) == holding(2500)
    assert trainer.statuses == [Status.RUNNING] * 2


def test_a_lower_tick_is_a_new_match_that_forgets_the_old(trainer):
    commands(trainer, frame(528, lane(u40={"state": "in", "cfgID": 911, "pos": at(-100), "hp": 50})))
    commands(trainer, frame(1056, {"27": {"pos": at(2500)}}))
    assert commands(trainer, FIRST) == holding()
    assert sorted(trainer.statuses) == [Status.RUNNING] * 3 + [Status.ABORTED]
    assert [step.masks["default"]["action"][0, 0, 10] for step in trainer.steps] == [True, True, False]


def test_an_unknown_battle_past_its_first_frame_is_restarted(trainer):
    assert commands(trainer, frame(1056, lane())) == RESTART
    assert not trainer.steps


@pytest.mark.parametrize("missing", ["27", "28"])
def test_a_frame_without_the_hero_is_restarted(trainer, missing):
    assert commands(trainer, frame(528, {key: own for key, own in lane().items() if key != missing})) == RESTART
    assert not trainer.steps
    assert commands(trainer, FIRST) == holding()


def test_frames_after_restart_get_it_again_and_are_not_trained_on(trainer):
    commands(trainer, FIRST)
    assert commands(trainer, frame(1056, {"15": {"hp": 0}})) == RESTART
    assert [commands(trainer, frame(tick, lane())) for tick in (1584, 2112)] == [RESTART] * 2
    assert trainer.statuses == [Status.RUNNING, Status.TERMINATED]
    assert trainer.steps[-1].ranks.tolist() == [[1, 0]]  # team 0 has lost its tower
    assert commands(trainer, FIRST) == holding()


def test_a_repeated_frame_gets_the_same_reply_and_counts_once(trainer):
    commands(trainer, FIRST)
    hurt = frame(1056, {"28": {"hp": 900}, "dmginfos": [damage(27, 28, 100)]})
    calls = [trainer.submit("GET", "/", hurt) for _ in range(3)]
    while not all(call.done() for call in calls):
        trainer.poll()
    assert [call.result()[1]["cmd"] for call in calls] == [holding()] * 3
    assert len(trainer.statuses) == 2


def test_the_time_to_answer_is_logged_while_a_match_runs_and_a_late_reply_gives_one_warning(caplog):
    def slowly(*arguments):
        time.sleep(0.3)
        return always(0)(*arguments)

    with moba_trainer(slowly, late_ms=200) as trainer:
        for tick in (528, 1056, 1584):
            commands(trainer, frame(tick, lane()))
        trainer.poll()
    times_ms, late = (np.concatenate(trainer.samples[name]) for name in ("reply_ms", "late_replies"))
    assert (times_ms >= 300).tolist() == late.tolist() == [True] * 3
    assert caplog.text.count("frames are answered late") == 1


def test_a_silent_battle_expires_and_frees_its_slot():
    with moba_trainer(slots=1, expiry_s=0.05) as trainer:
        commands(trainer, FIRST)
        time.sleep(0.06)
        assert trainer.poll() or trainer.statuses == [Status.RUNNING, Status.ABORTED]
        assert commands(trainer, frame(1056)) == RESTART
        assert commands(trainer, frame(528, lane(), battle=8)) == holding()


def test_battles_beyond_the_limit_are_refused_and_a_restart_is_not():
    with moba_trainer(slots=2) as trainer:
        for battle in (1, 2):
            commands(trainer, frame(528, lane(), battle))
        status, reply = trainer.call("GET", "/", frame(528, lane(), 3))
        assert (status, "game.max_matches" in reply["error"]) == (429, True)
        assert commands(trainer, frame(66, lane(), 2)) == holding()


def test_battles_that_call_together_are_one_batch_and_get_their_own_replies():
    with moba_trainer(slots=8) as trainer:
        sent = [frame(528, lane() | {"27": lane()["27"] | {"pos": at(1000 + n)}}, battle=n) for n in range(6)]
        calls = [trainer.submit("GET", "/", one) for one in sent]
        while not all(call.done() for call in calls):
            time.sleep(0.2)
            trainer.poll()
        assert [call.result()[1]["cmd"] for call in calls] == [holding(1000 + n) for n in range(6)]
        assert len(trainer.steps) < 6


def test_the_other_routes(trainer):
    assert trainer.call("HEAD", "/") == (200, "")
    for body in ("save", "enable_policy\r\n", codecs.BOM_UTF8 + b"disable_policy"):
        assert trainer.call("POST", "/", body) == (200, "ok\n")
    assert trainer.requests == [Request.CHECKPOINT, Request.GUIDANCE_ON, Request.GUIDANCE_OFF]
    assert trainer.call("POST", "/", "sve")[1]["error"].startswith("the body is 'sve'; it must be save,")
    assert trainer.call("POST", "/", FIRST)[1]["cmd"] == holding()


@pytest.mark.parametrize(
    ("choice", "first", "second"),
    [
        (0, {"action": "MOVE", "pos": at(-100)}, {"action": "MOVE", "pos": at(100)}),  # 0.6 s at 3500, forwards
        (7, {"action": "MOVE", "pos": at(515, 1485)}, {"action": "MOVE", "pos": at(-515, -1485)}),
        (RIVAL, {"action": "ATTACK", "tgtid": "28"}, {"action": "ATTACK", "tgtid": "27"}),
        (
            RIVAL + 20,
            {"action": "CAST", "skillid": "2", "tgtid": "28", "tgtpos": at(-2000), "fwd": at(-4000)},
            {"action": "CAST", "skillid": "2", "tgtid": "27", "tgtpos": at(2000), "fwd": at(4000)},
        ),
        (38, {"action": "CAST", "skillid": "3", "tgtid": "27"}, {"action": "CAST", "skillid": "3", "tgtid": "28"}),
        (49, {"action": "MOVE", "pos": at(20110, -2080)}, {"action": "MOVE", "pos": at(-20110, 2080)}),
    ],
)
def test_choices_become_commands(choice, first, second):
    with moba_trainer(always(choice)) as trainer:
        assert commands(trainer, FIRST) == [{"hero_id": "27"} | first, {"hero_id": "28"} | second]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (None, "no body"),
        ('{"wldstatic":', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"wldstatic":' * 900 + "1" + "}" * 900, "wldstatic.ID is missing"),
        (b"\xff\x00{}", "neither UTF-8"),
        (json.dumps(frame(1056, {"27": {"pos": at(9), "hp": "lots"}})), "unit 27: hp is 'lots'"),
        (json.dumps(frame(1056, {"27": {"pos": "(1, 2)"}})), "unit 27: pos is '(1, 2)'"),
        (json.dumps(frame(1e300)), "wldruntime.tick"),
        (json.dumps(frame(1056, {str(n): {} for n in range(2000)})), "at most 1024"),
        (json.dumps(frame(1056, {"dmginfos": {"a": 1}})), "dmginfos"),
    ],
    ids=range(10),
)
def test_a_bad_body_is_refused_and_disturbs_no_battle(trainer, body, says):
    commands(trainer, FIRST)
    status, reply = trainer.call("GET", "/", body)
    assert (status, says in reply["error"]) == (400, True), reply
    assert commands(trainer, frame(1056)) == holding()
    assert trainer.statuses == [Status.RUNNING] * 2


@pytest.mark.parametrize("content", [{"27": {"hp": 0.5}}, {"27": {"hp": False}}, {"dmginfos": [damage("27.5", 28, 9)]}])
def test_a_fraction_or_a_boolean_is_not_read_as_a_whole_number(trainer, content):
    status, reply = trainer.call("GET", "/", frame(1056, content))
    assert (status, "must be a whole number" in reply["error"]) == (400, True)


def test_another_frame_of_the_same_tick_is_merged(trainer):
    commands(trainer, FIRST)
    assert commands(trainer, frame(1056, {"27": {"pos": at(2500)}})) == holding(2500)
    assert commands(trainer, frame(1056, {"28": {"pos": at(-900)}})) == holding(2500, -900)
