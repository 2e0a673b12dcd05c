"""The encoder offers what the stencil table does, and encodes for the registers at hand."""

import capstone
import pytest

from cnp import targets
from cnp.backends import encoder, stencil
from cnp.codegen.forms import FRAME_FORMS, A, B, D, fitting
from cnp.codegen.linker import NO_LABEL, Linker
from cnp.targets.target import FIRST_FLOAT
from cnp.targets.x86_64 import R8, R12, RBX, RCX, RDX, RSI, TARGET
from tests.codegen import test_stencils

ENCODER = encoder.load(TARGET)


def instructions(form, dst=RBX, a=RSI, b=R8, imm=0):
    linker = Linker(TARGET)
    form.emit(linker, dst, a, b, RCX, RDX, imm, NO_LABEL)
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    return [
        (size, f"{mnemonic} {operands}")
        for _, size, mnemonic, operands in decoder.disasm_lite(linker.out.getvalue(), 0)
    ]


def test_every_stencil_has_a_recipe_for_the_same_immediates():
    stencils = stencil.load(TARGET)
    names = {row.split()[0].partition("__")[0] for row in stencils.rows() if row[0].isalpha()}
    names = {name for name in names if not test_stencils.WIDE.keys() & name.split("_")}
    assert names > set(FRAME_FORMS)
    lacking = [
        (name, imm)
        for name in sorted(names)
        for form in stencils.load(name)
        for imm in (
            form.lowest,
            min(form.highest, 63) if "sh" in name or "rot" in name else form.highest,
        )
        if not fitting(ENCODER.load(name), imm)
    ]
    assert lacking == []


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("add_i32", {"b": RCX}, (3, "lea ebx, [rsi + rcx]")),
        ("add_i64", {"a": R12}, (4, "lea rbx, [r12 + r8]")),
        ("mul_i64_imm", {"imm": 9}, (4, "lea rbx, [rsi + rsi*8]")),
        ("mul_i32_imm", {"imm": 100}, (3, "imul ebx, esi, 0x64")),
        ("and_i64_imm", {"imm": 255}, (4, "movzx ebx, sil")),
        ("const_i64_imm", {"imm": 0}, (2, "xor ebx, ebx")),
        ("const_i64_imm", {"imm": 2**31}, (5, "mov ebx, 0x80000000")),
        ("load_u8_imm", {"imm": 0}, (3, "movzx ebx, byte ptr [rsi]")),
        ("load_i64_by8_imm", {"imm": -8}, (5, "mov rbx, qword ptr [rsi + r8*8 - 8]")),
    ],
)
def test_a_common_form_is_one_short_instruction(name, operands, expected):
    form = fitting(ENCODER.named(name), operands.get("imm", 0))
    assert instructions(form, **operands) == [expected]


@pytest.mark.skipif(targets.host() is not TARGET, reason="runs x86-64 code")
@pytest.mark.parametrize(
    "op", sorted({name.split("_")[0] for name in set(test_stencils.NAMES) - set(FRAME_FORMS)})
)
def test_forms_give_their_result_and_change_no_other_register(op, monkeypatch):
    monkeypatch.setattr(test_stencils, "BACKEND", ENCODER)
    test_stencils.test_stencils_give_their_result_and_change_no_other_register(op)


def test_a_copy_is_left_out_in_place():
    [form] = ENCODER.named("sub_i64")
    assert [text for _, text in instructions(form)] == ["mov rbx, rsi", "sub rbx, r8"]
    assert instructions(form.in_place, a=RBX) == [(3, "sub rbx, r8")]
    assert form.in_place.overwrites == A
    assert ENCODER.named("select_lt_i64_to_i64")[0].in_place.overwrites == D


def test_a_source_that_is_read_late_cannot_share_dst():
    assert ENCODER.named("sub_i64")[0].shares & (A | B) == A
    [absolute] = ENCODER.named("abs_i64")
    assert not absolute.shares & A
    assert absolute.in_place is None


@pytest.mark.parametrize(
    ("name", "clobbers"),
    [("add_i64", 0), ("div_i32", 1 << RDX), ("rotl_i64", 1 << RCX), ("max_f64", 3 << FIRST_FLOAT)],
)
def test_clobbers_come_from_the_instructions(name, clobbers):
    assert ENCODER.named(name)[0].clobbers == clobbers


@pytest.mark.parametrize("name", ["sqrt_i64", "load_i64_by16_imm", "sub_f64_imm"])
def test_a_form_that_the_cpu_lacks_has_no_ways(name):
    assert ENCODER.named(name) == []


def test_other_targets_are_refused():
    for name in set(targets.NAMES) - {"x86_64"}:
        with pytest.raises(ValueError, match="x86_64 only"):
            encoder.load(targets.named(name))
