"""The checked form of a program: functions of blocks of instructions over typed values.

Values, instructions and symbols never point back at what holds them. That lets them stay out of
the garbage collector, which halves the cost of making them.
"""

from __future__ import annotations

from cnp.ir.ops import NE, Condition, Op
from cnp.ir.types import I64, Type
from cnp.prelude import Final, Iterator, final, i64, mypyc_attr

# Kinds of symbol.
FUNCTION_SYMBOL: Final = 0
EXTERN_SYMBOL: Final = 1
LINK_SYMBOL: Final = 2
DATA_SYMBOL: Final = 3
GLOBAL_SYMBOL: Final = 4

# Calling conventions.
PRIVATE: Final = 0  # between compiled functions: the callee's `clobbers` do not survive
FOREIGN: Final = 1  # the platform's C convention
LINKED: Final = 2  # PRIVATE, to the code whose address starts the record that a cell points at
PRESERVING: Final = 3  # no arguments, and every register survives: the runtime's poll routine


@final
@mypyc_attr(acyclic=True)
class Value:
    """A variable or a constant, of one of the HELD_TYPES.

    A constant's `bits` are a signed integer of the type's width; for a vector, those of every lane.
    """

    # A compile's time grows with the cache lines that it touches, so the busy fields are first.
    id: i64
    type: Type
    constant: bool = False
    recorded: bool = True  # this and the next two are the checker's
    forwarded: bool = False
    watched: bool = False
    merged: bool = False  # this and the next two are the passes'
    named: bool = False
    carried: bool = False
    crosses_blocks: bool = False  # liveness's, like the next four
    next_use: i64 = -1
    start: i64 = -1
    end: i64 = -1
    last_assigned: i64 = -1
    # The register allocator's.
    register: i64 = -1
    hint: i64 = -1
    slot: i64 = -1
    # Scratch, for whichever stage is at work.
    mark: i64 = -1
    # See cnp.passes.form.
    replacement: Value | None = None
    home: i64 = -1
    bits: int = 0
    name: str = ""
    # The checker's: id(name), and the last block that assigned it.
    name_address: i64 = 0
    assigned_in: i64 = -1

    def __init__(self, type_: Type, id_: i64) -> None:
        self.type = type_
        self.id = id_

    def __repr__(self) -> str:
        return f"{self.bits}:{self.type.name}" if self.constant else f"{self.name}%{self.id}"


# Stands in an operand that an instruction does not have. Nothing may change it.
# Hot code tests for it by `id < 0`, for which mypyc counts no references.
NONE: Final = Value(I64, -1)
NO_VALUES: Final[list[Value]] = []


@final
@mypyc_attr(acyclic=True)
class Signature:
    """Declared types. In instructions an array is two values: its address, then its length."""

    def __init__(self, params: list[Type], results: list[Type]) -> None:
        self.params = params
        self.results = results
        self.returns_tuple = False
        self.variadic = False


@final
@mypyc_attr(acyclic=True)
class Symbol:
    """A function, extern, link, data or global.

    `target` is an extern's as given, a link's first Symbol, data's bytes or a global's first bits.
    A global's type is its signature's one result. The runtime sets `address` and `convention`
    before lowering: the first is what `addrof` gives, and `entry` is what a call goes to.
    """

    target: object = None
    # Whether an extern's target is a function of another program.
    compiled: bool = False
    address: int = 0
    entry: int = 0
    convention: i64 = PRIVATE
    # A function's place in Program.functions.
    number: i64 = -1
    # The registers that a call may change, as a mask: all, until the function has been lowered.
    clobbers: i64 = -1

    def __init__(self, name: str, kind: i64, position: i64, signature: Signature) -> None:
        self.name = name
        self.kind = kind
        self.position = position
        self.signature = signature
        self.param_names: list[str] = []
        # The parameters that are arrays which the function may set.
        self.written: list[int] = []


@final
@mypyc_attr(acyclic=True)
class Inst:
    """An instruction. `type` is that of its sources, and `position` that of the op it came from.

    arithmetic, conversions  dst = op(a, b, c); a conversion's result type is dst's. Its traps for
                             a zero divisor and for NaN are a GUARD that comes before it.
    COMPARE                  dst = a condition b
    SELECT                   dst = c if a condition b else d
    GUARD, TRAP              trap number `imm` (GUARD: if a condition b)
    LOAD, STORE              dst = or store c at a + imm + b * scale; `type` is the memory's.
                             A vector with a scalar `type` and no b has each lane converted.
    GETGLOBAL, SETGLOBAL     as LOAD and STORE, but never moved, merged or dropped
    ALLOCA                   dst = a slot of `imm` bytes
    ADDROF                   dst = symbol.address
    SPLAT, LANE, SETLANE     `type` is the vector's, `imm` the lane, and b its new value
    CALL, TAILCALL           results = symbol(args)
    CALLI, ENTER             results = a(args), with symbol's signature; ENTER's context is b
    RET, PHI                 args; a PHI has one for each predecessor
    JMP                      to successor 0
    BRANCH                   to successor 0 if a condition b, else 1
    ADDO, SUBO, MULO         dst = op(a, b), then to successor 0 on overflow, else 1
    SWITCH                   to successor table[a], or successor 0 where a is outside the table
    """

    op: Op
    dst: Value
    a: Value
    b: Value
    c: Value = NONE
    type: Type
    # From selection: the backend's form, and the trap that its label stands for.
    form: i64 = -1
    trap: i64 = 0
    position: i64
    imm: i64 = 0
    args: list[Value] = NO_VALUES
    results: list[Value] = NO_VALUES
    d: Value = NONE
    condition: Condition = NE
    scale: i64 = 0
    symbol: Symbol | None = None
    table: list[int] | None = None

    def __init__(self, op: Op, type_: Type, position: i64, dst: Value, a: Value, b: Value) -> None:
        self.op = op
        self.type = type_
        self.position = position
        self.dst = dst
        self.a = a
        self.b = b

    @property
    def callee(self) -> Symbol:
        symbol = self.symbol
        assert symbol is not None
        return symbol


@final
class Block:
    """Straight-line code that ends in a terminator. No successor is listed twice."""

    name: str = ""
    cold: bool = False
    # From flow.arrange: its place in the function; the header of its innermost loop, which for a
    # header is the loop around its own; and a header's last block.
    index: i64 = -1
    loop: Block | None = None
    loop_end: i64 = -1
    # From flow.find_dominators.
    dominator: Block | None = None
    far_dominator: Block | None = None
    dominator_depth: i64 = 0
    # Scratch, for whichever stage is at work.
    mark: i64 = -1
    chain: i64 = -1
    # In SSA form: a number that stays the same when the blocks are arranged.
    serial: i64 = -1

    def __init__(self) -> None:
        self.insts: list[Inst] = []
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []

    def discard(self) -> None:
        """Frees its contents now. Their cycles would otherwise wait for the garbage collector."""
        self.insts = NO_INSTS
        self.successors = self.predecessors = NO_BLOCKS


# Nothing may add to these.
NO_INSTS: Final[list[Inst]] = []
NO_BLOCKS: Final[list[Block]] = []


@final
class Function:
    """Its first block has no predecessor, and every path assigns a variable before reading it."""

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol
        self.params: list[Value] = []
        self.blocks: list[Block] = []
        self.value_count: i64 = 0
        # The addresses of the labels that `labeladdr` or `jmpi` names.
        self.label_addresses: dict[str, int] = {}
        # Whether a loop's loads are safe over its counter's whole range, even if it traps sooner.
        self.may_read_ahead = True
        # Whether, as checked, it calls a function of the program.
        self.calls = False
        self.has_slots = False
        # The names in its calls, until the functions are put in order; and whether any names it.
        self.callees: list[str] = []
        self.called = False
        self._constants: dict[int, Value] = {}

    def variable(self, type_: Type) -> Value:
        self.value_count += 1
        return Value(type_, self.value_count - 1)

    def constant(self, type_: Type, bits: int) -> Value:
        """This function's one value for these bits."""
        key = bits * 16 + int(type_.code)
        value = self._constants.get(key)
        if value is None:
            value = self._constants[key] = self.variable(type_)
            value.constant = True
            value.bits = bits
        return value

    def discard_body(self) -> None:
        self.blocks = []
        self._constants.clear()


# What each stage takes and gives.
Functions = Iterator[Function]


@final
class Program:
    """`ops` is a copy of the user's ops that nothing else can change.

    A `runtime` program is the runtime's own entry code, which neither polls nor checks its stack.
    """

    def __init__(self, ops: list[tuple[object, ...]], runtime: bool = False) -> None:
        self.ops = ops
        self.runtime = runtime
        self.releases = False
        self.has_raw_loads = False
        self.promises_readahead = False
        self.symbols: dict[str, Symbol] = {}
        self.functions: list[Function] = []
        # The functions in the order that the stages take them.
        self.order = self.functions
        # The symbols whose addresses the checked ops need, until the runtime has set those.
        self.addressed: list[Symbol] = []
