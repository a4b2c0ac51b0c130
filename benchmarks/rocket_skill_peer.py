"""rlgym-learn's side of `rocket_skill`, which runs this file in the peer's environment.

    python rocket_skill_peer.py train|sample FOLDER

FOLDER holds `task.json` and `starts.npz`. The learner's settings and the observation are those of the project's
`quick_start_guide.py` at the tag v1.0.5, with the library's defaults for the rest. Three changes make it faster on a
small CPU, and leave its arithmetic as it is: fewer processes, a gradient that is added up over 25 slices, and one
thread while it collects.
"""

import json
import math
import os
import pty
import sys
import time
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["WANDB_MODE"] = "disabled"

import numpy as np
from rlgym.api import RewardFunction, RLGym, StateMutator
from rlgym.rocket_league import action_parsers, common_values, done_conditions, obs_builders, state_mutators
from rlgym.rocket_league.sim import RocketSimEngine

TERMS = ("goal", "touch", "touch_to_goal", "speed_to_ball", "face_ball", "behind_ball", "ball_to_goal", "in_air")
LAYERS = (256, 256, 256)
PROCESSES_A_CORE = 4
SLICES = 25
NET_Y, NET_Z = 6000, 321
SAMPLE_STEPS = 3000


class Rewards(RewardFunction):
    """All terms in one pass over plain floats, which is several times faster than NumPy on vectors of three."""

    def __init__(self, task):
        self._task = task

    def reset(self, agents, initial_state, shared_info):
        progress = (time.time() - self._task["began"]) / self._task["seconds"]
        schedules = [np.atleast_1d(self._task["rewards"].get(term, 0)) for term in TERMS]
        self.weights = [float(np.interp(progress, np.linspace(0, 1, len(points)), points)) for points in schedules]
        self._ball_velocity = initial_state.ball.linear_velocity.tolist()

    def get_rewards(self, agents, state, is_terminated, is_truncated, shared_info):
        ball, velocity = state.ball.position.tolist(), state.ball.linear_velocity.tolist()
        before, self._ball_velocity = self._ball_velocity, velocity
        goal, touch, touch_to_goal, speed_to_ball, face_ball, behind_ball, ball_to_goal, in_air = self.weights
        rewards = {}
        for agent, car in state.cars.items():
            attack = -1 if car.team_num else 1
            to_net = _towards(ball, (0, attack * NET_Y, NET_Z))
            speed_to_net = _dot(velocity, to_net)
            reward = ball_to_goal * speed_to_net / common_values.BALL_MAX_SPEED
            if state.goal_scored:
                reward += goal * (attack if ball[1] > 0 else -attack)
            if car.ball_touches:
                reward += touch + touch_to_goal * (speed_to_net - _dot(before, to_net)) / common_values.BALL_MAX_SPEED
            if not car.is_demoed:
                body = car.physics
                to_ball = _towards(body.position.tolist(), ball)
                reward += speed_to_ball * _dot(body.linear_velocity.tolist(), to_ball) / common_values.CAR_MAX_SPEED
                reward += face_ball * _dot(body.forward.tolist(), to_ball) + behind_ball * _dot(to_ball, to_net)
                reward += in_air * (not car.on_ground)
            rewards[agent] = reward
        return rewards


def _dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _towards(origin, target):
    x, y, z = target[0] - origin[0], target[1] - origin[1], target[2] - origin[2]
    length = math.sqrt(x * x + y * y + z * z + 1e-12)
    return x / length, y / length, z / length


class Starts(StateMutator):
    """Picks one of the scenes that sparring's own setters drew, so the peer pays nothing for drawing them."""

    def __init__(self, file):
        self._scenes = dict(np.load(file))
        self._rng = np.random.default_rng()

    def apply(self, state, shared_info):
        row = self._rng.integers(len(self._scenes["ball"]))
        scene = {name: array[row] for name, array in self._scenes.items()}
        state.ball.position, state.ball.linear_velocity, state.ball.angular_velocity = scene["ball"].reshape(3, 3)
        for seat, car in enumerate(state.cars.values()):
            body, forward, up = car.physics, scene["forward"][seat], scene["up"][seat]
            body.position, body.linear_velocity = scene["position"][seat], scene["velocity"][seat]
            body.angular_velocity = scene["spin"][seat]
            body.rotation_mtx = np.column_stack([forward, np.cross(up, forward), up])
            car.boost_amount, car.on_ground = float(scene["boost"][seat]), bool(scene["on_ground"][seat])


def make_env(folder, task):
    field = np.array([common_values.SIDE_WALL_X, common_values.BACK_NET_Y, common_values.CEILING_Z])
    return RLGym(
        transition_engine=RocketSimEngine(),
        state_mutator=state_mutators.MutatorSequence(
            state_mutators.FixedTeamSizeMutator(1, 1), Starts(folder / "starts.npz")
        ),
        obs_builder=obs_builders.DefaultObs(1, pos_coef=1 / field, ang_vel_coef=1 / common_values.CAR_MAX_ANG_VEL),
        action_parser=action_parsers.RepeatAction(action_parsers.LookupTableAction(), repeats=8),
        reward_fn=Rewards(task),
        termination_cond=done_conditions.GoalCondition(),
        truncation_cond=done_conditions.AnyCondition(
            done_conditions.NoTouchTimeoutCondition(task["no_touch_s"]),
            done_conditions.TimeoutCondition(task["time_limit_s"]),
        ),
    )


def input_scales():  # [92]
    """The quick start's input scales divided by the stock ones. Folded into the first layer, they convert a policy."""
    place = common_values.CAR_MAX_SPEED / np.array(
        [common_values.SIDE_WALL_X, common_values.BACK_NET_Y, common_values.CEILING_Z]
    )
    spin = np.full(3, np.pi / common_values.CAR_MAX_ANG_VEL)
    car = np.concatenate([place, np.ones(9), spin, np.ones(5)])
    return np.concatenate([place, np.ones(3), spin, np.ones(34 + 9), car, car])


def sample(folder, task):
    """Saves steps of play with their rewards, for `rocket_skill` to compare with its own."""
    env, stock, rng, steps = make_env(folder, task), obs_builders.DefaultObs(1), np.random.default_rng(0), []
    ended = True
    for _ in range(SAMPLE_STEPS):
        if ended:
            env.reset()
        before = env.state.ball.linear_velocity
        boosting = 18
        actions = {agent: np.array([rng.choice([boosting, rng.integers(90)], p=[0.9, 0.1])]) for agent in env.agents}
        seen, rewards, terminated, truncated = env.step(actions)
        ended, ball, cars = any(terminated.values()) or any(truncated.values()), env.state.ball, env.state.cars.values()
        for agent, plain in stock.build_obs(env.agents, env.state, {}).items():
            np.testing.assert_allclose(plain * input_scales(), seen[agent], rtol=1e-5)
        steps.append(
            {
                "weights": dict(zip(TERMS, env.reward_fn.weights, strict=True)),
                "rewards": list(rewards.values()),
                "ball_velocity_before": before.tolist(),
                "ball_position": ball.position.tolist(),
                "ball_velocity": ball.linear_velocity.tolist(),
                "position": [car.physics.position.tolist() for car in cars],
                "velocity": [car.physics.linear_velocity.tolist() for car in cars],
                "forward": [car.physics.forward.tolist() for car in cars],
                "on_ground": [car.on_ground for car in cars],
                "respawn_s": [car.demo_respawn_timer for car in cars],
                "touches": [car.ball_touches for car in cars],
            }
        )
    (folder / "sample.json").write_text(json.dumps(steps))


def train(folder, task):
    import rlgym_learn as learn
    import torch
    from rlgym_learn_algos import ppo

    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(1)

    class Controller(ppo.PPOAgentController):
        def _learn(self):
            torch.set_num_threads(cores)  # the environments wait meanwhile
            super()._learn()
            torch.set_num_threads(1)
            weights = self.learner.actor.state_dict()
            weights["model.0.weight"] = weights["model.0.weight"] * torch.tensor(input_scales(), dtype=torch.float32)
            saved = folder / "checkpoints" / f"{self.cumulative_timesteps:012d}"
            saved.mkdir(parents=True)
            torch.save(weights, saved / "actor.pt")
            if time.time() - task["began"] >= task["seconds"]:
                config.base_config.timestep_limit = 0

    serde = learn.PyAnySerdeType
    space = serde.TUPLE((serde.STRING(), serde.INT()))
    types = learn.SerdeTypesModel(
        agent_id_serde_type=serde.STRING(),
        action_serde_type=serde.NUMPY(np.int64),
        obs_serde_type=serde.NUMPY(np.float64),
        reward_serde_type=serde.FLOAT(),
        obs_space_serde_type=space,
        action_space_serde_type=space,
    )
    settings = ppo.PPOAgentControllerConfigModel(
        save_every_ts=10**15,
        learner_config=ppo.PPOLearnerConfigModel(
            ent_coef=0.01, actor_lr=5e-5, critic_lr=5e-5, n_minibatches=SLICES, device="cpu"
        ),
        experience_buffer_config=ppo.ExperienceBufferConfigModel(max_size=150_000, device="cpu"),
    )
    config = learn.LearningCoordinatorConfigModel(
        base_config=learn.BaseConfigModel(serde_types=types, flinks_folder=str(folder / "flinks")),
        process_config=learn.ProcessConfigModel(n_proc=PROCESSES_A_CORE * cores),
        agent_controllers_config={"ppo": settings},
        agent_controllers_save_folder=str(folder / "unused"),
    )
    controller = Controller(
        actor_factory=lambda seen, actions, device: ppo.DiscreteFF(seen[1], actions[1], LAYERS, device),
        critic_factory=lambda seen, device: ppo.BasicCritic(seen[1], LAYERS, device),
        experience_buffer=ppo.NumpyExperienceBuffer(ppo.GAETrajectoryProcessor()),
    )
    os.dup2(pty.openpty()[1], 0)  # it polls a keyboard, and fails without a terminal
    learn.LearningCoordinator(partial(make_env, folder, task), {"ppo": controller}, config=config).start()
    if config.base_config.timestep_limit:
        sys.exit("rlgym-learn stopped early")


if __name__ == "__main__":
    where = Path(sys.argv[2])
    {"train": train, "sample": sample}[sys.argv[1]](where, json.loads((where / "task.json").read_text()))
