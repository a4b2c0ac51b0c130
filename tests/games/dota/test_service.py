"""The simulator as a gRPC service, and the client that calls it."""

import re
from contextlib import closing

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.core.game import Status
from sparring.games.dota import client, protocol
from sparring.games.dota.client import Connection
from sparring.games.dota.decoding import MatchFault
from sparring.games.dota.protocol import Reply
from sparring.games.dota.rewards import ENEMY, HARASS, SIEGE, WIN
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.simulator import server
from sparring.games.dota.simulator.server import RequestError, SimulatorService, serve
from sparring.games.dota.world import Control
from tests.games.dota.driving import AGENT, IDLE, SCRIPTED, Replay, new_game, play_out, random_actions, served, setups

THEIRS = [ENEMY, HARASS, SIEGE]  # terms that come from the other team's state


def config():
    return client.game_config(GameSettings(), [Control.AGENT] * 2)


def trajectories(game, seats):
    """For each seat: what it saw at each decision, and the terms that it earned after each. And the last step."""
    rngs = [np.random.default_rng(seat) for seat in range(2)]
    seen, earned = [[], []], [[], []]

    def decide(step):
        actions = random_actions(step, np.random.default_rng(0))
        for seat in np.flatnonzero(step.acting[0]):
            for name, choice in random_actions(step, rngs[seat]).items():
                actions[name][0, seat] = choice[0, seat]
        return actions

    for step in play_out(game, setups(seats, [5]), decide):
        for seat in range(2):
            if earned[seat]:
                earned[seat][-1] += step.rewards[0, seat]
            if step.acting[0, seat] or (step.status[0] == Status.TRUNCATED and seats[seat] == AGENT):
                arrays = [*step.observations["default"].values(), *step.masks["default"].values()]
                seen[seat].append(np.concatenate([array[0, seat].ravel() for array in arrays]))
                earned[seat].append(np.zeros(step.rewards.shape[-1]))
    return seen, earned, step


@pytest.mark.parametrize(
    ("seats", "settings", "status"),
    [
        ((AGENT, AGENT), {"wait_until_s": -10}, Status.TERMINATED),
        ((SCRIPTED, AGENT), {"wait_until_s": 10.2, "time_limit_s": 70, "observation": "original"}, Status.TRUNCATED),
        ((AGENT, IDLE), {"time_limit_s": -70}, Status.TRUNCATED),
    ],
)
def test_the_protocol_and_the_arrays_give_the_same_observations_masks_and_rewards(seats, settings, status):
    seen, earned, last = trajectories(new_game(**settings), seats)
    with served(SimulatorService(lambda: 5), **settings) as game:
        served_seen, served_earned, served_last = trajectories(game, seats)
    assert last.status[0] == served_last.status[0] == status and (last.ranks == served_last.ranks).all()
    for seat in np.flatnonzero(np.array(seats) == AGENT):
        assert len(seen[seat]) >= 30
        np.testing.assert_array_equal(seen[seat], served_seen[seat])
        direct, remote = np.array(earned[seat]), np.array(served_earned[seat])
        np.testing.assert_array_equal(np.delete(direct, THEIRS, 1), np.delete(remote, THEIRS, 1))
        if seat:
            np.testing.assert_allclose(direct[:, THEIRS], remote[:, THEIRS], atol=1e-6)
        else:  # Radiant must act before Dire's state comes, so it hears of Dire's gains a step later
            assert direct[:, THEIRS].sum(0) == pytest.approx(remote[:, THEIRS].sum(0), abs=1e-5)
    assert (last.pictures["walked"] != served_last.pictures["walked"]).any(2).sum() <= 2  # the last, unsent step
    if status == Status.TERMINATED:
        assert last.rewards[0, :, WIN].tolist() == (1 - 2 * last.ranks[0]).tolist()
        assert last.stats["deaths"] == served_last.stats["deaths"]


def test_the_server_keeps_the_lockstep_of_the_real_one(monkeypatch, caplog):
    monkeypatch.setattr(server, "OBSERVE_WAIT_S", 0.01)
    service = SimulatorService()

    def observe(team):
        return service.observe(client.observe_config(team))

    reply = service.reset(config())
    assert not reply.HasField("status") and reply.world_state_dire.dota_time == -90
    assert [player.hero for player in reply.players] == ["NPC_DOTA_HERO_NEVERMORE", *["NPC_DOTA_HERO_SNIPER"] * 4] * 2
    assert observe(0).world_state.dota_time == -89.5
    assert observe(0).status == observe(1).status == Reply.RESOURCE_EXHAUSTED
    service.act(client.team_actions(0, -89.4, 0, None))
    assert observe(1).status == Reply.RESOURCE_EXHAUSTED and "echo that state's dota_time" in caplog.text
    service.act(client.team_actions(0, -89.5, 0, None))
    assert observe(1).world_state.dota_time == -89.5
    service.act(client.team_actions(1, -89.5, 5, None))
    assert observe(0).world_state.dota_time == -89


@pytest.mark.parametrize(
    ("corrupt", "words"),
    [
        (lambda config: config.hero_picks.pop(), "five of Radiant"),
        (lambda config: setattr(config, "ticks_per_observation", 0), "from 1 to 1800"),
        (lambda config: setattr(config, "game_mode", 11), "1V1MID"),
        (lambda config: setattr(config.hero_picks[0], "hero_id", 35), "NEVERMORE"),
        (lambda config: setattr(config.hero_picks[1], "control_mode", 2), "must be idle"),
        (lambda config: setattr(config.hero_picks[5], "control_mode", 7), "no control mode 7"),
    ],
)
def test_the_server_refuses_a_game_that_it_cannot_play(corrupt, words):
    corrupt(wanted := config())
    with pytest.raises(RequestError) as refused:
        SimulatorService().reset(wanted)
    assert words in refused.value.reason


def test_a_refusal_reaches_the_client_and_a_busy_port_is_named():
    with serve(SimulatorService(), "127.0.0.1", 0) as (address,), closing(Connection(address)) as connection:
        with pytest.raises(MatchFault, match=r"observe failed with FAILED_PRECONDITION.*call reset"):
            connection.call("observe", client.observe_config(0), 60)
        port = int(address.rpartition(":")[2])
        with (
            pytest.raises(SparringError, match=f"cannot listen on {address}"),
            serve(SimulatorService(), "127.0.0.1", port),
        ):
            pass


def test_the_command_serves_a_match_until_it_is_stopped(launch, cli):
    process = launch("sim", "dota", "--port", 0)
    address = next(found[0] for line in process.stderr if (found := re.search(r"127\.0\.0\.1:\d+", line)))
    settings = [f"--set=game.servers=[{address}]", "--set=game.wait_until_s=-90", "--set=game.time_limit_s=-80"]
    assert cli("match", "random", "scripted", "--game", "dota", "--matches", 2, *settings, "--json")["draws"] == 2
    process.terminate()
    assert process.wait(60) == 0


def lobby(person):
    """Ids as they are when a person has joined."""
    ids = [2, 3, 4, 5, 6, 0, 7, 8, 9, 1]
    return [{"id": id_, "team_id": 2 + n // 5, "is_bot": n != person} for n, id_ in enumerate(ids)]


def shifted(state):
    for entry in (*state.players, *state.units):
        entry.player_id = {0: 2, 2: 5, 5: 0}.get(entry.player_id, entry.player_id)
    return state


@pytest.mark.parametrize("person", [5, 0])
def test_a_person_takes_the_bots_seat_and_shifts_the_ids(recorded, caplog, person):
    states = [[shifted(recorded(f"{team}-048{n}")) for n in (1, 2)] for team in ("radiant", "dire")]
    service = Replay(*states, lobby(person))
    with served(service, host_mode="gui_menu") as game:
        *_, last = play_out(game, setups((AGENT, SCRIPTED)))
    assert service.calls[0][1].host_mode == protocol.HostMode.GUI_MENU and "a person may play Dire" in caplog.text
    if person:
        sent = [[order.player for order in act.actions.actions] for method, act in service.calls if method == "act"]
        assert sent == [[2], []] and last.ranks[0].tolist() == [1, 0]
    else:
        assert last.status[0] == Status.ABORTED and "a person has taken the agent's seat" in caplog.text
