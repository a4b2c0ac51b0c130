"""Run by the export in the new folder: it answers a scene as the bot would, with torch and sparring out of reach."""

import sys
from pathlib import Path

import numpy as np

from sparring.games.rocket.rlbot.runtime.brain import Brain
from sparring.games.rocket.state import Scene

if __name__ == "__main__":
    sys.modules.update(torch=None, sparring=None)  # type: ignore[call-overload]
    question, answer = sys.argv[1:]
    scene, brain = Scene(**np.load(question)), Brain(Path.cwd())
    cars = scene.cars.shape[1]
    observation = brain.observe(scene, cars - 1)
    brain.think(observation, cars, cars - 1)
    np.savez(answer, **observation)  # type: ignore[arg-type]
