"""Run folders: what they hold, and what survives."""

import shutil
import tomllib
from pathlib import Path

import fsspec
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sparring
from sparring import SparringError
from sparring.core.errors import DivergedError
from sparring.models.agent import Agent
from sparring.models.policy import as_tensors
from sparring.players.loading import load_player
from sparring.storage.folder import RunFolder
from sparring.training.trainer import Trainer
from tests.driving import (
    DOORS,
    configure,
    contents,
    give_weights,
    metrics_of,
    new_actor,
    new_agent,
    play,
    query,
    same_weights,
    train_inline,
)


def test_a_seed_repeats_exactly_in_one_process(tmp_path):
    settings = {"policy.memory": 4, "policy.entity_width": 8, "league.exploiters": 0.3}
    runs = [
        train_inline("tests.toys:Everything", tmp_path / name, 2500, settings, seed=seed)
        for name, seed in zip("abc", (5, 5, 6), strict=True)
    ]
    first, again, other = (load_player(run.run).agent for run in runs)
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert query(runs[0], "SELECT * FROM pairs") == query(runs[1], "SELECT * FROM pairs") != []


def test_tensorboard_holds_what_the_metrics_do(doors_run):
    events = EventAccumulator(str(Path(doors_run) / "tensorboard")).Reload()
    rows = [row for row in metrics_of(doors_run) if "learner/entropy" in row]
    assert [event.step for event in events.Scalars("learner/entropy")] == [row["steps"] for row in rows] != []
    assert events.Scalars("learner/entropy")[-1].value == pytest.approx(rows[-1]["learner/entropy"])


def test_a_folder_that_is_in_use_is_never_overwritten(own_run, tmp_path):
    before = contents(tmp_path)
    for folder, message in (
        (own_run, "already holds a run"),
        (tmp_path, "not an empty folder"),
        (own_run / "status.json", "not an empty folder"),
    ):
        with pytest.raises(SparringError, match=message):
            train_inline(DOORS, folder, 1)
    assert contents(tmp_path) == before


def test_a_request_that_is_refused_writes_nothing(own_run, tmp_path):
    before = contents(tmp_path)
    for settings, message in (
        ({"policy.layers": [7]}, "policy.layers"),
        ({"game.args.doors": 5}, "does not fit"),
        ({"ppo.clp": 1}, "ppo.clip"),
    ):
        with pytest.raises(SparringError, match=message):
            sparring.resume(own_run, steps=1, settings=settings)
        with pytest.raises(SparringError, match=message):
            train_inline(DOORS, tmp_path / "new", 1, settings, init=own_run)
    assert contents(tmp_path) == before


def test_two_trainers_cannot_share_a_folder(own_run):
    with RunFolder(own_run).locked(), pytest.raises(SparringError, match="another trainer"):
        sparring.resume(own_run, steps=1)


def test_resume_adds_its_limit_keeps_its_settings_and_prunes_checkpoints(own_run):
    before = sparring.status(own_run)
    after = sparring.resume(own_run, steps=1000, settings={"ppo.epochs": 1}, quiet=True)
    assert 1000 <= after.steps - before.steps < 1300
    assert after.updates == before.updates + 4
    assert after.seconds > before.seconds
    assert tomllib.loads((own_run / "config.toml").read_text())["ppo"]["epochs"] == 1
    # The first is thinned out, the third ends a stage, and three of the newest stay.
    assert list(after.checkpoints) == [f"checkpoint{number}" for number in (2, 3, 4, 5)]


def test_a_cut_off_checkpoint_gives_way_to_the_one_before(own_run, caplog):
    steps, newest = sparring.status(own_run).steps, max((own_run / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:1000])
    with (own_run / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"steps": 99999999}\n{"steps": 1')
    assert sparring.resume(own_run, steps=1, quiet=True).steps > steps
    assert "from before it" in caplog.text
    logged = [row["steps"] for row in metrics_of(own_run)]
    assert logged == sorted(logged)


def test_values_that_are_not_finite_never_reach_a_checkpoint(own_run):
    with pytest.raises(DivergedError, match="not finite"):
        sparring.resume(
            own_run, steps=5000, settings={"ppo.learning_rate": 1e30, "checkpoint_every_s": 1e-9}, quiet=True
        )
    for path in [*(own_run / "checkpoints").iterdir(), *(own_run / "league").iterdir()]:
        policy = Agent.from_bytes(path.read_bytes(), "file")[0].policies["default"]
        assert all(value.isfinite().all() for value in policy.state_dict().values())


def test_live_restored_frozen_and_acting_policies_agree_on_observations_near_100(tmp_path, monkeypatch):
    live, run_trainer = [], Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda self, stop: (live.append(self._agents.main), run_trainer(self, stop)))
    run = train_inline(DOORS, tmp_path, 1000)
    agents = [live[0], load_player(run.run).agent, load_player(f"{run.run}@1").agent]
    config, spec = configure(DOORS, {"policy.layers": [32]})
    actor = new_actor(config, spec, new_agent(config, spec))
    give_weights(actor, live[0], 1)
    trajectories = play(actor, 10).batches["latest/default"]
    assert trajectories.observations["observation"].min() == 100
    assert np.ptp(trajectories.log_probs) > 0.1
    for agent in agents:
        distribution = agent.policies["default"](
            as_tensors(trajectories.observations), as_tensors(trajectories.masks), torch.zeros(0, 0)
        )[0]
        np.testing.assert_allclose(
            distribution.log_prob(as_tensors(trajectories.actions)).detach(), trajectories.log_probs, atol=1e-5
        )


def test_with_averaging_the_mean_is_stored_and_resume_goes_on_from_the_newest_weights(tmp_path):
    def bias_of(run):
        return load_player(str(run)).agent.policies["default"].heads.output.bias.detach()

    # The first bias is 0, and after one update the mean is 1 / (1 + 1) of the way to the new one.
    plain, mean = (train_inline(DOORS, tmp_path / str(n), 1, {"ppo.averaging": n}).run for n in (0, 1))
    newest = bias_of(plain)
    assert newest.abs().max() > 0.001
    torch.testing.assert_close(bias_of(mean), newest / 2)
    sparring.resume(mean, steps=1, settings={"ppo.learning_rate": 0}, quiet=True)
    torch.testing.assert_close(bias_of(mean), newest / 2 + (newest - newest / 2) / 3)


def test_200_snapshots_and_their_ratings_come_through_a_resume_in_a_new_process(tmp_path, cli, launch):
    settings = {
        "ppo.batch_steps": 16,
        "ppo.minibatches": 1,
        "ppo.epochs": 1,
        "league.snapshot_every": 1,
        "league.capacity": 300,
        "league.evaluation": 0.5,
        "league.target_width": 1e9,
    }
    run = train_inline(DOORS, tmp_path, 3400, settings | {"acting.matches": 4}).run
    files, table, weights = contents(tmp_path / "league"), cli("league", run, "--json"), load_player(run).agent
    assert len(files) > 200
    assert len(table["players"]) > 5
    assert not same_weights(load_player(f"{run}@1").agent, weights)
    process = launch("resume", run, "--steps=1", "--set=league.evaluation=0", "--set=ppo.learning_rate=0")
    assert process.wait() == 0, process.stderr.read()
    assert files.items() <= contents(tmp_path / "league").items()
    assert cli("league", run, "--json")["players"] == table["players"]
    trunks = [agent.policies["default"].trunk.state_dict() for agent in (weights, load_player(run).agent)]
    torch.testing.assert_close(*trunks, rtol=0, atol=0)


def test_the_league_rates_progress_and_validates_on_both_sides(doors_run, cli):
    players = {player["name"]: player for player in cli("league", doors_run, "--json")["players"]}
    newest = players[query(doors_run, "SELECT name FROM players ORDER BY rowid DESC")[0][0]]
    assert players["random"]["rating"] == 0
    assert newest["low"] > 150
    # Best play scores 0.875 against random. Doors has more draws than the model assumes, so allow for misfit.
    assert newest["rating"] == pytest.approx(400 * np.log10(0.875 / 0.125), abs=60)
    last = metrics_of(doors_run)[-1]
    assert min(last[f"validation/{name}/side{side}"] for name in ("random", "scripted") for side in (0, 1)) > 0.5
    best = cli("league", doors_run, "--json")["best"]
    assert players[best]["low"] > 150
    assert same_weights(load_player(f"{doors_run}@best").agent, load_player(f"{doors_run}@{best}").agent)


def test_evaluation_stops_once_intervals_are_narrow(tmp_path, full_final_rating):
    settings = {"league.snapshot_every": 1000, "league.validation": [], "league.evaluation": 0.5}
    counts = []
    for name, width in (("loose", 1000), ("tight", 1)):
        run = train_inline(
            DOORS, tmp_path / name, 8000, settings | {"league.target_width": width, "league.snapshot_every": 10}
        )
        counts.append(query(run, "SELECT count(*) FROM results")[0][0])
    assert counts[0] < counts[1] / 2


def test_a_full_league_is_thinned_and_keeps_its_first_and_last(tmp_path):
    run = train_inline(DOORS, tmp_path, 8000, {"league.capacity": 5, "league.snapshot_every": 1})
    snapshots = query(run, "SELECT name, retired FROM players WHERE kind = 'snapshot' ORDER BY rowid")
    kept = {name for name, retired in snapshots if not retired}
    assert len(snapshots) > 10
    assert kept == {path.stem for path in (tmp_path / "league").iterdir()}
    assert len(kept) == 5
    assert {snapshots[0][0], snapshots[-1][0]} < kept
    with pytest.raises(SparringError, match="has no version"):
        load_player(f"{run.run}@{next(name for name, retired in snapshots if retired)}")


def test_an_exploiter_that_beats_the_main_agent_joins_the_league(tmp_path):
    # The main agent is all but still: it gets a hundredth of the matches.
    settings = {
        "league.latest": 0.01,
        "league.past": 0,
        "league.random": 0,
        "league.exploiters": 1,
        "league.exploiter_score": 0.7,
        "league.evaluation": 0,
    }
    run = train_inline(DOORS, tmp_path, 6000, settings)
    assert sparring.match(f"{run.run}@x1", f"{run.run}@0", matches=500).low > 0.65
    assert sparring.resume(run, steps=500, quiet=True).steps > run.steps


def test_an_imported_player_is_copied_in_played_and_rated(tmp_path, own_run, cli):
    settings = {
        "league.imports.champion": f"{own_run}@best",
        "league.imported": 1,
        "policy.layers": [8],
        "league.validation": ["champion"],
    }
    run = train_inline(DOORS, tmp_path / "new", 2000, settings)
    shutil.rmtree(own_run)
    sparring.resume(run, steps=2000, quiet=True)
    players = {player["name"]: player for player in cli("league", run.run, "--json")["players"]}
    assert players["champion"]["low"] > 100
    assert any("validation/champion/side1" in row for row in metrics_of(run))


def test_a_run_is_mirrored_to_a_url_and_played_from_there(tmp_path, cli):
    url = f"memory://{tmp_path.name}/run"
    run = train_inline(DOORS, tmp_path / "a", 4000, {"mirror": url})
    store = fsspec.filesystem("memory")
    assert store.cat_file(f"{url}/metrics.jsonl") == (tmp_path / "a" / "metrics.jsonl").read_bytes()
    assert cli("league", url, "--json") == cli("league", run.run, "--json")
    for version in ("", "@best", "@1"):
        assert same_weights(load_player(url + version).agent, load_player(run.run + version).agent)
    with pytest.raises(SparringError, match="already holds a run"):
        train_inline(DOORS, tmp_path / "b", 1, {"mirror": url})
    # A player from elsewhere must not make us import a module that we did not name.
    assert "imports tests.toys" in cli("match", url, "random", code=2)
    assert cli("match", url, "random", "--game", DOORS, "--json")["score"] > 0.7
