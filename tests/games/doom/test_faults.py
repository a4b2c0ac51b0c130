import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from sparring.core.errors import GameError
from sparring.core.game import Status
from sparring.games.doom import engine_pool
from tests.driving import steps_of, wait_until
from tests.games.doom.driving import engines_in, finish, leftovers, play, shared_memory, start
from tests.games.doom.wads import FACING, room
from tests.servers import Network

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc and /dev/shm")
TRAIN = ["train", "doom", "--set=actors=1", "--set=acting.matches=2", "--set=ppo.batch_steps=64"]


def test_a_killed_and_a_frozen_engine_cost_only_their_matches(doom, scratch, monkeypatch, caplog):
    monkeypatch.setattr(engine_pool, "STARTUP_TIMEOUT_FACTOR", 30)
    before, slots, begun, injected = shared_memory(), range(4), set(), []
    game = doom(slots=4, time_limit_s=20, match_s=1, timeout_s=4)
    start(game, slots, rated=True)
    finish(game, slots)
    groups = engines_in(scratch)

    def inject_faults(slot, step):
        begun.add(slot)
        if len(begun) == 4 and not injected:
            injected.append(groups[0][1].kill())
            groups[1][0].suspend()
            groups[2][0].parent().kill()
        return {}

    start(game, slots)
    statuses = [match.status for match in finish(game, slots, inject_faults)]
    assert sorted(statuses) == [Status.TRUNCATED, *[Status.ABORTED] * 3]
    assert "silent for 4 s" in caplog.text
    start(game, slots, rated=True)
    assert [match.status for match in finish(game, slots)] == [Status.TRUNCATED] * 4
    assert len(engines_in(scratch)) == 4 and groups[3] in engines_in(scratch)
    game.close()
    wait_until(lambda: not leftovers(scratch, before))


def test_engines_that_fail_before_their_match_begins_cost_nothing(doom, scratch):
    before, game = shared_memory(), doom(time_limit_s=1)
    start(game)
    wait_until(lambda: engines_in(scratch))[0][0].kill()  # while they start
    assert finish(game)[0].status == Status.TRUNCATED
    engines_in(scratch)[0][0].kill()  # while they are idle
    assert play(game).status == Status.TRUNCATED
    game.close()
    wait_until(lambda: not leftovers(scratch, before))


def test_engines_that_can_never_start_end_in_an_error(doom, tmp_path, scratch):
    (tmp_path / "a.wad").write_bytes(room(FACING).replace(b"sector {", b"sector ("))
    before, game = shared_memory(), doom(wad=str(tmp_path / "a.wad"))
    with pytest.raises(GameError, match="failed to start 3 times"):
        play(game)
    game.close()
    wait_until(lambda: not leftovers(scratch, before))


def test_two_hundred_resets_pass_on_the_same_engines(doom, scratch, caplog):
    game = doom(time_limit_s=1, frame_skip=12)
    play(game)
    engines = engines_in(scratch)
    for seed in range(200):
        assert play(game, lambda *_: {"move": 1, "attack": 1}, seed=seed).status == Status.TRUNCATED
    assert engines_in(scratch) == engines and not caplog.records


@pytest.mark.parametrize(
    ("number", "moment"), [(signal.SIGINT, "playing"), (signal.SIGKILL, "playing"), (signal.SIGKILL, "starting")]
)
def test_nothing_outlives_the_trainer(launch, tmp_path, scratch, number, moment):
    before = shared_memory()
    trainer = launch(*TRAIN, "--run", tmp_path / "run", process_group=0)
    wait_until(lambda: engines_in(scratch), 200)
    if moment == "playing":
        wait_until(lambda: steps_of(tmp_path / "run"), 200)
        engines_in(scratch)[0][0].suspend()
    os.killpg(trainer.pid, number)
    trainer.wait()
    wait_until(lambda: not leftovers(scratch, before))


def network_of(process):
    return Path(f"/proc/{process.pid}/ns/net").readlink()


def test_engines_see_no_interface_but_loopback(needs_namespaces, doom, scratch):
    play(doom(time_limit_s=1))
    for engine in engines_in(scratch)[0]:
        assert network_of(engine) != network_of(psutil.Process())
        routes = Path(f"/proc/{engine.pid}/net/fib_trie").read_text()
        assert {word.split(".")[0] for word in routes.split() if word.count(".") == 3} <= {"127", "0"}


def test_without_namespaces_two_commands_share_the_ports_of_one_network(needs_namespaces, launch, scratch):
    flags = ["--game=doom", "--matches=2", "--set=game.match_s=2", "--set=game.fence=false", "--json"]
    with Network("host") as network:
        commands = [launch("match", "random", "random", *flags, prefix=network.on("host")) for _ in range(2)]
        engine = wait_until(lambda: engines_in(scratch), 200)[0][0]
        assert network_of(engine) == network_of(engine.parent().parent())
        outputs = [command.communicate() for command in commands]
    assert [(command.returncode, errors) for command, (_, errors) in zip(commands, outputs, strict=True)] == [
        (0, "")
    ] * 2
