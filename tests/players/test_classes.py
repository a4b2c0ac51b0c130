import numpy as np
import pytest

import sparring
from sparring import SparringError
from tests.driving import DOORS, metrics_of, train_inline
from tests.players.bots import SHORT, Scripted, Watcher, written

BOTS = "tests.players.bots"


def test_a_class_plays_any_game_with_the_games_own_view():
    # It always opens its door, so it wins unless random play does too, one time in four, and then draws.
    result = sparring.match(f"{BOTS}:Opener", "random", game=DOORS, matches=2000)
    assert result.losses == 0 and result.low < 1 - 0.25 / 2 < result.high
    assert sparring.match(f"{BOTS}:Opener", "random", game="tests.toys:Unequal", matches=200).losses == 0


def test_a_class_keeps_state_for_each_seat_from_one_beginning_to_the_next():
    result = sparring.match(f"{BOTS}:Rememberer", "random", game="tests.toys:Recall", matches=500)
    assert result.losses == 0 and result.wins > 200


def test_a_class_has_its_own_observation_and_pace():
    Watcher.seen.clear()
    settings = SHORT | {"game.tick_skip": 4, "game.modes": ["2v2"], "game.observation": "relative"}
    sparring.match(f"{BOTS}:Watcher", "random", game="rocket", matches=1, settings=settings)
    assert Watcher.seen == [{"query": (2, 32), "entities": (2, 6 + 1 + 34, 24)}] * (240 // 8)


def test_a_player_file_changes_the_view(tmp_path):
    Watcher.seen.clear()
    file = written(tmp_path / "slow.toml", f'player = "{BOTS}:Watcher"\n[game]\ntick_skip = 24')
    sparring.match(file, "random", game="rocket", matches=1, settings=SHORT)
    assert len(Watcher.seen) == 240 // 24


def test_the_example_beats_random_play():
    assert sparring.match("examples.own_bot:Striker", "random", matches=30, settings={"game.match_s": 20}).low > 0.5


def test_a_class_joins_a_league_is_rated_and_can_be_played_from_it(tmp_path, cli):
    settings = {"league.imports.opener": f"{BOTS}:Opener", "league.imported": 1, "league.validation": ["opener"]}
    run = train_inline(DOORS, tmp_path, 3000, settings)
    sparring.resume(run, steps=500, quiet=True)
    assert {player["name"]: player for player in cli("league", run.run, "--json")["players"]}["opener"]["low"] > 100
    assert 0 <= max(row.get("validation/opener/score", -1) for row in metrics_of(run)) <= 0.5
    assert sparring.match(f"{run.run}@opener", "random", matches=100).losses == 0


def test_no_best_response_beats_a_class_that_never_errs(cli):
    flags = ["--game", DOORS, "--minutes=0.01", "--matches=50", "--json"]
    assert cli("exploitability", f"{BOTS}:Opener", *flags)["exploitability"] == 0


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda masks, rows: None, "gave no action"),
        (lambda masks, rows: 1, r"gave int64\[\] .* whole numbers \[1\]"),
        (lambda masks, rows: np.zeros(rows), "gave float64"),
        (lambda masks, rows: np.full(rows, -1), "chose outside 0 to 5"),
        (lambda masks, rows: np.full(rows, 6), "chose outside 0 to 5"),
        (lambda masks, rows: next(iter(masks.values())).argmin(1), "chose what the mask"),
    ],
)
def test_a_wrong_answer_is_blamed_on_the_class(monkeypatch, answer, message):
    monkeypatch.setattr(Scripted, "answer", answer)
    monkeypatch.setattr("sparring.evaluation.seating._SLOTS", 2)
    with pytest.raises(SparringError, match=f"Scripted {message}"):
        sparring.match(*[f"{BOTS}:Scripted"] * 2, game="examples.nim:Nim", matches=20)


@pytest.mark.parametrize(
    ("player", "message"),
    [
        ("tests.nowhere:Bot", "no module 'tests.nowhere'"),
        (f"{BOTS}:Opner", "did you mean Opener"),
        (f"{BOTS}:written", "is not a bot"),
        (f"{BOTS}:Demanding", "may ask only for view, seat_count, rng"),
        (f"{BOTS}:Deaf", "must take observations, masks, seats"),
        (f"{BOTS}:Watcher", "is a bot for rocket"),
    ],
)
def test_what_is_not_a_bot_for_this_game_is_refused_before_a_run_is_written(tmp_path, cli, player, message):
    assert message in cli("train", DOORS, "--run", tmp_path / "run", f"--set=league.imports.bot={player}", code=2)
    assert not (tmp_path / "run").exists()


def test_a_class_has_no_weights_to_start_from_to_export_or_to_stay_close_to(tmp_path, cli):
    bot, train = f"{BOTS}:Opener", ("train", DOORS, "--run", tmp_path / "run")
    assert "--init needs a player with weights" in cli(*train, "--init", bot, code=2)
    assert "needs a player with weights" in cli("export", bot, "--format=onnx", "--out", tmp_path / "a.onnx", code=2)
    assert "no weights" in cli(*train, f"--set=league.imports.bot={bot}", "--set=ppo.reference=bot", code=2)
