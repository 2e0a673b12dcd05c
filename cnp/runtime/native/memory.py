"""The pool of code memory. A block is freed with its last reference."""

from __future__ import annotations

import ctypes
from _thread import RLock
from _weakref import ref

from cnp.prelude import Final, final, mypyc_attr
from cnp.runtime.foreign import CFunction, python_api
from cnp.runtime.native import perf
from cnp.runtime.native.system import Pages, around_fork

ALIGNMENT: Final = 64
# Arenas double from the first size to the second. Both are multiples of any page size.
_SMALLEST_ARENA: Final = 1 << 18
_LARGEST_ARENA: Final = 1 << 23

# Held across a fork. A finaliser or signal handler that compiles takes it a second time.
LOCK: Final = RLock()

_untrack: Final = python_api("PyObject_GC_UnTrack", None, ctypes.c_void_p)


@final
@mypyc_attr(weakrefs=True)
class Arena:
    """Pages that are unmapped when they have no block left, unless they are the pool's present."""

    def __init__(self, pages: Pages) -> None:
        self.pages = pages
        self.used = 0
        # The offsets of freed blocks, by size.
        self.vacant: dict[int, list[int]] = {}

    def take(self, size: int) -> int:
        """The offset of a free place, or -1."""
        vacant = self.vacant.get(size)
        if vacant:
            return vacant.pop()
        offset = self.used
        if offset + size > self.pages.size:
            return -1
        self.used = offset + size
        return offset


@final
class Block(CFunction):
    """A place for code, at `address`. Write it once, before anything runs it.

    One that starts with a C function can be an extern's target.
    """

    def __init__(self, arena: Arena, offset: int, size: int) -> None:
        super().__init__(arena.pages.address + offset)
        self._arena = arena
        self._offset = offset
        self._vacant = arena.vacant.setdefault(size, [])
        # The collector finalises all of a dead cycle at once, while another finaliser in it may
        # still call this code. Hidden from the collector, a block outlives whatever holds it.
        _untrack(id(self))

    def write(self, code: bytes) -> None:
        self._arena.pages.write(self._offset, code)

    def __del__(self) -> None:
        self._vacant.append(self._offset)


@final
class _Pool:
    def __init__(self, for_perf: bool) -> None:
        self._for_perf = for_perf
        self._present: Arena | None = None
        self._arenas: list[ref[Arena]] = []
        around_fork(LOCK.acquire, self._seal)

    def allocate(self, size: int) -> Block:
        arena = self._present
        if arena is not None:
            offset = arena.take(size)
            if offset >= 0:
                return Block(arena, offset, size)
        self._arenas = [each for each in self._arenas if each() is not None]
        for each in self._arenas:
            arena = each()
            if arena is not None:
                offset = arena.take(size)
                if offset >= 0:
                    self._present = arena
                    return Block(arena, offset, size)
        usual = min(_SMALLEST_ARENA << min(len(self._arenas), 16), _LARGEST_ARENA)
        pages = Pages(max(usual, min(4 * size, _LARGEST_ARENA), size), self._for_perf)
        arena = self._present = Arena(pages)
        self._arenas.append(ref(arena))
        return Block(arena, arena.take(size), size)

    def _seal(self) -> None:
        """After a fork two processes share the arenas, so neither may use their free places."""
        self._present = None
        self._arenas = []
        LOCK.release()


_POOL: Final = _Pool(False)
_PERF_POOL: Final = _Pool(True)


def allocate(size: int) -> Block:
    # Eight sizes to each doubling: freed blocks fit again, and at most an eighth is wasted.
    step = max(ALIGNMENT, 1 << size.bit_length() >> 4)
    pool = _PERF_POOL if perf.is_on() else _POOL
    with LOCK:
        return pool.allocate(max(step, -(-size // step) * step))


def install(code: bytes) -> Block:
    block = allocate(len(code))
    block.write(code)
    return block
