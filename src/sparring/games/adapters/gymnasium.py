"""`gymnasium:[MODULE:]ID`: a single-agent Gymnasium environment. Shapes: M matches."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from sparring.core.errors import SparringError
from sparring.core.game import Arrays, Game, Setups, Status, Step
from sparring.core.scene import Sketch, Stage
from sparring.core.spec import DEFAULT, GameSpec
from sparring.games.adapters.batching import BatchedGame
from sparring.games.adapters.plain import Turn, simple_spec
from sparring.games.adapters.rendering import RenderPool, sketch_observations
from sparring.games.adapters.spaces import MASK_KEY, ActionCoder, ObservationCoder, SpaceCoder, box_bounds
from sparring.games.common.loading import checked_factory
from sparring.games.common.options import GameOptions
from sparring.games.common.slots import SlotGame
from sparring.own_code.importing import load_module
from sparring.settings import Count

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # pygame prints it to stdout, which is kept for results
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # and SDL would swallow the signal that stops an actor


class GameSettings(GameOptions):
    args: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for `gymnasium.make`."""
    max_steps: Count = Field(default=10_000, ge=1)
    """Truncate a match after this many steps."""
    max_image_side: Count = Field(default=128, ge=20)
    """A picture with a longer side keeps only every n-th pixel along it."""
    vector: bool = True
    """Step all matches in one call, if the environment has a vectorised version."""


def make(target: str, settings: GameSettings, slots: int) -> Game:
    module, _, name = target.rpartition(":")
    if module:
        load_module(module)  # it registers the environment
    build = checked_factory(partial(gymnasium.make, name, disable_env_checker=True), settings.args)
    try:
        first = build()
    except gymnasium.error.UnregisteredEnv as error:
        fix = "for one that a module registers, write gymnasium:MODULE:ID, or give `train` its class"
        raise SparringError(f"Gymnasium has no {name!r}: {str(error).strip()} ({fix})") from None
    except gymnasium.error.Error as error:
        raise SparringError(f"Gymnasium cannot make {name}: {error}") from None
    game = adapt(first, build, settings, slots)
    vector = _vector_env(first, name, settings, slots) if settings.vector and slots > 1 else None
    if vector is None:
        return game
    game.close()
    return _VectorGame(vector, game.spec, game.coders(DEFAULT)[0])


def discover_settings(target: str, settings: GameSettings) -> dict[str, Any]:
    """For an environment that the calling script registered by an import, it adds the package for actors to import."""
    make(target, settings, 1).close()
    entry = gymnasium.registry[target].entry_point if target in gymnasium.registry else "gymnasium"
    package = re.split(r"[.:]", entry if isinstance(entry, str) else entry.__module__)[0]
    if package == "__main__":
        raise SparringError(f"only this script registers {target}, and actors cannot see that; give its class itself")
    return {} if package == "gymnasium" else {"name": f"gymnasium:{package}:{target}"}


def adapt(first: Any, build: Callable[..., Any], settings: GameSettings, slots: int) -> Any:
    """Makes a batched game from the environment `first`, and from `build`, which makes more like it."""
    observations = ObservationCoder(first.observation_space, 0, 0, settings.max_image_side)
    coder, renderers = SpaceCoder(observations, ActionCoder(first.action_space)), RenderPool(first, build)
    spec = simple_spec(players=1, observation=observations.inputs, action=coder.actions.heads)

    def match(env: Any) -> _Match:
        return _Match(env, spec, coder, renderers, settings.max_steps)

    return BatchedGame(match(first), lambda: match(build()), slots)


class _Match:
    """One environment as a plain game."""

    def __init__(self, env: Any, spec: GameSpec, coder: SpaceCoder, renderers: RenderPool, max_steps: int) -> None:
        self.spec = spec
        self._env = self._plain_env = env  # while a match is captured, `_env` is one that renders
        self._coder, self._renderers, self._max_steps = coder, renderers, max_steps
        self._is_captured = False

    def reset(self, seed: int) -> Turn:
        self._release_renderer()
        if self._is_captured and (rendering := self._renderers.acquire()) is not None:
            self._env = rendering
        self._steps = 0
        return self._turn(*self._env.reset(seed=seed))

    def step(self, actions: dict[int, Any]) -> Turn:
        observation, reward, terminated, truncated, info = self._env.step(self._decode(actions[0]))
        self._steps += 1
        turn = self._turn(observation, info)
        turn.rewards, turn.terminated = {0: float(reward)}, terminated
        turn.truncated = truncated or self._steps >= self._max_steps
        return turn

    def coders(self, mode: str) -> list[SpaceCoder]:
        return [self._coder]

    def film(self, wanted: bool) -> None:
        self._is_captured = wanted

    def scene(self) -> Sketch:
        rendered = self._renderers.sketch(self._env, self._steps) if self._env is not self._plain_env else None
        return rendered or sketch_observations({"The agent": self._observation})

    def close(self) -> None:
        self._release_renderer()
        self._renderers.close()
        self._env.close()

    def _turn(self, observation: Any, info: dict[str, Any]) -> Turn:
        self._observation = observation
        seen, mask, self._decode = self._coder.encode(observation, info.get(MASK_KEY))
        return Turn({0: seen}, masks={0: mask})

    def _release_renderer(self) -> None:
        if self._env is not self._plain_env:
            self._renderers.release(self._env)
        self._env = self._plain_env


def _vector_env(env: Any, name: str, settings: GameSettings, slots: int) -> Any:
    """The environment's own vectorised version, if `_VectorGame` can play it. A loop over copies is no faster."""
    is_simple = isinstance(env.observation_space, Box) and len(env.observation_space.shape) == 1
    is_simple &= isinstance(env.action_space, Box | Discrete) and MASK_KEY not in env.reset(seed=0)[1]
    if is_simple and env.spec.vector_entry_point and 0 < (env.spec.max_episode_steps or 0) <= settings.max_steps:
        with suppress(TypeError):  # it lacks one of the arguments
            vector = gymnasium.make_vec(name, slots, "vector_entry_point", **settings.args)
            if vector.metadata.get("autoreset_mode") == gymnasium.vector.AutoresetMode.NEXT_STEP:
                return vector
            vector.close()
    return None


class _VectorGame(SlotGame):
    """All copies step together, and each resets itself in the step after it ends. A match begins at such a reset."""

    def __init__(self, env: Any, spec: GameSpec, coder: SpaceCoder) -> None:
        super().__init__(spec, env.num_envs)
        self._env, self._coder, self._seed = env, coder, 0
        self._actions = np.zeros_like(env.action_space.sample())
        self._wanted, self._playing, self._sent, self._ended = np.zeros((4, env.num_envs), bool)
        self._seen = self.observations[DEFAULT]["observation"][:, 0]
        space = env.single_action_space
        self._bounds = box_bounds(space) if isinstance(space, Box) else None

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self._wanted[matches], self._seed = True, int(setups.seed.sum())

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        chosen = actions[DEFAULT]["action"][:, 0]  # [M, ...]
        if self._bounds:
            low, high = self._bounds
            self._actions[matches] = low + (chosen.reshape(-1, *low.shape) + 1) / 2 * (high - low)
        else:
            self._actions[matches] = chosen + self._env.single_action_space.start
        self._sent[matches] = True

    def poll(self, timeout: float) -> Step:
        playing, wanted = self._playing, self._wanted
        if playing.any() and self._sent[playing].all():
            seen, rewards, terminated, truncated, _ = self._env.step(self._actions)
            begun, self._ended = wanted & self._ended, np.asarray(terminated | truncated)
            self._write(seen, begun)
            self.rewards[playing, 0, 0] = rewards[playing]
            self.status[playing & truncated], self.status[playing & terminated] = Status.TRUNCATED, Status.TERMINATED
            self._playing = (playing & ~self._ended) | begun
        elif wanted.any() and not playing.any():
            self._playing, self._ended[:] = wanted.copy(), False
            self._write(self._env.reset(seed=self._seed)[0], self._playing)
        self.acting[:, 0] = self._playing
        return super().poll(timeout)

    def abort(self, matches: np.ndarray) -> None:
        super().abort(matches)
        self._wanted[matches] = self._playing[matches] = False

    def close(self) -> None:
        self._env.close()

    def coders(self, mode: str) -> list[SpaceCoder]:
        return [self._coder]

    def stage(self, match: int) -> Stage:
        return Stage()

    def scene(self, match: int) -> Sketch:
        return sketch_observations({"The agent": self._seen[match]})

    def _write(self, seen: np.ndarray, begun: np.ndarray) -> None:
        self.clear(np.flatnonzero(self._playing | begun))
        self._seen[:], self._wanted[begun], self._sent[:] = seen, False, False
