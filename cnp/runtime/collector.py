"""Pauses the garbage collector during a compile, which makes many objects and frees nearly all."""

import gc
import os

from cnp.prelude import Any, Callable

_pauses: set[object] = set()


def paused(work: Callable[..., Any], *args: object) -> Any:
    if not gc.isenabled():  # and another thread may be about to enable it again
        return work(*args)
    pause = object()
    try:
        _pauses.add(pause)
        gc.disable()
        return work(*args)
    finally:
        gc.enable()
        _pauses.discard(pause)


def _resume() -> None:
    """The thread that would end a pause is not there in the child of a fork."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume)
