"""One compiled form of a jit function: its entry from Python, and the errors that leave it."""

from collections.abc import Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any, Final

from cnp.frontends.jit import boxing, prelude, program
from cnp.frontends.jit.annotations import check, limits
from cnp.frontends.jit.assumptions import Assumptions, Key
from cnp.frontends.jit.decorated import bind
from cnp.frontends.jit.emitter import Emitter
from cnp.frontends.jit.errors import Unreachable, Unsupported, compile_error, reworded
from cnp.frontends.jit.integers import as_int, require
from cnp.frontends.jit.objects import argument_value, snapshot
from cnp.frontends.jit.values import NONE, Value, leaves
from cnp.pipeline import compile as compile_ops
from cnp.runtime.function import Function
from cnp.runtime.native import cpython

# An entry takes what a vectorcall does: the arguments' address, their count, and their keywords.
_PARAMETERS: Final = [("arguments", "ptr"), ("count", "i64"), ("keywords", "ptr")]
_SIGNATURE: Final = "ptr i64 ptr object"


class _Passed:
    """Stands for the argument at a place in the call."""

    def __init__(self, place: int) -> None:
        self.place = place


class Specialisation:
    """Serves calls like one that it is given, and passes any other on to `otherwise`."""

    __deletable__ = ("_program",)

    def __init__(
        self,
        function: FunctionType,
        given: Sequence[object],
        named: Mapping[str, object],
        otherwise: object,
        changing: set[Key],
        options: Mapping[str, Any],
    ) -> None:
        self.assumptions = Assumptions(changing)
        self._program = program.Program(self.assumptions, options["backend"])
        self._function = function
        places = [_Passed(place) for place in range(len(given) + len(named))]
        sources = bind(function, places[: len(given)], dict(zip(named, places[len(given) :])))
        passed = [snapshot(thing) for thing in [*given, *named.values()]]
        examples = [
            passed[each.place] if isinstance(each, _Passed) else snapshot(each) for each in sources
        ]
        check(function, examples)
        names = function.__code__.co_varnames
        values = [argument_value(function, *pair) for pair in zip(names, examples)]
        root = self._program.instance(function, values)
        instances = self._program.complete(root)

        code = Emitter(self._program, function.__code__)
        code.head.append(("func", self._program.name("entry"), _PARAMETERS, "object"))
        code.head.append(("readahead",))  # every load in a loop is of an element within bounds
        code.has_only_whole_arrays = not self._program.has_views
        other = code.name("other")
        self._match_call(code, len(given), list(named), other)
        arguments = self._unbox(code, sources, examples, passed, other)
        self.assumptions.guard(code, other)
        try:
            code.emit("ret", boxing.box(code, program.call(code, root, arguments)))
        except Unreachable:
            pass
        except Unsupported as refusal:
            raise compile_error(str(refusal), function.__code__, root.lines[-1]) from None
        code.emit("label", other)
        words = [name for name, _ in _PARAMETERS]
        code.emit("ret", code.extern("otherwise", _SIGNATURE, *words, target=otherwise))

        ops, lines = code.finish()
        origins = [(function.__code__, lines)]
        for instance in instances:
            ops += instance.ops
            origins.append((instance.function.__code__, instance.lines))
        self.compiled: Function = compile_ops(ops + self._program.declarations(ops), **options)
        self.compiled.explain_traps(_Explanation(origins, [self.assumptions, self._program.kept]))
        del self._program

    def _match_call(self, code: Emitter, count: int, keywords: Sequence[str], other: str) -> None:
        code.emit("jne", "count", count, other)
        code.emit("jz" if keywords else "jnz", "keywords", other)
        if keywords:
            boxing.expect(code, "i64", "keywords", cpython.SIZE, len(keywords), other)
        for place, keyword in enumerate(keywords):
            name, same = (
                code.compute("load", "ptr", "keywords", cpython.TUPLE_ITEMS + 8 * place),
                code.name("same"),
            )
            wanted = self._program.keep(keyword)
            code.emit("jeq", name, wanted, same)
            code.emit("jnz", code.extern("PyUnicode_Compare", "ptr ptr i32", name, wanted), other)
            code.emit("label", same)

    def _unbox(
        self,
        code: Emitter,
        sources: Sequence[object],
        examples: Sequence[object],
        passed: Sequence[object],
        other: str,
    ) -> list[Value]:
        given = boxing.unbox_each(code, "arguments", passed, self.assumptions.rows(), other)
        values = []
        for name, source, example in zip(self._function.__code__.co_varnames, sources, examples):
            if isinstance(source, _Passed):
                values.append(given[source.place])
            else:
                values.append(boxing.unbox(code, self._program.keep(source), example, other))
            if values[-1] is not NONE and (bounds := limits(self._function, name)):
                require(code, as_int(leaves(values[-1])[0]), *bounds, other)
        return values


class _Explanation:
    """Words a trap by the user's file and line. The program holds it, and through it `kept`."""

    def __init__(self, origins: Sequence[tuple[CodeType, Sequence[int]]], kept: object) -> None:
        self._origins = origins
        self._kept = kept

    def __call__(self, error: BaseException, position: int) -> BaseException:
        for source, lines in self._origins:
            if position < len(lines):
                if source.co_filename == prelude.__file__:
                    (source, lines), position = self._origins[0], 0
                return reworded(error, error, source, lines[position])
            position -= len(lines)
        return error
