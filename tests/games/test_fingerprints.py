"""Edits to a user's own code are noticed if they change what a player sees or does, and never otherwise."""

import importlib.util
import json
import socket
import time

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.games.common.projection import Projection
from sparring.games.fingerprints import process
from sparring.games.fingerprints.check import CodeCheck
from tests.own_code import ROCKET, ROCKET_CODE, WALK, WALK_CODE

needs_rocket = pytest.mark.skipif(not importlib.util.find_spec("RocketSim"), reason="needs the rocket extra")


def is_same(stored, table, **more):
    return CodeCheck(allow_changes=True).require_same("it", stored, table, **more)


def close(first, second):
    return Projection.of(first, "key", 32).is_close(Projection.of(second, "key", 32))


def test_rounding_is_no_change_but_a_small_feature_beside_a_large_one_is():
    array = np.random.default_rng(0).normal(size=(16, 20)).astype(np.float32) * np.float32([4000, 0.01] * 10)
    assert close(array, np.nextafter(array, np.float32(np.inf)))
    assert not close(array, array * np.float32([1, 1.02] + [1] * 18))
    assert not close(array, array[:, [3, 1, 2, 0, *range(4, 20)]])
    assert not close(array, array[::-1])


def test_a_large_image_takes_little_space_and_a_few_pixels_may_round_the_other_way():
    images = np.zeros((8, 240, 320, 3), np.uint8)
    images[:, 100:104, 100:104] = 200
    rounded = images.copy()
    rounded[0, 100, 100] = 201
    assert len(Projection.of(images, "key", 32).model_dump_json()) < 1000
    assert close(images, rounded)
    assert not close(images, np.roll(images, 1, axis=2))


def test_a_whole_game(own_module):
    own_module(WALK_CODE)
    stored = CodeCheck().take(WALK)
    own_module(WALK_CODE, ("rewards=[1, -1]", "rewards=[3, -3]"), ("self.turn == 6", "self.turn == 4  # shorter"))
    assert is_same(stored, WALK | {"args": {"scale": 5}})
    own_module(WALK_CODE, ("scale=10", "scale=20"))
    assert is_same(stored, WALK | {"args": {"scale": 10}})
    assert is_same(stored, WALK | {"args": {"scale": 5}}, trusted=False)  # it is not run with a stranger's arguments
    own_module(WALK_CODE, ("(-1, 1)", "(1, -1)"))  # the first observations are as they were
    with pytest.raises(SparringError, match=r"mine:Walk now gives other observations.*--allow-changed-code"):
        CodeCheck().require_same("it", stored, WALK)


@pytest.mark.parametrize("start", ["random.random()", "time.perf_counter() % 1e-3 * 1e6"])
def test_a_game_that_does_not_repeat_has_no_fingerprint(own_module, start):
    own_module(WALK_CODE, ("seed % 7", start))
    assert CodeCheck().take(WALK) is None


@pytest.mark.parametrize("drawn_once", ["int(time.time() / 3600) % 101", "np.random.default_rng().random()"])
def test_nor_is_one_refused_that_repeats_only_within_a_process(own_module, drawn_once):
    own_module(WALK_CODE, ("seed % 7", "-5"))
    stored = CodeCheck().take(WALK)
    own_module(WALK_CODE, ("seed % 7", "START"), ("class Walk", f"START = {drawn_once}\nclass Walk"))
    assert stored and is_same(stored, WALK)


@pytest.mark.parametrize(
    "use", ["socket.create_connection(('127.0.0.1', {}))", "socket.create_server(('127.0.0.1', 0))"]
)
def test_no_server_is_called_and_no_port_opened(own_module, use):
    with socket.create_server(("127.0.0.1", 0)) as server:
        own_module(WALK_CODE, ("self.turn = 0", f"self.turn = 0; {use.format(server.getsockname()[1])}"))
        assert CodeCheck().take(WALK) is None
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_game_that_hangs_keeps_the_steps_that_came(own_module):
    own_module(WALK_CODE, ("self.turn += 1", "time.sleep(1000)"))
    began = time.monotonic()
    assert len(CodeCheck().take(WALK)["outputs"]) == 1
    assert time.monotonic() - began < process.LIMIT_S


def test_code_that_is_not_the_users_and_fingerprints_that_cannot_be_read_run_nothing(monkeypatch):
    monkeypatch.setattr("subprocess.run", None)
    for name in ("openspiel:kuhn_poker", "pettingzoo:pettingzoo.classic.tictactoe_v3", "http"):
        assert CodeCheck().take({"name": name}) is None
        assert is_same({"game": {"name": name}, "outputs": {}}, {"name": name})
    assert is_same({"format": 2, "game": WALK, "outputs": {}}, WALK)
    assert is_same({"game": {"name": "strangers:code"}, "outputs": {}}, WALK)


@needs_rocket
def test_rocket_league(own_module):
    own_module(ROCKET_CODE)
    stored = CodeCheck().take(ROCKET)
    assert len(json.dumps(stored)) < 2000
    own_module(ROCKET_CODE, ("/ 2300", "* np.float64(1 / 2300)"))
    assert is_same(stored, ROCKET | {"modes": ["2v2"], "starts": {"random": 1}})
    own_module(ROCKET_CODE, ("scene.has_flip", "~scene.demolished"), ("(1, 0, -1)", "(-1, 0, 1)"))
    with pytest.raises(SparringError, match=r"game.actions \(mine:table\) now .* game.observation \(mine:see\) now"):
        CodeCheck().require_same("it", stored, ROCKET)
    own_module(ROCKET_CODE, ("/ 2300", "/ np.random.normal(2300, 10)"))
    assert is_same(stored, ROCKET)


@needs_rocket
def test_the_fixed_scenes_stay_as_stored_fingerprints_need_them():
    from sparring.games.rocket.fingerprint import _scenes

    sums = [array.sum(dtype=float) for array in vars(_scenes("2v2")).values()]
    assert sums == pytest.approx([18795.368, 59572.984, 1059.820, 153], abs=0.01)  # as first released
