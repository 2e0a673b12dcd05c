"""The checker: from a list of ops to a typed program, or to a CompileError."""

from __future__ import annotations

from cnp.errors import CompileError, quote
from cnp.ir.check.assignment import first_unassigned_read
from cnp.ir.check.body import Body
from cnp.ir.check.reading import located, read
from cnp.ir.check.rules import check_op
from cnp.ir.check.variables import UntypedError
from cnp.ir.check.writes import WriteGraph
from cnp.ir.flow import arrange, callees_first
from cnp.ir.nodes import Function, Functions, Program
from cnp.ir.ops import DECLARATION, Op
from cnp.ir.types import Type
from cnp.prelude import Iterable, i64


def check(ops: Iterable[object], runtime: bool = False) -> Program:
    """`runtime` admits the ops that only the runtime's own entry code may use."""
    program, functions = check_lazily(ops, runtime)
    list(functions)
    return program


def check_lazily(ops: Iterable[object], runtime: bool) -> tuple[Program, Functions]:
    """The program with its symbols, and its functions, which get their bodies as they are taken.

    A function that goes through all the stages before the next is checked stays in the cache.
    """
    program = Program([], runtime)
    kinds = read(program, ops)
    program.order = callees_first(program)
    return program, _check_functions(program, kinds)


def _check_functions(program: Program, kinds: list[Op]) -> Functions:
    writes = WriteGraph()
    for function in program.order:
        try:
            _check_function(program, function, kinds, writes)
        except CompileError:
            # The mistake to report is the first in the list.
            for earlier in program.functions[: function.symbol.number]:
                _check_function(program, earlier, kinds, writes)
            raise
        yield function
    writes.mark_written_parameters()


def _check_function(
    program: Program, function: Function, kinds: list[Op], writes: WriteGraph
) -> None:
    following = function.symbol.number + 1
    last = following == len(program.functions)
    end: i64 = len(kinds) if last else program.functions[following].symbol.position
    function.may_read_ahead = program.promises_readahead or not program.has_raw_loads
    body = Body(program, function, end, writes, {})
    try:
        try:
            _check_ops(body, kinds, end)
        except UntypedError:
            from cnp.ir.check.inference import infer_types

            # Jumps can put a read above the assignment that gives it a type.
            body = _start_again(body, end, {})
            body = _start_again(body, end, infer_types(body, kinds, end))
            _check_ops(body, kinds, end)
        last_block = body.finish()
        body.put_back()
        arrange(function)
        writes.end_function(function)
        if last_block is not None and last_block.index >= 0 and function.symbol.signature.results:
            raise CompileError('the function can run past its end; finish it with "ret"')
        unassigned = first_unassigned_read(body)
        if unassigned is not None:
            body.position = unassigned.position
            raise CompileError(
                f"variable {quote(unassigned.value.name)} is read here on a path that does not "
                'assign it; assign it first, or declare it with "var"'
            )
        if body.zeroing:
            function.blocks[0].insts = body.zeroing + function.blocks[0].insts
    except UntypedError as untyped:
        from cnp.ir.check.inference import explain_untyped

        mistake = explain_untyped(body, untyped.name, kinds, end)
        raise located(mistake, program, body.position, program.ops[body.position]) from None
    except CompileError as error:
        raise located(error, program, body.position, program.ops[body.position]) from None


def _start_again(body: Body, end: i64, types: dict[str, Type]) -> Body:
    body.function.discard_body()
    body.function.value_count = 0  # the parameters are a function's first values
    body.writes.discard_mentions()
    return Body(body.program, body.function, end, body.writes, types)


def _check_ops(body: Body, kinds: list[Op], end: i64) -> None:
    ops = body.program.ops
    for position in range(body.position + 1, end):
        if kinds[position].leads_to_labels:
            body.foresee_labels(ops[position])
    for position in range(body.position + 1, end):
        kind = kinds[position]
        if not kind.traits & DECLARATION:
            body.position = position
            check_op(body, kind, ops[position])
