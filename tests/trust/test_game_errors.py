"""A game that raises loses a match, one that always does stops the run, and a slow one is waited for."""

import re

import numpy as np
import pytest

import sparring
from sparring import SparringError
from sparring.games.registry import declared_table, game_spec
from tests import mishaps
from tests.driving import (
    SMALL,
    SMALL_FLAGS,
    configure,
    metrics_of,
    new_actor,
    new_agent,
    plan_of,
    play,
    steps_of,
    train_inline,
    wait_until,
)

HOME = "tests.mishaps"
LADDER = f"{HOME}:Ladder"
TRIPPED = r"the game raised ArithmeticError at mishaps\.py:\d+: tripped in "


@pytest.fixture(autouse=True)
def no_calls_yet():
    mishaps.CALLS.clear()


def args(**values):
    return {f"game.args.{key}": value for key, value in values.items()}


def played(game, settings, polls=100, **plan):
    config, spec = configure(game, settings)
    actor = new_actor(config, spec, new_agent(config, spec), plan=plan_of(spec, **plan))
    mishaps.CALLS.clear()
    return play(actor, polls)


def total(run, name):
    return sum(row.get(name, 0) for row in metrics_of(run))


@pytest.mark.parametrize(
    ("game", "settings", "plan", "every"),
    [
        (LADDER, args(where="step"), {}, 50),
        (LADDER, args(where="reset"), {}, 50),
        (LADDER, args(where="bot"), {"opponents": {"scripted": 1}}, 50),
        (LADDER, args(where="bot"), {"guidance": 0.5}, 50),
        (LADDER, args(where="step") | {"algorithm": "coma"}, {}, 50),
        (f"pettingzoo:{HOME}:ZooLadder", args(where="step"), {}, 50),
        (f"pettingzoo:{HOME}:ZooLadder", args(where="reset"), {}, 50),
        (f"rlgym:{HOME}:rlgym_duel", args(where="step"), {}, 50),
        (f"rlgym:{HOME}:rlgym_duel", args(where="reset"), {}, 50),
        (f"openspiel:{HOME}:Slippery", {}, {}, 9),
        (f"openspiel:{HOME}:misere(game=Slippery())", {}, {}, 9),
    ],
)
def test_each_error_costs_one_match(game, settings, plan, every):
    config, spec = configure(game, settings)
    mishaps.CALLS.clear()
    actor = new_actor(config, spec, new_agent(config, spec), plan=plan_of(spec, **plan))
    mishaps.CALLS.clear()
    for _ in range(100):
        actor.step()
    errors = mishaps.CALLS.total() // every
    counters = play(actor, 1).counters  # a lost match ends at the next step
    assert 1 <= errors <= counters.aborted <= mishaps.CALLS.total() // every
    assert counters.matches > 2 * counters.aborted


def test_an_error_as_an_openspiel_match_begins_costs_that_match():
    counters = played(f"openspiel:{HOME}:SlipperyStart", {}).counters
    assert counters.aborted == pytest.approx(mishaps.CALLS["reset"] // 4, abs=4)  # the last may not have ended yet
    assert counters.matches > 20


@pytest.mark.parametrize("where", ["start", "send", "poll"])
def test_an_error_of_a_batched_game_costs_the_matches_of_that_call(where):
    counters = played(f"{HOME}:Ladders", args(where=where, every=13)).counters
    assert counters.aborted == 8 * (mishaps.CALLS[where] // 13) > 0
    assert counters.matches > 0


def test_an_error_in_a_rocket_league_term_does_not_end_play():
    settings = {"game.terms.own": f"{HOME}:rocket_term", "rewards.own": 1}
    config, spec = configure("rocket", settings)
    actor = new_actor(
        config, spec, new_agent(config, spec), plan=plan_of(spec, reward_weights=spec.rewards | {"own": 1})
    )
    mishaps.CALLS.clear()
    assert play(actor, 70).counters.aborted == 8
    assert mishaps.CALLS["step"] > 60


@pytest.mark.parametrize(
    ("game", "settings"), [(LADDER, args(every=7)), (f"{HOME}:Ladders", args(where="send", every=7))]
)
def test_a_lost_match_leaves_only_true_targets(game, settings):
    trajectories = played(game, settings).batches["latest/default"]
    rungs, lasts = trajectories.observations["observation"][:, 0], np.cumsum(trajectories.lengths) - 1
    assert trajectories.rewards.tolist() == (rungs + 1).tolist()  # no step is left with a reward that never came
    assert trajectories.continues.tolist() == (rungs[lasts] < 3).tolist()  # only the top rung is an ending
    assert (
        trajectories.next_observations["observation"][:, 0].tolist()
        == (rungs[lasts][trajectories.continues] + 1).tolist()
    )
    assert trajectories.continues.any()


def test_a_game_that_stays_wedged_is_made_anew():
    counters = played(f"{HOME}:Wedged", args(every=20), polls=300).counters
    assert counters.aborted == pytest.approx(2 * (mishaps.CALLS["step"] // 20), abs=10)  # its step, and the next reset
    assert counters.matches > 100


@pytest.mark.parametrize("every", [40, 41])  # always in the same slot, or in each in turn
def test_matches_that_never_end_may_raise_now_and_then(caplog, monkeypatch, every):
    monkeypatch.setattr("sparring.rollout.error_log._RARE_POLLS", 20)
    config, spec = configure(LADDER, args(every=every, length=10**9))
    actor = new_actor(config, spec, new_agent(config, spec), slots=4)
    assert play(actor, 300).counters.aborted == mishaps.CALLS["step"] // every > 20
    assert [re.findall(r"\((\d+) times", message) for message in caplog.messages] == [[], ["10"]]


def test_a_rare_error_does_not_decide_the_teams():
    assert declared_table({"name": f"pettingzoo:{HOME}:ZooLadder"})["assumed_teams"] == "together"


@pytest.mark.parametrize("processes", [{"single_process": True}, {"actors": 1}])
def test_a_run_goes_on_and_counts_and_logs_its_lost_matches(tmp_path, processes):
    sparring.train(LADDER, run=tmp_path, steps=3000, settings=SMALL | processes, quiet=True)
    assert total(tmp_path, "play/aborted") >= 25  # 1,500 steps of a match at the least
    assert total(tmp_path, "play/actors_replaced") == 0
    assert 2 <= len(re.findall(TRIPPED, (tmp_path / "logs" / "trainer.log").read_text())) <= 4


@pytest.mark.parametrize(("game", "where"), [(LADDER, "step"), (f"{HOME}:Ladders", "send")])
def test_a_lost_match_is_played_again_in_a_series_and_check_reports_it(cli, game, where):
    flags = ["--set", f"game.args.where={where}", "--set=game.args.every=7", "--json"]
    result = cli("match", "random", "random", "--game", game, "--matches=300", *flags)
    assert (result["wins"], result["draws"], result["losses"]) == (0, 300, 0)
    assert re.match(TRIPPED, cli("check", game, *flags, code=2)["problems"][0])


@pytest.mark.parametrize(
    ("game", "flags", "message"),
    [
        (LADDER, ["--set=game.args.every=1", "--set=single_process=true", "--minutes=1e-9"], TRIPPED),
        (LADDER, ["--set=game.args.every=1", "--set=actors=1", "--minutes=1e-9"], TRIPPED),
        (LADDER, ["--set=game.args.every=1", "--set=game.args.where=end", "--set=single_process=true"], TRIPPED),
        (f"{HOME}:Quitter", ["--set=single_process=true"], r"raised SystemExit at mishaps\.py:\d+"),
    ],
)
def test_a_game_that_always_raises_fails_the_run_however_short(tmp_path, cli, game, flags, message):
    last = cli("train", game, "--run", tmp_path, *SMALL_FLAGS, *flags, code=2).splitlines()[-1]
    assert re.search(f"every match fails: .*{message}", last)


def test_a_series_of_a_game_that_always_raises_names_the_line():
    with pytest.raises(SparringError, match=TRIPPED):
        sparring.match("random", "random", game=LADDER, matches=5, settings=args(every=1))


def test_a_slow_game_is_waited_for_and_a_hung_one_is_not(tmp_path, launch):
    flag, run, flags = tmp_path / "flag", tmp_path / "run", ["actors=1", "acting.timeout_s=2", "acting.matches=32"]
    flags += [f"game.args.flag={flag}", "metrics_every_s=0.1"]
    launch("train", f"{HOME}:Dawdler", "--run", run, *SMALL_FLAGS, *(f"--set={one}" for one in flags))
    wait_until(lambda: steps_of(run) > 1000)
    log = run / "logs" / "trainer.log"
    flag.write_text("0.15")  # a step of all 32 takes over twice the timeout
    wait_until(lambda: flag.read_text().count("step") > 33)
    assert "replacing" not in log.read_text()
    flag.write_text("1e6")
    wait_until(lambda: "silent" in log.read_text())
    flag.unlink()
    steps = steps_of(run)
    wait_until(lambda: steps_of(run) > steps + 1000)


def test_a_slow_batched_game_is_waited_for(tmp_path):
    settings = args(pause_s=0.1) | {"actors": 1, "acting.timeout_s": 1, "acting.matches": 16, "league.evaluation": 0}
    sparring.train(f"{HOME}:Ladders", run=tmp_path, steps=64, settings=settings | {"ppo.batch_steps": 64}, quiet=True)
    assert total(tmp_path, "play/actors_replaced") == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("misere(game=tic_tac_to())", "no game 'tic_tac_to'.*did you mean tic_tac_toe"),
        ("misere(game=python_mine())", r"named openspiel:MODULE:misere\(\.\.\.\)"),
        ("misere(game=tic_tac_toe(size=4))", "tic_tac_toe has no parameter 'size'"),
        ("misere(game=test_fallen())", TRIPPED),
        ("connect_four(rows=-1)", "check its parameters"),
        ("connect_four(rows=0)", "crashes"),
        ("hanabi(colors=0)", "crashes"),
        ("catch(rows=1000000000)", "over 2 GB"),
    ],
)
def test_an_openspiel_game_that_cannot_be_played_is_refused_in_one_line(capfd, name, message):
    with pytest.raises(SparringError, match=message) as caught:
        game_spec({"name": f"openspiel:{name}"})
    assert "\n" not in str(caught.value) + capfd.readouterr().err


def test_a_run_stores_the_module_of_a_wrapped_game(tmp_path):
    run = train_inline("openspiel:misere(game=test_copycat())", tmp_path, 1).run
    assert (
        '"openspiel:tests.games.adapters.spiel:misere(game=test_copycat())"' in (tmp_path / "config.toml").read_text()
    )
    assert steps_of(run) > 0
