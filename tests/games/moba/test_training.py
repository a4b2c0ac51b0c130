import json
import shutil
import signal

import pytest

import sparring
from sparring.games.moba.protocol.logs import LogReader
from sparring.models.agent import Agent
from sparring.storage.checkpoints import newest_first
from tests.driving import configure, fixed_agent, metrics_of, steps_of, train_inline, wait_until
from tests.games.http.driving import is_alive, request
from tests.games.moba.driving import HOLD, RIVAL, frame, lane
from tests.servers import free_port


def checkpoints_of(run):
    return newest_first(path.name for path in (run / "checkpoints").iterdir())


def test_the_team_fight_is_learned(tmp_path):
    settings = {"ppo.batch_steps": 2048, "acting.matches": 32, "league.evaluation": 0, "league.snapshot_every": 50}
    run = train_inline("moba-teamfight", tmp_path / "run", 200_000, settings).run
    assert sparring.match(run, "random", matches=60).low > 0.7


def test_each_hero_may_have_its_own_policy(tmp_path):
    settings = {"policy.sharing": "role", "acting.matches": 8, "league.evaluation": 0}
    train_inline("moba", run := tmp_path / "run", 1000, settings)
    agent, _ = Agent.from_bytes((run / "checkpoints" / checkpoints_of(run)[0]).read_bytes(), "run")
    assert list(agent.policies) == ["hero27", "hero28"]


def test_a_trainer_learns_from_the_calling_simulator_and_its_person(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARRING_HTTP_TOKEN", "open-sesame")
    port, run, log = free_port(), tmp_path / "run", tmp_path / "raw.log"
    settings = {"game.port": port, "game.log": log, "checkpoint_every_s": 9999, "metrics_every_s": 0.2}
    trainer = launch("train", "moba-person", "--run", run, *(f"--set={key}={value}" for key, value in settings.items()))
    simulator = launch("sim", "moba-person", "--port", port)
    assert simulator.stderr.readline() == f"The moba simulator calls http://127.0.0.1:{port}\n"
    wait_until(lambda: steps_of(run) > 600, 200)
    before = checkpoints_of(run)[0]
    assert request(port, "POST", "/?token=open-sesame", "save")[0] == 200
    wait_until(lambda: checkpoints_of(run)[0] != before)
    for process in (simulator, trainer):
        process.send_signal(signal.SIGINT)
        assert process.wait(90) == 0
    rows = metrics_of(run)
    assert max(row.get("learner/shown_share", 0) for row in rows) > 0.2
    assert not any(row.get("play/aborted") for row in rows)  # no update has restarted a battle
    assert len({sent.battle for sent in LogReader(log)}) == 16
    assert (
        sparring.match(run, "random", matches=1, settings={"game.time_limit_s": 5, "game.simulator": True}).draws == 1
    )
    assert not any(b"sesame" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_serve_follows_a_run_without_restarting_a_battle(launch, tmp_path):
    (config, spec), run, port = configure("moba"), tmp_path / "run", free_port()
    (run / "checkpoints").mkdir(parents=True)
    (run / "config.toml").touch()
    ticks = iter(range(528, 10**6, 1))

    def store(number, action):
        (tmp_path / "new").write_bytes(fixed_agent(config, spec, action).to_bytes())
        shutil.move(tmp_path / "new", run / "checkpoints" / f"{number:08d}.safetensors")

    def actions(content=None):
        return [command["action"] for command in request(port, "GET", "/", frame(next(ticks), content))[1]["cmd"]]

    store(1, HOLD)
    server = launch("serve", run, "--port", port, "--json")
    wait_until(lambda: is_alive(port))
    assert actions(lane()) == ["MOVE", "MOVE"]
    store(2, RIVAL)
    wait_until(lambda: actions() == ["ATTACK", "ATTACK"])
    assert actions({"18": {"hp": 0}}) == ["RESTART"]
    server.send_signal(signal.SIGINT)
    assert json.loads(server.communicate()[0]) == {"matches": 1, "aborted": 0}


def test_serve_seats_an_opponent_and_counts_the_results(launch):
    port = free_port()
    server = launch("serve", "scripted", "--opponent", "random", "--game", "moba", "--port", port, "--json")
    wait_until(lambda: is_alive(port))
    for battle in range(3):  # team 0 loses each, and the player takes the teams 0, 1, 0
        for sent in (frame(528, lane(), battle), frame(1056, {"15": {"hp": 0}}, battle)):
            assert request(port, "GET", "/", sent)[0] == 200
    server.send_signal(signal.SIGINT)
    assert json.loads(server.communicate()[0]) == {"matches": 3, "aborted": 0, "wins": 1, "draws": 0, "losses": 2}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["serve", "random", "--game", "tests.toys:Doors"], "cannot be served"),
        (["serve", "random", "--game", "moba", "--port", 70000], "game.port is 70000"),
        (["serve", "random", "--game", "moba", "--port", 0, "--set", "game.log=."], "cannot write game.log"),
        (["sim", "moba", "--port", 0], "is a client"),
        (["train", "moba", "--set", "game.person=28"], "set game.simulator=false"),
        (["train", "moba-person", "--set", "game.person=30"], "from 27 to 28"),
        (["train", "moba", "--set", "game.heroes=[101, 105]"], "heroes must be 2 of"),
    ],
)
def test_a_mistake_is_named(cli, arguments, says):
    assert says in cli(*arguments, code=2)
