"""Every player keeps its own view and pace or is refused, and no simulator stands in for the real game unasked."""

import threading
from collections import Counter

import numpy as np
import pytest

import sparring
from sparring import SparringError
from sparring.evaluation.seating import choose_game, load_players
from sparring.export.onnx import onnx_bytes
from sparring.games.common.recordings import Recording
from sparring.games.registry import played_on
from sparring.rollout.controllers import PolicyController, RandomController
from sparring.training.hosting import describe
from sparring.viewer.live_matches import open_live_matches
from sparring.workers.worker import accept
from tests.driving import DOORS, configure, new_actor, new_agent, plan_of, play, train_inline
from tests.players.bots import SHORT, written

SERVERS = ["127.0.0.1:1"]  # never connected to
REAL = {"starcraft": {"servers": SERVERS}, "dota": {"servers": SERVERS}, "moba": {"simulator": False}}
SIMULATED = {"starcraft": {"game.servers": []}, "dota": {"game.servers": []}, "moba": {"game.simulator": True}}


@pytest.fixture
def policy(tmp_path):
    def write(name, game, **keys):
        (file := tmp_path / f"{name}.safetensors").write_bytes(new_agent(*configure(game, {"game": keys})).to_bytes())
        return file

    return write


@pytest.fixture
def decisions(monkeypatch):
    """Counts them by the kind of controller and the number of its actions."""
    counts = Counter()
    for kind in (PolicyController, RandomController):

        def decide(self, lanes, *rest, inner=kind.decide):
            view = self.policy.view if isinstance(self, PolicyController) else self._view
            counts[type(self), view.actions["controls"].size] += len(lanes)
            return inner(self, lanes, *rest)

        monkeypatch.setattr(kind, "decide", decide)
    return counts


def table_for(*players, game=None, settings=None):
    return choose_game(load_players(players, game, settings), game, settings)


@pytest.mark.parametrize(
    "named",
    [
        {},
        {"game": "rocket"},
        {"game": "rocket-demo"},
        {"settings": {"game.tick_skip": 4, "game.actions": "rlgym", "game.observation": "sorted"}},
        {"settings": {"game.modes": ["1v1", "2v2"]}},
    ],
)
def test_a_policy_and_random_keep_their_own_actions_and_pace_whatever_the_match_has(policy, decisions, named):
    file = policy("a", "rocket", tick_skip=12, action_delay=11, actions="ground", padding=1, pos_coef=0.001)
    sparring.match(file, "random", game=named.get("game"), matches=1, settings=SHORT | named.get("settings", {}))
    assert decisions == {(PolicyController, 33): 240 // 12, (RandomController, 90): 240 // 8}


def test_random_keeps_its_own_actions_and_pace_in_a_league(decisions):
    config, spec = configure("rocket", {"game": {"tick_skip": 12, "actions": "ground", "time_limit_s": 2}})
    play(new_actor(config, spec, new_agent(config, spec), slots=1, plan=plan_of(spec, {"random": 1})), 40)
    assert decisions == {(PolicyController, 33): 240 // 12, (RandomController, 90): 240 // 8}  # 40 stops in 240 ticks


def test_the_table_is_the_same_in_either_order(policy, decisions):
    first = policy("a", "rocket", tick_skip=12, modes=["2v2", "1v1"], time_limit_s=9)
    second = policy("b", "rocket", tick_skip=5, actions="ground", padding=1)
    assert table_for(first, second) == table_for(second, first)
    assert table_for(first, second)["modes"] == ["1v1", "2v2"]
    sparring.match(second, first, matches=1, settings=SHORT)
    assert decisions == {(PolicyController, 90): 240 // 12, (PolicyController, 33): 240 // 5}


@pytest.mark.parametrize(("game", "key"), [("rocket", "match_s"), ("starcraft", "time_limit_s")])
def test_players_whose_rules_differ_are_refused_until_the_user_chooses(policy, game, key):
    players = [policy(str(seconds), game, **{key: seconds}) for seconds in (20, 30)]
    for order in (players, players[::-1]):
        with pytest.raises(SparringError, match=rf"is 20.0 for .* and 30.0 for .*--set game.{key}=VALUE"):
            table_for(*order)
        assert table_for(*order, settings={f"game.{key}": 5})[key] == 5
    with pytest.raises(SparringError, match="name the game with --game"):
        table_for(players[0], policy("doors", "moba"))


@pytest.mark.parametrize(
    ("game", "key", "own", "other"),
    [
        ("starcraft", "frames_per_step", 3, 7),
        ("doom", "frame_skip", 2, 4),
        ("dota", "observation", "original", "relative"),
    ],
)
def test_a_game_with_one_view_for_all_refuses_a_player_of_another_view(policy, tmp_path, game, key, own, other):
    first, second = policy("a", game, **{key: own}), policy("b", game, **{key: other})
    for players in ((first, second), (second, first)):
        with pytest.raises(SparringError, match=f"b.safetensors has game.{key} ="):
            sparring.match(*players, matches=1)
    with pytest.raises(SparringError, match=f"a.safetensors has game.{key} ="):
        sparring.match(first, "random", matches=1, settings={f"game.{key}": other})
    with pytest.raises(SparringError, match=r"league.imports.a has game.\w+ ="):
        train_inline(game, tmp_path / "run", 1, {f"game.{key}": other, "league.imports.a": str(first)})


def test_a_factorys_arguments_are_rules_that_the_user_settles(policy):
    players = policy("a", DOORS, args={"sure_bot": True}), policy("b", DOORS, args={"sure_bot": False})
    with pytest.raises(SparringError, match=r"choose with --set game\.args="):
        sparring.match(*players, game=DOORS, matches=2)
    chosen = sparring.match(players[1], "scripted", game=DOORS, settings={"game.args.sure_bot": True})
    assert chosen.wins == 0


def test_a_run_cannot_change_a_view_that_its_versions_could_not_keep(tmp_path):
    run = train_inline("starcraft", tmp_path, 1, {"league.evaluation": 0})
    with pytest.raises(SparringError, match=r"game.frames_per_step is \d+ for the versions.*--init"):
        sparring.resume(run, steps=1, settings={"game.frames_per_step": 3}, quiet=True)


def test_a_run_goes_on_with_a_player_of_another_view_that_its_league_holds(policy, tmp_path, caplog):
    settings = {"league.imports.old": str(policy("a", "starcraft")), "league.evaluation": 0}
    run = train_inline("starcraft", tmp_path / "run", 1, settings)
    policy("b", "starcraft", frames_per_step=3).replace(tmp_path / "run" / "league" / "old.safetensors")
    assert sparring.resume(run.run, steps=1, quiet=True).steps > run.steps
    assert "league.imports.old has game.frames_per_step = 3" in caplog.text


def test_a_reference_must_have_the_games_view(policy, tmp_path):
    settings = {
        "league.imports.a": str(policy("a", "rocket", observation="predictive", mask_actions=True, tick_skip=4)),
        "ppo.reference": "a",
    }
    with pytest.raises(SparringError, match="a view or a pace of its own"):
        train_inline("rocket", tmp_path / "run", 1, settings)


def test_a_recording_has_its_subjects_view_and_pace(policy, tmp_path, cli, caplog):
    def recorded(name, *arguments, code=0):
        said = cli("record", *arguments, "--matches=1", "--set=game.match_s=2", "--out", tmp_path / name, code=code)
        return said if code else Recording.read(tmp_path / name)

    def actions(recording):
        return next(iter(recording.batches.values())).actions["controls"]

    assert recorded("1", policy("z", "rocket", tick_skip=10), policy("a", "rocket")).steps == 240 // 10
    plain = "--game=rocket", "--set=game.mask_actions=false", "--set=game.mirror_view=false"  # rows keep their meaning
    usual = recorded("2", "scripted", "scripted", *plain, "--set=game.tick_skip=8")
    finer = recorded("3", "scripted", "scripted", *plain, "--set=game.tick_skip=4")
    np.testing.assert_array_equal(actions(finer), actions(usual).repeat(2))
    assert recorded("4", "scripted", "random", "--game=rocket", "--set=game.tick_skip=12").steps == 240 // 12
    assert "scripted is recorded at this game's pace" in caplog.text
    assert "--set" in recorded("5", "random", "random", "--game=rocket", "--set=game.tick_skip=12", code=2)


@pytest.mark.parametrize("game", REAL)
def test_a_player_of_the_real_game_meets_the_simulator_only_by_choice(policy, tmp_path, game):
    loose = policy("loose", game, **REAL[game])
    (tmp_path / "run" / "checkpoints").mkdir(parents=True)
    (tmp_path / "run" / "checkpoints" / "00000001.safetensors").write_bytes(loose.read_bytes())
    written(tmp_path / "run" / "config.toml", "")
    card = written(tmp_path / "card.toml", 'player = "loose.safetensors"')
    for player in (loose, tmp_path / "run", card):
        for named in (None, game):
            with pytest.raises(SparringError, match=r"trained on the real game.*choose the simulator with --set"):
                sparring.match("random", player, game=named, matches=1)
    settings = SIMULATED[game] | {"game.time_limit_s": -89 if game == "dota" else 1}
    assert sparring.match(loose, "random", matches=1, settings=settings).draws == 1
    with open_live_matches(
        [str(loose), "random"], threading.Event(), game=None, seed=0, mode=None, greedy=False, settings=settings
    ) as games:
        assert games.results.played_on == "simulator"


def test_an_export_remembers_the_real_game(tmp_path):
    (file := tmp_path / "a.onnx").write_bytes(onnx_bytes(new_agent(*configure("starcraft", {"game.servers": SERVERS}))))
    with pytest.raises(SparringError, match="trained on the real game"):
        sparring.match(file, "random", matches=1)


@pytest.mark.parametrize("game", REAL)
def test_a_worker_plays_the_simulator_for_a_real_run_only_by_choice(game):
    run = describe("s", *configure(game, {"game": REAL[game]}))
    assert SERVERS[0] not in run.model_dump_json()
    with pytest.raises(SparringError, match="the run trains on the real game"):
        accept(run, ())
    assert played_on(accept(run, (), SIMULATED[game])[0].game) == "simulator"
    assert (
        played_on(accept(run, (), {f"game.{key}": value for key, value in REAL[game].items()})[0].game) == "real game"
    )


def test_each_game_says_what_it_is_played_on():
    games = {"rocket": "simulator", "dota": "simulator", "doom": "real game", "http": "real game", DOORS: "environment"}
    assert {name: played_on({"name": name}) for name in games} == games
