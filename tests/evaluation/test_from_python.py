"""`load`, `evaluate`, scores by side, and the commands' twins."""

import dataclasses
import json
import threading

import numpy as np
import onnx
import onnxruntime
import pyspiel
import pytest
from mpe2 import simple_speaker_listener_v4
from pettingzoo.classic import tictactoe_v3
from scipy import stats

import sparring
from sparring.cli.main import build_parser
from sparring.core.intervals import mean_interval, t_quantile
from tests.driving import DOORS, configure, new_agent, train_inline

TICTACTOE = "pettingzoo:pettingzoo.classic.tictactoe_v3"
SPEAKER = "pettingzoo:mpe2.simple_speaker_listener_v4"


def policy_file(tmp_path, game, settings=None):
    (path := tmp_path / "policy.safetensors").write_bytes(
        new_agent(*configure(game, settings), sharpness=300).to_bytes()
    )
    return path


class Wages:
    """Three steps. The first seat earns 1 at each and the second 2, while the third is paid by the seed."""

    view = sparring.View({"x": sparring.Vector(1)}, {"a": sparring.Categorical(2)})
    spec = sparring.GameSpec({"v": view}, {"m": sparring.Mode((0, 0, 1), roles=("poor", "rich", "lucky"))})

    def reset(self, seed):
        self.left, self.luck = 3, seed % 2
        return sparring.Turn({seat: [0] for seat in range(3)})

    def step(self, actions):
        self.left -= 1
        return sparring.Turn({seat: [0] for seat in range(3)}, rewards=[1, 2, self.luck], terminated=not self.left)


def test_evaluate_gives_returns_by_team_and_role():
    result = sparring.evaluate("random", game=Wages, matches=400)
    lucky = result.roles["lucky"]
    assert (result.roles["poor"].high, result.roles["rich"].low, result.teams["team0"].mean_return) == (3, 6, 4.5)
    assert lucky.low < 1.5 < lucky.high and lucky.high - lucky.low == pytest.approx(2 * 1.97 * 1.5 / 20, rel=0.02)
    assert (result.mean_return, result.mean_length) == (pytest.approx((3 + 6 + lucky.mean_return) / 3), 3)
    against = sparring.evaluate("random", against="random", game=Wages, matches=400)
    assert against.mean_return == pytest.approx((4.5 + against.teams["team1"].mean_return) / 2)


def test_evaluate_counts_only_the_players_own_seats(cli, doors_run):
    strong, weak = (
        cli("evaluate", a, "--against", b, "--matches=600", "--json")
        for a, b in ((doors_run, "random"), ("random", doors_run))
    )
    assert strong["low"] > 0.9 and weak["low"] < 0.25 < weak["high"]
    assert "team1" in cli("evaluate", doors_run)


def test_a_match_gives_its_score_by_side_in_either_order(doors_run):
    assert [(side.team, side.matches, side.score) for side in sparring.match("random", "random", game=Wages).sides] == [
        (0, 50, 1),
        (1, 50, 0),
    ]
    forth, back = sparring.match(doors_run, "random", matches=31), sparring.match("random", doors_run, matches=31)
    assert [(s.matches, s.score) for s in forth.sides] == [
        (s.matches, pytest.approx(1 - s.score)) for s in back.sides[::-1]
    ]


@pytest.mark.parametrize("freedom", [1, 2, 2.7, 9, 99, 10**6])
@pytest.mark.parametrize("confidence", [0.95, 0.999])
def test_students_t_agrees_with_scipy(confidence, freedom):
    assert t_quantile(confidence, freedom) == pytest.approx(stats.t.ppf((1 + confidence) / 2, freedom), rel=1e-3)
    assert mean_interval([1, 2, 6])[1:] == pytest.approx(stats.t.interval(0.95, 2, 3, stats.sem([1, 2, 6])), rel=1e-4)


def test_a_loaded_player_keeps_to_pettingzoos_masks(tmp_path):
    player, env = sparring.load(policy_file(tmp_path, TICTACTOE), seed=0), tictactoe_v3.env()
    for seed in range(20):
        env.reset(seed)
        for agent in env.agent_iter():
            seen, _, terminated, _, _ = env.last()
            action = None if terminated else player.act(seen, agent)
            assert terminated or seen["action_mask"][action]
            env.step(action)
    with pytest.raises(sparring.SparringError, match="no seat 'player_3'; did you mean player_"):
        player.act(seen, "player_3")
    with pytest.raises(sparring.SparringError, match="allows nothing"):
        player.act(seen | {"action_mask": np.zeros(9, np.int8)})


def test_a_loaded_player_takes_openspiels_state_or_its_tensor(tmp_path):
    player, state = (
        sparring.load(policy_file(tmp_path, "openspiel:connect_four")),
        pyspiel.load_game("connect_four").new_initial_state(),
    )
    with pytest.raises(sparring.SparringError, match="seat 1 has no move"):
        player.act(state, 1)
    while not state.is_terminal():
        seat = state.current_player()
        action = player.act(state, seat, greedy=True)
        assert action == player.act(state.observation_tensor(seat), seat, True, mask=state.legal_actions_mask())
        state.apply_action_with_legality_check(action)


def test_each_seat_remembers_until_a_reset(tmp_path):
    from tests.toys import Recall

    player, game, right = (
        sparring.load(train_inline(Recall, tmp_path / "run", 20_000, {"policy.memory": 32})),
        Recall(),
        [],
    )
    for seed in range(40):
        turn = game.reset(seed)
        player.reset()
        while not turn.terminated:
            turn = game.step({seat: player.act(seen, seat, greedy=True) for seat, seen in turn.observations.items()})
        right += list(turn.rewards)
    assert np.mean(right) > 0.9


def test_an_onnx_file_says_how_to_play_it_without_sparring(tmp_path):
    settings = {"game.args.continuous_actions": True}
    run = train_inline(SPEAKER, tmp_path / "run", 600, settings | {"league.evaluation": 0})
    path = sparring.export_policy(run, tmp_path / "both.onnx").out
    stored, session = json.loads(onnx.load(path).metadata_props[0].value), onnxruntime.InferenceSession(path)
    env = simple_speaker_listener_v4.parallel_env(continuous_actions=True)
    observations, feed = env.reset(seed=3)[0], {}
    for seat in stored["seats"]["default"]:
        parts = [
            p["values"] if p["as"] == "constant" else observations[seat["name"]] for p in seat["inputs"]["observation"]
        ]
        feed[f"{seat['policy']}/observation/observation"] = np.concatenate(parts, dtype=np.float32)[None]
    for seat in stored["seats"]["default"]:
        low, high = (np.array(seat["actions"]["action"][key]) for key in ("low", "high"))
        mean = session.run([f"{seat['policy']}/mean/action"], feed)[0][0]
        for player in (sparring.load(run), sparring.load(path, game=SPEAKER)):
            action = player.act(observations[seat["name"]], seat["name"], greedy=True)
            assert action in env.action_space(seat["name"])
            np.testing.assert_allclose(action, low + (mean.clip(-1, 1) + 1) / 2 * (high - low), atol=1e-4)


def test_a_games_own_bot_cannot_be_loaded():
    with pytest.raises(sparring.SparringError, match="plays inside the game"):
        sparring.load("scripted", game=DOORS)


def test_every_command_has_a_twin():
    renamed = {"league": "standings", "export": "export_policy", "set": "set_settings", "games": "list_games"}
    renamed |= {"dashboard": "open_dashboard", "sim": "simulate", "tool": "run_tool", "worker": "work"}
    renamed |= {"contributor": "add_contributor", "cluster": "run_cluster"}
    for command in next(action.choices for action in build_parser()._actions if action.choices):
        assert callable(getattr(sparring, renamed.get(command, command))), command


def test_twins_give_what_their_commands_print(cli, doors_run, tmp_path):
    def as_json(result):
        return json.loads(json.dumps(dataclasses.asdict(result)))

    assert as_json(sparring.standings(doors_run)) == cli("league", doors_run, "--json")
    assert as_json(sparring.tournament([doors_run, "random"])) == cli("tournament", doors_run, "random", "--json")
    assert as_json(sparring.list_games()) == cli("games", "--json")
    recorded = sparring.record(doors_run, "random", str(tmp_path / "steps"), matches=50)
    assert sparring.clone(recorded.out, tmp_path / "clone", epochs=1).policies["default"].steps == recorded.steps == 50
    (stop := threading.Event()).set()
    assert sparring.open_dashboard(doors_run, port=0, stop=stop).startswith("http://127.0.0.1:")
    assert sparring.watch(doors_run, "random", out=str(tmp_path / "two.gif"), matches=2).matches == 2
