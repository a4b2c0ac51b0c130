"""Encodes and decodes a frame as its differences from the previous one."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from sparring.core.errors import BadMessageError
from sparring.games.starcraft.protocol.flat import MOST_PARTS, Long, inline
from sparring.games.starcraft.protocol.frames import Action, Bullet, Frame, Order, Resources, Unit, UnitCommand

_COMMAND = Unit._fields.index("command")
# Maps each of TorchCraft's var ids to an index into `[*unit, *unit.command]`.
_PLACES = {
    **{number: Unit._fields.index("x") + number for number in range(10)},
    **{11 + number: Unit._fields.index("visible") + number for number in range(15)},
    **{26 + number: Unit._fields.index("playerId") + number for number in range(14)},
}
_ORDER_FIELDS = len(Order._fields)


class UnitDiff(NamedTuple):
    id: int
    var_ids: tuple[int, ...]
    var_diffs: tuple[int, ...]
    order_ids: tuple[int, ...]
    order_diffs: tuple[int, ...]
    order_size: int
    velocityX: float
    velocityY: float
    flags: Long


class UnitDiffs(NamedTuple):
    units: tuple[UnitDiff, ...]


@inline
class CreepChange(NamedTuple):
    place: int
    creep: int


class FrameDiff(NamedTuple):
    pids: tuple[int, ...]
    containers: tuple[UnitDiffs, ...]
    actions: dict[int, tuple[Action, ...]]
    resources: dict[int, Resources]
    bullets: tuple[Bullet, ...]
    creep_map: tuple[CreepChange, ...]
    reward: int
    is_terminal: int


def apply_diff(before: Frame, diff: FrameDiff) -> Frame:
    if len(diff.pids) != len(diff.containers) or len(set(diff.pids)) != len(diff.pids):
        raise BadMessageError("a frame diff does not have one list of units for each player")
    sizes = [unit.order_size for container in diff.containers for unit in container.units]
    if min(sizes, default=0) < 0 or sum(sizes) > MOST_PARTS:
        raise BadMessageError(f"a frame diff gives its units fewer than 0 orders, or over {MOST_PARTS:,}")
    units = {}
    for player, container in zip(diff.pids, diff.containers, strict=True):
        known = {unit.id: unit for unit in before.units.get(player, ())}
        units[player] = tuple(_changed(known.get(change.id) or Unit(change.id), change) for change in container.units)
    creep = bytearray(before.creep_map)
    for place, value in diff.creep_map:
        if not 0 <= place < len(creep):
            raise BadMessageError(f"a frame diff changes byte {place} of a creep map of {len(creep)}")
        creep[place] = value & 0xFF
    size, ending = (before.width, before.height), (diff.reward, bool(diff.is_terminal))
    return Frame(units, diff.actions, diff.resources, diff.bullets, bytes(creep), *size, *ending)


def can_diff(before: Frame, after: Frame) -> bool:
    """A diff cannot change the size of the map."""
    return (before.width, before.height, len(before.creep_map)) == (after.width, after.height, len(after.creep_map))


def make_diff(before: Frame, after: Frame) -> FrameDiff:
    containers = []
    for player, units in after.units.items():
        known = {unit.id: unit for unit in before.units.get(player, ())}
        rising = sorted(units, key=lambda unit: unit.id)
        containers.append(UnitDiffs(tuple(_changes(known.get(unit.id), unit) for unit in rising)))
    pairs = zip(before.creep_map, after.creep_map, strict=True) if before.creep_map != after.creep_map else ()
    creep = tuple(CreepChange(place, new) for place, (old, new) in enumerate(pairs) if old != new)
    replaced = (after.actions, after.resources, after.bullets)
    return FrameDiff(tuple(after.units), tuple(containers), *replaced, creep, after.reward, int(after.is_terminal))


def _wrapped(number: int) -> int:
    """Wraps to a signed 32-bit integer."""
    return (number + 2**31) % 2**32 - 2**31


def _changed(unit: Unit, diff: UnitDiff) -> Unit:
    if len(diff.var_ids) != len(diff.var_diffs) or len(diff.order_ids) != len(diff.order_diffs):
        raise BadMessageError(f"the diff of unit {diff.id} does not have one difference for each field that it names")
    replaced = (diff.order_size, diff.velocityX, diff.velocityY, diff.flags)
    current = (len(unit.orders), unit.velocityX, unit.velocityY, unit.flags)
    if not (diff.var_ids or diff.order_ids) and replaced == current:
        return unit  # most units of a full game are unchanged
    values: list[Any] = [*unit, *unit.command]
    for number, change in zip(diff.var_ids, diff.var_diffs, strict=True):
        if number in _PLACES:
            values[_PLACES[number]] = _wrapped(values[_PLACES[number]] + change)
    values[_COMMAND] = UnitCommand._make(values[len(unit) :])
    orders = _changed_orders(unit.orders, diff)
    changed = Unit._make(values[: len(unit)])
    return changed._replace(orders=orders, velocityX=diff.velocityX, velocityY=diff.velocityY, flags=diff.flags)


def _changed_orders(before: Sequence[Order], diff: UnitDiff) -> tuple[Order, ...]:
    orders = [*before[: diff.order_size], *[Order(0, 0, 0, 0, 0)] * (diff.order_size - len(before))]
    for number, change in zip(diff.order_ids, diff.order_diffs, strict=True):
        which, field = divmod(number, _ORDER_FIELDS)
        if not 0 <= which < len(orders):
            raise BadMessageError(f"the diff of unit {diff.id} changes order {which}, and it has {len(orders)}")
        values = list(orders[which])
        values[field] = _wrapped(values[field] + change)
        orders[which] = Order._make(values)
    return tuple(orders)


def _changes(before: Unit | None, unit: Unit) -> UnitDiff:
    """The diff of one unit. For a new unit it lists every field, as TorchCraft's does."""
    start = before or Unit()
    old: list[Any] = [*start, *start.command]
    new: list[Any] = [*unit, *unit.command]
    fields = {n: _wrapped(new[at] - old[at]) for n, at in _PLACES.items() if before is None or new[at] != old[at]}
    pairs = zip_longest(chain(*start.orders[: len(unit.orders)]), chain(*unit.orders), fillvalue=0)
    orders = {n: _wrapped(now - was) for n, (was, now) in enumerate(pairs) if before is None or now != was}
    named = (tuple(fields), tuple(fields.values()), tuple(orders), tuple(orders.values()))
    return UnitDiff(unit.id, *named, len(unit.orders), unit.velocityX, unit.velocityY, unit.flags)
