"""The exported bot is fed real packets of a RocketSim match, tick by tick, beside the game that trained it."""

import runpy
import sys

import numpy as np
import pytest
import torch

pytest.importorskip("RocketSim")
import RocketSim
from rlbot import flat

from sparring.core.spec import DEFAULT
from sparring.games.registry import make_game
from sparring.games.rocket.actions import LOOKUP_TABLE, action_for
from sparring.games.rocket.rlbot.arena_packets import field_of
from sparring.games.rocket.starts.mix import StartMix
from sparring.models.policy import as_tensors
from tests.driving import configure, fixed_agent, new_agent
from tests.games.rocket.driving import IDLE, STRAIGHT_BOOST, advance, demolition, rocket, seen, start
from tests.games.rocket.packets import controls_of, packet_of
from tests.games.rocket.test_rlbot_folder import export_rlbot

PHASE = flat.MatchPhase
COMMON = [STRAIGHT_BOOST, STRAIGHT_BOOST, action_for(throttle=1, handbrake=1), action_for(jump=1)]
OWN_CODE = {
    "game.observation": "examples.rocket_observation:offsets",
    "game.actions": "examples.rocket_actions:fine_steering",
}


@pytest.fixture(autouse=True)
def fresh_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("sparring_bot")]:
        del sys.modules[name]


def restless_agent(settings):
    """Its greedy action changes often, so that it jumps, flips and slides."""
    config, spec = configure("rocket", {"policy.layers": [64], **settings})
    agent = new_agent(config, spec, sharpness=100)
    for policy in agent.policies.values():
        first = policy.trunk.layers[0]
        first.weight.data *= 10
    return agent


def bot_of(folder, arena, index=0):
    bot = runpy.run_path(str(folder / "bot.py"))["SparringBot"]("sparring/test")
    bot.index, bot.field_info, bot.greedy = index, field_of(arena), True
    bot.initialize()
    return bot


def arena_of(**settings):
    game = rocket(**settings)
    start(game, [0])
    return game._arenas[0]._arenas[0]


class Watched:
    """An arena that, before each tick, shows the bots a packet and wants from them the controls that training set."""

    def __init__(self, arena, folder):
        self.arena, self.frame, self.observations = arena, 0, {}
        self.packet = packet_of(arena, 1000)
        self.cars = sorted(arena.get_cars(), key=lambda car: car.id)
        self.bots = [bot_of(folder, arena, index) for index in range(len(self.cars))]

    def __getattr__(self, name):
        return getattr(self.arena, name)

    def step(self, ticks):
        for _ in range(ticks):
            for bot, car in zip(self.bots, self.cars, strict=True):
                output = bot.get_output(self.packet)
                np.testing.assert_array_equal(controls_of(output), controls_of(car.get_controls()))
            self.observations[self.frame] = [bot.observation for bot in self.bots]
            self.arena.step(1)
            self.frame += 1
            self.packet = packet_of(self.arena, 1000 + self.frame)


@pytest.mark.parametrize(
    "settings",
    [
        {"game.pos_coef": ["1/4096", "1/6000", "1/2044"], "game.ang_vel_coef": "1/5.5", "game.pad_timer_coef": 0.2},
        {"game.observation": "relative", "policy.memory": 16, "policy.sharing": "team", "game.action_delay": 0},
        {"game.observation": "sorted", "game.modes": ["2v2", "3v3"], "game.tick_skip": 4},
        {"game.observation": "rlgym-v1-advanced", "game.action_delay": 7, "game.boost_coef": 2},
        {"game.observation": "nexto", "game.action_delay": 8, "policy.entity_width": 8},
        OWN_CODE,
        {"game.observation": "predictive", "game.mask_actions": True, "game.mirror_view": True},
    ],
    ids=["rlgym", "memory and a policy a team", "teams", "rlgym-v1", "nexto", "own code", "masks and mirror"],
)
def test_the_bot_sees_and_does_what_training_does(tmp_path, monkeypatch, settings):
    agent = restless_agent(settings)
    export_rlbot(agent, tmp_path)
    game, cars = make_game(agent.game, 1), next(iter(agent.spec.modes.values())).seats
    scene = demolition(cars)
    scene.ball[0, :4] = -300, 3000, 93.15, 200  # it rolls out of a mirrored quarter
    scene.position[0, [0, cars // 2], :2] = (2048, -1220), (2048, -1036)  # the victim stands on a pad
    monkeypatch.setattr(StartMix, "draw", lambda *_: scene)
    start(game, [0])
    watched = game._arenas[0]._arenas[0] = Watched(game._arenas[0]._arenas[0], tmp_path)

    policies = [list(agent.policies.values())[seat * len(agent.policies) // cars] for seat in range(cars)]
    memories = [torch.zeros(1, policy.memory_size) for policy in policies]
    step, taken, demolished, pads = game.poll(0), set(), False, False
    while watched.frame < 440:
        frame, actions = watched.frame, np.zeros(agent.spec.seats, int)
        views = [{name: array[:, seat] for name, array in step.observations[DEFAULT].items()} for seat in range(cars)]
        for seat, policy in enumerate(policies):
            with torch.no_grad():
                masks = {name: mask[:, seat] for name, mask in step.masks[DEFAULT].items()}
                distribution, memories[seat] = policy(as_tensors(views[seat]), as_tensors(masks), memories[seat])
            actions[seat] = distribution.greedy()["controls"]
        step = advance(game, step, actions)
        for ours, theirs in zip(views, watched.observations[frame], strict=True):
            for name in ours:
                np.testing.assert_allclose(theirs[name], ours[name][0], atol=1e-4)
        taken |= set(actions.tolist())
        demolished |= game._arenas[0].scene.demolished.any()
        pads |= game._arenas[0].scene.pads.any()
    assert (len(taken) > 2, demolished, pads) == (True, True, True)


@pytest.mark.parametrize("delay", [0, 1, 7])
def test_a_kickoff_begins_on_the_first_tick_that_cars_can_move_and_goes_on_as_in_training(tmp_path, delay):
    """Training's cars stand still for `delay` ticks. The game's stand still until the countdown's last packet."""
    agent = fixed_agent(*configure("rocket", {"game.action_delay": delay}), STRAIGHT_BOOST)
    export_rlbot(agent, tmp_path)
    game = make_game(agent.game, 1)
    start(game, [0], rated=True)
    steps = [game.poll(0)]
    for _ in range(4):
        steps.append(advance(game, steps[-1], [STRAIGHT_BOOST, IDLE]))

    arena = arena_of()
    bot, car, observed = bot_of(tmp_path, arena), min(arena.get_cars(), key=lambda car: car.id), []
    for frame in range(-20, 33 - delay):
        before = bot.observation
        output = bot.get_output(packet_of(arena, 1000 + frame, PHASE.Countdown if frame <= 0 else PHASE.Kickoff))
        assert controls_of(output).tolist() == LOOKUP_TABLE[STRAIGHT_BOOST].tolist()
        if frame >= 0:
            observed += [bot.observation["state"]] * (bot.observation is not before)
            car.set_controls(RocketSim.CarControls(throttle=output.throttle, boost=output.boost))
            arena.step(1)
    # A tick early or late would change the car's speed by 0.009.
    motion = [52, 53, 61, 62]  # its own x and y, and their rates
    np.testing.assert_allclose(np.array(observed)[:, motion], [seen(step)[0, 0, motion] for step in steps], atol=0.002)


def test_a_bot_samples_as_it_is_rated_and_holds_one_choice_through_a_countdown(tmp_path):
    agent = new_agent(*configure("rocket", {"game.mask_actions": False}))
    agent.policies["default"].heads.output.bias.data[[STRAIGHT_BOOST, IDLE]] = torch.tensor(
        [50 + np.log(3), 50]
    ).float()
    export_rlbot(agent, tmp_path)
    arena = arena_of()
    bot = bot_of(tmp_path, arena)
    del bot.greedy
    bot._rng = np.random.default_rng(0)
    assert len({bot.get_output(packet_of(arena, frame, PHASE.Countdown)).boost for frame in range(40)}) == 1
    boosts = [bot.get_output(packet_of(arena, 40 + 8 * step)).boost for step in range(600)]
    assert np.mean(boosts) == pytest.approx(0.75, abs=0.06)


def test_packets_give_the_simulators_state_through_jumps_flips_slides_and_empty_tanks():
    from sparring.games.rocket.rlbot.runtime.packets import PacketReader

    game, rng = rocket(modes=["2v2"], tick_skip=1, action_delay=0), np.random.default_rng(0)
    start(game, [0])
    step, arena, truth = game.poll(0), game._arenas[0]._arenas[0], game._arenas[0].scene
    reader, history = PacketReader(field_of(arena)), []
    for frame in range(500):
        packet = packet_of(arena, frame)
        reader.follow(packet, min(frame, 1))
        np.testing.assert_allclose(reader.scene(packet).cars, truth.cars, atol=2e-4)
        history.append(truth.cars[0].copy())
        if frame % 8 == 0:
            actions = np.where(rng.random(4) < 0.8, rng.choice(COMMON, size=4), rng.integers(90, size=4))
        step = advance(game, step, actions)
    varied = np.ptp(np.concatenate(history), axis=0) > 0
    assert varied[[15, 17, 18, *range(20, 28)]].all()
    assert (np.concatenate(history)[:, 15] == 0).any()


@pytest.fixture(scope="module")
def booster(tmp_path_factory):
    """A bot for 1v1 and 2v2 that always boosts."""
    folder = tmp_path_factory.mktemp("booster")
    export_rlbot(fixed_agent(*configure("rocket", {"game.modes": ["1v1", "2v2"]}), STRAIGHT_BOOST), folder)
    return folder


def test_skipped_and_repeated_packets_do_not_shift_the_decisions(booster):
    arena = arena_of()
    bot, decided, boosts = bot_of(booster, arena), [], []
    for frame in (100, 100, 102, 107, 110, 115, 116, 141, 147, 148):
        before = bot.observation
        boosts.append(bot.get_output(packet_of(arena, frame)).boost)
        decided += [frame] * (bot.observation is not before)
    assert decided == [100, 110, 116, 141, 148]  # due at 100, 108, 116, ..., 140, 148
    assert boosts == [False, False] + [True] * 8


def test_it_plays_from_the_countdown_until_a_goal(booster):
    arena = arena_of()
    bot = bot_of(booster, arena)
    phases = [PHASE.Countdown, PHASE.Kickoff, PHASE.Active, PHASE.Paused, PHASE.Active, PHASE.GoalScored, PHASE.Replay]
    phases += [PHASE.Kickoff, PHASE.Kickoff]
    boosts = [bot.get_output(packet_of(arena, frame, phase)).boost for frame, phase in enumerate(phases)]
    assert boosts == [True, True, True, True, True, False, False, False, True]
    no_ball = packet_of(arena, 10)
    assert not bot.get_output(flat.GamePacket(no_ball.players, match_info=no_ball.match_info)).boost


@pytest.mark.parametrize(
    ("seats", "mates", "opponents"),
    [
        ((3, 0), [], [0]),
        ((3,), [], ["demolished"]),
        ((3, 1, 0), ["demolished"], [1, 0]),
        ((3, 0, 1, 2, 4, 5), [4], [1, 2]),
    ],
    ids=["orange listed first", "alone", "1v2", "3v3"],
)
def test_any_line_up_looks_like_a_mode_that_it_knows(booster, monkeypatch, seats, mates, opponents):
    scene = demolition(6)
    scene.position[0, :, :2] = [(x, 1000) for x in (-3000, -2000, -1000, 500, 1500, 2500)]
    monkeypatch.setattr(StartMix, "draw", lambda *_: scene)
    arena = arena_of(modes=["3v3"])
    bot, cars = bot_of(booster, arena), sorted(arena.get_cars(), key=lambda car: car.id)
    bot.get_output(packet_of(arena, 0, cars=[cars[seat] for seat in seats]))
    rows = bot.observation["state"][52:].reshape(4, 20)  # itself, a mate, two opponents
    names = ["demolished" if row[16] else np.abs(scene.position[0, :, 0] + row[0] * 2300).argmin() for row in rows]
    present = rows.any(axis=1)
    assert [name for name, there in zip(names, present, strict=True) if there] == [3, *mates, *opponents]
    assert present[1] == bool(mates)


def test_an_orange_bot_that_knows_only_practice_sees_itself_as_blue(tmp_path):
    export_rlbot(fixed_agent(*configure("rocket", {"game.modes": ["1v0"]}), IDLE), tmp_path)
    arena = arena_of()
    blue, orange = (bot_of(tmp_path, arena, index) for index in (0, 1))
    for bot in (blue, orange):
        bot.get_output(packet_of(arena, 0))
    np.testing.assert_allclose(orange.observation["state"], blue.observation["state"], atol=1e-6)


def test_new_weights_are_taken_up_at_a_countdown_and_bad_ones_are_not(tmp_path):
    config, spec = configure("rocket")
    export_rlbot(fixed_agent(config, spec, 3), tmp_path, run_id="a")
    arena = arena_of()
    bot = bot_of(tmp_path, arena)

    def action_after(phase):
        for frame, now in enumerate([phase, PHASE.Active, PHASE.Active]):
            output = bot.get_output(packet_of(arena, frame, now))
        return LOOKUP_TABLE.tolist().index(controls_of(output).tolist())

    export_rlbot(fixed_agent(config, spec, 50), tmp_path, run_id="a")
    assert [action_after(PHASE.Active), action_after(PHASE.Countdown)] == [3, 50]
    model = tmp_path / "policy.onnx"
    model.write_bytes(model.read_bytes()[:1000])
    assert action_after(PHASE.Countdown) == 50
    other_code = configure("rocket", {"game.observation": OWN_CODE["game.observation"]})
    export_rlbot(fixed_agent(*other_code, 7), tmp_path, force=True)
    assert action_after(PHASE.Countdown) == 50
