"""Scores and ratings that would mislead: with many teams, with matches of unequal length, and with repeated games."""

import math

import pytest
from scipy.stats import binomtest

import sparring
from sparring.league.plan import EvaluationPairing
from sparring.players.loading import load_player
from tests.driving import (
    configure,
    fixed_agent,
    metrics_of,
    new_actor,
    new_agent,
    plan_of,
    play,
    query,
    same_weights,
    train_inline,
)

MARCHING, TIC_TAC_TOE = "tests.toys:Marching", "openspiel:tic_tac_toe"


def stored(agent, path):
    path.write_bytes(agent.to_bytes())
    return path


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("tests.toys:Raffle", {"game.args.players": 3}),
        ("openspiel:kuhn_poker(players=3)", {}),
        ("openspiel:kuhn_poker(players=4)", {}),
    ],
)
def test_a_player_scores_a_half_against_itself_with_any_number_of_teams(game, settings):
    result = sparring.match("random", "random", game=game, settings=settings, matches=6000)
    assert result.score == pytest.approx(0.5, abs=0.02)
    assert result.distinct == 6000  # a game that comes up twice by chance is two fair samples


def test_both_orders_are_the_same_pairing_also_under_other_names(tmp_path):
    game = "openspiel:kuhn_poker(players=3)"
    bets, passes = (fixed_agent(*configure(game), action) for action in (1, 0))
    # Whoever bets wins the pot unless another does too. Alone it beats the rival; as one of two, half of the time.
    # The loser of the showdown then loses 2, and the rival who passed only 1.
    for names in ("ab", "ba"):
        first, second = stored(bets, tmp_path / names[0]), stored(passes, tmp_path / names[1])
        there, back = (sparring.match(*order, matches=2400) for order in ((first, second), (second, first)))
        assert there.score == pytest.approx(0.75, abs=0.03)
        assert (there.wins, there.draws, there.losses) == (back.losses, back.draws, back.wins)


def test_a_game_that_is_played_again_does_not_narrow_the_interval(tmp_path, cli):
    config, spec = configure(MARCHING, settings := {"game.args.lengths": [1]})
    high, low = (stored(fixed_agent(config, spec, n), tmp_path / str(n)) for n in (2, 1))
    result = sparring.match(high, low, game=MARCHING, settings=settings, matches=200)
    assert (result.wins, result.distinct, result.opening) == (200, 2, 0)  # one move is too short for an opening
    assert result.low == pytest.approx(binomtest(2, 2).proportion_ci(method="wilson").low)
    table = cli("tournament", high, low, "--game", MARCHING, "--set=game.args.lengths=[1]", "--json")
    assert [player["matches"] for player in table["players"]] == [2, 2]


def test_players_who_take_no_random_action_get_varied_openings(tmp_path):
    first, second = (stored(new_agent(*configure(TIC_TAC_TOE), seed), tmp_path / str(seed)) for seed in (0, 1))
    result = sparring.match(first, second, greedy=True, replays=tmp_path / "replays")
    assert result.opening == 1
    assert 60 < result.distinct < 100  # 100 draws from 2 * 72 openings give about 72
    assert len(list((tmp_path / "replays").iterdir())) == 100
    assert sparring.match(first, first, greedy=True, matches=4000).score == pytest.approx(0.5, abs=0.03)
    assert sparring.match(first, second).opening == 0


def test_a_game_that_is_played_again_gets_the_same_id_from_any_actor():
    config, spec = configure(MARCHING, {"game.args.lengths": [1]})
    league = {name: fixed_agent(config, spec, n) for n, name in enumerate(("v1", "v2"))}
    contests = (
        EvaluationPairing(mode="1v1", first="v1", second="v2"),
        EvaluationPairing(mode="1v1", first="v2", second="v1"),
    )
    plans = [plan_of(spec, pools={}, contests=(pairing,)) for pairing in contests]
    actors = [new_actor(config, spec, league["v1"], plan=plan, league=league) for plan in plans]
    first, second = ([result.match_id for result in play(actor, 20).results] for actor in actors)
    assert len(first) > 20
    assert len(list(filter(None, first))) == 2
    assert set(first) == set(second)


def test_the_rare_other_moves_of_a_player_who_nearly_always_plays_the_same_are_not_overrated():
    config, spec = configure("tests.toys:Opposites")
    steady, sure = new_agent(config, spec, sharpness=0), fixed_agent(config, spec, 0)
    steady.policies["default"].heads.output.bias.data[0] = math.log(19)  # it presses 0 in 19 of 20
    plan = plan_of(spec, pools={}, contests=(EvaluationPairing(mode="default", first="v1", second="v2"),))
    actor = new_actor(config, spec, sure, slots=16, plan=plan, league={"v1": steady, "v2": sure})
    counted = [result.score for result in play(actor, 1500).results if result.match_id]
    assert len(counted) > 200
    assert counted.count(0.5) / len(counted) == pytest.approx(0.05, abs=0.04)  # only its rare other move makes a draw


def test_results_come_in_whole_series_so_that_quick_matches_are_not_favoured():
    config, spec = configure("tests.toys:Sudden")
    agent = new_agent(config, spec)
    plan = plan_of(spec, pools={}, contests=(EvaluationPairing(mode="default", first="v1", second="scripted"),))
    actor = new_actor(config, spec, agent, slots=256, plan=plan, league={"v1": agent})
    assert not play(actor, 30).results  # by now a hundred quick wins are over
    scores = [result.score for result in play(actor, 90).results]
    assert len(scores) >= 256
    assert sum(scores) / len(scores) == pytest.approx(0.5, abs=0.08)


def test_the_last_version_is_validated_fairly_and_rated_well(tmp_path, cli, full_final_rating):
    run = train_inline("tests.toys:Sudden", tmp_path, 2000, {"acting.matches": 64})
    last, league = metrics_of(run)[-1], cli("league", run.run, "--json")
    assert last["validation/scripted/score"] == pytest.approx(0.5, abs=0.3)  # of 32 matches; the first to end give 1
    ((newest, steps),) = query(run, "SELECT name, steps FROM players ORDER BY rowid DESC LIMIT 1")
    (player,) = (player for player in league["players"] if player["name"] == newest)
    assert steps == run.steps
    assert player["matches"] >= 100
    assert last["rating/default/elo"] == player["rating"]
    assert league["best"] == run.best


def test_with_one_team_returns_are_logged_and_choose_the_best(tmp_path, cli):
    settings = {"game.args": {"what": "", "size": 0, "at": 0, "normalise": True}, "metrics_every_s": 1e-9}
    learned = train_inline("tests.toys:Mishap", tmp_path, 5000, settings)
    rows = [row for row in metrics_of(learned) if "match/return" in row]
    assert rows[0]["match/return"] == pytest.approx(1 / 3, abs=0.1)
    assert rows[-1] == metrics_of(learned)[-1]
    assert rows[-1]["match/return/team0"] > 0.9
    assert rows[-1]["match/length"] == 1
    spoiled = sparring.resume(learned, steps=5000, settings={"ppo.entropy": 100, "metrics_every_s": 2}, quiet=True)
    league = cli("league", tmp_path, "--json")
    returns = {row["name"]: row["mean_return"] for row in league["returns"]}
    assert metrics_of(spoiled)[-1]["evaluation/default/return"] < 0.5
    assert returns[league["best"]] > 0.9
    assert same_weights(*(load_player(f"{tmp_path}@{name}").agent for name in ("best", spoiled.best)))
    assert f"@best is {spoiled.best}" in cli("league", tmp_path)


def test_returns_are_logged_for_each_team(tmp_path):
    last = metrics_of(train_inline(MARCHING, tmp_path, 500, {"game.args": {"sizes": [2], "lengths": [3]}}))[-1]
    values = [last[f"match/{name}"] for name in ("return/team0", "return/team1", "length")]
    assert values == [4.5, 10.5, 3]  # three times the mean of 1 and 2, and of 3 and 4
