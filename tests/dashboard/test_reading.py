import io
import json
import math
import shutil
import sqlite3
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.dashboard.league import read_leagues
from sparring.dashboard.routes import short_names
from sparring.dashboard.rows import MetricsFile
from sparring.dashboard.run_files import RunFiles
from sparring.league.ratings import Record, fit_ratings
from sparring.storage.folder import RunFolder
from sparring.storage.metrics import MetricsLog
from tests.dashboard.driving import (
    add_rows,
    ask,
    counted_rows,
    get,
    parts_of,
    serving,
    write_league,
    write_match,
    write_run,
)
from tests.driving import DOORS, ROOT, metrics_of

ELO_PER_NAT = 400 / math.log(10)


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """20,000 rows. Every 997th has a score."""
    scored = [row | ({} if row["game/n"] % 997 else {"validation/bot/score": 0.5}) for row in counted_rows(1, 20_001)]
    with serving(write_run(tmp_path_factory.mktemp("long") / "run", scored)) as server:
        yield server


def test_a_long_run_is_sampled_evenly_with_true_rows_and_both_ends(long_run):
    table = get(long_run, "/api/metrics")
    numbers = table["columns"]["game/n"]
    assert table["sampled"]
    assert table["rows"] == pytest.approx(20_000, rel=0.01)
    assert (numbers[0], numbers[-1], len(numbers)) == (1, 20_000, 1002)
    assert 997 in numbers  # beside 1,000 and the last: the first with the highest score
    assert table["columns"]["steps"] == [100 * n for n in numbers]
    assert max(later - earlier for earlier, later in pairwise(numbers)) < 30


@pytest.mark.parametrize(("axis", "low", "high"), [("steps", 500_000, 600_000), ("seconds", 9999, 12_001)])
def test_zooming_in_gives_every_row_and_one_more_at_each_end(long_run, axis, low, high):
    table = get(long_run, "/api/metrics", axis=axis, low=low, high=high)
    assert not table["sampled"]
    assert table["columns"]["game/n"] == list(range(4999, 6002))


def test_no_score_is_lost_to_sampling_however_small_each_search(monkeypatch, long_run):
    for name, size in (("_BLOCK_BYTES", 10_000), ("_FIRST_SEARCH_BYTES", 200_000), ("_LATER_SEARCH_BYTES", 500_000)):
        monkeypatch.setattr(f"sparring.dashboard.rows.{name}", size)
    first = parts_of(long_run)["scores"]
    assert not first["complete"]
    assert first["columns"]["steps"][-1] == 1_994_000  # the newest comes first
    *_, last = (parts_of(long_run)["scores"] for _ in range(3))
    assert last["complete"]
    assert last["columns"]["steps"] == list(range(99_700, 2_000_000, 99_700))


def test_following_a_run_through_half_a_line_and_a_resume(tmp_path):
    run = write_run(tmp_path / "run", [*counted_rows(1, 3), {"steps": 300, "validation/bot/score": 1}])
    with serving(run) as server:
        bookmark = get(server, "/api/metrics")["bookmark"]
        assert parts_of(server)["scores"]["columns"]["steps"] == [300]
        with (run / "metrics.jsonl").open("ab", buffering=0) as file:
            file.write(b'{"steps": 400, "game/n": 4')
            half = get(server, "/api/metrics", after=bookmark)
            assert (half["adds"], half["columns"], half["bookmark"]) == (True, {}, bookmark)
            file.write(b'4}\n{"steps": 5')
        assert get(server, "/api/metrics", after=bookmark)["columns"] == {"steps": [400], "game/n": [44]}

        MetricsLog(RunFolder(run), 200).close()
        add_rows(run, counted_rows(7, 20))  # the file is longer than before
        again = get(server, "/api/metrics", after=bookmark)
        assert (again["adds"], again["columns"]["game/n"]) == (False, [1, 2, *range(7, 20)])
        assert parts_of(server)["scores"]["columns"] == {}


_JUNK = st.binary(max_size=30).map(lambda junk: junk.replace(b"\n", b"")) | st.sampled_from(
    [b"[1]", b"null", b'{"steps": "many"}', b'{"steps": NaN}', b'{"steps": 1e999}', b'{"steps": true}', b"[" * 5000]
)


@given(st.lists(st.none() | _JUNK, max_size=20), _JUNK)
def test_whatever_lies_between_the_rows_is_passed_over(lines, unfinished):
    text = b"".join(
        (b'{"steps": %d, "odd": [1]}' % n if line is None else line) + b"\n" for n, line in enumerate(lines)
    )
    file = MetricsFile(io.BytesIO(text + unfinished))
    steps = [n for n, line in enumerate(lines) if line is None]
    assert file.table(0, file.end)["columns"] == ({"steps": steps} if steps else {})
    assert file.last_rows(20) == file.first_rows(20) == [{"steps": n} for n in steps]
    assert 0 <= min(file.around("steps", 3, 9)) <= max(file.around("steps", 3, 9)) <= len(text)


def test_ratings_gains_and_sides_by_hand(tmp_path):
    run = write_run(tmp_path / "odd #1 ?%20 é")
    write_league(run, 3, [("v0", "random", 2, 2), ("v1", "v0", 30, 10), ("v2", "v1", 21, 10)])
    (league,), best = read_leagues(run / "league.sqlite")
    assert best.name == "v2"
    # In a chain each gap stands alone, and Jeffreys's prior adds half a match to each side.
    first, second = 400 * math.log10(30.5 / 10.5), 400 * math.log10(21.5 / 10.5)
    assert league.versions["elo"] == pytest.approx([0, first, first + second], abs=0.05)
    # The uncertainty about v0 is shared, so it is no part of the gain's.
    margin = 1.96 * ELO_PER_NAT / math.sqrt(31 * 21.5 / 32 * 10.5 / 32)
    assert (league.trend.since_halfway.elo, league.trend.since_halfway.margin) == pytest.approx(
        (second, margin), abs=0.1
    )
    assert league.trend.since_start.elo == pytest.approx(first + second, abs=0.05)
    assert league.outcomes.side_wins == (38, 37)  # only the odd win of 21 has no match on the other side


def test_a_long_chain_of_versions_is_rated_as_by_hand():
    """It is large enough to be inverted by halves. Gaps add up along a chain, and so do their variances."""
    ratings = fit_ratings([Record(f"v{n + 1:03}", f"v{n:03}", 3, 0, 1) for n in range(200)], "v000")
    assert ratings.elo == pytest.approx([n * 400 * math.log10(3.5 / 1.5) for n in range(201)], abs=0.5)
    assert ratings.margins == pytest.approx([1.96 * ELO_PER_NAT * math.sqrt(n / 0.84) for n in range(201)], rel=1e-3)


def test_the_matrix_pools_versions_and_opens_them_again(tmp_path):
    run = write_run(tmp_path / "run")
    write_league(run, 4, [("v2", "v0", 3, 1), ("v3", "v1", 5, 2), ("v1", "v0", 9, 9), ("v0", "random", 1, 0)])
    with serving(run) as server:
        pooled = get(server, "/api/matrix", mode="duel", size=2)
        opened = get(server, "/api/matrix", mode="duel", size=2, spans="3-3,1-1")
        assert ask(server, "/api/matrix?run=0&mode=duel&spans=1").status == 400
    none = [0, 0, 0]
    assert [(group["first"], group["last"]) for group in pooled["groups"]] == [
        ("random",) * 2,
        ("v0", "v1"),
        ("v2", "v3"),
    ]
    assert pooled["results"] == [[none, [0, 0, 1], none], [[1, 0, 0], none, [3, 0, 8]], [none, [8, 0, 3], none]]
    assert [group["first"] for group in opened["groups"]] == ["random", "v1", "v3"]
    assert opened["results"][2][1] == [5, 0, 2]


@pytest.mark.parametrize("name", ["format-1", "coma-1", "dqn-1"])
def test_released_runs_open_whole_and_nothing_is_written(tmp_path, name):
    run = shutil.copytree(ROOT / "tests" / "released" / name, tmp_path / name)
    before = {path: path.stat().st_mtime_ns for path in (run, *run.rglob("*"))}
    with serving(run) as server:
        parts, table = parts_of(server), get(server, "/api/metrics")
    assert (parts["problems"], parts["warnings"], parts["replays"]) == ([], [], [])
    assert table["columns"]["steps"] == [row["steps"] for row in metrics_of(run)]
    assert {path: path.stat().st_mtime_ns for path in (run, *run.rglob("*"))} == before


def test_a_run_on_a_read_only_disk_opens(mounts, tmp_path):
    run = shutil.copytree(ROOT / "tests" / "released" / "format-1", tmp_path / "run")
    (run / ".lock").touch()
    with serving(mounts.read_only(run)) as server:
        parts = parts_of(server)
    assert (parts["problems"], parts["status"]["training"]) == ([], False)
    assert parts["league"][0]["versions"]["name"]


def test_each_damaged_file_is_named_and_hides_nothing_else(tmp_path):
    run = write_run(tmp_path / "run", [{"format": 2, "steps": 1}], workers=["ann"])
    (run / "league.sqlite").write_bytes(b"not a database" * 100)
    (run / "config.toml").write_bytes(b"[oops")
    with serving(run) as server:
        parts = parts_of(server)
    config, metrics, league = parts["problems"]
    assert ("not valid TOML" in config, "upgrade sparring" in metrics, "damaged" in league) == (True, True, True)
    assert parts["workers"][0]["name"] == "ann"


def test_the_list_of_replays_leaves_out_what_is_none(tmp_path):
    folder = write_run(tmp_path / "run") / "replays"
    folder.mkdir(exist_ok=True)
    write_match(folder / "a.replay")
    (folder / "b.replay").write_bytes(b"junk")
    (folder / "c.replay").mkdir()
    listed, damaged = RunFiles(folder.parent).replays()
    assert ([replay["name"] for replay in listed], damaged) == (["a.replay"], ["b.replay"])


def test_a_write_that_was_cut_short_is_named_with_its_cure(tmp_path):
    run, crashed = write_run(tmp_path / "run"), tmp_path / "crashed"
    write_league(run, 0, [])
    with closing(sqlite3.connect(run / "league.sqlite")) as database:
        database.execute("PRAGMA cache_size = 1")  # so that the write reaches the file before its commit
        database.executemany("INSERT INTO players VALUES (?, 'snapshot', 0, 0)", [(f"v{n}",) for n in range(9000)])
        shutil.copytree(run, crashed)
    (crashed / "status.json").write_text("[]")
    with serving(crashed) as server:
        problem, status = parts_of(server)["problems"]
    assert "cut short" in problem and "sparring league" in problem and "status.json" in status


def test_what_the_page_knows_is_not_sent_again_and_no_secret_ever(tmp_path):
    config = 'api_key = "s3cret"\nservers = ["redis://me:s3cret@host/0"]\nmax_tokens = 5\nlimit = inf'
    config += '\npassword = 424242\nkey = "s3cret"\naccessKey = "s3cret"\ntokens = ["s3cret"]\ncookie = "s3cret"'
    with serving(write_run(tmp_path / "run", config=config)) as server:
        parts = get(server, "/api/run")
        again = get(server, "/api/run", known=parts["config"]["digest"])
    assert "s3cret" not in json.dumps(parts) and "424242" not in json.dumps(parts["config"]["value"])
    assert [parts["config"]["value"][key] for key in ("servers", "max_tokens", "limit")] == [
        ["redis://host/0"],
        5,
        "inf",
    ]
    assert [name for name, part in again.items() if "value" not in part] == ["config"]


def test_runs_go_by_the_least_of_their_paths_that_tells_them_apart():
    assert short_names([Path("/a/x/run"), Path("/a/y/run"), Path("/a/best")]) == ["x/run", "y/run", "best"]


def test_a_run_that_failed_between_two_rows_has_no_damage(tmp_path):
    class Failing(sparring.Callback):
        def on_update(self, run):
            raise ValueError("broken")

    with pytest.raises(Exception, match="broken"):
        sparring.train(
            DOORS, run=tmp_path / "run", settings={"single_process": True}, callbacks=[Failing()], quiet=True
        )
    with serving(tmp_path / "run") as server:
        assert parts_of(server)["status"]["steps"] > 0 and parts_of(server)["problems"] == []
