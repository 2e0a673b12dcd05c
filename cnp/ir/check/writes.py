"""Finds the array parameters that a program may set, so that the others can be read-only."""

from __future__ import annotations

from cnp.ir.nodes import FUNCTION_SYMBOL, LINK_SYMBOL, Function, Program, Symbol
from cnp.prelude import Final, final

# An array variable as a block begins: its function, its name and the block's index.
Array = tuple[Symbol, str, int]

# How many variables are followed through each block, on average. Past that, order is ignored.
_FOLLOWED: Final = 16
_ANYWHERE: Final = -1


@final
class Mention:
    """An op sets `array`, gives it to the variable `alias`, or passes it as `parameter`."""

    def __init__(
        self, position: int, array: str, alias: str | None, parameter: Array | None
    ) -> None:
        self.position = position
        self.array = array
        self.alias = alias
        self.parameter = parameter


@final
class WriteGraph:
    """Which array variables are set, and which others each can stand for."""

    def __init__(self) -> None:
        self._written: list[Array] = []
        self._sources: dict[Array, list[Array]] = {}
        # Of the function that is being checked.
        self._mentions: list[Mention] = []
        self._has_aliases = False

    def write(self, position: int, array: str) -> None:
        self._mentions.append(Mention(position, array, None, None))

    def alias(self, position: int, array: str, alias: str) -> None:
        self._mentions.append(Mention(position, array, alias, None))
        self._has_aliases = True

    def call(
        self, program: Program, position: int, array: str, callee: Symbol, number: int
    ) -> None:
        """Of foreign callees, only another program's function is known to leave an array alone."""
        if callee.kind == FUNCTION_SYMBOL:
            parameter = (callee, callee.param_names[number], 0)
            self._mentions.append(Mention(position, array, None, parameter))
            return
        target = getattr(program.ops[callee.position][-1], "_symbol", None)
        if callee.kind == LINK_SYMBOL or not isinstance(target, Symbol) or number in target.written:
            self.write(position, array)

    def end_function(self, function: Function) -> None:
        """Call this once the blocks have their predecessors."""
        if self._has_aliases:
            self._follow_aliases(function)
        else:
            for mention in self._mentions:
                self._use((function.symbol, mention.array, 0), mention)
        self.discard_mentions()

    def discard_mentions(self) -> None:
        self._mentions.clear()
        self._has_aliases = False

    def _use(self, array: Array, mention: Mention) -> None:
        if mention.parameter is None:
            self._written.append(array)
        else:
            self._sources.setdefault(mention.parameter, []).append(array)

    def _follow_aliases(self, function: Function) -> None:
        symbol, blocks = function.symbol, function.blocks
        block_at = {inst.position: block for block in blocks for inst in block.insts}
        # What each block leaves in the variables that it assigns, and all that each ever gets.
        left: list[dict[str, Array]] = [{} for _ in blocks]
        assigned: dict[str, list[Array]] = {}
        wanted: list[Array] = []
        for mention in self._mentions:
            block = block_at.get(mention.position)
            if block is not None:
                array = left[block.index].get(mention.array, (symbol, mention.array, block.index))
                wanted.append(array)
                if mention.alias is None:
                    self._use(array, mention)
                else:
                    left[block.index][mention.alias] = array
                    assigned.setdefault(mention.alias, []).append(array)
        budget = len(wanted) + _FOLLOWED * len(blocks)
        while wanted:
            array = wanted.pop()
            _, name, index = array
            if index and array not in self._sources:
                earlier = blocks[index].predecessors
                budget -= len(earlier)
                if budget < 0 or name not in assigned:
                    self._sources[array] = [(symbol, name, 0), (symbol, name, _ANYWHERE)]
                    self._sources[symbol, name, _ANYWHERE] = assigned.get(name, [])
                else:
                    found = [
                        left[each.index].get(name, (symbol, name, each.index)) for each in earlier
                    ]
                    self._sources[array] = found
                    wanted += found

    def mark_written_parameters(self) -> None:
        if not self._written:
            return
        reached = set(self._written)
        work = list(reached)
        while work:
            for source in self._sources.get(work.pop(), []):
                if source not in reached:
                    reached.add(source)
                    work.append(source)
        for symbol in {array[0] for array in reached}:
            names = enumerate(symbol.param_names)
            symbol.written = [number for number, name in names if (symbol, name, 0) in reached]
