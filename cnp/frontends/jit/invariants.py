"""Moves out of loops what the optimiser cannot: calls, and arithmetic that branches.

Variables are numbered as they are made and values never change, so whatever depends only on
variables older than a loop is the same on every turn.
"""

from collections.abc import Callable
from typing import Any, Final

from cnp.frontends.jit.emitter import Emitter, Loop, Op
from cnp.frontends.jit.values import Word

# The ops that can be done again elsewhere, and as what: where a checked one did not jump, it is
# the plain one. `div` is of floats, since that of ints is never given to `Emitter.compute`.
_REPEATABLE: Final = {
    **{op: op for op in "add sub mul div fma neg abs sqrt min max and or xor shl shr shru".split()},
    **{op + "o": op for op in ("add", "sub", "mul")},
}
_DEEPEST: Final = 24


def recipe(code: Emitter, word: str) -> tuple[str, Op, tuple[Any, ...]]:
    """The op, type and sources that compute a variable again with no trap, if there are any."""
    op = code.definitions.get(word, ("",))
    name = str(op[0])
    if name in _REPEATABLE:
        return _REPEATABLE[name], (), op[2:] if name == _REPEATABLE[name] else op[2:-1]
    if name == "conv" and op[2] != "i64":
        return name, op[2:3], op[3:]
    return "", (), ()


def _number(word: str) -> int:
    return int(word.rpartition(".")[2])


def _age(code: Emitter, word: object, depth: int = 0) -> tuple[int, int]:
    """The number of the newest variable that a word needs, and how many ops lead from there."""
    if not isinstance(word, str):
        return 0, 0
    if word not in code.ages:
        sources = recipe(code, word)[2] if depth < _DEEPEST else ()
        newest = height = 0
        for source in sources:
            age, below = _age(code, source, depth + 1)
            newest, height = max(newest, age), max(height, below + 1)
        code.ages[word] = (newest, height) if 0 < height < _DEEPEST else (_number(word), 0)
    return code.ages[word]


def is_fixed(code: Emitter, *words: Word) -> bool:
    """Whether there is a loop, and the words stay the same in it."""
    return bool(code.loops) and all(_age(code, word)[0] <= code.loops[-1].start for word in words)


def _ahead(code: Emitter, loop: Loop, word: object) -> object:
    """A fixed word's equal, in the code before a loop."""
    if not isinstance(word, str) or _number(word) <= loop.start or not code.ages[word][1]:
        return word
    if word not in loop.copies:
        name, type_, sources = recipe(code, word)
        copies = [_ahead(code, loop, source) for source in sources]
        loop.copies[word] = code.compute(name, *type_, *copies)
    return loop.copies[word]


def hoisted(code: Emitter, write: Callable[..., Word], *words: Word) -> Word:
    """`write(*words)`, ahead of each loop that leaves the words alone. Its ops must not trap."""
    if not is_fixed(code, *words):
        return write(*words)
    age = max([_age(code, word)[0] for word in words])
    loop = next(loop for loop in code.loops if age <= loop.start)
    outside = code.chunk, code.chunks, code.loops
    code.chunk, code.loops = [], []
    code.chunks = [code.chunk]
    try:
        result = write(*[_ahead(code, loop, word) for word in words])
    finally:
        for chunk in code.chunks:
            loop.entry[-1:-1] = chunk
        code.chunk, code.chunks, code.loops = outside
    if isinstance(result, str):
        code.ages[result] = (loop.start, 0)
    return result
