"""What the Builder and the register machine share: ops that remember the Python that made them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cnp.frontends.callers import Site, caller, position_of
from cnp.frontends.source import Operation, Source

if TYPE_CHECKING:
    from cnp.runtime.function import Function


class Recorder:
    """A program that Python is writing. It will do wherever a list of ops does."""

    _source_type = Source

    def __init__(self) -> None:
        super().__init__()
        self._declarations: list[Operation] = []
        self._sites: list[Site] = []

    @property
    def ops(self) -> Source:
        """The program as a list of ops."""
        ops, sites = self._functions()
        sites = self._sites + sites
        return self._source_type(
            self._declarations + ops, lambda index, _: position_of(sites[index])
        )

    def compile(self, **options: Any) -> Function:
        """`cnp.compile`, with errors and traps at the line that made the op."""
        return self.ops.compile(**options)

    def __iter__(self) -> Iterator[Operation]:
        return iter(self.ops)

    def __str__(self) -> str:
        from cnp.frontends.text.writer import unparse

        return unparse(self.ops)

    def _functions(self) -> tuple[list[Operation], list[Site]]:
        """The ops of every function, and where each was made."""
        raise NotImplementedError

    def _declare(self, *op: object) -> None:
        self._declarations.append(op)
        self._sites.append(caller())
