"""Stops running calls from outside: signal handlers, and cancellation from another thread.

Each request to cancel starts a new epoch. A call notes the epoch that it began in, so a request
never reaches a later call, or the Python code between calls.
"""

from __future__ import annotations

from _thread import get_ident

from cnp.prelude import TYPE_CHECKING
from cnp.runtime.buffers import Cell, cell_of

if TYPE_CHECKING:
    from threading import Thread

EPOCH = cell_of(0)
# A byte for each epoch, used in a ring. Only that of the present epoch is zero.
RING = 256
ENDED = Cell(b"\0".ljust(RING, b"\1"))
_requests: dict[int, int] = {}


class Cancelled(BaseException):
    """Comes out of a call that `cnp.cancel` stopped."""


def cancel(thread: Thread | int) -> None:
    """Stops the compiled call that a thread is in, if any. `thread` is a Thread or its ident."""
    if not isinstance(thread, int):
        from threading import Thread

        if not isinstance(thread, Thread):
            raise TypeError(f"cancel() needs a Thread or its ident, not {type(thread).__name__}")
        if thread.ident is None or not thread.is_alive():
            return
        thread = thread.ident
    ended = ENDED.words.cast("B")
    # Nothing here calls, so no other thread of Python's can come in between.
    epoch = EPOCH.words[0]
    ended[(epoch + 1) % RING] = 0
    _requests[thread] = EPOCH.words[0] = epoch + 1
    ended[epoch % RING] = 1


def poll(seen: int) -> None:
    """Raises if this thread was cancelled after epoch `seen`.

    This must stay bytecode: entering it is what runs signal handlers and lets other threads in.
    """
    if _requests.get(get_ident(), 0) > seen:
        raise Cancelled("the call was cancelled")
