"""NumPy twins of the compiled kernels that a network of dense layers acts with. Shapes: N steps, A choices."""

import numpy as np

from sparring.models.kernels import CLIP, ILLEGAL, LEAST_EXPONENT


def panels_of(right: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return right.copy(), bias.copy()


def layer(inputs: np.ndarray, panels: tuple[np.ndarray, np.ndarray], columns: int, relu: bool) -> np.ndarray:
    out = inputs @ panels[0]
    out += panels[1]
    return np.maximum(out, 0, out=out) if relu else out


def normalised(values: np.ndarray, shift: np.ndarray, scale: np.ndarray) -> np.ndarray:
    out = values - shift
    out *= scale
    return np.maximum(np.minimum(out, CLIP, out=out), -CLIP, out=out)


def choose(logits: np.ndarray, mask: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # As [A, N], because NumPy reduces a short last axis slowly.
    shifted = (np.where(mask, logits, np.float32(ILLEGAL)) if mask.size else logits).T.copy()
    shifted -= shifted.max(0)
    running = np.exp(np.maximum(shifted, LEAST_EXPONENT)).cumsum(0)  # the floor is too small to be drawn
    choices = (running < (1 - draws) * running[-1]).sum(0) if len(draws) else shifted.argmax(0)
    return choices, shifted[choices, np.arange(len(choices))] - np.log(running[-1])
