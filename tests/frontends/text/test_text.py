import enum
import pickle
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnp
from cnp.frontends.text.json_form import parse_json, unparse_json
from cnp.ir.ops import OPS
from tests import programs

FIB = (Path(__file__).parents[3] / "examples" / "fib.cnp").read_text()
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def exact(thing):
    """Tells apart what == does not: 1 and 1.0, the two zeros, and NaNs."""
    if isinstance(thing, list | tuple):
        return [exact(item) for item in thing]
    return ("float", struct.pack("d", thing)) if isinstance(thing, float) else thing


def test_the_example_runs_and_prints_as_it_is_written(compiler):
    ops = cnp.parse(FIB)
    assert compiler(ops)(10) == 89
    assert cnp.unparse(ops) == FIB.partition("\n")[2]


@pytest.mark.parametrize("seed", range(25))
def test_generated_programs_read_back_the_same(seed):
    ops = programs.generate(seed).ops
    assert exact(cnp.parse(cnp.unparse(ops))) == exact(ops)


def test_members_of_an_enum_print_as_their_values():
    kind = enum.Enum("Kind", {"WORD": "i64"}, type=str).WORD
    assert cnp.unparse([("func", "f", [("x", kind)], kind)]) == "func f(x: i64) -> i64\n"


names = st.text() | st.sampled_from(
    ["inf", "nan", "none", "cold", "hex", "add", "1e5", ".5", "...", "f64[]", "nan.0x1", "<given>"]
)
floats = st.binary(min_size=8, max_size=8).map(lambda raw: struct.unpack("d", raw)[0]) | st.floats()
sources = names | st.integers() | floats
ROLES = {
    "params": st.lists(st.tuples(names, names), max_size=3),
    "dsts": st.none() | names | st.lists(names, max_size=3),
    "result": st.none() | names | st.lists(names, max_size=3),
    "content": names | st.binary() | st.lists(st.integers(0, 255)),
    "target": st.none() | names | st.integers(),
    "hint": st.just("cold"),
    **dict.fromkeys(["types", "labels"], st.lists(names, max_size=3)),
    **dict.fromkeys(["dst", "name", "label"], names),
}


@st.composite
def any_op(draw):
    kinds = list(OPS.values())
    kind = draw(st.sampled_from(kinds) | st.sampled_from([k for k in kinds if k.has_lists]))
    length = draw(st.integers(kind.shortest, min(kind.longest, 9)))
    roles = (kind.operands + kind.operands[-1:] * 9)[: length - 1]
    return (kind.name, *[draw(ROLES.get(role.rstrip("?"), sources)) for role in roles])


@seeded
@given(st.lists(any_op(), max_size=4))
def test_any_names_and_numbers_read_back_the_same(ops):
    text = cnp.unparse(ops)
    assert all(line.isprintable() for line in text.split("\n"))
    assert exact(cnp.parse(text)) == exact(ops)


@pytest.mark.parametrize(
    "text",
    [
        FIB.replace("\n", "\r\n"),
        FIB.replace("\n", "\r"),
        "\ufeff" + FIB,
        FIB.replace(" ", "\t"),
        FIB.replace(" ", "\xa0"),
        FIB.replace("\n", ' # a "comment\n\n  \n'),
        FIB.replace(", ", ",").replace(" = ", "=").replace(" -> ", "->").rstrip(),
    ],
)
def test_layout_makes_no_difference(text):
    assert cnp.parse(text) == cnp.parse(FIB)


@pytest.mark.parametrize("name", ["größe", "変数", "संख्या", "x′", "🙂", "%1", "a.b$c"])
def test_names_need_not_be_ascii(name):
    text = f"    {name} = mov {name}\n"
    assert cnp.parse(text) == [("mov", name, name)]
    assert cnp.unparse(cnp.parse(text)) == text


def test_an_accent_may_be_typed_with_its_letter_or_after_it():
    assert cnp.parse("ret e\u0301") == cnp.parse("ret \xe9")
    assert cnp.parse(cnp.unparse([("ret", "e\u0301")])) == [("ret", "e\u0301")]


def test_numbers_are_spelt_as_in_python_or_c():
    (op,) = cnp.parse("ret 0xFF, -0b11, +1_000, 010, 1e-3, .5, 5., 0x1.8p+1, 0x1e, -inf, -0.0")
    assert exact(op[1:]) == exact([255, -3, 1000, 10, 0.001, 0.5, 5.0, 3.0, 30, -1e999, -0.0])


def test_a_python_target_is_given_again_by_name():
    ops = [("extern", "show", ["i64"], None, print)]
    text = cnp.unparse(ops)
    assert text == "extern show(i64), <given>\n"
    assert cnp.parse(text, externs={"show": print}) == ops
    assert cnp.parse("extern show(i64)", externs={"show": print}) == ops


@pytest.mark.parametrize(
    "line, column, cause",
    [
        ("x = addd n, 1", 5, 'unknown op "addd"; did you mean "add"'),
        ("x = mull -1, n", 5, 'did you mean "mul"'),
        ("n += 1", 1, "there are no operators"),
        ("// a note", 1, 'a comment starts with "#"'),
        ("x = 5", 5, "write: dst = mov a"),
        ("x = n + 1", 5, "write: dst = add a, b"),
        ("x = f(n)", 5, "write: dsts = call name"),
        ("x = add n 1", 11, 'expected ",", not "1"'),
        ("x = add n,  # what?", 11, "not the end of the line"),
        ("x = add n", 10, "operand b is missing; write: dst = add a, b"),
        ("x = neg n, 1", 10, 'unexpected ","'),
        ("add x, n, 1", 1, "has a result; write: dst = add a, b"),
        ("x = ret n", 5, "has no result"),
        ("x = call f n", 12, r'expected "\("'),
        ("top: ret n", 6, "a line to itself"),
        ("ret 12abc", 5, "not a number"),
        ("ret 1e999", 5, "too large"),
        ("ret " + "9" * 5000, 5, "not a number"),
        ("ret \u22121", 5, "expected a name or a number"),
        ('raise ValueError, "oops', 19, "not closed"),
        ('raise ValueError, "\\q"', 19, "bad escape"),
        ("raise ValueError, “oops”", 19, "expected a name"),
        ('data d, hex"0"', 9, "pairs of hexadecimal digits"),
        ("extern g(), <given>", 13, "pass it in `externs`"),
        ("\tcount = add n, cuont", 17, 'unknown variable "cuont"'),
        ("jz n, nowhere", 7, "unknown label"),
        ("x = add n, 1.5", 12, "the float 1.5"),
        ("x = load i46, n", 10, "unknown type"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_error_has_its_line_and_column(line, column, cause):
    text = f"# one\r\nfunc f(n: i64) -> i64\n\n{line}\nret n"
    with pytest.raises(cnp.CompileError, match=f"^f.cnp:4:{column}: .*{cause}") as caught:
        cnp.parse(text, "f.cnp").compile(backend="interp")
    assert (caught.value.line, caught.value.column, caught.value.index) == (4, column, 1)


def test_an_op_that_an_edit_moved_is_reported_by_its_index():
    ops = cnp.parse(FIB)
    ops.insert(1, ("jmp", "nowhere"))
    with pytest.raises(cnp.CompileError, match="^op 1 "):
        ops.compile(backend="interp")
    assert pickle.loads(pickle.dumps(ops)) == ops


@pytest.mark.parametrize(
    "op", [(), 7, ("nop",), ("jmp",), ("ret", print), ("func", "f", [1], None)]
)
def test_what_is_no_op_cannot_be_printed(op):
    with pytest.raises(cnp.CompileError, match="^op 1 "):
        cnp.unparse([("ret",), op])


JSON = unparse_json(cnp.parse(FIB))


@pytest.mark.parametrize(
    "text, message",
    [
        (JSON.replace('"n", 2', '"m", 2'), "f.json:6:3: unknown variable"),
        (JSON.replace("3,", "3"), "f.json:3:18: this is not JSON"),
        ('{"ops": []}', "f.json:1: a program is a list"),
        ("[" * 100_000, "f.json:1: this JSON is nested too deeply"),
    ],
    ids=range(4),
)
def test_an_error_in_json_has_its_line(text, message):
    with pytest.raises(cnp.CompileError, match=message):
        parse_json("\ufeff" + text.replace("\n", "\r\n"), "f.json").compile(backend="interp")


pieces = st.text(max_size=3) | st.sampled_from([*'"\\#,:=()[]\n', "->", "none", "-1", "[]", *OPS])


@seeded
@pytest.mark.parametrize(
    "read, sample", [(cnp.parse, FIB), (parse_json, JSON)], ids=["cnp", "json"]
)
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 6), pieces), max_size=3))
def test_damaged_text_compiles_or_is_a_compile_error(read, sample, edits):
    for start, length, piece in edits:
        sample = sample[:start] + piece + sample[start + length :]
    try:
        assert read(sample).compile(backend="interp").ops
    except cnp.CompileError as error:
        assert error.cause


def test_names_that_look_alike_are_shown_apart():
    text = '[["func", "caf\\u00e9", [], null], ["call", null, "cafe\\u0301"]]'
    with pytest.raises(cnp.CompileError) as caught:
        parse_json(text).compile()
    assert caught.value.cause == 'unknown function "cafe\\u0301"; did you mean "caf\xe9"?'


def test_json_refuses_a_nan_that_it_would_change():
    with pytest.raises(cnp.CompileError, match="^<text>:2:5: JSON has only the plain NaN"):
        unparse_json(cnp.parse("ret nan\nret -nan"))


def test_a_clash_names_both_lines():
    with pytest.raises(cnp.CompileError, match="^f:3:6: .* already declared, at f:2:1$"):
        cnp.parse("\nfunc f()\nfunc f()", "f").compile()


def test_only_text_is_parsed():
    with pytest.raises(TypeError, match="str.*bytes"):
        cnp.parse(b"func f()")
