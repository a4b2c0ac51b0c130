"""Training through RLBot's protocol, against the stand-in for its server."""

import signal
import socket
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from sparring import Status
from sparring.core.errors import MatchError
from sparring.games.registry import actors_for, played_on, slots_for
from sparring.games.rocket.rlbot import real_game
from sparring.games.rocket.rlbot.stand_in import serving
from sparring.games.rocket.settings import GameSettings
from sparring.replays.file import read_replay
from tests.driving import SMALL_FLAGS, latest, wait_until
from tests.games.rocket.driving import (
    STRAIGHT_BOOST,
    advance,
    demolition,
    play_out,
    rocket,
    seen,
    staged,
    start,
    term,
)


def stand_in(port=0, *, lockstep=True):
    return serving(GameSettings(lockstep=lockstep), "127.0.0.1", port)


@contextmanager
def served(*, lockstep=True, **settings):
    with stand_in(lockstep=lockstep) as addresses, closing(rocket(servers=addresses, **settings)) as game:
        yield game


@pytest.mark.parametrize("pace", [{}, {"action_delay": 0}, {"tick_skip": 4, "action_delay": 4}])
def test_a_match_on_the_server_goes_as_it_does_in_the_simulator(stage, pace):
    stage(staged(cars=((-1000, -3000), (2000, 1000))))
    actions, direct = np.random.default_rng(0).integers(24, size=(25, 2)), rocket(**pace)
    with served(**pace) as real:
        start(direct, [0]), start(real, [0])
        ours, theirs = direct.poll(0), real.poll(0)
        for action in actions:
            ours, theirs = advance(direct, ours, action), advance(real, theirs, action)
    # Controls that came a tick late would be off by 8 units a second. The first packet shows the start a tick on.
    np.testing.assert_allclose(real._arenas[0].scene.velocity, direct._arenas[0].scene.velocity, atol=2)
    np.testing.assert_allclose(seen(theirs)[..., 52:], seen(ours)[..., 52:], atol=0.011)


def test_touches_and_goals_are_paid_and_the_next_match_waits_for_the_kickoff(stage):
    stage(staged(ball=(0, 4500, 93.15), cars=((0, 4000), (3000, 0))))
    with served() as game:
        for _ in range(2):
            start(game, [0])
            steps = play_out(game, [16, 8])
            assert (steps[-1].status[0], steps[-1].ranks.tolist()) == (Status.TERMINATED, [[0, 1]])
            assert sum(term(game, step, "goal") for step in steps).tolist() == [[1, -1]]
            assert (sum(term(game, step, "touch") for step in steps) > 0).tolist() == [[True, False]]


def test_a_demolition_counts_once_and_another_mode_begins_a_new_match(stage):
    with served(modes=["1v1", "2v2"], time_limit_s=1) as game:
        for mode, (cars, demos, demoed) in enumerate(
            [(2, [1, 0, 0, 0], [0, 1, 0, 0]), (4, [1, 0, 0, 0], [0, 0, 1, 0])]
        ):
            stage(demolition(cars))
            start(game, [0], mode=mode)
            steps = play_out(game, [STRAIGHT_BOOST, 8, 8, 8])
            assert [sum(term(game, step, name) for step in steps)[0].tolist() for name in ("demo", "demoed")] == [
                demos,
                demoed,
            ]


def test_every_built_in_start_is_set_with_its_rotation_and_free_boost():
    settings = {"starts": {"kickoff": 0, "random": 1}, "modes": ["2v2"], "infinite_boost": 0.5}
    direct = rocket(**settings)
    with served(**settings) as real:
        for seed in range(6):
            start(direct, [seed]), start(real, [seed])
            wanted, got = (game._arenas[0].scene for game in (direct, real))
            np.testing.assert_allclose(got.position, wanted.position, atol=20)  # a tick at full speed
            np.testing.assert_allclose(got.cars[..., 3:9], wanted.cars[..., 3:9], atol=0.05)
            np.testing.assert_allclose(got.ball_velocity, wanted.ball_velocity, atol=7)
            np.testing.assert_allclose(got.boost, wanted.boost, atol=0.01)


def test_a_game_that_does_not_wait_aborts_the_match_of_a_player_who_falls_behind():
    with served(lockstep=False) as game:
        start(game, [0])
        step = game.poll(0)
        time.sleep(1)
        with pytest.raises(MatchError, match="ticks behind the game"):
            advance(game, step)
        start(game, [1])
        assert game.poll(0).acting.all()


def test_a_server_that_goes_costs_a_match_and_one_that_comes_back_is_used(monkeypatch):
    monkeypatch.setattr(real_game, "RETRY_S", 0)
    with stand_in() as (address,):
        game = rocket(servers=[address])
        start(game, [0])
    with closing(game):
        with pytest.raises(MatchError, match=f"cannot play on {address}"):
            advance(game, game.poll(0))
        with pytest.raises(MatchError, match="start RLBot's server"):
            start(game, [0])
        with stand_in(int(address.rpartition(":")[2])):
            start(game, [0])
            assert advance(game, game.poll(0)).acting.all()


def test_the_stand_in_drops_a_client_that_sends_nonsense_and_serves_on():
    with served() as game:
        host, port = game._settings.servers[0].split(":")
        with socket.create_connection((host, int(port)), 10) as stranger:
            stranger.sendall(b"\x00\x08nonsense")
            assert stranger.recv(1) == b""
        start(game, [0])
        assert game.poll(0).acting.all()


def test_each_server_takes_an_actor_with_one_match():
    table = {"name": "rocket", "servers": ["127.0.0.1", "127.0.0.1:1"]}
    assert (actors_for(table, 8), slots_for(table, 128), played_on(table)) == (2, 1, "real game")


def test_a_run_with_no_actors_gets_steps_statistics_states_and_replays_from_a_worker(server, tmp_path, launch):
    run, states = tmp_path / "run", tmp_path / "states"
    settings = ["actors=0", "game.time_limit_s=2", f"game.record.folder={states}", "game.record.matches=training"]
    flags = [*SMALL_FLAGS, *(f"--set={setting}" for setting in [*settings, "league.evaluation=0"])]
    with stand_in() as (address,):
        learner = launch("train", "rocket", "--run", run, "--redis", server.url(), *flags)
        worker = launch("worker", server.url(), "--cache", tmp_path / "cache", f"--set=game.servers=['{address}']")
        wait_until(lambda: len(list(states.glob("*.npz"))) > 15 and any((run / "replays").glob("*.replay")), 200)
        for process in (learner, worker):
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0, process.stderr.read()
    assert latest(run, "updates") > 0 and latest(run, "game/speed") > 0
    with np.load(next(states.glob("*.npz"))) as saved:
        assert (saved["mode"], saved["rated"], saved["position"].shape[1:]) == ("1v1", False, (2, 3))
        assert (np.diff(saved["tick"]) == 12).all()
    assert read_replay(next((run / "replays").glob("*.replay"))).frames[0]["agents"][0]["actions"]
