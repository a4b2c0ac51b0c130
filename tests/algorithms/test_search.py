"""The search alone, mostly with a network that knows nothing: every move is as likely, and every value is 0."""

import math

import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st
from open_spiel.python.algorithms import minimax

import sparring
from examples.nim import Nim
from sparring import SparringError
from sparring.algorithms.search.gumbel import halving_schedule
from sparring.algorithms.search.tree import NONE, Forest
from sparring.games.registry import make_game
from sparring.models.policy import ValueMeaning
from sparring.players.loading import load_player
from sparring.replays.file import read_replay
from tests.driving import DOORS, configure, new_agent, train_inline
from tests.searchable import GAMBLE, Gamble, Walk

TIC_TAC_TOE = "openspiel:tic_tac_toe"


@pytest.fixture
def blank(tmp_path):
    def write(game, settings=None, kind="state"):
        agent = new_agent(*configure(game, settings), sharpness=0)
        for policy in agent.policies.values():
            policy.value.weight.data[:], policy.value_meaning = 0, ValueMeaning(kind=kind)
        (path := tmp_path / "blank.safetensors").write_bytes(agent.to_bytes())
        return path

    return write


def played(name, moves):
    state = pyspiel.load_game(name).new_initial_state()
    for move in moves:
        state.apply_action(move)
    return state


def searched(player, seat=0):
    return player._controllers[seat].last_search(seat)


def test_sequential_halving_by_hand():
    # Four moves have two rounds of 8 simulations: two visits each, and then four more for each of the better two.
    table = halving_schedule(4, 16)
    assert table[4].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert table[1].tolist() == list(range(16))


@given(st.integers(1, 20), st.integers(1, 300))
def test_the_schedule_always_names_a_move_that_exists(moves, simulations):
    visits = [0] * moves
    for wanted in halving_schedule(moves, simulations)[moves].tolist():
        visits[visits.index(wanted)] += 1
    assert sum(visits) == simulations and sum(map(bool, visits)) == min(moves, simulations)


def test_the_improved_policy_by_hand():
    forest, legal = Forest(1, 1, 2, discount=0.5, value_weight=0.01), np.array([[True, False, True]])
    logits, seat, no = np.log([[0.75, 1, 0.25]], dtype=np.float32), np.zeros(1, int), np.zeros(1, bool)
    forest.add(np.array([NONE]), seat, no, np.zeros((1, 2)), legal, logits, np.float32([[0.2, -0.2]]))
    _, _, edges, actions = forest.select(np.zeros(1, int))
    assert actions.tolist() == [0]
    forest.add(edges, seat + 1, no, np.array([[-0.4, 0.4]]), legal, logits, np.float32([[-1.2, 1.2]]))
    chosen, policy, visits, values = forest.result(3)
    # The tried move is worth -0.4 + 0.5 * -1.2. The other gets the mean of that and the root's own 0.2.
    assert values[0].tolist() == pytest.approx([-1, 0, -0.4])
    odds = 3 * math.exp((50 + 1) * 0.01 * (-1 + 0.4))
    assert policy[0].tolist() == pytest.approx([odds / (1 + odds), 0, 1 / (1 + odds)])
    assert visits[0].tolist() == [1, 0, 0] and chosen.tolist() == [0]


@pytest.mark.parametrize("sharing", ["shared", "team"])
def test_it_plays_late_tic_tac_toe_as_alpha_beta_does(blank, sharing):
    player, rng = sparring.load(blank(TIC_TAC_TOE, {"policy.sharing": sharing}), search=600), np.random.default_rng(0)
    for _ in range(12):
        state = played("tic_tac_toe", rng.permutation(9)[: rng.integers(3, 5)].tolist())
        seat, before = state.current_player(), state.history()
        after = state.child(player.act(state, seat, greedy=True))
        best, kept = (minimax.alpha_beta_search(s.get_game(), s, maximizing_player_id=seat)[0] for s in (state, after))
        assert kept == best and state.history() == before


def test_sharpening_multiplies_the_logits_and_a_search_of_equal_moves_samples_from_them(blank):
    path = blank(TIC_TAC_TOE, {"policy.sharpening": 3})
    agent, state = load_player(str(path)).agent, played("tic_tac_toe", [])
    agent.policies["default"].heads.output.bias.data[4] = math.log(2)  # the centre: 2 ** 3 / (2 ** 3 + 8)
    path.write_bytes(agent.to_bytes())
    for player in (sparring.load(path, seed=0), sparring.load(path, seed=0, search=2)):
        assert np.mean([player.act(state, 0) == 4 for _ in range(400)]) == pytest.approx(0.5, abs=0.08)


def test_it_plays_nim_by_the_theory(blank):
    player = sparring.load(blank("examples.nim:Nim"), game=Nim, search=1000)
    for sizes in ([1, 3], [5, 0], [2, 5], [4, 2]):
        game = Nim()
        game.sizes, game.mover = np.array(sizes), 1
        turn = game.ask_for_move()
        game.step({1: player.act(turn.observations[1], 1, greedy=True, mask=turn.masks[1], state=game)})
        assert game.sizes[0] % 4 == game.sizes[1] % 4


@pytest.mark.parametrize(("safe", "best"), [(0, 0), (-0.7, 1)])
def test_it_weighs_chance_and_cannot_foresee_it(blank, safe, best):
    player = sparring.load(blank(GAMBLE, {"game.args.safe": safe}), game=GAMBLE, search=2000, seed=0)
    for seed in range(4):
        game = Gamble(safe)
        assert player.act(game.reset(seed).observations[0], greedy=True, state=game) == best
        assert searched(player)[1][1] == pytest.approx(2 / 6 - 4 / 6, abs=0.3)


def test_it_weighs_openspiels_chance_nodes(blank):
    # A roll of a four-sided die wins at once unless it is a 1. After a 1, the other player has the same chance.
    name = "pig(winscore=2,diceoutcomes=4)"
    player, roll = sparring.load(blank(f"openspiel:{name}"), search=4000, seed=0), 0
    assert player.act(played(name, []), greedy=True) == roll
    assert searched(player)[1][roll] == pytest.approx(3 / 5, abs=0.17)  # v = 3 / 4 - v / 4


def test_successors_are_what_the_engine_gives():
    config, _ = configure("openspiel:2048")  # it has chance, and rewards on the way
    game, rng, state = make_game(config.game, 1), np.random.default_rng(0), played("2048", [])
    while state.is_chance_node():
        state.apply_action(state.chance_outcomes()[0][0])
    for _ in range(40):
        found = game.successors([state], np.zeros(1, int), rng.choice(state.legal_actions(), 1), rng)
        (child,) = found.states
        assert found.rewards.item() == child.returns()[0] - state.returns()[0] and found.by_chance[0]
        assert found.observations["observation"][0].tolist() == [*child.observation_tensor(0), 1]
        assert found.legal[0].tolist() == child.legal_actions_mask()
        state = child
    assert state.returns()[0] > 0


def test_one_seat_gives_up_a_reward_for_a_later_one(blank):
    player, game = sparring.load(blank("tests.searchable:Walk"), game=Walk, search=100), Walk()
    assert player.act(game.reset(0).observations[0], greedy=True, state=game) == 1


def test_three_players_each_play_for_themselves(blank):
    game = "openspiel:pig(players=3,winscore=10)"
    assert sparring.match(blank(game), "random", matches=240, search=60).low > 0.5


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_search_helps_any_policy_with_a_value(tmp_path, cli, algorithm):
    run = train_inline(TIC_TAC_TOE, tmp_path / "run", 3000, {"algorithm": algorithm}).run
    assert cli("match", run, run, "--search", 50, "--matches", 200, "--json")["low"] > 0.6


def test_only_the_first_player_of_a_match_searches_and_replays_show_it(blank, tmp_path):
    path = blank(TIC_TAC_TOE)
    assert sparring.match(path, "mcts:2", matches=60, search=100, replays=tmp_path / "replays").low > 0.6
    replay = read_replay(next((tmp_path / "replays").iterdir()))
    moves = [agent for frame in replay.frames for agent in frame.get("agents", ()) if "actions" in agent]
    for agent in moves:
        (action,) = agent["actions"]
        if replay.header["seats"][agent["seat"]]["player"] == "mcts:2":
            assert "searched" not in action
        else:
            assert sum(visits for _, visits, _ in action["searched"]) == 100
            assert {name: visits for name, visits, _ in action["searched"]}[action["taken"]] == action["searched"][0][1]
    assert len(moves) >= 5


def test_a_tournament_ranks_search_and_mcts_above_random(blank, cli):
    result = cli("tournament", "random", "mcts:100", blank(TIC_TAC_TOE), "--search", 100, "--matches", 60, "--json")
    assert sorted(row["rating"] for row in result["players"])[1] > 150


def test_mcts_has_its_solver_on_and_needs_no_other_player(cli):
    result = cli("match", "mcts:3000", "mcts:30", "--game", TIC_TAC_TOE, "--matches", 40, "--json")
    assert result["losses"] == 0 < result["wins"]


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        ("openspiel:kuhn_poker", "hidden information"),
        ("openspiel:markov_soccer", "simultaneous"),
        ("openspiel:stones_and_gems", "inside the engine"),
        ("pettingzoo:pettingzoo.classic.tictactoe_v3", "cannot copy its state"),
        (DOORS, "cannot copy its state"),
        ("tests.searchable:Clairvoyant", "keeps the random generator"),
        ("tests.searchable:Shallow", "share nothing"),
        ("tests.searchable:Generous", "not zero-sum"),
        ("tests.searchable:Together", "2 seats move"),
        ("tests.searchable:Seedless", r"copy\(\) takes 1 positional"),
    ],
)
def test_other_games_are_refused_with_the_reason(game, reason):
    with pytest.raises(SparringError, match=f"alphazero cannot search this game: .*{reason}"):
        configure(game, {"algorithm": "alphazero"})


def test_players_that_cannot_search_are_refused(blank, cli):
    def refusal(*arguments):
        return cli("match", *arguments, code=2)

    assert "search needs a player with weights" in refusal("random", blank(TIC_TAC_TOE), "--search=5")
    assert "from 1 to 100,000" in refusal(blank(TIC_TAC_TOE), "random", "--search=0")
    assert "from 1 to 100,000" in refusal(blank(TIC_TAC_TOE), "mcts:0")
    assert "trained value estimate" in refusal(blank(TIC_TAC_TOE, kind="none"), "random", "--search=5")
    assert "policy.memory" in refusal(blank(TIC_TAC_TOE, {"policy.memory": 4}), "random", "--search=5")
    assert "hidden information" in refusal(blank("openspiel:kuhn_poker"), "mcts:5")
    assert "only OpenSpiel's games" in refusal("mcts:5", "random", "--game", GAMBLE)
    assert "search needs a player" in cli("tournament", "random", "mcts:5", "--search=5", code=2)
    with pytest.raises(SparringError, match=r"state="):
        sparring.load(blank(GAMBLE), game=GAMBLE, search=5).act(np.zeros(4))
