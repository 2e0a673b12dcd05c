"""x86-64, for the builder."""

from cnp.targets import x86_64 as cpu
from cnp.targets.target import FIRST_FLOAT
from stencilgen.isa import Isa, Jump, Register, Relocation
from stencilgen.model import OPERANDS, Hole

_LEGACY_VIEWS = {
    "q": "rax rcx rdx rbx rsp rbp rsi rdi",
    "d": "eax ecx edx ebx esp ebp esi edi",
    "w": "ax cx dx bx sp bp si di",
    "b": "al cl dl bl spl bpl sil dil",
    "h": "ah ch dh bh",
}


def _registers() -> dict[str, Register]:
    registers = {
        name: Register(number, view)
        for view, names in _LEGACY_VIEWS.items()
        for number, name in enumerate(names.split())
    }
    for number in range(8, 16):
        registers |= {f"r{number}{view.strip('q')}": Register(number, view) for view in "qdwb"}
    for number in range(16):
        registers |= {f"{view}mm{number}": Register(FIRST_FLOAT + number, view) for view in "xyz"}
    return registers


class X86(Isa):
    target = cpu.TARGET
    triple = "x86_64-linux-gnu"
    flags = [
        "-march=x86-64-v3",
        "-mtune=znver3",
        *("-Xclang", "-target-feature", "-Xclang", "-idivq-to-divl"),  # one division, not two
        "-mno-vzeroupper",  # it would destroy each 256-bit stencil's result
        "-mno-red-zone",
    ]
    # From r8 and xmm8 up, an instruction has the REX or long VEX prefix that any register needs.
    # With r12 as its base an address has a SIB byte, so that any register can take its place.
    integer_placeholders = dict(zip(OPERANDS, [15, 12, 11, 10, 14], strict=True))
    float_placeholders = dict(zip(OPERANDS, reversed(cpu.XMM[11:]), strict=True))
    immediate_placeholders = {
        "s8": -0x5B,
        "s16": -0x5A3D,
        "s32": -0x5A3C1E2D,
        "u32": 0xA5C3E1D3,
        "count": 0x13,
    }
    relocations = {
        "R_X86_64_PLT32": Relocation(0, 32),
        "R_X86_64_PC32": Relocation(0, 32),
        "R_X86_64_64": Relocation(0, 64, relative=False),
    }
    registers = _registers()
    reserved = {cpu.RSP, cpu.RBP, cpu.R13}

    def defines(self) -> dict[str, str]:
        names = self.target.register_names
        macros = {f"INTEGER_{x}": names[n] for x, n in self.integer_placeholders.items()}
        for x, n in self.float_placeholders.items():
            macros |= {
                f"F32_{x}": names[n],
                f"F64_{x}": names[n],
                f"VECTOR_{x}": f"y{names[n][1:]}",
                f"WIDE_{x}": f"z{names[n][1:]}",
            }
        return {macro: f'"{name}"' for macro, name in macros.items()}

    def read_jump(self, code: bytes) -> Jump | None:
        if code[0] in (0xEB, 0xE9):
            condition, distance = None, code[1:]
        elif code[0] >> 4 == 7:
            condition, distance = code[0] & 15, code[1:]
        elif code[0] == 0x0F and code[1] >> 4 == 8:
            condition, distance = code[1] & 15, code[2:]
        else:
            return None
        return Jump(condition, len(code) + int.from_bytes(distance, "little", signed=True))

    def write_jump(self, condition: int | None) -> tuple[bytes, Hole]:
        opcode = b"\xe9" if condition is None else bytes([0x0F, 0x80 | condition])
        return opcode + bytes(4), Hole(8 * len(opcode), 32, 0, "target", -len(opcode) - 4)

    def negate(self, condition: int) -> int:
        return condition ^ 1

    def tidy(self, text: str) -> str:
        return text.replace(" + riz", "").replace("- ", "-")
