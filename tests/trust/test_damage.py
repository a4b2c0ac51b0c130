"""Files that are cut off, or are for another game."""

import errno
import os
import shutil
from contextlib import closing, suppress
from pathlib import Path

import pytest

import sparring
from sparring import SparringError
from sparring.core.report import Result
from sparring.league.repair import repair_league
from sparring.league.store import Kind, LeagueStore
from sparring.players.loading import load_player
from sparring.storage.checkpoints import save_checkpoint
from sparring.storage.folder import RunFolder
from tests.driving import DOORS, contents, query, same_weights, train_inline

OTHER_GAME = "tests.toys:Recall"
PLAYERS = "SELECT name, kind, steps FROM players ORDER BY name"


def cut(path, share=0.5):
    os.truncate(path, int(path.stat().st_size * share))


def test_cut_off_checkpoints_are_pruned_before_whole_ones(own_run, caplog):
    oldest, *newer = sorted((own_run / "checkpoints").iterdir())
    for path in newer:
        cut(path, 0.99)
    assert same_weights(load_player(str(own_run)).agent, load_player(str(oldest)).agent)
    (warning,) = [record.message for record in caplog.records if record.name == "sparring.storage.newest"]
    assert f"{newer[-1].name} is cut off" in warning
    assert f"using {oldest.name}" in warning
    save_checkpoint(RunFolder(own_run), oldest.read_bytes(), keep=2)
    assert list(contents(own_run / "checkpoints").values()) == [oldest.read_bytes()] * 2


def test_a_checkpoint_that_cannot_be_opened_just_now_is_not_taken_for_damaged(own_run, monkeypatch):
    newest, open_file = max((own_run / "checkpoints").iterdir()), Path.open
    data = newest.read_bytes()

    def open_unless_newest(path, *arguments):
        if path == newest:
            raise OSError(errno.EMFILE, "Too many open files")
        return open_file(path, *arguments)

    monkeypatch.setattr(Path, "open", open_unless_newest)
    save_checkpoint(RunFolder(own_run), data, keep=2)
    assert newest.exists()


def test_with_no_whole_checkpoint_resume_changes_nothing_and_says_what_is_left(own_run, tmp_path, cli):
    for path in (own_run / "checkpoints").iterdir():
        cut(path)
    before = contents(own_run)
    error = cli("resume", own_run, "--steps=1", code=2)
    assert error.count("\n") == 1
    assert f"{own_run}@best" in error
    assert contents(own_run) == before
    assert train_inline(DOORS, tmp_path / "new", 1, init=f"{own_run}@best").updates == 1


def test_training_goes_on_without_a_cut_off_snapshot_until_its_file_is_put_back(own_run, cli, caplog):
    def matches_of_v1():
        settings = {"league.past": 5, "league.past_choice": "uniform", "league.target_width": 1, "league.capacity": 99}
        sparring.resume(own_run, steps=500, settings=settings | {"league.evaluation": 0.5}, quiet=True)
        return query(own_run, "SELECT count(*) FROM results WHERE 'v1' IN (first, second)")[0][0]

    path, before = own_run / "league" / "v1.safetensors", matches_of_v1()
    whole = path.read_bytes()
    cut(path)
    (own_run / "league" / "v2.safetensors").unlink()
    assert "v1 is cut off" in cli("match", f"{own_run}@1", "random", code=2)
    assert "has lost its file" in cli("match", f"{own_run}@2", "random", code=2)
    assert matches_of_v1() == before
    assert "goes on without v1, v2" in caplog.text
    caplog.clear()
    path.write_bytes(whole)
    sparring.resume(own_run, steps=1, settings={"league.evaluation": 0}, quiet=True)
    assert "goes on without v2," in caplog.text


def test_a_cut_off_import_is_imported_again(tmp_path, doors_run, caplog):
    run = train_inline(DOORS, tmp_path, 1, {"league.imports.rival": doors_run, "league.imported": 1})
    cut(tmp_path / "league" / "rival.safetensors")
    sparring.resume(run, steps=1, quiet=True)
    assert "imported again" in caplog.text
    assert same_weights(load_player(f"{run.run}@rival").agent, load_player(doors_run).agent)


@pytest.mark.parametrize(("share", "keeps_ratings"), [(0.999, True), (0.6, True), (0.01, False), (0, False)])
def test_resume_rebuilds_a_cut_off_database_and_overwrites_no_snapshot(own_run, cli, caplog, share, keeps_ratings):
    table, players, files = cli("league", own_run, "--json"), query(own_run, PLAYERS), contents(own_run / "league")
    cut(own_run / "league.sqlite", share)
    remains = (own_run / "league.sqlite").read_bytes()
    for command in (["league", own_run], ["match", f"{own_run}@best", "random"]):
        assert "`sparring resume` rebuilds it" in cli(*command, code=2)
    sparring.resume(own_run, steps=1, settings={"league.evaluation": 0}, quiet=True)
    assert "is rebuilt" in caplog.text
    assert files.items() < contents(own_run / "league").items()
    assert set(players) < set(query(own_run, PLAYERS))
    assert (cli("league", own_run, "--json")["players"] == table["players"]) == keeps_ratings
    assert not remains or (own_run / "league.damaged").read_bytes() == remains


@pytest.mark.parametrize(("share", "lost"), [(0, 1), (0.6, -1)])
def test_a_new_snapshot_takes_no_name_of_one_that_was_lost_with_the_database(own_run, share, lost):
    files = contents(own_run / "league")
    cut(own_run / "league.sqlite", share)
    (own_run / "league" / f"v{lost % len(files)}.safetensors").unlink()
    sparring.resume(own_run, steps=1, settings={"league.evaluation": 0}, quiet=True)
    assert {path.stem for path in contents(own_run / "league").keys() - files} == {f"v{len(files)}"}


def test_wherever_a_database_is_cut_no_false_result_is_read_from_it(tmp_path):
    folder, whole = RunFolder(tmp_path), tmp_path / "whole.sqlite"
    with closing(LeagueStore.open(whole)) as store:
        store.create_tables()
        store.add_player("v0", Kind.SNAPSHOT, 0)
        store.add_results(
            Result(match_id=str(n), mode="m", first=f"v{n % 500}", second="random", side=0, score=1)
            for n in range(1500)
        )
    counts = set()
    for size in range(1, whole.stat().st_size, 5003):
        os.truncate(shutil.copy(whole, folder.database), size)
        with suppress(SparringError), closing(LeagueStore.open(folder.database)) as store:
            assert not store.records("m")
        repair_league(folder)
        with closing(LeagueStore.open(folder.database)) as store:
            records = store.records("m")
        assert {(r.first, r.wins, r.draws, r.losses) for r in records} <= {("random", 0, 0, 3)}
        counts.add(len(records))
    assert min(counts) == 0
    assert max(counts) == 500


def test_a_policy_for_another_game_is_refused_by_every_command_before_it_writes(doors_run, tmp_path, cli):
    other, out = train_inline(OTHER_GAME, tmp_path / "other", 1).run, tmp_path / "out"
    training = ["train", OTHER_GAME, "--run", out, "--steps=1"]
    for command in (
        ["match", other, doors_run],
        ["tournament", other, "random", doors_run],
        ["exploitability", doors_run, "--game", OTHER_GAME],
        ["record", doors_run, other, "--game", OTHER_GAME, "--out", out],
        ["export", doors_run, "--format=rlbot", "--out", out],
        [*training, "--init", doors_run],
        [*training, f"--set=league.imports.rival={doors_run}"],
    ):
        error = cli(*command, code=2)
        assert DOORS in error, command
        assert error.count("\n") == 1
        assert not out.exists()
