"""A stranger's file or run chooses no code, and no side effect."""

import dataclasses
import shutil
import signal
import sys

import fsspec
import numpy as np
import pytest

import sparring
from sparring import SparringError
from sparring.export.onnx import onnx_bytes
from sparring.players.external import ExternalPolicy
from sparring.players.loading import load_player
from sparring.storage.folder import player_file
from sparring.transport.remote.protocol import RunDescription
from sparring.workers.assignment import Assignment, build_actor
from sparring.workers.worker import accept
from tests.driving import DOORS, SMALL_FLAGS, configure, new_agent, plan_of, steps_of, train_inline, wait_until
from tests.players.bots import SHORT, linear_model, nexto_file, written

OWN = "tests.players.bots:own_observation"
SERVERS = ["127.0.0.1:1"]  # never connected to


@pytest.fixture
def stranger(tmp_path, monkeypatch):
    """Gives whether the module `stranger` has been imported."""
    written(tmp_path / "stranger.py", "from tests.players.bots import Opener as Bot, own_observation as see")
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: "stranger" in sys.modules
    sys.modules.pop("stranger", None)


def seeing_by_a_strangers_code(**more):
    agent = new_agent(*configure("rocket", {"game.observation": OWN}))
    agent.game |= {"observation": "stranger:see", **more}
    return agent


def described(config, spec, **game):
    table = config.model_dump(mode="json") | {"game": config.game | game}
    return RunDescription(session="s", config=table, spec=dataclasses.asdict(spec))


@pytest.mark.parametrize("name", ["loose.safetensors", "loose.onnx", "class.safetensors"])
def test_a_loose_file_imports_nothing_until_a_player_file_allows_it(tmp_path, cli, stranger, name):
    contents = {
        "loose.safetensors": lambda: seeing_by_a_strangers_code().to_bytes(),
        "loose.onnx": lambda: onnx_bytes(seeing_by_a_strangers_code()),
        "class.safetensors": lambda: ExternalPolicy({"name": "rocket"}, code="stranger:Bot").to_bytes(),
    }
    (file := tmp_path / name).write_bytes(contents[name]())
    (own := tmp_path / "own.safetensors").write_bytes(new_agent(*configure("rocket")).to_bytes())
    for command in (
        ("match", file, "random"),
        ("match", file, "random", "--game=rocket"),
        ("match", own, file),
        ("exploitability", file),
        ("train", "rocket", "--run", tmp_path / "run", f"--set=league.imports.opponent={file}"),
    ):
        assert 'allow = ["stranger:' in cli(*command, code=2)
    assert not stranger()
    allowing = written(tmp_path / "allowing.toml", f'player = "{name}"\nallow = ["stranger:see", "stranger:Bot"]')
    assert sparring.match(own, allowing, matches=1, settings=SHORT).draws == 1 and stranger()


def test_a_flaw_that_the_users_keys_mend_hides_no_code(tmp_path, cli, stranger):
    (file := tmp_path / "loose.safetensors").write_bytes(seeing_by_a_strangers_code(match_s="flawed").to_bytes())
    assert "imports 'stranger:see'" in cli("match", file, "random", "--set=game.match_s=1", code=2)
    (own := tmp_path / "own.safetensors").write_bytes(new_agent(*configure("rocket")).to_bytes())
    assert "match_s is 'flawed'" in cli("match", own, file, code=2)
    assert not stranger()


def test_code_that_the_user_names_needs_no_more_allowing(tmp_path, stranger):
    (file := tmp_path / "loose.safetensors").write_bytes(seeing_by_a_strangers_code().to_bytes())
    assert sparring.match(file, "random", matches=1, settings=SHORT | {"game.observation": "stranger:see"}).draws == 1


def test_an_import_does_not_make_a_strangers_game_trusted(tmp_path, stranger):
    agent = new_agent(*configure(DOORS))
    agent.game["name"] = "stranger:Game"
    (file := tmp_path / "loose.safetensors").write_bytes(agent.to_bytes())
    with pytest.raises(SparringError, match=r'has game.name = "stranger:Game"'):
        train_inline(DOORS, tmp_path / "run", 1, {"league.imports.opponent": str(file)})
    file = written(tmp_path / "moved.toml", f'player = "loose.safetensors"\ngame.name = "{DOORS}"')
    run = train_inline(DOORS, tmp_path / "run", 1, {"league.imports.opponent": str(file)})
    assert sparring.match(f"{run.run}@opponent", "random", matches=2) and not stranger()


def test_torchscript_is_run_only_from_a_local_file_that_is_named_as_such(tmp_path, cli):
    nexto_file(file := tmp_path / "nexto-model.pt")
    fsspec.filesystem("memory").pipe_file(url := f"memory://{tmp_path.name}/nexto-model.pt", file.read_bytes())
    assert "must be a local file" in cli("match", url, "random", code=2)
    assert "not a sparring policy" in cli("match", shutil.copy(file, tmp_path / "a.safetensors"), "random", code=2)
    assert "not an ONNX model" in cli("match", shutil.copy(file, tmp_path / "a.onnx"), "random", code=2)


def test_local_keys_stay_with_their_own_run(tmp_path):
    agent = new_agent(*configure("starcraft", {"game.servers": SERVERS}))
    (tmp_path / "run" / "league").mkdir(parents=True)
    written(tmp_path / "run" / "config.toml", "")
    for file in (tmp_path / "run" / "league" / "v1.safetensors", tmp_path / "loose.safetensors"):
        file.write_bytes(agent.to_bytes())
    assert load_player(str(tmp_path / "run" / "league" / "v1.safetensors")).game()["servers"] == SERVERS
    assert "servers" not in load_player(str(tmp_path / "loose.safetensors")).game()
    assert SERVERS[0].encode() not in onnx_bytes(agent)


def test_a_worker_takes_local_keys_from_its_owner_alone(cli):
    run = described(*configure("starcraft", {"game.servers": SERVERS}))
    assert "servers" not in accept(run, ())[0].game
    assert accept(run, (), {"game.servers": ["127.0.0.1:2"]})[0].game["servers"] == ["127.0.0.1:2"]
    with pytest.raises(SparringError, match=r"game.name is not one of a worker's own keys for starcraft"):
        accept(run, (), {"game.name": "rocket"})
    with pytest.raises(SparringError, match=r"game.server is not one of a worker's own keys.*game.servers"):
        accept(run, (), {"game.server": ["127.0.0.1:2"]})
    assert "the run's to set" in cli("worker", "redis://127.0.0.1:1", "--set=ppo.epochs=1", code=2)


def test_a_worker_imports_a_runs_own_observation_only_if_allowed(stranger):
    config, spec = configure("rocket", {"game.observation": OWN})
    run = described(config, spec, observation="stranger:see")
    with pytest.raises(SparringError, match="add --allow stranger:see"):
        accept(run, ("strange", "stranger:other"))
    assert not stranger()
    with pytest.raises(SparringError, match="not allowed"):  # the module has it, but only by importing it
        accept(run, ("stranger",))
    assert accept(run, ("stranger:see",))[1] == accept(described(config, spec), ("tests.players",))[1] == spec


@pytest.mark.parametrize("nameless", [False, True])
def test_a_workers_actor_refuses_code_in_a_cached_file(tmp_path, stranger, nameless):
    config, spec = configure("rocket")
    opponent = ExternalPolicy({"observation": "stranger:see"}, code="tests.players.bots:Opener") if nameless else None
    player_file(tmp_path, "opponent").write_bytes((opponent or seeing_by_a_strangers_code()).to_bytes())
    assignment = Assignment(
        session="s", config=config, spec=spec, players=tmp_path, actors=1, seed=(0,), allowed=("tests",)
    )
    game, actor = build_actor(assignment)
    actor.set_plan(plan_of(spec, {"opponent": 1}))
    with pytest.raises(SparringError, match="add --allow stranger:see"):
        actor.step()
    game.close()
    assert not stranger()


def test_a_worker_plays_a_model_and_a_class_but_the_class_only_if_allowed(server, tmp_path, launch, cli):
    run, bot = tmp_path / "run", "tests.players.bots:Opener"
    model = linear_model(tmp_path / "m.onnx", np.eye(4), then="ArgMax")
    imports = [f"league.imports.bot={bot}", f"league.imports.model={model}", "league.imported=1"]
    nobody_else = [f"league.{share}=0" for share in ("latest", "past", "random", "evaluation")]
    flags = [f"--set={setting}" for setting in (*imports, *nobody_else, "actors=0", "metrics_every_s=0.2")]
    launch("train", DOORS, "--run", run, "--redis", server.url(), *SMALL_FLAGS, *flags)
    worker = ("worker", server.url(), "--actors=1", "--cache", tmp_path, "--allow", DOORS)
    assert f"add --allow {bot}" in cli(*worker, code=2)
    model.unlink()
    process, before = launch(*worker, "--allow", bot), steps_of(run)
    wait_until(lambda: steps_of(run) > before + 5000, 200)
    process.send_signal(signal.SIGINT)
    assert "replacing actor" not in process.communicate()[1] and process.returncode == 0
    cached = [path.read_bytes() for path in (tmp_path / "players").iterdir()]
    assert all(player_file(run / "league", name).read_bytes() in cached for name in ("bot", "model"))


def test_a_download_is_not_trusted_for_lying_near_some_config(tmp_path, cli, stranger):
    (tmp_path / "downloads").mkdir()
    (tmp_path / "config.toml").touch()
    (file := tmp_path / "downloads" / "x.safetensors").write_bytes(seeing_by_a_strangers_code().to_bytes())
    assert 'allow = ["stranger:' in cli("match", file, "random", code=2)
    assert not stranger()


def test_a_file_that_names_no_game_keeps_no_local_key(tmp_path, cli):
    table = {"observation": "rlgym", "record": {"folder": str(tmp_path / "chosen")}}
    (model := tmp_path / "model.safetensors").write_bytes(
        ExternalPolicy(table, code="examples.own_bot:Striker").to_bytes()
    )
    player = dataclasses.replace(load_player(str(model)), allowed=("examples",))
    assert player.vetted({"name": "rocket"}).game == {"observation": "rlgym"}
    agent = new_agent(*configure("rocket"))
    agent.game = table
    (policy := tmp_path / "policy.safetensors").write_bytes(agent.to_bytes())
    assert "names no game" in cli("match", policy, "random", "--game=rocket", code=2)
