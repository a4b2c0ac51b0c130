"""Lets the matches that share a core step one after another.

Left to the kernel, their tics interleave, and each finds the cache filled by the others.
"""

from collections import defaultdict, deque
from contextlib import suppress

LONGEST_TURN_S = 0.02  # after which the next goes ahead, so that a hung match holds up no other


class Turns:
    def __init__(self) -> None:
        self._waiting: dict[int | None, deque[int]] = defaultdict(deque)  # slots, by core
        self._holders: dict[int | None, tuple[int, float]] = {}  # each core's slot, and when its turn ends

    def join(self, core: int | None, slot: int) -> None:
        self._waiting[core].append(slot)

    def leave(self, core: int | None, slot: int) -> None:
        if core in self._holders and self._holders[core][0] == slot:
            del self._holders[core]
        else:
            with suppress(ValueError):
                self._waiting[core].remove(slot)

    def next_slots(self, now: float) -> list[int]:
        """Those whose turn begins."""
        free = [core for core, slots in self._waiting.items() if slots and self._holders.get(core, (0, 0))[1] <= now]
        for core in free:
            self._holders[core] = (self._waiting[core].popleft(), now + LONGEST_TURN_S)
        return [self._holders[core][0] for core in free]
