"""The export runs this to test a new folder. It plays one scene as the bot would, without torch or sparring."""

import sys
from pathlib import Path

import numpy as np

from sparring.games.rocket.rlbot.runtime.brain import BotPolicy
from sparring.games.rocket.state import Scene

if __name__ == "__main__":
    sys.modules.update(torch=None, sparring=None)  # type: ignore[call-overload]
    scene_file, result_file = sys.argv[1:]
    scene, policy = Scene(**np.load(scene_file)), BotPolicy(Path.cwd())
    cars = scene.cars.shape[1]
    observation = policy.observe(scene, cars - 1)
    policy.probabilities(observation, scene, cars - 1)
    np.savez(result_file, **observation)  # type: ignore[arg-type]
