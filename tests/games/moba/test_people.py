import codecs
import json

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.core.game import Status
from sparring.games.common.recordings import Recording
from sparring.games.moba.bots import scripted
from sparring.games.moba.history import matches_in
from sparring.games.moba.protocol.logs import LogReader, LogWriter
from sparring.games.moba.rules import LANE_WEIGHTS
from tests.games.moba.driving import (
    HOLD,
    MINION,
    RETREAT,
    RIVAL,
    at,
    at_random,
    damage,
    frame,
    hero,
    lane,
    match_of,
    moba_trainer,
    play_over_http,
    unit,
)

CROWD = lane(u40=unit(911, -500, 2000, hp=90), u41=unit(911, -500, -2000, hp=30))  # so 41 is the first minion


def began(skill, **more):
    return {"attackinfos": [{"atker": 27, "skill": skill, **more}]}


def hit(skill, *targets):
    return {"hitinfos": [{"atker": "27", "tgt": target, "skill": skill} for target in targets]}


@pytest.mark.parametrize(
    ("following", "expected"),
    [
        ([began(10120, defer=28) | {"27": {"pos": at(0)}}], RIVAL + 20),
        ([began(10110, defer="40")], MINION + 11),
        ([began(10110, defer=0, tgtpos=at(-400, -1800))], MINION + 10),
        ([began(10120), {}, hit(10120, 40)], MINION + 21),
        ([began(10130)], 38),
        ([began(10000)], RETREAT),
        ([began(10101, defer=40) | {"27": {"pos": at(2000, 900)}}], MINION + 1),
        ([began(10101), hit(10101, 40, 41, 28)], RIVAL),
        ([began(10101), hit(10101, 40, 41)], MINION),
        ([{"27": {"pos": at(3300, 1000)}}], 5),  # team 1's forward is -x
        ([{"27": {"pos": at(750, 1000)}}, began(10101, defer=40)], MINION + 1),  # it walks straight at that minion
        ([began(10002)], HOLD),
        ([{}, began(10101, defer=40)], HOLD),  # it could have swung at once
    ],
)
def test_a_choice_is_inferred_from_the_following_frames(following, expected):
    assert match_of(CROWD, *following, {}, {}).choices[0, 0] == expected


def test_a_walk_at_a_minion_that_then_leaves_the_map_is_still_a_chase():
    assert match_of(CROWD, {"27": {"pos": at(750, 1000)}, "40": {"state": "out"}}, {}, {}).choices[0, 0] == MINION + 1


def test_waiting_for_the_next_swing_is_attacking():
    cooling = CROWD | {"27": hero(101, 2000, Skill0={"ID": 10101, "CD": 700, "canuse": True})}
    assert match_of(cooling, {}, began(10101, defer=40), {}).choices[0, 0] == MINION + 1


def test_a_person_is_reported_three_frames_late_and_is_sent_no_commands():
    last_hit = {"41": {"hp": 0}, "dmginfos": [damage(27, 41, 30)]}
    contents = [CROWD, began(10101, defer=41) | last_hit, {"27": {"pos": at(2000, 1500)}}, {}, {}, {"15": {"hp": 0}}]
    with moba_trainer(person=27) as trainer:
        replies = [trainer.call("GET", "/", frame(528 * (n + 1), own))[1]["cmd"] for n, own in enumerate(contents)]
    assert {command["hero_id"] for reply in replies[:-1] for command in reply} == {"28"}
    assert [step.acting[0].tolist() for step in trainer.steps] == [[False, True]] * 3 + [[True, True]] * 2 + [
        [False] * 2
    ]
    delayed = trainer.steps[3:5]
    assert [step.taken.seats[0].tolist() for step in delayed] == [[True, False]] * 2
    assert [step.taken.actions["default"]["action"][0, 0] for step in delayed] == [MINION, 6]
    for step, seen in zip(delayed, match_of(*contents).observations, strict=False):
        assert np.array_equal(step.observations["default"]["state"][0, 0], seen[0])
    weights = np.array(list(LANE_WEIGHTS.values()))
    assert [step.rewards[0, 0] @ weights for step in trainer.steps] == pytest.approx([0, 0, 0, 0, 0.0025, 10])
    assert trainer.statuses[-1] == Status.TERMINATED


def test_a_person_keeps_the_rewards_of_the_last_frames_before_the_time_limit():
    contents = [CROWD, {}, {}, {}, began(10101, defer=41) | {"41": {"hp": 0}, "dmginfos": [damage(27, 41, 30)]}]
    with moba_trainer(person=27, time_limit_s=2.6) as trainer:
        for n, own in enumerate(contents):
            trainer.call("GET", "/", frame(528 * (n + 1), own))
    last = trainer.steps[-1]
    assert (last.status[0], last.rewards[0, 0, list(LANE_WEIGHTS).index("gold")]) == (Status.TRUNCATED, 25)
    assert np.array_equal(last.observations["default"]["state"][0, 0], match_of(*contents).observations[-1, 0])


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """The raw log of a match in which the scripted hero stands in for a person, and the game's steps."""
    path = tmp_path_factory.mktemp("logs") / "raw.log"
    with moba_trainer(at_random(), person=28, log=str(path)) as trainer:
        play_over_http(trainer, 3, person=28)
    return path, trainer.steps


def test_the_scripted_heros_actions_are_inferred_alike_live_and_from_the_log(played):
    path, steps = played
    (match,) = matches_in(LogReader(path), 3)
    frames = np.flatnonzero(match.view.outcome.deciding[:, 1])
    assert len(frames) > 100
    assert (match.choices == scripted(match.view, match.mask))[frames, 1].mean() >= 0.9
    live = [step.taken.actions["default"]["action"][0, 1] for step in steps if step.acting[0, 1]]
    assert live == match.choices[frames, 1].tolist()[: len(live)]
    assert len(live) >= len(frames) - 3


def test_a_log_becomes_a_recording_to_clone_from(played, cli, tmp_path):
    path, steps = played
    out = tmp_path / "play.safetensors"
    result = cli("tool", "moba", "convert", path, "--hero", 28, "--weight", "win=100", "--out", out, "--json")
    (seat, trajectories), *others = Recording.read(out).batches.items()
    assert (seat, others, result["matches"], result["steps"]) == (("lane", 1), [], 1, trajectories.steps)
    weights = np.array(list((LANE_WEIGHTS | {"win": 100}).values()))
    assert trajectories.rewards.sum() == pytest.approx(sum(step.rewards[0, 1] @ weights for step in steps))
    cli("clone", out, "--out", tmp_path / "clone.safetensors", "--epochs", 1)
    assert "add --force" in cli("tool", "moba", "convert", path, "--out", out, code=2)
    cli("tool", "moba", "convert", path, "--hero", 27, "--out", out, "--force")
    assert list(Recording.read(out).batches) == [("lane", 0)]
    assert "27 to 28" in cli("tool", "moba", "convert", path, "--out", tmp_path / "b", "--hero", 5, code=2)


LINES = [
    f"2018-01-02 03:04:05 -- {json.dumps(frame(528 * (n + 1), content))}"
    for n, content in enumerate(
        [CROWD, began(10101, defer=41) | {"41": {"hp": 0}, "dmginfos": [damage(27, 41, 30)]}, {}]
    )
]
CLEAN = "\n".join(LINES) + "\n"


def show(cli, path, data, *flags):
    path.write_bytes(data)
    return cli("tool", "moba", "show", path, *flags)


def test_a_log_is_shown_as_merged_states_with_actions_and_rewards(cli, tmp_path):
    first, second, third = show(cli, tmp_path / "log", CLEAN.encode(), "--json")["frames"]
    assert first["heroes"]["27"] == {"action": "attack minion1", "rewards": {"gold": 0.0025}}
    assert (second["units"]["41"]["hp"], second["units"]["41"]["cfgID"], "41" in third["units"]) == (0, 911, False)
    text = show(cli, tmp_path / "log", CLEAN.encode(), "--frames", 1)
    assert " ".join(text.splitlines()[1].split()) == "27 at (2000, 0) hp 1000/1000 gold 0 attack minion1 gold +0.0025"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        ("\n \n" + CLEAN.replace("\n", "\n\r\n")).encode(),
        CLEAN.rstrip().encode(),
        (CLEAN + LINES[1][:70]).encode(),
        (CLEAN + LINES[1][:9] + "\n\n").encode(),
        ("2018-01-02 03:04:05 -- save\n" + CLEAN).encode(),
        CLEAN.replace("\n", "  # a note\n").encode(),
        codecs.BOM_UTF16_BE + CLEAN.replace("\n", "\r\n").encode("utf-16-be"),
        bytes(4) + CLEAN.encode(),  # zero bytes, as a crash can leave, do not make it UTF-32
    ],
    ids=range(11),
)
def test_a_messy_log_reads_like_a_clean_one(cli, tmp_path, data):
    assert show(cli, tmp_path / "día 1.log", data, "--json") == show(cli, tmp_path / "log", CLEAN.encode(), "--json")


def test_what_cannot_be_read_is_named(cli, tmp_path):
    path = tmp_path / "log"
    assert "cannot read" in cli("tool", "moba", "show", path, code=2)
    assert show(cli, path, f"{LINES[0][:50]}\n{CLEAN}".encode(), "--json")["skipped_lines"] == 1
    assert show(cli, path, (CLEAN.rstrip()[:-1] + ",}").encode(), "--json")["skipped_lines"] == 1  # whole, but wrong
    path.write_text("no\nframes\n")
    assert "has no frame" in cli("tool", "moba", "show", path, code=2)


@pytest.mark.parametrize(
    ("text", "flags", "says"),
    [
        (CLEAN.replace('"tick"', 'oops "tick"', 1), [], "log, line 1: the body is not valid JSON"),
        ("\n".join(LINES[1:]), [], "needs its first, which has a tick of at most 528"),
        (CLEAN, ["--battle", 8], "no frame of battle 8; it has 7"),
        (CLEAN, ["--skip", 3], "has only 3 such frames"),
        (CLEAN + json.dumps(frame(5000, battle=8)), ["--skip", 3], "does not begin in it"),
    ],
    ids=range(5),
)
def test_a_log_that_shows_nothing_says_why(cli, tmp_path, text, flags, says):
    (tmp_path / "log").write_text(text)
    assert says in cli("tool", "moba", "show", tmp_path / "log", *flags, code=2)


def test_frames_are_not_added_to_a_log_in_utf_16(tmp_path):
    (tmp_path / "log").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(SparringError, match="is in UTF-16"):
        LogWriter(tmp_path / "log", 10**6)
    assert (tmp_path / "log").read_text(encoding="utf-16") == CLEAN


def test_a_log_has_a_line_a_frame_survives_a_crash_and_stops_at_its_cap(tmp_path):
    path = tmp_path / "log"
    path.write_text(LINES[0][:40])
    writer = LogWriter(path, 1000)
    for n in range(50):
        writer.write(json.dumps(frame(n), indent=1))
    assert 880 < path.stat().st_size <= 1000
    ticks = [one.tick for one in LogReader(path)]
    assert ticks == list(range(len(path.read_text().splitlines()) - 1))
