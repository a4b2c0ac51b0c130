"""Turns Gymnasium's spaces into inputs and heads, and carries values each way.

Spaces are recognised by their classes' names, so that Gymnasium need not be installed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Continuous, Head, Image, Input, Vector

MASK_KEY = "action_mask"
_KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple")
_SMALLEST_PICTURE = 20  # a Go board is 19 a side
Path = tuple[Any, ...]  # keys and indices that lead into a nested value


def kind_of(space: Any) -> str:
    for kind in type(space).__mro__:
        if kind.__name__ in _KINDS:
            return kind.__name__
    raise SparringError(f"the space {space!r} is not supported; wrap the environment to use {', '.join(_KINDS)}")


def _leaves(space: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    kind = kind_of(space)
    if kind in ("Dict", "Tuple"):
        for key, part in space.spaces.items() if kind == "Dict" else enumerate(space.spaces):
            if key != MASK_KEY:
                yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _follow(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def _name(stem: str, path: Path) -> str:
    return "_".join(map(str, (stem, *path))).replace(".", "_")


def _choices(space: Any) -> tuple[list[int], list[int]]:
    """The size and the first value of each choice that a discrete space holds."""
    kind = kind_of(space)
    sizes = (
        np.full(space.shape, 2) if kind == "MultiBinary" else np.array(space.n if kind == "Discrete" else space.nvec)
    )
    return sizes.ravel().tolist(), np.broadcast_to(getattr(space, "start", 0), sizes.shape).ravel().tolist()


def _is_picture(space: Any) -> bool:
    if kind_of(space) != "Box" or space.dtype != np.uint8 or len(space.shape) not in (2, 3):
        return False
    return sorted(space.shape)[-2] >= _SMALLEST_PICTURE and space.high.max() > 127


class ObservationCoder:
    """Each picture becomes an `Image`. All else is joined in one `Vector`, which ends with the seat, one-hot."""

    def __init__(self, space: Any, seat: int, seats: int, max_image_side: int) -> None:
        self.inputs: dict[str, Input] = {}
        self._seat = seat
        self._is_dict = kind_of(space) == "Dict"
        self._arrays: list[tuple[Path, int, int]] = []  # where in the vector each goes
        self._one_hots: list[tuple[Path, int, list[int], list[int]]] = []  # offset, sizes, first values
        self._pictures: list[tuple[Path, str, bool, int, int]] = []  # name, channels first, a stride for each axis
        size, bounded = 0, True
        for path, leaf in _leaves(space):
            kind = kind_of(leaf)
            if _is_picture(leaf):
                shape = (*leaf.shape, 1)[:3]
                first = shape[0] < min(shape[1:])
                height, width, channels = (*shape[1:], shape[0]) if first else shape
                down, across = -(-height // max_image_side), -(-width // max_image_side)
                self.inputs[_name("image", path)] = Image(-(-height // down), -(-width // across), channels)
                self._pictures.append((path, _name("image", path), first, down, across))
            elif kind in ("Box", "MultiBinary"):
                self._arrays.append((path, size, size := size + int(np.prod(leaf.shape))))
                bounded &= kind != "Box" or bool((leaf.low >= -1).all() and (leaf.high <= 1).all())
            else:
                sizes, starts = _choices(leaf)
                self._one_hots.append((path, size, sizes, starts))
                size += sum(sizes)
        self._blank = np.zeros(size + seats, np.float32)
        self._blank[size + seat] = 1
        self.inputs["observation"] = Vector(size + seats, normalise=not bounded)

    def encode(self, value: Any) -> np.ndarray | Arrays:
        vector = self._blank.copy()
        pictures = {}
        path: Path = ()
        try:
            if not self._is_dict and isinstance(value, dict):  # some games add a mask that their space leaves out
                value = value["observation"]
            for path, begin, end in self._arrays:
                numbers = np.asarray(_follow(value, path)).ravel()
                if len(numbers) != end - begin:
                    raise ValueError(f"it has {len(numbers)} numbers, not {end - begin}")
                vector[begin:end] = numbers
            for path, offset, sizes, starts in self._one_hots:
                for choice, size, start in zip(np.ravel(_follow(value, path)).tolist(), sizes, starts, strict=True):
                    if not 0 <= choice - start < size:
                        raise ValueError(f"{choice} is not from {start} to {start + size - 1}")
                    vector[offset + int(choice) - start] = 1
                    offset += size
            for path, name, channels_first, down, across in self._pictures:
                pixels = np.atleast_3d(_follow(value, path))
                pictures[name] = (pixels.transpose(1, 2, 0) if channels_first else pixels)[::down, ::across]
        except (LookupError, TypeError, ValueError) as error:
            where = "".join(f"[{key!r}]" for key in path)
            raise GameError(f"seat {self._seat}'s observation{where} does not fit its space: {error}") from None
        return {**pictures, "observation": vector} if pictures else vector


@dataclass(frozen=True)
class _Part:
    heads: dict[str, Head]
    decode: Callable[[dict[str, Any]], Any]  # from the values of all heads to the space's own value


def _action_part(space: Any, path: Path) -> _Part:
    kind, name = kind_of(space), _name("action", path)
    if kind in ("Dict", "Tuple"):
        inner = space.spaces.items() if kind == "Dict" else enumerate(space.spaces)
        parts = {key: _action_part(part, (*path, key)) for key, part in inner}
        heads = {key: head for part in parts.values() for key, head in part.heads.items()}
        if kind == "Dict":
            return _Part(heads, lambda chosen: {key: part.decode(chosen) for key, part in parts.items()})
        return _Part(heads, lambda chosen: tuple(part.decode(chosen) for part in parts.values()))
    if kind == "Box":
        return _box_part(space, name)
    sizes, starts = _choices(space)
    if kind == "Discrete":
        return _Part({name: Categorical(sizes[0])}, lambda chosen: chosen[name] + starts[0])
    heads = {f"{name}_{index}": Categorical(size, masked=kind != "MultiBinary") for index, size in enumerate(sizes)}
    return _Part(
        heads, lambda chosen: np.add([chosen[key] for key in heads], starts).astype(space.dtype).reshape(space.shape)
    )


def _box_part(space: Any, name: str) -> _Part:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    # An open side ends 2 from the other, or at 1 from 0 if both are open.
    low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
    high = np.where(np.isfinite(high), high, low + 2)
    whole = space.dtype.kind != "f"

    def decode(chosen: dict[str, Any]) -> np.ndarray:
        value = np.clip(low + (chosen[name].reshape(space.shape) + 1) / 2 * (high - low), low, high)
        return np.asarray(np.rint(value) if whole else value, space.dtype)

    return _Part({name: Continuous(low.size)}, decode)


class ActionCoder:
    def __init__(self, space: Any) -> None:
        part = _action_part(space, ())
        self.heads, self._decode = part.heads, part.decode
        self._only = next(iter(self.heads)) if len(self.heads) == 1 else None
        self._is_discrete = kind_of(space) == "Discrete"
        self._masked = [(path, leaf) for path, leaf in _leaves(space) if kind_of(leaf) in ("Discrete", "MultiDiscrete")]

    def decode(self, action: Any) -> Any:
        """From a plain game's action to a value of the space."""
        return self._decode({self._only: action} if self._only else action)

    def idle(self) -> Any:
        """Some value of the space, for an agent that must be given one although it has no legal move."""
        heads = self.heads.items()
        return self._decode({name: np.zeros(head.shape) if head.shape else 0 for name, head in heads})

    def masks(self, mask: Any) -> Any:
        """From a mask that is nested like the space. A `MultiDiscrete` has one a choice, apart or end to end."""
        if self._is_discrete:
            return mask
        masks = {}
        for path, leaf in self._masked:
            name = _name("action", path)
            try:
                given = _follow(mask, path)
                if given is None:
                    continue
                if kind_of(leaf) == "Discrete":
                    masks[name] = given
                else:
                    joined = np.concatenate([np.ravel(piece) for piece in given])
                    pieces = np.split(joined, np.cumsum(leaf.nvec)[:-1])
                    masks |= {f"{name}_{index}": piece for index, piece in enumerate(pieces)}
            except (LookupError, TypeError, ValueError) as error:
                raise GameError(f"the mask of {name!r} is not nested like the action space: {error!r}") from None
        return masks
