"""Converts Gymnasium spaces to network inputs and action heads, and converts their values.

Spaces are recognised by their classes' names, so that Gymnasium need not be installed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.game import Arrays, Recipe
from sparring.core.spec import Categorical, Continuous, Grid, Head, Image, Input, Vector
from sparring.games.common.loading import warn_once

MASK_KEY = "action_mask"
_KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple")
_MIN_IMAGE_SIDE = 20  # a Go board is 19 a side
_NO_BOUND = 1e9  # a bound this large, such as the largest int32, stands for infinity
_MAX_CHOICES = 2**20
Path = tuple[Any, ...]  # keys and indices that lead into a nested value


def kind_of(space: Any) -> str:
    for kind in type(space).__mro__:
        if kind.__name__ in _KINDS:
            return kind.__name__
    raise SparringError(f"the space {space!r} is not supported; wrap the environment to use {', '.join(_KINDS)}")


def _leaves(space: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields each simple space inside `space`, with its path. An action mask is one leaf, whatever its space."""
    if path[-1:] != (MASK_KEY,) and (kind := kind_of(space)) in ("Dict", "Tuple"):
        for key, part in space.spaces.items() if kind == "Dict" else enumerate(space.spaces):
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _get_nested(value: Any, path: Path) -> Any:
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


def _is_image(space: Any) -> bool:
    if kind_of(space) != "Box" or space.dtype != np.uint8 or len(space.shape) not in (2, 3):
        return False
    return sorted(space.shape)[-2] >= _MIN_IMAGE_SIDE and space.high.max() > 127


def _grid(shape: tuple[int, ...]) -> Grid | None:
    """Channels are taken to come last, as in PettingZoo's boards, unless only the last two sides are equal."""
    first = shape[0] != shape[1] == shape[2]
    height, width, channels = (*shape[1:], shape[0]) if first else shape
    return Grid(height, width, channels, channels_first=first) if 3 <= min(height, width) < _MIN_IMAGE_SIDE else None


class ObservationCoder:
    """Each picture becomes an `Image`. All else is joined in one `Vector`, which ends with the seat, one-hot."""

    def __init__(self, space: Any, seat: int, seats: int, max_image_side: int) -> None:
        self.inputs: dict[str, Input] = {}
        self._seat = seat
        self._is_dict = kind_of(space) == "Dict"
        self._arrays: list[tuple[Path, int, int]] = []  # where in the vector each goes
        self._one_hots: list[tuple[Path, int, list[int], list[int]]] = []  # offset, sizes, first values
        self._images: list[tuple[Path, str, bool, int, int]] = []  # name, channels first, a stride for each axis
        self._mask_path: Path = ()
        size, bounded, grid = 0, True, None
        for path, leaf in _leaves(space):
            if path[-1:] == (MASK_KEY,):
                if self._mask_path:
                    raise SparringError(f"{space!r} has more than one {MASK_KEY}; give one, nested like the actions")
                self._mask_path = path
                continue
            kind = kind_of(leaf)
            if _is_image(leaf):
                if _name("image", path) in self.inputs:
                    raise SparringError(f"two pictures of {space!r} are both named {_name('image', path)}; rename one")
                shape = (*leaf.shape, 1)[:3]
                first = shape[0] < min(shape[1:])
                height, width, channels = (*shape[1:], shape[0]) if first else shape
                down, across = -(-height // max_image_side), -(-width // max_image_side)
                self.inputs[_name("image", path)] = Image(-(-height // down), -(-width // across), channels)
                self._images.append((path, _name("image", path), first, down, across))
            elif kind in ("Box", "MultiBinary") or max(_choices(leaf)[0]) > _MAX_CHOICES:  # a count, not a choice
                if not size and len(leaf.shape) == 3:
                    grid = _grid(leaf.shape)
                self._arrays.append((path, size, size := size + int(np.prod(leaf.shape))))
                bounded &= kind == "MultiBinary" or (
                    kind == "Box" and bool(((leaf.low >= -1) & (leaf.high <= 1)).all())
                )
            else:
                sizes, starts = _choices(leaf)
                self._one_hots.append((path, size, sizes, starts))
                size += sum(sizes)
        self._template = np.zeros(size + seats, np.float32)
        self._template[size:] = np.arange(seats) == seat
        self._seat_offset = size
        if size + seats:
            self.inputs["observation"] = Vector(size + seats, normalise=not bounded, grid=grid)

    def mask_in(self, value: Any) -> Any:
        """The action mask in an observation, or None. A top-level mask need not be declared in the space."""
        holder = _get_nested(value, self._mask_path[:-1])
        return holder.get(MASK_KEY) if isinstance(holder, dict) else None

    def encode(self, value: Any) -> np.ndarray | Arrays:
        """The result shares no memory with `value`, which the environment may reuse."""
        vector = self._template.copy()
        pictures = {}
        path: Path = ()
        try:
            if not self._is_dict and isinstance(value, dict):  # some games add a mask that their space leaves out
                value = value["observation"]
            for path, begin, end in self._arrays:
                numbers = np.asarray(_get_nested(value, path)).ravel()
                if len(numbers) != end - begin:
                    raise ValueError(f"it has {len(numbers)} numbers, not {end - begin}")
                vector[begin:end] = numbers
            for path, offset, sizes, starts in self._one_hots:
                for choice, size, start in zip(np.ravel(_get_nested(value, path)).tolist(), sizes, starts, strict=True):
                    if not 0 <= choice - start < size:
                        raise ValueError(f"{choice} is not from {start} to {start + size - 1}")
                    vector[offset + int(choice) - start] = 1
                    offset += size
            for path, name, channels_first, down, across in self._images:
                pixels = np.atleast_3d(_get_nested(value, path))
                pictures[name] = (pixels.transpose(1, 2, 0) if channels_first else pixels)[::down, ::across].copy()
        except (LookupError, TypeError, ValueError) as error:
            where = "".join(f"[{key!r}]" for key in path)
            raise GameError(f"seat {self._seat}'s observation{where} does not fit its space: {error}") from None
        if not pictures:
            return vector
        return {**pictures, "observation": vector} if len(vector) else pictures

    def recipe(self) -> dict[str, list[Recipe]]:
        """How `encode` builds each input. See `Coder.recipe`."""
        parts: list[Recipe] = [{"from": path, "as": "flat", "start": a, "size": b - a} for path, a, b in self._arrays]
        parts += [
            {"from": path, "as": "one_hot", "start": start, "sizes": sizes, "first": first}
            for path, start, sizes, first in self._one_hots
        ]
        if seat := self._template[self._seat_offset :].tolist():
            parts.append({"as": "constant", "start": self._seat_offset, "values": seat})
        pictures = {
            name: [{"from": path, "as": "image", "channels_first": first, "strides": [down, across]}]
            for path, name, first, down, across in self._images
        }
        return pictures | ({"observation": sorted(parts, key=lambda part: part["start"])} if parts else {})


@dataclass(frozen=True)
class _Part:
    """The heads for one action space, which may be nested in another."""

    heads: dict[str, Head]
    decode: Callable[[dict[str, Any]], Any]  # turns the values of all heads into a value of the space


def _action_part(space: Any, path: Path) -> _Part:
    kind, name = kind_of(space), _name("action", path)
    if kind in ("Dict", "Tuple"):
        inner = space.spaces.items() if kind == "Dict" else enumerate(space.spaces)
        parts = {key: _action_part(part, (*path, key)) for key, part in inner}
        heads = {key: head for part in parts.values() for key, head in part.heads.items()}
        if len(heads) < sum(len(part.heads) for part in parts.values()):
            raise SparringError(
                f"two parts of {space!r} have the same name once their keys are joined by _; rename one"
            )
        if kind == "Dict":
            return _Part(heads, lambda chosen: {key: part.decode(chosen) for key, part in parts.items()})
        return _Part(heads, lambda chosen: tuple(part.decode(chosen) for part in parts.values()))
    if kind == "Box":
        return _box_part(space, name)
    sizes, starts = _choices(space)
    if max(sizes) > _MAX_CHOICES:
        raise SparringError(f"the action space {space!r} has too many choices for a policy; give it its real bound")
    if kind == "Discrete":
        return _Part({name: Categorical(sizes[0])}, lambda chosen: chosen[name] + starts[0])
    heads = {f"{name}_{index}": Categorical(size, masked=kind != "MultiBinary") for index, size in enumerate(sizes)}
    return _Part(
        heads, lambda chosen: np.add([chosen[key] for key in heads], starts).astype(space.dtype).reshape(space.shape)
    )


def box_bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    # An integer box stores an infinite bound as its type's limit, and remembers that in `bounded_above`.
    limit = _NO_BOUND if space.dtype.kind != "f" else min(_NO_BOUND, float(np.finfo(space.dtype).max))
    has_low, has_high = space.bounded_below & (low > -limit), space.bounded_above & (high < limit)
    # A missing bound is set 2 away from the other. If both are missing, the range is -1 to 1.
    low = np.where(has_low, low, np.where(has_high, high - 2, -1))
    high = np.where(has_high, high, low + 2)
    if not (has_low & has_high).all():
        warn_once(f"{space} lacks a bound, so its actions go from {low.min():g} to {high.max():g}; give it real bounds")
    return low, high


def _box_part(space: Any, name: str) -> _Part:
    (low, high), is_integer = box_bounds(space), space.dtype.kind != "f"
    span = high - low

    def decode(chosen: dict[str, Any]) -> np.ndarray:
        value = low + (chosen[name].reshape(space.shape) + 1) / 2 * span
        value = np.minimum(np.maximum(value, low), high)  # several times as fast as `np.clip`
        return np.asarray(np.rint(value) if is_integer else value, space.dtype)

    return _Part({name: Continuous(low.size)}, decode)


def _flatten(mask: Any) -> np.ndarray:
    """A mask's numbers end to end, however it is nested."""
    if (isinstance(mask, np.ndarray) and mask.dtype != object) or np.isscalar(mask):
        return np.asarray(mask).ravel()
    return np.concatenate([_flatten(piece) for piece in mask])


class ActionCoder:
    """Gives the heads for an action space, and converts actions and masks between the two."""

    def __init__(self, space: Any) -> None:
        part = _action_part(space, ())
        self.heads, self._decode = part.heads, part.decode
        self._only = next(iter(self.heads)) if len(self.heads) == 1 else None
        self._is_discrete = kind_of(space) == "Discrete"
        self._leaves = [(path, _name("action", path), kind_of(leaf), leaf) for path, leaf in _leaves(space)]
        self._has_bits = any(kind == "MultiBinary" for _, _, kind, _ in self._leaves)

    def decode(self, action: Any, fixed: dict[str, int] | None = None) -> Any:
        """Turns a plain game's action into a value of the space. `fixed` comes from `fixed_bits`."""
        chosen = {self._only: action} if self._only else action
        return self._decode(chosen | fixed if fixed else chosen)

    def recipe(self) -> dict[str, Recipe]:
        """Where each head's value goes in an action. See `Coder.recipe`."""
        heads: dict[str, Recipe] = {}
        for path, name, kind, leaf in self._leaves:
            if kind == "Box":
                low, high = (bound.ravel().tolist() for bound in box_bounds(leaf))
                heads[name] = {"to": path, "low": low, "high": high}
            elif kind == "Discrete":
                heads[name] = {"to": path, "first": _choices(leaf)[1][0]}
            else:
                heads |= {
                    f"{name}_{n}": {"to": path, "index": n, "first": first} for n, first in enumerate(_choices(leaf)[1])
                }
        return heads

    def idle(self) -> Any:
        """Some value of the space, for an agent that must be given one although it has no legal move."""
        heads = self.heads.items()
        return self._decode({name: np.zeros(head.shape) if head.shape else 0 for name, head in heads})

    def masks(self, mask: Any) -> Any:
        """The heads' masks, from a mask nested like the space. Those of a `MultiDiscrete` may be concatenated."""
        if self._is_discrete:
            return mask
        masks = {}
        for name, kind, leaf, given in self._parts(mask):
            if kind == "Box":
                raise GameError(f"{MASK_KEY} masks {name!r}, which is a Box; give None for it")
            if kind == "Discrete":
                masks[name] = given
            elif kind == "MultiDiscrete":
                pieces = np.split(given, np.cumsum(leaf.nvec)[:-1])
                masks |= {f"{name}_{index}": piece for index, piece in enumerate(pieces)}
        if any(piece.any() for piece in masks.values()):  # as in Gymnasium, a part with no legal value takes its first
            return {name: piece if piece.any() else np.arange(len(piece)) == 0 for name, piece in masks.items()}
        return masks

    def fixed_bits(self, mask: Any) -> dict[str, int]:
        """The heads that a `MultiBinary`'s mask decides: as in Gymnasium, 0 and 1 fix a bit, and 2 leaves it free."""
        fixed: dict[str, int] = {}
        for name, kind, leaf, given in self._parts(mask) if self._has_bits else ():
            if kind == "MultiBinary":
                if len(given) != np.prod(leaf.shape) or not np.isin(given, (0, 1, 2)).all():
                    raise GameError(f"the mask of {name!r} is {given}; give 0, 1 or 2 (free) for each bit of {leaf}")
                fixed |= {f"{name}_{index}": int(bit) for index, bit in enumerate(given) if bit != 2}
        return fixed

    def _parts(self, mask: Any) -> Iterator[tuple[str, str, Any, np.ndarray]]:
        """Yields the name, kind, space and flat mask of each leaf that `mask` covers."""
        for path, name, kind, leaf in self._leaves:
            try:
                given = mask
                for key in path:  # a part may be left out, unless it has choices
                    optional = isinstance(given, dict) and kind in ("Box", "MultiBinary")
                    given = None if given is None or (optional and key not in given) else given[key]
                    if np.isscalar(given):
                        raise ValueError("it is one array for several parts")
                if given is not None:
                    yield name, kind, leaf, _flatten(given)
            except (LookupError, TypeError, ValueError) as error:
                raise GameError(f"the mask of {name!r} is not nested like the action space: {error!r}") from None


@dataclass(frozen=True)
class SpaceCoder:
    """The `Coder` of a seat that has Gymnasium spaces."""

    observations: ObservationCoder
    actions: ActionCoder
    name: str = ""

    def encode(self, observation: Any, mask: Any) -> tuple[Any, Any, Callable[[Any], Any]]:
        encoded = self.observations.encode(observation)
        mask = self.observations.mask_in(observation) if mask is None else mask
        decode = partial(self.actions.decode, fixed=self.actions.fixed_bits(mask))
        return encoded, None if mask is None else self.actions.masks(mask), decode

    def recipe(self) -> Recipe:
        return {"name": self.name, "inputs": self.observations.recipe(), "actions": self.actions.recipe()}
