"""What lies between a network's products, each in one pass, compiled by Numba. Arrays are float32 unless noted.

An empty mask allows everything. Shapes: N steps, A choices, E entities, W an entity's width, H the RNN state.
"""

import numpy as np

from sparring.compiling import compiler, rule
from sparring.models.kernels import CLIP, ILLEGAL, LEAST_EXPONENT

_LEAST_EXPONENT = np.float32(LEAST_EXPONENT)
_LOG2_E, _LN_2_HIGH, _LN_2_LOW = np.float32(1.442695041), np.float32(0.693359375), np.float32(-2.12194440e-4)
_SERIES = tuple(np.float32(1 / factorial) for factorial in (5040, 720, 120, 24, 6, 2, 1, 1))
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_compiled = compiler(__file__, nogil=True, error_model="numpy", fastmath={"contract"})
_summing = compiler(__file__, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})  # in any order


@rule
def _exp(x: np.float32) -> np.float32:
    """For x up to 0, to float32's precision. Unlike the C library's, it is computed a vector at a time."""
    twos = np.rint((x if x > _LEAST_EXPONENT else _LEAST_EXPONENT) * _LOG2_E)
    rest, total = x - twos * _LN_2_HIGH - twos * _LN_2_LOW, _ZERO
    for factor in _SERIES:
        total = total * rest + factor
    return _ZERO if x < _LEAST_EXPONENT else total * np.int32((np.int32(twos) + 127) << 23).view(np.float32)


@rule
def _sigmoid(x: np.float32) -> np.float32:
    small = _exp(-abs(x))
    return (_ONE if x > 0 else small) / (_ONE + small)


@_compiled("f4[:, ::1](f4[:, ::1], f4[::1], f4[::1])")
def normalised(values: np.ndarray, shift: np.ndarray, scale: np.ndarray) -> np.ndarray:
    if values.shape[1] != len(shift):
        raise ValueError("an observation does not have the size that the spec gives")
    out, limit = np.empty_like(values), np.float32(CLIP)
    for row in range(len(values)):
        for column in range(len(shift)):
            value = (values[row, column] - shift[column]) * scale[column]
            out[row, column] = limit if value > limit else -limit if value < -limit else value  # NaN stays NaN
    return out


@_compiled("b1[:, ::1](f4[:, :, ::1])")
def present(entities: np.ndarray) -> np.ndarray:
    """[N, E] which rows are not all zeros."""
    out = np.empty(entities.shape[:2], np.bool_)
    for row in range(len(entities)):
        for entity in range(entities.shape[1]):
            found = False
            for column in range(entities.shape[2]):
                found |= entities[row, entity, column] != 0
            out[row, entity] = found
    return out


@_compiled("UniTuple(f4[:, ::1], 2)(f4[:, :], b1[:, ::1])")
def _exponentials(logits: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, A] the masked logits less their row's largest, and the exp of those."""
    if mask.size and mask.shape != logits.shape:
        raise ValueError("a mask does not have the size that the spec gives")
    shifted, powers = np.empty(logits.shape, np.float32), np.empty(logits.shape, np.float32)
    flat, allowed, flat_powers = shifted.ravel(), mask.ravel(), powers.ravel()
    for row in range(len(logits)):
        for choice in range(logits.shape[1]):
            shifted[row, choice] = logits[row, choice]
    for place in range(len(allowed)):
        logit = flat[place]
        flat[place] = logit if allowed[place] else np.float32(ILLEGAL)
    for row in range(len(logits)):
        largest = shifted[row, 0]
        for choice in range(logits.shape[1]):
            largest = shifted[row, choice] if shifted[row, choice] > largest else largest
        for choice in range(logits.shape[1]):
            shifted[row, choice] -= largest
    for place in range(len(flat)):
        flat_powers[place] = _exp(flat[place])
    return shifted, powers


@_summing("Tuple((f4[:, ::1], f4[:, ::1], f4[::1]))(f4[:, :], b1[:, ::1])")
def softmax(logits: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Log-probabilities and probabilities [N, A], and entropies [N]."""
    (log_probs, probs), entropies = _exponentials(logits, mask), np.empty(len(logits), np.float32)
    for row in range(len(logits)):
        total = weighted = _ZERO
        for choice in range(logits.shape[1]):
            total += probs[row, choice]
            weighted += probs[row, choice] * log_probs[row, choice]
        log_total, share = np.log(total), _ONE / total
        for choice in range(logits.shape[1]):
            log_probs[row, choice] -= log_total
            probs[row, choice] *= share
        entropies[row] = log_total - weighted * share
    return log_probs, probs, entropies


@_summing("f4[:, ::1](f4[:, ::1], f4[::1], f4[:, ::1], f4[:, ::1], f4[::1], b1[:, ::1])")
def softmax_gradient(
    by_log_probs: np.ndarray,
    by_entropies: np.ndarray,
    log_probs: np.ndarray,
    probs: np.ndarray,
    entropies: np.ndarray,
    mask: np.ndarray,
) -> np.ndarray:
    out = np.empty_like(probs)
    for row in range(len(out)):
        by_entropy = by_entropies[row]
        shared = by_entropy * entropies[row]
        for choice in range(out.shape[1]):
            shared += by_log_probs[row, choice]
        for choice in range(out.shape[1]):
            pull = shared + by_entropy * log_probs[row, choice]
            out[row, choice] = by_log_probs[row, choice] - probs[row, choice] * pull
    flat, allowed = out.ravel(), mask.ravel()
    for place in range(len(allowed)):
        value = flat[place]
        flat[place] = value if allowed[place] else _ZERO
    return out


@_compiled("Tuple((i8[::1], f4[::1]))(f4[:, :], b1[:, ::1], f4[::1])")
def choose(logits: np.ndarray, mask: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N] choices and their log-probabilities, as `Choice.sample` makes them from `draws`. With none it is greedy."""
    log_probs, probs, _ = softmax(logits, mask)
    choices, chosen_log_probs = np.zeros(len(logits), np.int64), np.empty(len(logits), np.float32)
    for row in range(len(logits)):
        running, chosen = _ZERO, 0
        for choice in range(logits.shape[1]):
            if len(draws):
                # If rounding leaves the sum short of its target, the last possible choice is taken.
                chosen = choice if (running < _ONE - draws[row]) & (probs[row, choice] > 0) else chosen
                running += probs[row, choice]
            elif log_probs[row, choice] > log_probs[row, chosen]:
                chosen = choice
        choices[row], chosen_log_probs[row] = chosen, log_probs[row, chosen]
    return choices, chosen_log_probs


@_compiled("Tuple((f4[:, ::1], f4[:, :, ::1]))(f4[:, :, ::1], b1[:, ::1])")
def pool(embedded: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, 2W] the mean and the maximum of the entities that are present, and [N, E, W] with the others as zeros."""
    steps, entities, width = embedded.shape
    summary, kept = np.zeros((steps, 2, width), np.float32), np.zeros_like(embedded)
    for row in range(steps):
        count = 0
        for entity in range(entities):
            count += present[row, entity]
            for column in range(width * present[row, entity]):
                value, largest = embedded[row, entity, column], summary[row, 1, column]
                kept[row, entity, column] = value
                summary[row, 0, column] += value
                summary[row, 1, column] = value if (value > largest) | (count == 1) else largest
        for column in range(width):
            summary[row, 0, column] /= np.float32(max(count, 1))
    return summary.reshape(steps, 2 * width), kept


@_compiled("f4[:, :, ::1](f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], b1[:, ::1])")
def pool_gradient(
    by_summary: np.ndarray, by_kept: np.ndarray, summary: np.ndarray, kept: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """The summaries are [N, 2, W]. Of equal maxima, the first gets the gradient."""
    steps, entities, width = kept.shape
    out, unclaimed = np.zeros_like(kept), np.empty(width, np.float32)
    for row in range(steps):
        count = _ZERO
        for entity in range(entities):
            count += present[row, entity]
        for column in range(width):
            unclaimed[column] = by_summary[row, 1, column]
        for entity in range(entities):
            for column in range(width * present[row, entity]):
                spare = unclaimed[column]
                claimed = spare if kept[row, entity, column] == summary[row, 1, column] else _ZERO
                unclaimed[column] = spare - claimed
                out[row, entity, column] = by_kept[row, entity, column] + by_summary[row, 0, column] / count + claimed
    return out


@_summing("f4[:, ::1](f4[:, :, ::1], f4[:, ::1])")
def point(embeddings: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """[N, E] each entity's product with its step's query [N, W]."""
    out = np.empty(embeddings.shape[:2], np.float32)
    for row in range(len(out)):
        for entity in range(embeddings.shape[1]):
            total = _ZERO
            for column in range(queries.shape[1]):
                total += embeddings[row, entity, column] * queries[row, column]
            out[row, entity] = total
    return out


@_compiled("Tuple((f4[:, :, ::1], f4[:, ::1]))(f4[:, ::1], f4[:, :, ::1], f4[:, ::1])")
def point_gradients(gradient: np.ndarray, embeddings: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    by_embeddings, by_queries = np.empty_like(embeddings), np.zeros_like(queries)
    for row in range(len(gradient)):
        for entity in range(gradient.shape[1]):
            given = gradient[row, entity]
            for column in range(queries.shape[1]):
                by_embeddings[row, entity, column] = given * queries[row, column]
                by_queries[row, column] += given * embeddings[row, entity, column]
    return by_embeddings, by_queries


@_compiled("f4[:, ::1](f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def gru_step(driven: np.ndarray, recalled: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """The next memory [N, H], from the inputs' and the memory's parts [N, 3H] of the gates."""
    out, size = np.empty_like(memory), np.uint64(memory.shape[1])
    for row in range(len(out)):
        for first in range(size):
            second, third = first + size, first + size + size
            reset = _sigmoid(driven[row, first] + recalled[row, first])
            update = _sigmoid(driven[row, second] + recalled[row, second])
            new = _TWO * _sigmoid(_TWO * (driven[row, third] + reset * recalled[row, third])) - _ONE  # tanh
            out[row, first] = new + update * (memory[row, first] - new)
    return out
