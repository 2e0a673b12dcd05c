"""Calls a NumPy function for many turns of a loop at once, where its argument can be foreseen.

NumPy's vector loops take as long for one element as for many. A batch keeps each argument beside
its result, and a turn takes the result only if its own argument has those bits. So a wrong
forecast, as when the loop writes what it will read, costs time and changes nothing.
"""

from collections.abc import Callable
from typing import Final

from cnp.frontends.jit import arrays
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.invariants import is_fixed, recipe
from cnp.frontends.jit.values import Float, Int, Word, leaves

_LARGEST: Final = 64
# Where the results start. NumPy's loops take another path if they lie close to the arguments.
_RESULTS: Final = 8 * _LARGEST + 64
_MOST_STEPS: Final = 32


def can_foresee(code: Emitter, word: Word) -> bool:
    """Whether a word follows from a `for` loop's counter and from elements, in a few steps."""
    if not code.loops or not code.loops[-1].turn:
        return False
    needed = [word]
    for each in needed:
        if not is_fixed(code, each) and each != code.loops[-1].turn:
            sources = _sources(code, str(each))
            needed += [source for source in sources if source not in needed]
            if not sources or len(needed) > _MOST_STEPS:
                return False
    return True


def _sources(code: Emitter, word: str) -> list[Word]:
    if word in code.elements:
        array, positions = code.elements[word]
        is_same = is_fixed(code, *[part.word for part in array.parts])
        return [position.word for position in positions] if is_same else []
    if word in code.likely:
        return [code.likely[word]]
    return list(recipe(code, word)[2])


def _foresee(code: Emitter, word: Word, known: dict[Word, Word], outside: str) -> Word:
    """A word on another turn. Goes to a label rather than read outside an array."""
    if is_fixed(code, word):
        return word
    assert isinstance(word, str)
    if word not in known:
        sources = [_foresee(code, source, known, outside) for source in _sources(code, word)]
        if word in code.elements:
            array = code.elements[word][0]
            for source, length in zip(sources, array.shape):
                code.emit("jgeu", source, length.word, outside)
            known[word] = leaves(arrays.read(code, array, [Int(at) for at in sources]))[0].word
        elif word in code.likely:
            known[word] = sources[0]
        else:
            name, type_, _ = recipe(code, word)
            known[word] = code.compute(name, *type_, *sources)
    return known[word]


def batched(code: Emitter, argument: Word, run: Callable[[Word, Word, Word], None]) -> Float:
    """`run` takes the addresses of some doubles and of room for their results, and their count.

    A batch is twice as long as what was used of the last, so at most half of the work is wasted.
    """
    op, loop = code.compute, code.loops[-1]
    used, count, batch = code.zeroed(), code.zeroed(), op("alloca", 2 * _RESULTS)
    refill, more, full, ready = [code.name(stem) for stem in ("refill", "more", "full", "ready")]
    code.emit("jge", used, count, refill)
    code.emit("jeq", op("load", "i64", batch, 0, used, 8), op("bitcast", "i64", argument), ready)

    code.emit("label", refill, "cold")
    size, turn = op("min", op("add", used, used), _LARGEST), op("mov", loop.counter)
    code.emit("store", argument, "f64", batch)
    code.emit("mov", count, 1)
    code.emit("label", more)
    code.emit("jge", count, size, full)
    code.emit("add", turn, turn, loop.step)
    code.emit("store", _foresee(code, argument, {loop.turn: turn}, full), "f64", batch, 0, count, 8)
    code.emit("add", count, count, 1)
    code.emit("jmp", more)
    code.emit("label", full)
    run(batch, op("add", batch, _RESULTS), count)
    code.emit("mov", used, 0)

    code.emit("label", ready)
    result = op("load", "f64", batch, _RESULTS, used, 8)
    code.emit("add", used, used, 1)
    return Float(result)
