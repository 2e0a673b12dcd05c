"""Writes new blocks in SSA form. They join the function only if the whole attempt succeeds."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Block, Inst, Value
from cnp.ir.ops import Condition, Op
from cnp.ir.types import VECTOR, Type
from cnp.passes.algebra import append_reduced
from cnp.passes.form import Ssa, jump
from cnp.prelude import final, i64


class Unfit(Exception):
    """The loop cannot be vectorised, or not with lanes of this width."""


@final
class Writer:
    """A run of blocks, and the place at the end of the last."""

    def __init__(self, ssa: Ssa, position: i64) -> None:
        self.ssa = ssa
        self.position = position
        self.block = Block()
        self.blocks = [self.block]

    def constant(self, type_: Type, bits: int) -> Value:
        return self.ssa.function.constant(type_, bits)

    def add(self, inst: Inst, result: Type) -> Value:
        """Gives an instruction a new result, and appends it unless it folds away."""
        inst.dst = self.ssa.variable(result)
        if inst.op is ops.LOAD or inst.op is ops.PHI:
            return self.ssa.append(self.block, inst)
        return append_reduced(self.ssa, self.block, inst)

    def make(self, op: Op, a: Value, b: Value = NONE) -> Inst:
        return Inst(op, a.type, self.position, NONE, a, b)

    def compute(self, op: Op, a: Value, b: Value = NONE) -> Value:
        if op is ops.NOT and a.constant:
            return self.constant(a.type, ~a.bits)
        if op is ops.NOT and self.ssa.definition(a).op is ops.NOT:
            return self.ssa.definition(a).a
        return self.add(self.make(op, a, b), a.type)

    def by(self, op: Op, a: Value, bits: int) -> Value:
        if not bits and (op is ops.SHL or op is ops.SHR or op is ops.SHRU):
            return a
        return self.compute(op, a, self.constant(a.type, bits))

    def convert(self, op: Op, a: Value, result: Type) -> Value:
        return a if a.type is result else self.add(self.make(op, a), result)

    def select(self, a: Value, condition: Condition, b: Value, yes: Value, no: Value) -> Value:
        inst = self.make(ops.SELECT, a, b)
        inst.condition, inst.c, inst.d = condition, yes, no
        return self.add(inst, yes.type)

    def splat(self, value: Value, vector: Type) -> Value:
        assert vector.family & VECTOR and value.type is vector.element
        if value.constant:
            return self.constant(vector, value.bits)
        return self.add(Inst(ops.SPLAT, vector, self.position, NONE, value, NONE), vector)

    def lane(self, vector: Value, number: i64) -> Value:
        inst = self.make(ops.LANE, vector)
        inst.imm = number
        return self.add(inst, vector.type.element)

    def with_lane(self, vector: Value, number: i64, element: Value) -> Value:
        inst = self.make(ops.SETLANE, vector, element)
        inst.imm = number
        return self.add(inst, vector.type)

    def phi(self, args: list[Value]) -> Inst:
        """Puts a PHI at the head of the first block."""
        type_ = args[0].type
        phi = Inst(ops.PHI, type_, self.position, self.ssa.variable(type_), NONE, NONE)
        phi.args = args
        self.ssa.define(phi, self.blocks[0])
        self.blocks[0].insts.insert(0, phi)
        return phi

    def jump(self, target: Block) -> None:
        self._end(jump(self.position), [target])

    def branch(self, a: Value, condition: Condition, b: Value, yes: Block, no: Block) -> None:
        inst = self.make(ops.BRANCH, a, b)
        inst.condition = condition
        self._end(inst, [yes, no])

    def leave_if(self, a: Value, condition: Condition, b: Value, target: Block) -> None:
        """Branches to `target`, or else goes on in a new block."""
        onward = Block()
        self.branch(a, condition, b, target, onward)
        self.block = onward
        self.blocks.append(onward)

    def _end(self, terminator: Inst, successors: list[Block]) -> None:
        self.block.insts.append(terminator)
        self.block.successors = successors
        for successor in successors:
            successor.predecessors.append(self.block)
