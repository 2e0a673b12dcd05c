"""The op table: each op's name, operands, types and meaning.

An operand's name is its role. `dst` is a variable that is assigned, and `dsts` is one, a list of
them or None. `type`, `types`, `params`, `result`, `label`, `labels` and `name` are what they say.
The roles in LITERAL_ROLES are plain data. Any other is a source: a variable or a literal. A `?`
marks an optional operand, and `*` any number of sources.
"""

from __future__ import annotations

import sys

from cnp.ir.types import FLOAT, FLOAT_VECTOR, INTEGER, INTEGER_VECTOR, SCALAR, VECTOR
from cnp.prelude import Final, final, i64

LITERAL_ROLES: Final = frozenset(
    ("offset", "scale", "bytes", "lane", "hint", "exception", "message", "content", "initial")
) | {"target"}

_LIST_ROLES: Final = frozenset(("params", "types", "labels", "dsts", "content"))

OPS: Final[dict[str, Op]] = {}
ALL_OPS: Final[list[Op]] = []

# Traits.
PURE: Final = 1  # depends only on its sources, and may run where the program would not run it
COMMUTATIVE: Final = 2
TERMINATOR: Final = 4  # ends a block
DECLARATION: Final = 8  # belongs to the program, wherever it stands
RUNTIME_ONLY: Final = 16  # for the entry code that the runtime generates

# The checker's rules. Ops that share a rule differ only in this table.
ARITHMETIC: Final = 0
COMPARISON: Final = 1
JUMP_IF: Final = 2
CONVERSION: Final = 3
OWN_RULE: Final = 4

# Traps. A trap site is the op's position times TRAP_KINDS, plus one of these.
NO_TRAP: Final = 0
ZERO_DIVISION: Final = 1
DIVISION_OVERFLOW: Final = 2
NAN_TO_INTEGER: Final = 3
FLOAT_OUT_OF_RANGE: Final = 4
INDEX_OUT_OF_RANGE: Final = 5
VIEW_OUT_OF_RANGE: Final = 6
UNLISTED_LABEL: Final = 7
RAISED: Final = 8  # by `raise`, whose operands say what
STACK_OVERFLOW: Final = 9
PENDING: Final = 10  # foreign code returned with an exception waiting
TRAP_KINDS: Final = 16


@final
class Condition:
    """A comparison. `negated` holds for integers only, because a NaN fails both."""

    def __init__(self, name: str, sign: str, swapped: str, negated: str) -> None:
        self.name = name
        self.code: i64 = len(CONDITIONS)
        self.sign = sign
        self.unsigned: Final = name.endswith("u")
        self._swapped = swapped
        self._negated = negated
        CONDITIONS[name] = self

    @property
    def swapped(self) -> Condition:
        return CONDITIONS[self._swapped]

    @property
    def negated(self) -> Condition:
        return CONDITIONS[self._negated]


CONDITIONS: Final[dict[str, Condition]] = {}
EQ: Final = Condition("eq", "==", "eq", "ne")
NE: Final = Condition("ne", "!=", "ne", "eq")
LT: Final = Condition("lt", "<", "gt", "ge")
LE: Final = Condition("le", "<=", "ge", "gt")
GT: Final = Condition("gt", ">", "lt", "le")
GE: Final = Condition("ge", ">=", "le", "lt")
LTU: Final = Condition("ltu", "<", "gtu", "geu")
LEU: Final = Condition("leu", "<=", "geu", "gtu")
GTU: Final = Condition("gtu", ">", "ltu", "leu")
GEU: Final = Condition("geu", ">=", "leu", "ltu")


@final
class Op:
    """A row of the table. One without a meaning exists only in the checked form."""

    def __init__(
        self,
        name: str,
        operands: str,
        meaning: str,
        accepts: i64 = 0,
        traits: i64 = 0,
        rule: i64 = OWN_RULE,
        trap: i64 = NO_TRAP,
        condition: Condition = NE,
    ) -> None:
        self.name = sys.intern(name)
        self.name_address: i64 = id(self.name)
        self.code: i64 = len(ALL_OPS)
        self.operands: Final = operands.split()
        self.meaning = meaning
        self.accepts = accepts
        self.traits = traits
        self.rule = rule
        self.trap = trap
        self.condition = condition
        # The bounds on an op's length, its name included.
        self.shortest: i64 = 1 + sum(role[-1] not in "?*" for role in self.operands)
        self.longest: i64 = 1 << 62 if "*" in operands else 1 + len(self.operands)
        self.has_lists: Final = not _LIST_ROLES.isdisjoint(self.operands)
        self.leads_to_labels: Final = name != "label" and "label" in operands
        ALL_OPS.append(self)
        if meaning:
            OPS[name] = self

    def __repr__(self) -> str:
        return self.name


INTEGERS: Final = INTEGER | INTEGER_VECTOR
FLOATS: Final = FLOAT | FLOAT_VECTOR
NUMBERS: Final = SCALAR | VECTOR


def _unary(name: str, accepts: i64, meaning: str) -> Op:
    return Op(name, "dst a", meaning, accepts, PURE, ARITHMETIC)


def _binary(name: str, accepts: i64, meaning: str, traits: i64 = PURE, trap: i64 = NO_TRAP) -> Op:
    return Op(name, "dst a b", meaning, accepts, traits, ARITHMETIC, trap)


def _commutative(name: str, accepts: i64, meaning: str) -> Op:
    return _binary(name, accepts, meaning, PURE | COMMUTATIVE)


def _checked(name: str, sign: str, traits: i64) -> Op:
    meaning = f"wraps a {sign} b into dst, then jumps on signed overflow"
    return Op(name, "dst a b label", meaning, INTEGER, TERMINATOR | traits)


def _conversion(name: str, meaning: str, trap: i64 = NO_TRAP) -> Op:
    return Op(name, "dst type a", meaning, NUMBERS, 0 if trap else PURE, CONVERSION, trap)


def _declaration(name: str, operands: str, meaning: str) -> Op:
    return Op(name, operands, meaning, traits=DECLARATION)


FUNC: Final = _declaration("func", "name params result", "starts a function")
EXTERN: Final = _declaration(
    "extern",
    "name types result target?",
    "declares a callee: an address, a ctypes function, a compiled function, a Python callable, "
    "or the symbol of that name in the library that target names (by default, in the process); "
    'types may end with "..."',
)
LINK: Final = _declaration(
    "link",
    "name types result initial?",
    "declares a callee that can be set after compiling; initial names its first target",
)
DATA: Final = _declaration(
    "data", "name content", "declares constant bytes, or UTF-8 text with a zero byte after it"
)
GLOBAL: Final = _declaration(
    "global", "name type initial?", "declares a cell that the program and Python can read and set"
)
VAR: Final = Op("var", "name type", "declares a variable, which is zero on entry")

MOV: Final = _unary("mov", NUMBERS, "copies a")
ADD: Final = _commutative("add", NUMBERS, "a + b; integers wrap")
SUB: Final = _binary("sub", NUMBERS, "a - b; integers wrap")
MUL: Final = _commutative("mul", NUMBERS, "a * b; integers wrap")
MULH: Final = _commutative("mulh", INTEGER, "the high half of the signed product")
MULHU: Final = _commutative("mulhu", INTEGER, "the high half of the unsigned product")
DIV: Final = _binary(
    "div",
    INTEGER | FLOATS,
    "a / b; integers truncate, with ZeroDivisionError, and OverflowError for MIN / -1",
    0,
    DIVISION_OVERFLOW,
)
REM: Final = _binary("rem", INTEGER, "the remainder of div, with a's sign; MIN rem -1 is 0", 0)
DIVU: Final = _binary("divu", INTEGER, "a / b, unsigned, with ZeroDivisionError", 0)
REMU: Final = _binary("remu", INTEGER, "the remainder of divu", 0)
ADDO: Final = _checked("addo", "+", COMMUTATIVE)
SUBO: Final = _checked("subo", "-", 0)
MULO: Final = _checked("mulo", "*", COMMUTATIVE)
FMA: Final = Op("fma", "dst a b c", "a * b + c, rounded once", FLOATS, PURE, ARITHMETIC)

AND: Final = _commutative("and", INTEGERS, "a & b")
OR: Final = _commutative("or", INTEGERS, "the bits that are set in a or b")
XOR: Final = _commutative("xor", INTEGERS, "a ^ b")
SHL: Final = _binary("shl", INTEGERS, "a shifted left by b modulo the width")
SHR: Final = _binary("shr", INTEGERS, "a shifted right by b modulo the width, keeping the sign")
SHRU: Final = _binary("shru", INTEGERS, "a shifted right by b modulo the width, with zeros")
ROTL: Final = _binary("rotl", INTEGER, "a rotated left by b")
ROTR: Final = _binary("rotr", INTEGER, "a rotated right by b")
NEG: Final = _unary("neg", NUMBERS, "-a; integers wrap")
NOT: Final = _unary("not", INTEGERS, "~a")
ABS: Final = _unary("abs", NUMBERS, "the magnitude of a; integers wrap")
CLZ: Final = _unary("clz", INTEGER, "the number of leading zero bits; the width for 0")
CTZ: Final = _unary("ctz", INTEGER, "the number of trailing zero bits; the width for 0")
POPCNT: Final = _unary("popcnt", INTEGER, "the number of set bits")
BSWAP: Final = _unary("bswap", INTEGER, "a with its bytes reversed")
SEXT8: Final = _unary("sext8", INTEGER, "the low 8 bits, sign-extended")
SEXT16: Final = _unary("sext16", INTEGER, "the low 16 bits, sign-extended")
SEXT32: Final = _unary("sext32", INTEGER, "the low 32 bits, sign-extended")

MIN: Final = _commutative("min", NUMBERS, "the lesser, signed; NaN wins, and -0 is below +0")
MAX: Final = _commutative("max", NUMBERS, "the greater, signed; NaN wins, and -0 is below +0")
SQRT: Final = _unary("sqrt", FLOATS, "the square root")
FLOOR: Final = _unary("floor", FLOATS, "a rounded down")
CEIL: Final = _unary("ceil", FLOATS, "a rounded up")
TRUNC: Final = _unary("trunc", FLOATS, "a rounded towards zero")
NEAREST: Final = _unary("nearest", FLOATS, "a rounded to the nearest integer, ties to even")
COPYSIGN: Final = _binary("copysign", FLOATS, "a with the sign of b")


def _comparisons(condition: Condition) -> None:
    name, families = condition.name, INTEGERS if condition.unsigned else NUMBERS
    test = f"a {condition.sign} b" + (", unsigned" if condition.unsigned else "")
    meaning = f"1 where {test}, else 0; a vector's lanes are -1 or 0"
    Op(name, "dst a b", meaning, families, PURE, COMPARISON, NO_TRAP, condition)
    meaning = f"jumps where {test}"
    Op("j" + name, "a b label", meaning, families & SCALAR, TERMINATOR, JUMP_IF, NO_TRAP, condition)


for _condition in CONDITIONS.values():
    _comparisons(_condition)

SELECT: Final = Op(
    "select",
    "dst cond a b",
    "a where cond is not 0, else b; by lane for a vector cond",
    NUMBERS,
    PURE,
)
CONV: Final = _conversion(
    "conv",
    "converts, with the integer signed; integers extend or wrap; a float truncates, "
    "with ValueError for NaN and OverflowError out of range",
    FLOAT_OUT_OF_RANGE,
)
CONVU: Final = _conversion("convu", "as conv, with the integer unsigned", FLOAT_OUT_OF_RANGE)
CONVSAT: Final = _conversion("convsat", "float to signed integer, saturating; NaN gives 0")
CONVSATU: Final = _conversion("convsatu", "float to unsigned integer, saturating; NaN gives 0")
BITCAST: Final = _conversion("bitcast", "the same bits as another type of the same width")

SPLAT: Final = Op("splat", "dst type a", "a vector with a in every lane", VECTOR, PURE)
LANE: Final = Op("lane", "dst a lane", "one lane of a vector", VECTOR, PURE)
SETLANE: Final = Op("setlane", "dst a lane b", "the vector a with b in one lane", VECTOR, PURE)
HADD: Final = Op(
    "hadd",
    "dst a",
    "the sum of the lanes: the upper half is added to the lower, repeatedly",
    VECTOR,
    PURE,
)
HMIN: Final = Op("hmin", "dst a", "the min of the lanes", VECTOR, PURE)
HMAX: Final = Op("hmax", "dst a", "the max of the lanes", VECTOR, PURE)
SIGNS: Final = Op("signs", "dst a", "the lanes' sign bits, from bit 0", INTEGER_VECTOR, PURE)

LOAD: Final = Op(
    "load",
    "dst type base offset? index? scale?",
    "reads raw memory at base + offset + index * scale, unchecked, at any alignment",
)
STORE: Final = Op("store", "value type base offset? index? scale?", "writes raw memory, likewise")
READAHEAD: Final = Op(
    "readahead",
    "",
    "promises, for the whole program, that vector loops may do its raw loads ahead of a trap",
)
ALLOCA: Final = Op(
    "alloca", "dst bytes", "the address of this op's own uninitialised, 16-byte aligned frame slot"
)
GET: Final = Op("get", "dst array index", "an element, with IndexError outside 0 <= index < len")
SET: Final = Op("set", "array index value", "sets an element, checked likewise")
LEN: Final = Op("len", "dst array", "the number of elements")
VIEW: Final = Op("view", "dst array start stop", "a part, checked: 0 <= start <= stop <= len")
ADDR: Final = Op("addr", "dst array", "the raw address of an array")
ADDROF: Final = Op(
    "addrof", "dst name", "the address of data or a global, or a callee's C pointer", traits=PURE
)
GETGLOBAL: Final = Op("getglobal", "dst name", "reads a global, afresh each time")
SETGLOBAL: Final = Op("setglobal", "name value", "sets a global")

LABEL: Final = Op("label", "label hint?", 'marks a place; "cold" code is laid out of the way')
JMP: Final = Op("jmp", "label", "jumps", traits=TERMINATOR)
JZ: Final = Op("jz", "a label", "jumps where a is 0", INTEGER, TERMINATOR, condition=EQ)
JNZ: Final = Op("jnz", "a label", "jumps where a is not 0", INTEGER, TERMINATOR, condition=NE)
SWITCH: Final = Op(
    "switch", "a labels label", "jumps to label number a, or else to the last", INTEGER, TERMINATOR
)
LABELADDR: Final = Op("labeladdr", "dst label", "a label's address: an opaque integer, never 0")
JMPI: Final = Op(
    "jmpi", "a labels", "jumps to the listed label whose address is a, or else ValueError", INTEGER
)
CALL: Final = Op("call", "dsts name args*", "calls a function, an extern or a link")
CALLI: Final = Op("calli", "dsts address types result args*", "calls a C function pointer")
TAILCALL: Final = Op(
    "tailcall", "name args*", "calls and returns, in constant stack", traits=TERMINATOR
)
RET: Final = Op("ret", "results*", "returns", traits=TERMINATOR)
RAISE: Final = Op("raise", "exception message", "raises a built-in exception", traits=TERMINATOR)
RELEASE: Final = Op("release", "a", "drops an object that a callee returned, ahead of the entry")

CONTEXT: Final = Op("context", "dst", "the address of the running context", traits=RUNTIME_ONLY)
ENTER: Final = Op(
    "enter",
    "dsts context address types result args*",
    "calls compiled code under a context; a trap returns here too, with no results",
    traits=RUNTIME_ONLY,
)
UNWIND: Final = Op(
    "unwind", "", "leaves for the running context's enter", traits=RUNTIME_ONLY | TERMINATOR
)

# What the checker and the passes make. `Inst` says where their operands go.
COMPARE: Final = Op("compare", "", "", traits=PURE)
BRANCH: Final = Op("branch", "", "", traits=TERMINATOR)
GUARD: Final = Op("guard", "", "")
TRAP: Final = Op("trap", "", "", traits=TERMINATOR)
PHI: Final = Op("phi", "", "")
CONST: Final = Op("const", "", "")  # names the forms that load a constant

# What selection makes: `a if a < b else b`, likewise for >, and a load that extends an i32's sign.
LESSER: Final = _binary("lesser", 0, "")
GREATER: Final = _binary("greater", 0, "")
LOADSEXT: Final = Op("loadsext", "", "")

# What the loop vectoriser makes. WIDEN8 turns the two low bytes of each 32-bit lane into halfwords,
# and NARROW8 turns them back. The PACKED ops take an i32x8 as elements of 8 or 16 bits,
# where an s after add or sub means that it saturates.
# STOREWHERE writes the lanes of c at the address a, where the mask b holds. SINGLE rounds f64 lanes
# to the precision of an f32. ALTERNATE gives the even lanes of a, and then the odd ones of b.
# ZIPLOW and ZIPHIGH take lanes from a and b in turn, out of their low halves or their high ones.
STOREWHERE: Final = Op("storewhere", "", "", VECTOR)
REVERSE: Final = _unary("reverse", 0, "")
ALTERNATE: Final = _binary("alternate", 0, "")
ZIPLOW: Final = _binary("ziplow", 0, "")
ZIPHIGH: Final = _binary("ziphigh", 0, "")
SINGLE: Final = _unary("single", 0, "")
WIDEN8: Final = _unary("widen8", 0, "")
NARROW8: Final = _unary("narrow8", 0, "")
PACKED: Final = {
    name + bits: _binary(name + bits, 0, "")
    for name in "add adds addsu sub subs subsu mul mulhu min max minu maxu eq gt".split()
    for bits in ("8", "16")
    if bits == "16" or not name.startswith("mul")
}
