"""Outside games that need a wrapper. `benchmarks.outside_games` says what to install."""

import sys
from types import ModuleType, SimpleNamespace

import gymnasium
import numpy as np

from sparring import Categorical, Turn, Vector, simple_spec


class SlimeVolley:
    """David Ha's game. Its trained baseline is the bot `scripted`."""

    spec = simple_spec(observation=Vector(12), action=Categorical(6), bots=("scripted",))

    def __init__(self):
        # The package imports the retired Gym and OpenCV, and its physics needs neither.
        registry = SimpleNamespace(register=lambda **_: None)
        stand_ins = {"gym": gymnasium, "gym.utils": gymnasium.utils, "gym.envs.registration": registry}
        sys.modules.update(stand_ins, cv2=ModuleType("cv2"))
        from slimevolleygym import slimevolley

        self.package, self.buttons = slimevolley, slimevolley.SlimeVolleyEnv.action_table

    def reset(self, seed):
        self.game, self.steps = self.package.Game(np_random=np.random.default_rng(seed)), 0
        self.slimes = self.game.agent_right, self.game.agent_left
        self.baselines = [self.package.BaselinePolicy() for _ in self.slimes]
        return Turn(self.observations())

    def step(self, actions):
        for seat, slime in enumerate(self.slimes):
            slime.setAction(self.buttons[actions[seat]])
        point, self.steps = self.game.step(), self.steps + 1
        is_over = min(slime.life for slime in self.slimes) <= 0
        is_late = not is_over and self.steps >= 3000
        return Turn(self.observations(), rewards=[point, -point], terminated=is_over, truncated=is_late)

    def observations(self):
        return {seat: slime.getObservation() for seat, slime in enumerate(self.slimes)}

    def bot(self, name, seat):
        forward, back, jump = self.baselines[seat].predict(self.slimes[seat].getObservation())
        return self.buttons.index([int(forward and not back), int(back and not forward), jump])


class Breakout(gymnasium.Env):
    """MinAtar's, with its smallest set of actions."""

    observation_space = gymnasium.spaces.Box(0, 1, (10, 10, 4), np.float32)
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self):
        from minatar import Environment

        self.game = Environment("breakout")

    def reset(self, seed=None, options=None):
        self.game.seed(None if seed is None else seed % 2**32)
        self.game.reset()
        return self.game.state().astype(np.float32), {}

    def step(self, action):
        reward, is_over = self.game.act(self.game.minimal_action_set()[action])
        return self.game.state().astype(np.float32), reward, is_over, False, {}
