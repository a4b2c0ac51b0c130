"""Which checkpoints are kept, and resuming from earlier ones."""

import json
import math
import shutil
import tomllib
from contextlib import closing

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring import SparringError
from sparring.core.report import Result
from sparring.league.store import LeagueStore
from sparring.players.loading import load_player
from sparring.storage.checkpoints import checkpoints_to_prune, is_whole, steps_in
from tests.driving import DOORS, ROOT, contents, metrics_of, query, same_weights, train_inline

OFTEN = {"checkpoint_every_s": 1e-9, "league.evaluation": 0, "metrics_every_s": 1e-9}


def settings_of(run):
    return tomllib.loads((run / "config.toml").read_text())


def kept_after(count, keep=3, stage_ends=()):
    kept = set()
    for number in range(1, count + 1):
        kept.add(number)
        kept -= set(checkpoints_to_prune(kept, keep, stage_ends))
    return sorted(kept)


def test_checkpoints_are_thinned_as_worked_out_by_hand():
    # At 4, number 1 goes: the gap from 0 to 2 is 2 long and 2 old. So 2 goes at 6, and 4 at 7.
    assert [kept_after(count) for count in (3, 4, 6, 8)] == [[1, 2, 3], [2, 3, 4], [3, 4, 5, 6], [3, 5, 6, 7, 8]]


def test_a_month_of_checkpoints_leaves_a_few_of_every_age():
    month = 30 * 24 * 120
    ages = [month - number for number in kept_after(month)]
    assert len(ages) <= 3 + 2 * math.log2(month)
    for wanted in (10, 120, 24 * 120, 7 * 24 * 120):
        assert any(wanted <= age <= 2 * wanted for age in ages)


@given(st.integers(2, 200), st.integers(2, 6), st.sets(st.integers(1, 200)))
def test_the_newest_and_the_ends_of_stages_always_stay(count, keep, ends):
    wanted = {number for number in range(1, count + 1) if number in ends or number > count - keep}
    assert wanted <= set(kept_after(count, keep, ends))


def test_missing_and_cut_off_files_are_told_from_one_that_cannot_be_opened(tmp_path, monkeypatch):
    def fail_to_open(*_, **__):
        raise FileNotFoundError  # what `safe_open` raises whatever the cause

    path = tmp_path / "00000001.safetensors"
    data = safetensors.numpy.save({"weights": np.zeros(4)}, {"sparring": '{"notes": {"steps": 700}}'})
    assert (is_whole(path), steps_in(path)) == (False, None)
    for size in (0, 20, len(data) - 1):
        path.write_bytes(data[:size])
        assert (is_whole(path), steps_in(path)) == (False, None)
    path.write_bytes(data)
    assert (is_whole(path), steps_in(path)) == (True, 700)
    monkeypatch.setattr("sparring.storage.checkpoints.safe_open", fail_to_open)
    with pytest.raises(OSError):
        is_whole(path)


def test_a_bad_stage_evicts_nothing_and_resume_goes_back_to_before_it(tmp_path, cli):
    run = tmp_path / "run"
    first = train_inline(DOORS, run, 4000, OFTEN)
    good, rows = load_player(str(run)).agent, metrics_of(run)
    second = sparring.resume(run, steps=8000, settings={"ppo.entropy": 100}, quiet=True)
    spoiled, spoiled_rows = load_player(str(run)).agent, metrics_of(run)
    assert same_weights(load_player(f"{run}@stage1").agent, good)
    assert same_weights(load_player(f"{run}@stage2").agent, spoiled)
    assert sparring.match(f"{run}@stage1", run, matches=500).low > 0.7
    assert cli("status", run, "--json")["stages"] == [
        {"name": "stage1", "first_step": 0, "last_step": first.steps, "changes": {}},
        {"name": "stage2", "first_step": first.steps, "last_step": second.steps, "changes": {"ppo.entropy": 100}},
    ]
    assert "ppo.entropy=100" in cli("status", run)

    third = cli("resume", f"{run}@stage1", "--steps=1", "--json")
    assert third["updates"] == first.updates + 1
    assert settings_of(run)["ppo"]["entropy"] == [0.15, 0.01]
    assert third["stages"][2]["changes"] == {"ppo.entropy": [0.15, 0.01]}
    assert sparring.match(run, "random", matches=500).low > 0.75
    assert metrics_of(run)[: len(rows)] == rows
    assert metrics_of(run)[-1]["steps"] == third["steps"]

    sparring.resume(run, steps=8000, quiet=True)
    assert same_weights(load_player(f"{run}@stage2").agent, spoiled)
    assert sparring.resume(f"{run}@stage2", steps=1, quiet=True).updates == second.updates + 1
    assert metrics_of(run)[: len(spoiled_rows)] == spoiled_rows
    assert settings_of(run)["ppo"]["entropy"] == 100


@pytest.mark.parametrize("form", ["{run}@checkpoint{number}", "{run}/checkpoints/{number:08d}.safetensors"])
def test_resume_goes_back_to_a_checkpoint_within_a_stage(tmp_path, cli, form):
    before = train_inline(DOORS, tmp_path, 6000, OFTEN)
    name, steps = next(iter(before.checkpoints.items()))
    assert len(before.checkpoints) > 3
    assert 0 < steps < before.steps / 2
    after = cli("resume", form.format(run=tmp_path, number=int(name[10:])), "--steps=1", "--json")
    assert steps < after["steps"] < steps + 300
    assert before.steps in after["checkpoints"].values()


def test_an_unknown_checkpoint_is_refused_with_a_list_of_those_that_exist(own_run, cli):
    before = contents(own_run)
    assert "its last stage is 1" in cli("resume", f"{own_run}@stage2", code=2)
    assert "has no checkpoint 99; it has 1, 2, 3" in cli("match", f"{own_run}@checkpoint99", "random", code=2)
    assert "@stageN" in cli("resume", f"{own_run}@best", code=2)
    assert contents(own_run) == before


def test_an_import_named_like_a_stage_is_still_that_player(tmp_path, doors_run):
    train_inline(DOORS, tmp_path, 1, {"league.imports.stage1": doors_run})
    assert same_weights(load_player(f"{tmp_path}@stage1").agent, load_player(doors_run).agent)


def test_a_released_run_keeps_the_end_of_what_it_had_trained(tmp_path):
    run = shutil.copytree(ROOT / "tests" / "released" / "format-1", tmp_path / "run")
    released = load_player(str(run)).agent
    after = sparring.resume(run, steps=4000, settings=OFTEN, quiet=True)
    assert same_weights(load_player(f"{run}@stage1").agent, released)
    assert after.stages[1].changes.keys() <= OFTEN.keys()


def test_going_back_over_a_change_that_is_hidden_asks_for_the_value(tmp_path, cli):
    train_inline(DOORS, tmp_path, 1, {"game.args.fault": "s3cr3t-one"})
    after = sparring.resume(tmp_path, steps=1, settings={"game.args.fault": "s3cr3t-two"}, quiet=True)
    assert after.stages[1].changes == {"game.args.fault": "(hidden)"}
    assert "s3cr3t" not in (tmp_path / "stages.json").read_text()
    assert "--set game.args.fault=VALUE" in cli("resume", f"{tmp_path}@stage1", "--steps=1", code=2)
    cli("resume", f"{tmp_path}@stage1", "--steps=1", "--set=game.args.fault=s3cr3t-one")
    assert settings_of(tmp_path)["game"]["args"]["fault"] == "s3cr3t-one"


@pytest.mark.parametrize(
    "settings",
    [{"game.args.fault": "crash"}, {"ppo.learning_rate": 1e30}, {"algorithm": "dqn", "game.args.fault": "blind"}],
)
def test_settings_that_fail_are_not_stored(own_run, settings):
    def stored():
        return contents(own_run / "checkpoints"), settings_of(own_run), sparring.status(own_run)

    before = stored()
    with pytest.raises((SparringError, RuntimeError)):
        sparring.resume(own_run, steps=5000, settings=settings | {"metrics_every_s": 1e-9}, quiet=True)
    assert stored() == before
    assert sparring.resume(own_run, steps=1, quiet=True).updates == before[2].updates + 1


def test_an_import_that_came_with_settings_that_failed_does_not_stand_in_for_a_later_one(own_run, doors_run):
    with pytest.raises(SparringError):
        sparring.resume(own_run, settings={"league.imports.rival": f"{doors_run}@0", "ppo.learning_rate": 1e30})
    with closing(LeagueStore.open(own_run / "league.sqlite")) as store:
        store.add_results([Result("of the first", "default", "rival", "random", 0, 1)])
    sparring.resume(own_run, steps=1, settings={"league.imports.rival": doors_run}, quiet=True)
    assert same_weights(load_player(f"{own_run}@rival").agent, load_player(doors_run).agent)
    assert not query(own_run, "SELECT * FROM results WHERE match_id = 'of the first'")


def test_an_edit_of_the_config_by_hand_begins_a_stage(own_run):
    config = own_run / "config.toml"
    config.write_text(config.read_text().replace("epochs = 2", "epochs = 1"))
    assert sparring.resume(own_run, steps=1, quiet=True).stages[1].changes == {"ppo.epochs": 1}


@pytest.mark.parametrize("part", ["weights", "notes"])
def test_a_checkpoint_with_one_changed_byte_is_skipped(own_run, caplog, part):
    *_, before, newest = sorted((own_run / "checkpoints").iterdir())
    data = bytearray(newest.read_bytes())
    data[-100 if part == "weights" else data.index(rb"updates\":") + 10] ^= 1
    newest.write_bytes(data)
    json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    assert same_weights(load_player(str(own_run)).agent, load_player(str(before)).agent)
    assert "checksum" in caplog.text
    with pytest.raises(SparringError, match="checksum"):
        load_player(str(newest))
