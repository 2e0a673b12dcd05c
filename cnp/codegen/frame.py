"""A function's stack frame. Offsets count up from the stack pointer, which stays put in the body.

First come the arguments that foreign calls take on the stack, then slots as they are needed.
"""

from __future__ import annotations

from cnp.ir.nodes import Value
from cnp.ir.types import VECTOR, VECTOR_BYTES
from cnp.prelude import Final, final, i64, mypyc_attr

WORD: Final = 8
ALIGNMENT: Final = 16


@final
@mypyc_attr(acyclic=True)
class Frame:
    def __init__(self, outgoing_bytes: i64) -> None:
        self._used = outgoing_bytes
        self._owners: list[Value] = []
        self._sweep_at: i64 = 8
        # Words, vectors and wide vectors.
        self._free: Final[list[list[int]]] = [[], [], []]

    @property
    def size(self) -> i64:
        return -(-self._used & -ALIGNMENT)

    def reserve(self, size: i64, alignment: i64 = ALIGNMENT) -> i64:
        start = -(-self._used & -alignment)
        self._used = start + size
        return start

    def slot(self, value: Value, now: i64) -> i64:
        """A variable's home in memory, which it keeps to the end of its live range."""
        if value.slot < 0:
            if len(self._owners) >= self._sweep_at:
                self._sweep(now)
            self._owners.append(value)
            free = self._free_slots(value)
            if free:
                value.slot = free.pop()
            elif value.type.family & VECTOR:
                value.slot = self.reserve(value.type.size)
            else:
                value.slot = self.reserve(WORD, WORD)
        return value.slot

    def _free_slots(self, value: Value) -> list[int]:
        return self._free[value.type.size // VECTOR_BYTES]

    def _sweep(self, now: i64) -> None:
        """Takes back the slots of the dead. Doubling the wait keeps the cost linear."""
        living: list[Value] = []
        for owner in self._owners:
            if owner.end < now:
                self._free_slots(owner).append(owner.slot)
            else:
                living.append(owner)
        self._owners = living
        self._sweep_at = 2 * len(living) + 8
