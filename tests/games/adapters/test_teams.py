import itertools

import pytest

pytest.importorskip("pettingzoo")

import sparring
from sparring.core.errors import GameError, SparringError
from sparring.games.common.loading import warn_once
from sparring.games.registry import declared_table, game_spec, trained_table
from tests.driving import train_inline
from tests.games.adapters.driving import move, start
from tests.games.adapters.zoo import Rounds, game_of

ROUNDS = "tests.games.adapters.zoo:Rounds"


def teams_of(spec):
    return spec.modes["default"].teams


def play(game, action):
    return [start(game), *(move(game, action) for _ in range(3))]


@pytest.mark.parametrize(
    ("pay", "teams", "warns"),
    [
        (lambda a: [sum(a)] * 2, (0, 0), False),
        (lambda a: [a[0] - a[1], a[1] - a[0]], (0, 1), False),
        (lambda a: [1, -1], (0, 1), False),
        (lambda a: [(a[0] > a[1]) - 0.01, (a[1] > a[0]) - 0.01], (0, 1), False),
        (lambda a: [a[0] - a[1], a[1] - a[0]] * 2, (0, 1, 0, 1), False),
        (lambda a: [2, -1, -1], (0, 1, 2), False),  # two who always lose are not partners for that
        (lambda a: a[:2], (0, 1), True),
        (lambda a: [0, 0, 0], (0, 1, 2), True),
    ],
)
def test_rewards_decide_the_teams(pay, teams, warns, caplog):
    warn_once.cache_clear()
    assert teams_of(game_of(lambda: Rounds(pay, range(len(teams)))).spec) == teams
    assert ("game.teams" in caplog.text) == warns


@pytest.mark.parametrize("pay", [lambda a: [-1, -1], lambda a: [sum(a) - 0.1 * own for own in a]])
def test_what_cannot_be_told_is_refused(pay):
    with pytest.raises(SparringError, match=r"game\.teams"):
        game_of(lambda: Rounds(pay))
    assert teams_of(game_of(lambda: Rounds(pay), teams="together").spec) == (0, 0)


def test_agents_may_be_numbers():
    assert teams_of(game_of(lambda: Rounds(agents=range(4)), teams=[[0, 2], [1, 3]]).spec) == (0, 1, 0, 1)


def test_assumed_partners_who_are_paid_differently_stop_the_game():
    game = game_of(lambda: Rounds(lambda actions: actions), assumed_teams="together")
    play(game, [1, 1])
    with pytest.raises(GameError, match=r"game\.teams"):
        play(game, [1, 2])
    play(game_of(lambda: Rounds(lambda actions: actions), assumed_teams="together", teams="together"), [1, 2])


def test_assumed_rivals_who_are_always_paid_alike_stop_the_game():
    drawn, decided = (game_of(lambda: Rounds(lambda actions: actions), assumed_teams="alone") for _ in range(2))
    play(decided, [1, 2])
    for game in itertools.chain([drawn] * 31, [decided] * 32):
        play(game, [1, 1])
    with pytest.raises(GameError, match=r"game\.teams"):
        play(drawn, [1, 1])


@pytest.mark.parametrize(
    ("name", "teams"),
    [
        ("pettingzoo:pettingzoo.butterfly.knights_archers_zombies_v11", (0, 0, 0, 0)),
        ("pettingzoo:pettingzoo.classic.tictactoe_v3", (0, 1)),
        ("openspiel:tiny_hanabi", (0, 0)),
        ("openspiel:turn_based_simultaneous_game(game=matrix_coordination())", (0, 0)),
        ("openspiel:lewis_signaling", (0, 0)),
        ("openspiel:euchre", (0, 1, 0, 1)),
        ("openspiel:matrix_pd", (0, 1)),
        (f"pettingzoo:{ROUNDS}", (0, 0)),
        (ROUNDS, (0, 0)),
    ],
)
def test_a_new_run_stores_its_teams_and_an_older_one_has_each_alone(name, teams):
    pytest.importorskip("pyspiel")
    table = {"name": name, "args": {}}
    assert teams_of(game_spec(table)) == teams
    assert teams_of(game_spec(trained_table(declared_table(table)))) == teams
    assert teams_of(game_spec(trained_table(table))) == tuple(range(len(teams)))


def test_a_plain_game_has_the_teams_of_its_spec():
    table = {"name": "examples.nim:Nim", "args": {}}
    assert declared_table(table) == trained_table(table) == table
    with pytest.raises(SparringError, match=r"leave game\.teams unset"):
        game_spec(table | {"teams": "together"})


def test_a_run_that_stored_no_teams_resumes_and_plays_with_rivals(tmp_path, monkeypatch):
    run = tmp_path / "run"
    with monkeypatch.context() as released:
        released.setattr("sparring.config.loading.declared_table", dict)
        released.setattr("sparring.games.adapters.pettingzoo.infer_teams", lambda *_: {})
        train_inline(f"pettingzoo:{ROUNDS}", run, 1)
    assert "\nteams" not in (run / "config.toml").read_text()
    sparring.match(run, "random", matches=2)
    sparring.resume(run, steps=1, quiet=True)
    assert 'teams = "alone"' in (run / "config.toml").read_text()
