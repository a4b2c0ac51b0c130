"""Whole games that a user's class plays, and the settings that a server is sent."""

from contextlib import closing

import numpy as np
import pytest

import sparring
from examples.starcraft_game import ATTACK_WEAKEST, STOP, Commander
from sparring import SparringError, Status
from sparring.core.errors import MatchError
from sparring.core.game import NO_BOT, Setups
from sparring.games.registry import options_of
from sparring.games.starcraft.commands import Code
from sparring.games.starcraft.simulator.server import GameServer
from tests.driving import ROOT, train_inline
from tests.games.starcraft.driving import next_step, simulator, starcraft
from tests.games.starcraft.driving import start as start_battle

EXAMPLE = "examples.starcraft_game:Commander"


class Forgetful(Commander):
    def act(self, state, action):
        raise KeyError("no plan")


def start(game, bots=(NO_BOT, NO_BOT)):
    game.start(np.arange(1), Setups(np.zeros(1, int), np.zeros(1, int), np.array([bots]), np.zeros(1, bool)))


def play(game, actions, bots=(NO_BOT, NO_BOT)):
    start(game, bots)
    steps = [next_step(game)]
    while steps[-1].status[0] == Status.RUNNING:
        masks = steps[-1].masks["default"]["action"]
        game.send(np.arange(1), {"default": {"action": np.array([actions]) * masks[..., -1]}})
        steps.append(next_step(game))
    return steps


def test_two_clients_play_game_after_game_and_each_gets_its_own_result():
    with simulator(scenario="5m_vs_1m") as both, closing(starcraft(whole_game=EXAMPLE, servers="+".join(both))) as game:
        for _ in range(2):
            first, *_, last = steps = play(game, [ATTACK_WEAKEST] * 2)
            assert first.observations["default"]["observation"][0, :, :4].tolist() == [[5, 1, 200, 40], [1, 5, 40, 200]]
            assert (last.status[0], last.ranks.tolist()) == (Status.TERMINATED, [[0, 1]])
            (own, win), (other, loss) = sum(step.rewards[0] for step in steps)
            assert (win, loss) == (1, -1)
            assert 2 * own + other == pytest.approx(0.6)  # 0.4 - x / 2 and x - 0.2, for the damage x to the five


@pytest.mark.parametrize("seat", [0, 1])
def test_a_lone_client_plays_the_servers_computer_from_either_seat(seat):
    with (
        simulator(scenario="1m_vs_5m") as (address, _),
        closing(starcraft(whole_game=EXAMPLE, servers=address)) as game,
    ):
        steps = play(game, [ATTACK_WEAKEST] * 2, bots=np.roll([NO_BOT, 0], seat))
    assert (steps[0].acting[0].argmax(), steps[-1].ranks[0].argmax(), steps[-1].rewards[0, seat, 1]) == (seat, seat, -1)


def test_a_game_at_its_time_limit_is_a_draw_and_the_next_begins_afresh():
    assert options_of({"name": "starcraft", "whole_game": EXAMPLE}).time_limit_s == 3600
    with closing(starcraft(whole_game=EXAMPLE, time_limit_s=3.5)) as game:
        for _ in range(2):
            first, *_, last = steps = play(game, [ATTACK_WEAKEST] * 2)
            assert (len(steps), last.status[0], last.ranks.tolist()) == (13, Status.TRUNCATED, [[0, 0]])
            assert first.observations["default"]["observation"][0, 0, 2] == 120
            assert last.observations["default"]["observation"][0, 0, 2] < 120


def test_a_server_that_goes_aborts_its_game_and_is_used_when_it_is_back():
    with simulator() as (address, _):
        game = starcraft(whole_game=EXAMPLE, servers=address, timeout_s=1)
        start(game, (NO_BOT, 0))
        next_step(game)
    with closing(game):
        game.send(np.arange(1), {"default": {"action": np.full((1, 2), STOP)}})
        assert next_step(game).status[0] == Status.ABORTED
        with simulator(port=int(address.rpartition(":")[2])):
            assert any(play(game, [STOP] * 2, (NO_BOT, 0))[-1].status[0] == Status.TERMINATED for _ in range(3))


def test_a_fault_in_the_class_is_named():
    with pytest.raises(SparringError, match="has no observation, action, observe, act"):
        starcraft(whole_game="builtins:object")
    with closing(starcraft(whole_game=f"{__name__}:Forgetful")) as game, pytest.raises(MatchError, match="no plan"):
        play(game, [STOP] * 2)


def test_the_example_trains_with_a_league_and_replays(tmp_path):
    settings = {"game.scenario": "2m", "game.time_limit_s": 10, "league.validation_matches": 1}
    run = train_inline(ROOT / "examples" / "starcraft_game.toml", tmp_path / "run", 600, settings).run
    assert any((tmp_path / "run" / "replays").iterdir())
    assert sparring.match(run, "scripted", matches=2).distinct == 2


@pytest.mark.parametrize(("settings", "has_map_hack"), [({}, True), ({"whole_game": EXAMPLE}, False)])
def test_a_server_is_sent_the_settings(monkeypatch, settings, has_map_hack):
    answer, asked = GameServer.answer, []
    chosen = {"frame_delay_ms": 3, "window": True, "window_size": [800, 600], "command_optimisation": 2}
    with simulator() as (address, _), closing(starcraft(servers=address, **chosen, **settings)) as game:
        monkeypatch.setattr(GameServer, "answer", lambda *given: asked.append(given[2]) or answer(*given))
        start(game, (NO_BOT, 0)) if settings else start_battle(game, [0], (NO_BOT, 0))
        next_step(game)
    sent = {command.code: command.args for command in asked[1].commands}
    assert (asked[0].window_size, asked[0].window_pos, Code.MAP_HACK in sent) == ((800, 600), None, has_map_hack)
    assert [sent[code] for code in (Code.SET_SPEED, Code.SET_GUI, Code.SET_CMD_OPTIM)] == [(3,), (1,), (2,)]
