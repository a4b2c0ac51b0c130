import subprocess
import sys

import pytest

from tests.driving import DOORS, SMALL_FLAGS, configure, fixed_agent


def test_train_resume_and_status_print_one_json_object(tmp_path, cli):
    run = tmp_path / "run"
    flags = [*SMALL_FLAGS, "--set", "single_process=true", "--set", "game.args.fault=chatty"]
    trained = cli("train", DOORS, "--run", run, "--steps", "1e3", "--seed", 3, *flags, "--json")
    assert (trained["run"], trained["steps"], trained["updates"]) == (str(run), 1024, 4)
    assert min(trained["seconds"], trained["steps_per_s"]) > 0
    resumed = cli("resume", run, "--minutes", 0.02, "--json")
    status = cli("status", run, "--json")
    assert status["steps"] == resumed["steps"] > 1024
    assert [worker["name"] for worker in status["workers"]] == ["local"]
    assert "(stopped)" in cli("status", run)


def test_match_scores_a_known_pair_and_repeats_with_its_seed(cli):
    command = ["match", "scripted", "random", "--game", DOORS, "--matches", 2000, "--json"]
    result = cli(*command)
    assert result == cli(*command) != cli(*command, "--seed", 1)
    assert result["wins"] + result["draws"] + result["losses"] == 2000
    assert result["score"] == (result["wins"] + result["draws"] / 2) / 2000
    assert result["low"] < 0.625 < result["high"]  # right half the time, against a quarter: 0.5 + (0.5 - 0.25) / 2


def test_each_player_takes_each_side_equally(tmp_path, cli):
    path = tmp_path / "zero.safetensors"
    path.write_bytes(fixed_agent(*configure("tests.toys:Opposites"), 0).to_bytes())
    result = cli("match", path, path, "--game", "tests.toys:Opposites", "--matches", 10, "--json")
    assert (result["wins"], result["draws"], result["losses"]) == (5, 0, 5)  # only side 0 is right to press 0


def test_a_tournament_finds_the_cycle_in_rock_paper_scissors(tmp_path, cli):
    paths = [tmp_path / f"{name}.safetensors" for name in ("rock", "paper", "scissors")]
    for action, path in enumerate(paths):
        path.write_bytes(fixed_agent(*configure("openspiel:matrix_rps"), action).to_bytes())
    table = cli("tournament", *paths, "--matches", 20, "--json")
    assert table["scores"][str(paths[1])] == {str(paths[0]): 1, str(paths[2]): 0}
    assert [player["rating"] for player in table["players"]] == pytest.approx([0, 0, 0], abs=0.1)
    assert "results are cyclic" in cli("tournament", *paths, "random", "--matches", 20)
    assert cli("exploitability", paths[0], "--json")["exploitability"] == pytest.approx(1)


def test_a_trained_best_response_bounds_exploitability_from_below(tmp_path, cli):
    config = tmp_path / "doors.toml"
    config.write_text(f'single_process = true\n[game]\nname = "{DOORS}"\n[ppo]\nbatch_steps = 256\n')
    result = cli("exploitability", "scripted", "--game", config, "--minutes", 0.1, "--matches", 2000, "--json")
    assert not result["exact"]
    assert result["exploitability"] == pytest.approx(0.5, abs=0.08)  # it wins whenever the bot is wrong


def test_league_prints_a_table_and_a_matrix(doors_run, cli):
    text = cli("league", doors_run)
    assert "95% interval" in text
    assert "Score of each row against each column" in text


def test_games_lists_presets_and_how_to_install_what_is_missing(cli, monkeypatch):
    assert {"rocket", "rocket-bench"} <= {game["name"] for game in cli("games", "--json")["games"] if game["installed"]}
    monkeypatch.setitem(sys.modules, "RocketSim", None)
    assert "[rocket]" in cli("games")
    assert "-m pip install" in cli("train", "rocket", code=2)


def test_check_passes_a_sound_game_and_fails_a_broken_one(cli):
    assert "No problems found" in cli("check", "examples.nim:Nim")
    assert cli("check", DOORS, "--set", "game.args.fault=blind", "--json", code=2)["problems"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "rockett"], "did you mean rocket?"),
        (["train", "missing.toml"], "cannot read missing.toml"),
        (["train", "rocket", "--minutes", "-1"], "minutes is -1.0"),
        (["train", "rocket", "--steps", "lots"], "not a whole number"),
        (["train", "rocket", "--set", "device=cuda:99"], "set device=cpu"),
        (["train", "rocket", "--init", "random"], "needs a player with weights"),
        (["resume", "nowhere"], "nowhere does not exist"),
        (["status", "."], "not a run folder"),
        (["league", "."], "has no league.sqlite"),
        (["match", "random", "random"], "--game"),
        (["match", "nobody", "random"], "no player 'nobody'"),
        (["match", "nosuchstore://me:hunter2@host/run", "random"], "cannot use nosuchstore://host/run"),
        (["match", "random", "random", "--game", "rocket", "--matches", "0"], "matches is 0"),
        (["match", "random", "scripted", "--game", "openspiel:kuhn_poker"], "has no scripted bot"),
        (["fly"], "invalid choice"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    error = cli(*arguments, code=2)
    assert message in error
    assert error.count("\n") == 1
    assert "hunter2" not in error
    assert not list(tmp_path.iterdir())


def test_a_policy_for_another_game_is_refused(doors_run, cli):
    assert "was trained for tests.toys:Doors and does not fit" in cli(
        "match", doors_run, "random", "--game", "rocket", code=2
    )


def test_help_needs_no_heavy_import():
    script = "import sys, sparring.cli.main as cli; cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "numpy", "pydantic"} & set(loaded)


def test_a_run_that_ends_before_its_first_batch_says_so(tmp_path, cli):
    assert "no update yet" in cli(
        "train", DOORS, "--run", tmp_path / "run", "--minutes=0.02", "--set=ppo.batch_steps=5e6"
    )
