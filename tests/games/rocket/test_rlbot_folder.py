"""The folder that `sparring export --format rlbot` writes, and the bot in it as a program of its own."""

import os
import shutil
import socket
import subprocess
import sys

import onnx
import pytest

pytest.importorskip("RocketSim")
from rlbot import flat
from rlbot.config import load_player_config

from sparring.core.errors import SparringError
from sparring.export.exporting import request_for
from sparring.games.rocket.rlbot.arena_packets import field_of
from sparring.games.rocket.rlbot.contents import runtime_files
from sparring.games.rocket.rlbot.folder import export_bot
from tests.driving import DOORS, configure, contents, fixed_agent, new_agent, train_inline
from tests.games.rocket.driving import STRAIGHT_BOOST, rocket, start
from tests.games.rocket.packets import packet_of

WITHOUT_TRAINER = (
    "import runpy, sys; sys.modules.update(torch=None, sparring=None, RocketSim=None, pydantic=None);"
    "runpy.run_path('bot.py', run_name='__main__')"
)


def export_rlbot(agent, out, **options):
    export_bot(request_for(agent, out, **options))


def send(connection, message):
    data = flat.CorePacket(message).pack()
    connection.sendall(len(data).to_bytes(2, "big") + data)


def receive(stream):
    return flat.InterfacePacket.unpack(stream.read(int.from_bytes(stream.read(2), "big"))).message


def test_the_command_writes_a_bot_that_plays_over_rlbots_socket_with_no_trainer(tmp_path, cli):
    policy, folder = tmp_path / "policy.safetensors", tmp_path / "bots" / "Zoë's bot"
    policy.write_bytes(fixed_agent(*configure("rocket"), STRAIGHT_BOOST).to_bytes())
    cli("export", policy, "--format", "rlbot", "--out", folder)
    player = load_player_config(folder / "bot.toml", 1)
    assert (player.variety.name, player.variety.loadout.car_id) == ("Zoë's bot", 23)
    assert "rlbot==" in (folder / "requirements.txt").read_text()

    game = rocket()
    start(game, [0])
    arena = game._arenas[0]._arenas[0]
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        address = {"RLBOT_SERVER_IP": "127.0.0.1", "RLBOT_SERVER_PORT": str(server.getsockname()[1])}
        bot = subprocess.Popen([sys.executable, "-c", WITHOUT_TRAINER], cwd=folder, env=os.environ | address)
        try:
            connection, _ = server.accept()
            connection.settimeout(120)
            with connection, connection.makefile("rb") as stream:
                assert receive(stream).agent_id == player.variety.agent_id == "sparring/zo-s-bot"
                send(connection, flat.MatchConfiguration(player_configurations=[player]))
                send(connection, field_of(arena))
                send(connection, flat.ControllableTeamInfo(1, [flat.ControllableInfo(1, 0)]))
                assert isinstance(receive(stream), flat.InitComplete)
                inputs = []
                for frame in range(3):
                    send(connection, packet_of(arena, frame))
                    inputs.append(receive(stream))
                send(connection, flat.DisconnectSignal())
                assert bot.wait(120) == 0
        finally:
            bot.kill()
            bot.wait()
    assert [(sent.player_index, sent.controller_state.boost) for sent in inputs] == [(1, False), (1, True), (1, True)]


def test_a_bot_has_the_name_author_and_play_of_the_users_choice(tmp_path, cli):
    run, folder = (
        train_inline("rocket", tmp_path / "run", 1, {"acting.matches": 2, "league.evaluation": 0}).run,
        tmp_path / "bot",
    )
    export = "export", run, "--format=rlbot", "--out", folder, '--name=The "Wall" {0}', "--author=Zoë K"
    cli(*export)
    bot = load_player_config(folder / "bot.toml", 0).variety
    assert (bot.name, bot.agent_id) == ('The "Wall" {0}', "zo-k/the-wall-0")
    assert 'developer = "Zoë K"' in (folder / "bot.toml").read_text("utf-8")
    assert "by Zoë K" in (folder / "README.md").read_text("utf-8")
    assert "greedy = False" in (folder / "bot.py").read_text()
    cli(*export)
    assert "keeps" in cli(*export, "--greedy", code=2)
    (folder / "bot.py").unlink()
    cli(*export, "--greedy")
    assert "greedy = True" in (folder / "bot.py").read_text()
    assert "not with onnx" in cli("export", run, "--format=onnx", "--out", tmp_path / "x.onnx", "--greedy", code=2)


def test_the_run_command_uses_a_virtual_environment_in_the_folder_if_there_is_one(tmp_path):
    folder = tmp_path / "my bot"
    export_rlbot(new_agent(*configure("rocket")), folder)
    (folder / "bot.py").write_text("import sys; print(sys.prefix)")
    command = load_player_config(folder / "bot.toml", 0).variety.run_command
    assert '"' not in command  # RLBot puts it in double quotes

    def prefix():
        return subprocess.check_output(command, shell=True, cwd=folder, text=True).strip()

    assert prefix() != str(folder / "venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    assert prefix() == str(folder / "venv")


def test_exporting_the_same_run_again_replaces_the_model_and_keeps_the_owners_edits(tmp_path):
    config, spec = configure("rocket")
    export_rlbot(new_agent(config, spec, seed=0), tmp_path, run_id="a")
    (tmp_path / "bot.toml").write_text("edited")
    before = {path: (path.stat().st_ino, path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()}
    export_rlbot(new_agent(config, spec, seed=1), tmp_path, run_id="a")
    after = {path: (path.stat().st_ino, path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()}
    assert [path.name for path in after if after[path] != before.get(path)] == ["policy.onnx"]


def test_another_runs_bot_and_edited_code_are_replaced_only_with_force(tmp_path, cli):
    run, bot = tmp_path / "run", tmp_path / "bot"
    export = ["--format=rlbot", "--out", bot]
    settings = {"acting.matches": 2, "league.evaluation": 0}
    train_inline("rocket", run, 1, settings)
    cli("export", f"{run}@0", *export)
    first = contents(bot)
    cli("export", run, *export)
    assert contents(bot) != first

    (bot / "requirements.txt").write_text("mine")
    before = contents(bot)
    assert "requirements.txt has been edited" in cli("export", run, *export, code=2)
    shutil.rmtree(run)
    train_inline("rocket", run, 1, settings)
    assert "not known to be of this run" in cli("export", run, *export, code=2)
    assert contents(bot) == before
    cli("export", run, *export, "--force")
    assert "rlbot==" in (bot / "requirements.txt").read_text()


def test_the_bots_files_keep_their_names_so_that_an_earlier_export_is_wholly_replaced():
    runtime = ["__init__", "brain", "packets", "player", "seating", "state", "trial"]
    observations = ["__init__", "cropping", "nexto", "relative", "rlgym_v1", "rlgym_v2", "scales", "unordered"]
    names = [*runtime, *(f"observations/{name}" for name in observations)]
    assert runtime_files().keys() >= {f"sparring_bot/{name}.py" for name in names}


def test_a_bot_whose_model_records_no_run_needs_force_once_and_keeps_the_owners_edits(tmp_path):
    agent = new_agent(*configure("rocket"))
    export_rlbot(agent, tmp_path, run_id="a")
    model = onnx.load(tmp_path / "policy.onnx")
    assert model.metadata_props.pop().key == "sparring_export"
    onnx.save(model, tmp_path / "policy.onnx")
    (tmp_path / "bot.py").write_text("edited")
    with pytest.raises(SparringError, match="add --force"):
        export_rlbot(agent, tmp_path, run_id="a")
    export_rlbot(agent, tmp_path, run_id="a", force=True)
    export_rlbot(agent, tmp_path, run_id="a")
    assert (tmp_path / "bot.py").read_text() == "edited"


def test_other_games_and_other_peoples_folders_are_refused(tmp_path):
    with pytest.raises(SparringError, match="use --format onnx"):
        export_rlbot(new_agent(*configure(DOORS)), tmp_path)
    (tmp_path / "bot.py").write_text("mine")
    for out in (tmp_path, tmp_path / "bot.py"):
        with pytest.raises(SparringError, match="is not an exported bot"):
            export_rlbot(new_agent(*configure("rocket")), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    export_rlbot(new_agent(*configure("rocket")), tmp_path, force=True)
    assert "SparringBot" in (tmp_path / "bot.py").read_text()


@pytest.fixture
def own_package(tmp_path, monkeypatch):
    def write(**modules):
        (tmp_path / "my_bot").mkdir()
        for name, source in {"__init__": "", **modules}.items():
            (tmp_path / "my_bot" / f"{name}.py").write_text(source)
        return new_agent(*configure("rocket", {"game.observation": "my_bot.eyes:see"}))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield write
    for name in [name for name in sys.modules if name.startswith("my_bot")]:
        del sys.modules[name]


def test_an_own_observation_is_copied_with_what_it_imports(tmp_path, own_package):
    eyes = "import tomli_w\nfrom .units import LENGTH\ndef see(scene, padding): return scene.position / LENGTH"
    export_rlbot(own_package(eyes=eyes, units="LENGTH = 2300", notes="private"), tmp_path / "out")
    copied = {path.name for path in (tmp_path / "out" / "own" / "my_bot").iterdir()}
    assert copied == {"__init__.py", "eyes.py", "units.py"}
    assert "tomli_w==" in (tmp_path / "out" / "requirements.txt").read_text().replace("-", "_")


@pytest.mark.parametrize(
    ("eyes", "message"),
    [
        ("import torch\ndef see(scene, padding): return scene.position", "import neither torch nor sparring"),
        ("import os\ndef see(scene, padding): return scene.position + os.getpid()", "depend on its arguments alone"),
    ],
    ids=["needs torch", "not repeatable"],
)
def test_an_observation_that_would_fail_in_the_game_writes_nothing(tmp_path, own_package, eyes, message):
    with pytest.raises(SparringError, match=message):
        export_rlbot(own_package(eyes=eyes), tmp_path / "out")
    assert not (tmp_path / "out").exists()
