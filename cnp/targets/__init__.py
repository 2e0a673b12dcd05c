"""The CPUs that cnp generates code for. Each is a module of data and a table of stencils."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from cnp.errors import unknown
from cnp.prelude import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from cnp.targets.target import Target

NAMES: Final = ("x86_64", "aarch64")


def named(name: str) -> Target:
    if name not in NAMES:
        raise ValueError(unknown("target", name, NAMES) + f" (there are: {', '.join(NAMES)})")
    target: Target = import_module(f"cnp.targets.{name}").TARGET
    return target


def host() -> Target | None:
    """This process's target, or None where native code is not supported."""
    if sys.platform == "linux" and sys.maxsize > 1 << 32 and os.uname().machine in NAMES:
        return named(os.uname().machine)
    return None
