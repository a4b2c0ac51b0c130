"""Shows a PettingZoo or Gymnasium match: as the environment renders it, or else as what its agents observe."""

import logging
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sparring.core.scene import Picture, Sketch
from sparring.games.adapters.spaces import MASK_KEY

log = logging.getLogger(__name__)
_MODES = ("rgb_array", "ansi")  # best first
_MIN_FPS = 5  # a game with a lower frame rate is shown as turn-based


class RenderPool:
    """A pool of environments with rendering on. Only a captured match gets one, since many then render at every step.

    They are closed only with the game, because closing one may shut down pygame for all the others.
    """

    def __init__(self, first: Any, build: Callable[..., Any]) -> None:
        self._build = build
        self._spares: list[Any] = []
        metadata = getattr(first, "metadata", {})
        self._mode = next((mode for mode in _MODES if mode in metadata.get("render_modes", ())), None)
        fps = metadata.get("render_fps") or 0
        self._step_s = 1 / fps if fps >= _MIN_FPS else None

    def acquire(self) -> Any:
        """Returns None if the environment cannot render."""
        if self._mode is None:
            return None
        try:
            return self._spares.pop() if self._spares else self._make()
        except Exception as error:  # it may lack a package, a font or its pictures
            self._disable(error)
            return None

    def release(self, env: Any) -> None:
        self._spares.append(env)

    def close(self) -> None:
        while self._spares:
            self._spares.pop().close()

    def sketch(self, env: Any, steps: int) -> Sketch | None:
        """Returns None if `env` does not render."""
        try:
            rendered = env.render() if self._mode else None
        except Exception as error:
            self._disable(error)
            return None
        seconds = self._step_s and steps * self._step_s
        if isinstance(rendered, np.ndarray) and rendered.ndim == 3:
            return Sketch(pictures=[Picture(rendered[..., :3].astype(np.uint8))], seconds=seconds)
        return Sketch(text=rendered, seconds=seconds) if isinstance(rendered, str) else None

    def _make(self) -> Any:
        try:
            env = self._build(render_mode=self._mode)
        except TypeError:  # the factory has no such argument, but setting the attribute may still work
            env = self._build()
            env.unwrapped.render_mode = self._mode
        env.reset(seed=0)  # so that a broken renderer fails here, and not in a match
        env.render()
        return env

    def _disable(self, error: Exception) -> None:
        log.warning("the environment cannot render, so its matches are shown as text: %r", error)
        self._mode = None


def sketch_observations(observations: Mapping[Any, Any]) -> Sketch:
    """Shows each agent's observation as text."""
    return Sketch(text="\n".join(f"{agent} observes {_text(seen)}" for agent, seen in observations.items()))


def _text(observation: Any) -> str:
    if isinstance(observation, dict):
        parts = {key: _text(part) for key, part in observation.items() if key != MASK_KEY}
        if list(parts) == ["observation"]:
            return parts["observation"]
        return ", ".join(f"{key} {part}" for key, part in parts.items())
    if isinstance(observation, np.ndarray | np.generic):
        return np.array2string(
            np.asarray(observation), max_line_width=100, precision=2, suppress_small=True, threshold=120
        )
    return reprlib.repr(observation)
