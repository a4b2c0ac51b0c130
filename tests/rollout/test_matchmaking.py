import numpy as np
import pytest

from sparring.games.registry import make_game
from sparring.league.plan import EvaluationPairing, OpponentPool
from tests.driving import DOORS, configure, fixed_agent, give_weights, new_actor, new_agent, plan_of, play

MARCHING = "tests.toys:Marching"


class Watched:
    """Passes a game through, and writes down each match's setup and every seat's moves."""

    def __init__(self, game):
        self.game, self.spec, self.poll = game, game.spec, game.poll
        self.matches, self.playing = [], {}

    def start(self, matches, setups):
        for row, slot in enumerate(matches):
            self.playing[slot] = {"rated": setups.rated[row], "bots": setups.bots[row], "moves": []}
            self.matches.append(self.playing[slot])
        self.game.start(matches, setups)

    def send(self, matches, actions):
        for slot, moves in zip(matches, next(iter(actions["default"].values())), strict=True):
            self.playing[slot]["moves"].append(moves.tolist())
        self.game.send(matches, actions)


def fixed_table(settings, slots, **plan):
    """The learner always plays 0, and `vN` always plays N."""
    config, spec = configure(MARCHING, settings)
    league = {f"v{n}": fixed_agent(config, spec, n) for n in range(1, 7)}
    game = Watched(make_game(config.game, slots))
    actor = new_actor(
        config, spec, fixed_agent(config, spec, 0), slots=slots, plan=plan_of(spec, **plan), league=league, game=game
    )
    return actor, game, config, spec


@pytest.mark.parametrize(("opponent", "steps"), [("latest", 20), ("v1", 10), ("random", 10)])
def test_only_learning_seats_give_steps(opponent, steps):
    actor, *_ = fixed_table({}, 1, opponents={opponent: 1})
    report = play(actor, 11)
    trajectories = report.batches["latest/default"]
    assert (trajectories.steps, report.counters.decisions) == (steps, 20)
    assert set(trajectories.actions["move"].tolist()) == {0}


def test_a_scripted_seat_is_played_by_the_game_and_gives_no_steps():
    config, spec = configure(DOORS)
    game = Watched(make_game(config.game, 10))
    actor = new_actor(config, spec, new_agent(config, spec), slots=10, plan=plan_of(spec, {"scripted": 1}), game=game)
    assert play(actor, 2).batches["latest/default"].steps == 10
    assert all(sorted(match["bots"]) == [-1, 0] for match in game.matches)


def test_the_learner_takes_each_side_about_as_often():
    actor, game, *_ = fixed_table({}, 1000, opponents={"v1": 1})
    actor.step()
    assert 450 <= sum(match["moves"][0] == [0, 1] for match in game.matches) <= 550


def test_changing_modes_gives_each_seat_a_trajectory_of_its_own():
    actor, _, _, spec = fixed_table({"game.args": {"sizes": [1, 3], "lengths": [3, 3]}}, 1)
    for mode, seats in (("1v1", 2), ("3v3", 6), ("1v1", 2)):
        actor.set_plan(plan_of(spec, mode_shares={mode: 1}))
        trajectories = play(actor, 4).batches["latest/default"]
        assert trajectories.lengths.tolist() == [3] * seats
        assert trajectories.rewards.reshape(seats, 3).tolist() == [[seat + 1] * 3 for seat in range(seats)]


@pytest.mark.parametrize(("lengths", "slots", "polls"), [([2, 4, 6], 64, 500), ([40, 40, 40], 16, 1000)])
def test_mode_shares_are_shares_of_experience_not_of_matches(lengths, slots, polls):
    shares = {"1v1": 0.8, "2v2": 0.1, "3v3": 0.1}
    actor, *_ = fixed_table({"game.args": {"sizes": [1, 2, 3], "lengths": lengths}}, slots, mode_shares=shares)
    steps = play(actor, polls).counters.mode_steps
    assert {mode: count / sum(steps.values()) for mode, count in steps.items()} == pytest.approx(shares, abs=0.02)


def test_a_frozen_seat_keeps_one_version_and_that_version_gets_the_result(monkeypatch):
    monkeypatch.setattr("sparring.rollout.series._LONGEST_OPENING", 0)
    actor, game, config, spec = fixed_table({"game.args": {"uneven": True}, "league.evaluation": 0.5}, 16)
    training_results, results = [], []
    for turn in range(120):
        old, new = f"v{1 + turn // 8 % 3}", f"v{4 + turn // 5 % 3}"
        actor.set_plan(plan_of(spec, {old: 1}, contests=(EvaluationPairing(mode="1v1", first=old, second=new),)))
        give_weights(actor, fixed_agent(config, spec, 0), turn)  # new weights must not reach the frozen seats
        report = play(actor, 1)
        training_results, results = training_results + report.training_results, results + report.results
    assert all(len({tuple(moves) for moves in match["moves"]}) == 1 for match in game.matches)
    over = [match for match in game.matches if not any(match is playing for playing in game.playing.values())]
    for n in (1, 2, 3):
        met = sum(sorted(match["moves"][0]) == [0, n] for match in over)
        assert met > 5
        assert 0 <= sum(record.matches for record in training_results if record.opponent == f"v{n}") - met <= 3
    assert len({(result.first, result.second) for result in results}) > 3
    assert {result.score for result in results} == {0}  # the higher number always wins
    ids = [result.match_id for result in results if result.match_id]
    assert len(set(ids)) == len(ids) > 10


def test_shares_of_training_matches_follow_the_plan_and_rated_matches_give_no_steps():
    pools = {
        "a": OpponentPool(share=3, trainee="latest", opponents={"latest": 1}),
        "b": OpponentPool(share=1, trainee="latest", opponents={"v1": 1}),
    }
    contests = (EvaluationPairing(mode="1v1", first="v3", second="v2"),)
    actor, game, *_ = fixed_table({"game.args.lengths": [1]}, 4000, pools=pools, contests=contests)
    play(actor, 2)  # no match is rated until one has ended
    game.matches.clear()
    report = play(actor, 2)
    pairs = [sorted(match["moves"][0]) for match in game.matches if match["moves"]]
    assert [pairs.count(pair) / 4000 for pair in ([0, 0], [0, 1])] == pytest.approx([0.75, 0.25], abs=0.025)
    assert [match["rated"] for match in game.matches[:4000]] == [pair == [2, 3] for pair in pairs[:4000]]
    assert report.batches["latest/default"].steps == 2 * pairs.count([0, 0]) + pairs.count([0, 1])
    assert sum(2 * result.side - 1 for result in report.results) == 0 < len(report.results)


def test_rated_matches_keep_to_their_share_of_play_however_long_they_are():
    settings = {"game.args": {"sizes": [1, 2], "lengths": [2, 30]}, "league.evaluation": 0.1}
    contests = (EvaluationPairing(mode="2v2", first="v3", second="random"),)
    actor, game, *_ = fixed_table(settings, 64, contests=contests, mode_shares={"1v1": 1})
    play(actor, 600)
    assert 0.06 < sum(len(match["moves"]) for match in game.matches if match["rated"]) / (64 * 600) < 0.1


def test_where_matches_never_end_no_slot_goes_to_a_rated_one():
    contests = (EvaluationPairing(mode="1v1", first="v3", second="v2"),)
    actor, game, *_ = fixed_table({"game.args.lengths": [10**9]}, 4, contests=contests)
    assert play(actor, 40).batches
    assert not any(match["rated"] for match in game.matches)


def test_teams_may_mix_versions():
    settings = {"game.args.sizes": [2], "league.mixed_teams": 1}
    actor, game, *_ = fixed_table(settings, 200, opponents={"v1": 1})
    report = play(actor, 11)
    lineups = {tuple(match["moves"][0]) for match in game.matches}
    assert len(lineups) == 6  # every way to seat two of each
    assert all(sum(lineup) == 2 for lineup in lineups)
    assert not report.training_results  # a mixed team's result says nothing about either player


@pytest.mark.parametrize(("greedy", "moves"), [(1, 1), (0, 8)])
def test_frozen_opponents_may_play_greedily(greedy, moves):
    config, spec = configure(MARCHING, {"league.greedy": greedy})
    league, game = {"v1": new_agent(config, spec)}, Watched(make_game(config.game, 300))
    new_actor(
        config, spec, fixed_agent(config, spec, 0), slots=300, plan=plan_of(spec, {"v1": 1}), league=league, game=game
    ).step()
    second_seat = np.array([match["moves"][0][1] for match in game.matches if match["moves"][0][0] == 0])
    assert len(set(second_seat.tolist()) | {0}) in (moves, moves + 1)
