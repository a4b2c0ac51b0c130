"""Every place where stored weights meet a user's edited code."""

import functools
import json

import pytest

import sparring
from sparring.evaluation.following import Follower
from sparring.games.fingerprints import check, process
from sparring.players.loading import load_player
from tests.driving import contents, train_inline, wait_until
from tests.own_code import ROCKET, ROCKET_CODE, WALK, WALK_CODE

FLAG = "--allow-changed-code"
QUICK = {"league.evaluation": 0, "acting.matches": 8, "replays.keep": 0}
HALVED = ("/ self.scale", "/ self.scale / 2")


@pytest.fixture
def code(own_module, monkeypatch, tmp_path):
    """As `own_module`, but each version is run only once, however many commands ask."""
    outputs = functools.cache(lambda _, table: process.outputs_of(json.loads(table)))
    monkeypatch.setattr(
        check, "outputs_of", lambda table, _: outputs((tmp_path / "mine.py").read_text(), json.dumps(table))
    )
    return own_module


def test_an_edited_game_is_refused_everywhere_until_the_user_goes_on(code, cli, tmp_path, caplog):
    pytest.importorskip("onnx")
    code(WALK_CODE)
    game, run, model = WALK["name"], tmp_path / "run", tmp_path / "old.onnx"
    train_inline(game, run, 300, QUICK)
    cli("export", run, "--format=onnx", "--out", model)
    train_inline(game, tmp_path / "host", 300, QUICK | {"league.imports.old": str(run)})
    cli("record", run, "random", "--matches=2", "--out", play := tmp_path / "old-play.safetensors")
    cli("clone", play, "--epochs=1", "--out", clone := tmp_path / "clone.safetensors")
    follower = Follower(str(run), load_player(str(run)).agent)
    code(WALK_CODE, HALVED)

    before, new = contents(run), ["train", game, "--run", tmp_path / "new", "--steps=1"]
    playing = [
        ["match", run, "random", "--matches=2"],
        ["match", model, "random", "--matches=2", "--game", game],
        ["tournament", "random", f"{run}@v0", "--matches=2"],
        ["record", run, "random", "--matches=2", "--out", tmp_path / "play.safetensors"],
        ["export", run, "--format=onnx", "--out", tmp_path / "new.onnx"],
    ]
    others = [["resume", run], [*new, "--init", run], [*new, f"--set=league.imports.old={run}"]]
    others += [[*new, "--init", clone], [*new, f"--set=imitation.files=['{play}']"]]
    for command in [*playing, *others, ["exploitability", run], ["watch", run, "random", "--no-browser"]]:
        assert FLAG in cli(*command, code=2), command
    assert (
        contents(run) == before
        and not (tmp_path / "new" / "config.toml").exists()
        and not (tmp_path / "new.onnx").exists()
    )
    for command in playing:
        cli(*command, FLAG)

    for resumed in (run, tmp_path / "host"):
        cli("resume", resumed, "--steps=1", FLAG)
        sparring.resume(resumed, steps=1, quiet=True)
    sparring.match(run, "random", matches=2)
    assert FLAG in cli("match", f"{run}@v0", "random", code=2)
    follower.refresh()
    assert "resumed with changed code" in caplog.text
    code(WALK_CODE)
    assert FLAG in cli("resume", run, code=2)


def test_a_run_without_a_fingerprint_gains_one_and_a_strangers_file_runs_no_code(code, cli, tmp_path, monkeypatch):
    pytest.importorskip("onnx")
    code(WALK_CODE)
    with monkeypatch.context() as patch:
        patch.setattr(check, "outputs_of", lambda *_: {})
        run = train_inline(WALK["name"], tmp_path / "run", 1, QUICK).run
    sparring.resume(run, steps=1, quiet=True)
    agent = load_player(run).agent
    assert agent.fingerprint
    (loose := tmp_path / "loose.safetensors").write_bytes(agent.to_bytes())
    monkeypatch.setattr(check, "outputs_of", None)
    cli("export", loose, "--format=onnx", "--out", tmp_path / "loose.onnx")


def test_a_rocket_league_player_is_checked_against_its_own_view(code, cli, tmp_path):
    pytest.importorskip("RocketSim")
    pytest.importorskip("onnx")
    code(ROCKET_CODE)
    view = {f"game.{key}": ROCKET[key] for key in ("observation", "actions")}
    run = train_inline("rocket", tmp_path / "run", 1, QUICK | view).run
    code(ROCKET_CODE, ("/ 2300", "/ 4096"))
    for command in (
        ["export", run, "--format=rlbot", "--out", tmp_path / "bot"],
        ["train", "rocket", "--run", tmp_path / "new", "--steps=1", f"--set=league.imports.old={run}"],
        ["resume", run, "--steps=1"],
    ):
        assert "game.observation (mine:see) now gives other numbers" in cli(*command, code=2)
    assert not (tmp_path / "bot").exists()


def test_a_worker_with_edited_code_is_refused(code, cli, launch, server, tmp_path):
    code(WALK_CODE)
    launch("train", WALK["name"], "--run", tmp_path / "run", "--redis", server.url(), "--set=actors=0", cwd=tmp_path)
    wait_until(lambda: list((tmp_path / "run").glob("checkpoints/*")))
    code(WALK_CODE, HALVED)
    assert FLAG in cli("worker", server.url(), "--allow=mine", "--cache", tmp_path / "cache", code=2)
