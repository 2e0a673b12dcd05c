"""Sends each op to the rule that checks it and appends its instructions."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.check import arithmetic, control, memory
from cnp.ir.check.body import Body
from cnp.ir.check.literals import Operation
from cnp.ir.ops import ARITHMETIC, COMPARISON, CONVERSION, JUMP_IF, Op
from cnp.prelude import Callable, Final

_OWN_RULES: Final[dict[Op, Callable[[Body, Op, Operation], None]]] = {
    ops.VAR: memory.var,
    ops.ADDO: arithmetic.checked,
    ops.SUBO: arithmetic.checked,
    ops.MULO: arithmetic.checked,
    ops.SELECT: arithmetic.select,
    ops.SPLAT: arithmetic.splat,
    ops.LANE: arithmetic.lanes,
    ops.SETLANE: arithmetic.lanes,
    ops.HADD: arithmetic.lanes,
    ops.HMIN: arithmetic.lanes,
    ops.HMAX: arithmetic.lanes,
    ops.SIGNS: arithmetic.lanes,
    ops.READAHEAD: memory.readahead,
    ops.ALLOCA: memory.alloca,
    ops.LEN: memory.part,
    ops.ADDR: memory.part,
    ops.VIEW: memory.view,
    ops.ADDROF: memory.address_of,
    ops.GETGLOBAL: memory.global_,
    ops.SETGLOBAL: memory.global_,
    ops.CONTEXT: memory.context,
    ops.JZ: control.jump_on_zero,
    ops.JNZ: control.jump_on_zero,
    ops.SWITCH: control.switch,
    ops.LABELADDR: control.label_address,
    ops.JMPI: control.jump_indirect,
    ops.CALLI: control.call_indirect,
    ops.ENTER: control.enter,
    ops.TAILCALL: control.tail_call,
    ops.RET: control.ret,
    ops.RAISE: control.raise_,
    ops.RELEASE: control.release,
    ops.UNWIND: control.unwind,
}


def check_op(body: Body, kind: Op, op: Operation) -> None:
    """The commonest rules are called by name, which mypyc does ten times faster."""
    if kind is ops.LABEL:
        control.label(body, op)
        return
    body.reopen()
    rule = kind.rule
    if rule == ARITHMETIC:
        if kind.longest == 4:
            arithmetic.binary(body, kind, op)
        elif kind.longest == 5:
            arithmetic.ternary(body, kind, op)
        elif body.may_have_arrays and kind is ops.MOV and body.is_array(op[2]):
            memory.move_array(body, op)
        else:
            arithmetic.unary(body, kind, op)
    elif rule == JUMP_IF:
        arithmetic.jump_if(body, kind, op)
    elif rule == COMPARISON:
        arithmetic.compare(body, kind, op)
    elif rule == CONVERSION:
        arithmetic.convert(body, kind, op)
    elif kind is ops.JMP:
        control.jump(body, op)
    elif kind is ops.GET or kind is ops.SET:
        memory.element(body, kind, op)
    elif kind is ops.LOAD or kind is ops.STORE:
        memory.raw(body, kind, op)
    elif kind is ops.CALL:
        control.call(body, kind, op)
    else:
        _OWN_RULES[kind](body, kind, op)
