import time

import pytest

import sparring
from sparring.config.settings import Config
from sparring.workers import actor_count
from sparring.workers.actor_count import ActorCount
from sparring.workers.pool import ActorPool
from tests.driving import DOORS, SMALL, metrics_of
from tests.toys import Doors


class SleepyDoors(Doors):
    def step(self, actions):
        time.sleep(0.002)
        return super().step(actions)


def counts(monkeypatch, waits, game=None, **settings):
    """On 32 cores, after each stretch of two seconds in which the learner waited so long."""
    monkeypatch.setattr(actor_count, "usable_cores", lambda: 32)
    count, found = ActorCount(Config(game=game or {"name": DOORS}, **settings), iter(range(0, 99, 2)).__next__), []
    for wait in waits:
        count.add_wait(wait or 2, all_started=wait is not None)
        found.append(count.wanted)
    return found


@pytest.mark.parametrize(
    ("waits", "expected"),
    [
        ([0.1, 0.19], [4, 4]),
        ([None, 1, None, 0.4, 0.1], [4, 8, 8, 10, 10]),  # 4 / (1 - 0.5), then 8 / (1 - 0.2)
        ([2, 2, 2], [12, 32, 32]),
    ],
)
def test_actors_are_added_until_they_would_keep_the_learner_busy(monkeypatch, waits, expected):
    assert counts(monkeypatch, waits) == expected


def test_a_given_number_stays_and_so_does_that_of_a_game_with_servers(monkeypatch):
    assert counts(monkeypatch, [2], actors=6) == [6]
    servers = [f"127.0.0.1:{11111 + n}" for n in range(9)]
    assert counts(monkeypatch, [0.1], {"name": "starcraft", "servers": servers}) == [9]


def test_doom_deals_its_cores_once_and_a_simulator_may_grow(monkeypatch):
    assert counts(monkeypatch, [0.1], {"name": "doom"}) == [32]
    assert counts(monkeypatch, [0.1], {"name": "starcraft"}) == [4]


def test_a_run_of_a_slow_game_gains_an_actor_that_plays(tmp_path, monkeypatch):
    class StopOnceGrown(sparring.Callback):
        def on_update(self, run):
            if run.metrics.get("speed/decisions_per_s", 0) and run.metrics["play/actors"] == 2 and pools[0].all_started:
                run.stop()

    pools, grow_to = [], ActorPool.grow_to
    monkeypatch.setattr(ActorPool, "grow_to", lambda pool, actors: (pools.append(pool), grow_to(pool, actors)))
    monkeypatch.setattr(actor_count, "usable_cores", lambda: 2)
    monkeypatch.setattr(actor_count, "_FIRST_ACTORS", 1)
    settings = SMALL | {"metrics_every_s": 0.2, "league.evaluation": 0}
    sparring.train(f"{__name__}:SleepyDoors", run=tmp_path, settings=settings, callbacks=[StopOnceGrown()], quiet=True)
    rows = metrics_of(tmp_path)
    assert (rows[0]["play/actors"], rows[-1]["play/actors"], rows[-1]["play/actors_replaced"]) == (1, 2, 0)
