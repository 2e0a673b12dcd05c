"""Writes a vector loop's loads and stores, whatever their stride and the size of their elements."""

from __future__ import annotations

from cnp.ir import ops
from cnp.ir.nodes import NONE, Inst, Value
from cnp.passes.vectorise.lanes import Lanes
from cnp.passes.vectorise.writer import Unfit, Writer
from cnp.prelude import final, i64


@final
class Accesses:
    """`turn` counts the turns that are done."""

    def __init__(self, lanes: Lanes, turn: Value) -> None:
        self.lanes = lanes
        self.turn = turn
        self.loop = lanes.loop
        self.code = lanes.code
        self.count = lanes.setup.lanes
        self._pointers: dict[str, Value] = {}

    def load(self, load: Inst) -> Value:
        lanes, stride = self.lanes, self._stride(load)
        if not stride:
            first = _scalar(lanes.before, load, lanes.setup.base(load), 0)
            return lanes.spread(lanes.before, first)
        if not self.loop.is_scattered(load):
            return lanes.loaded(self._run(load, 0, abs(stride)), load)
        pointer = self._pointer(load, 0)
        vector = lanes.spread(self.code, _scalar(self.code, load, pointer, 0))
        for lane in range(1, self.count):
            element = _scalar(self.code, load, pointer, lane * stride)
            element = self.code.convert(ops.CONV, element, vector.type.element)
            vector = self.code.with_lane(vector, lane, element)
        return vector

    def store(self, store: Inst, vector: Value, mask: Value) -> None:
        """With a mask, it writes only some lanes."""
        lanes, code, stride = self.lanes, self.code, self._stride(store)
        scattered, masked = self.loop.is_scattered(store), mask is not NONE
        if masked and (scattered or store.type.size < max(lanes.width, 4)):
            raise Unfit
        if scattered:
            for lane in range(self.count):
                inst = _like(store, self._pointer(store, 0), store.imm + lane * stride)
                inst.c = code.convert(ops.CONV, code.lane(vector, lane), store.c.type)
                code.block.insts.append(inst)
            return
        inst = self._whole(store, 0, masked)
        inst.c = lanes.to_store(vector, store)
        if masked:
            inst.op, inst.b = ops.STOREWHERE, lanes.to_store(mask, store)
        code.block.insts.append(inst)

    def store_pairs(self, first: Inst, evens: Value, odds: Value) -> None:
        """Writes two stores as one. Each element of the second follows one of the first."""
        lanes, code, bits = self.lanes, self.code, 8 * first.type.size
        if lanes.width == 2 * first.type.size and evens.type is lanes.integers:
            low = lanes.each((1 << bits) - 1)
            raised = code.by(ops.SHL, code.compute(ops.AND, odds, low), bits)
            inst = _like(first, self._pointer(first, 0), first.imm)
            inst.c = code.compute(ops.OR, code.compute(ops.AND, evens, low), raised)
            inst.type = lanes.integers
            code.block.insts.append(inst)
            return
        for op, offset in (ops.ZIPLOW, 0), (ops.ZIPHIGH, self._stride(first) * self.count // 2):
            inst = self._whole(first, offset)
            inst.c = self.code.compute(op, evens, odds)
            self.code.block.insts.append(inst)

    def _stride(self, access: Inst) -> i64:
        stride, size = self.loop.address_stride(access), access.type.size
        if stride > size and self.lanes.width < 4:
            raise Unfit
        return stride

    def _run(self, load: Inst, offset: i64, stride: i64) -> Value:
        """The halves of a longer stride share an element, so that the second ends on the last."""
        if stride == load.type.size:
            return self.code.add(self._whole(load, offset), self.lanes.vector_type(load.type))
        half = stride // 2
        first = self._run(load, offset, half)
        second = self._run(load, offset + (self.count - 1) * half, half)
        return self.code.compute(ops.ALTERNATE, first, second)

    def _whole(self, access: Inst, offset: i64, masked: bool = False) -> Inst:
        """A load or store of elements side by side, which it converts if the lanes are wider."""
        lanes, size, stride = self.lanes, access.type.size, self.loop.address_stride(access)
        offset += access.imm + (self.count - 1) * min(stride, 0)
        if size < lanes.width or masked:
            # These forms take a bare address.
            inst = _like(access, self._pointer(access, offset), 0)
        elif stride != size:
            inst = _like(access, self._pointer(access, 0), offset)
        else:
            inst = _like(access, lanes.setup.base(access), offset)
            inst.b, inst.scale = self.turn, size
        inst.type = (
            lanes.narrow_type(access) if size < lanes.width else lanes.vector_type(inst.type)
        )
        return inst

    def _pointer(self, access: Inst, offset: i64) -> Value:
        """A variable that follows an access's base, plus an offset."""
        key = f"{access.a.id} {access.b.id} {access.scale} {offset}"
        if key not in self._pointers:
            start = self.lanes.before.by(ops.ADD, self.lanes.setup.base(access), offset)
            step = self.count * self.loop.address_stride(access)
            self._pointers[key] = self.lanes.stepping(start, step)
        return self._pointers[key]


def _like(access: Inst, address: Value, offset: i64) -> Inst:
    inst = Inst(access.op, access.type, access.position, NONE, address, NONE)
    inst.imm = offset
    return inst


def _scalar(code: Writer, load: Inst, address: Value, offset: i64) -> Value:
    return code.add(_like(load, address, load.imm + offset), load.dst.type)
