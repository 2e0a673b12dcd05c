"""Programs that the runtime's tests share, and a way to run one in a process of its own."""

import ctypes
import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]

ADD = [("func", "add", [("a", "i64"), ("b", "i64")], "i64"), ("add", "a", "a", "b"), ("ret", "a")]
DIV = [("func", "div", [("a", "i64"), ("b", "i64")], "i64"), ("div", "a", "a", "b"), ("ret", "a")]
DEPTH = [
    ("func", "depth", [("n", "i64")], "i64"),
    ("global", "last", "i64"),
    ("jz", "n", "bottom"),
    ("sub", "n", "n", 1),
    ("call", "n", "depth", "n"),
    ("setglobal", "last", "n"),  # keeps the recursion from becoming a loop
    ("add", "n", "n", 1),
    ("label", "bottom"),
    ("ret", "n"),
]

# Each sets the global "started", and then never returns.
_START = [("global", "started", "i64"), ("func", "spin", [], None), ("setglobal", "started", 1)]
ENDLESS = {
    "loop": [*_START, ("label", "again"), ("jmp", "again")],
    "tail calls": [
        *_START,
        ("tailcall", "other"),
        ("func", "other", [], None),
        ("tailcall", "spin"),
    ],
    "indirect jumps": [
        *_START,
        ("labeladdr", "place", "again"),
        ("label", "again"),
        ("jmpi", "place", ["again"]),
    ],
    "recursion": [
        *_START,
        ("call", None, "tree", 100),
        ("func", "tree", [("n", "i64")], None),
        ("jz", "n", "leaf"),
        ("sub", "n", "n", 1),
        ("call", None, "tree", "n"),
        ("call", None, "tree", "n"),
        ("setglobal", "started", 1),
        ("label", "leaf"),
    ],
}


def identity(type_):
    return [("func", "f", [("x", type_)], type_), ("ret", "x")]


def constant(number):
    return [("func", "f", [], "i64"), ("ret", number)]


def forwarding(params, result, *target, declaration="extern"):
    """A function that passes its arguments on to "callee", and returns what that does."""
    names = [f"x{number}" for number in range(len(params))]
    count = len(result) if isinstance(result, list) else int(result is not None)
    results = [f"y{number}" for number in range(count)]
    return [
        (declaration, "callee", params, result, *target),
        ("func", "f", list(zip(names, params, strict=True)), result),
        ("call", results, "callee", *names),
        ("ret", *results),
    ]


WAYS_OUT = ["extern", "address", "link", "with objects", "built-in callable"]


def calling(name, way):
    """Calls a C function `turns` times, and counts them in "started"."""
    declarations = [("extern", name, ["i32"], "i32")]
    call = [("call", None, name, "argument")]
    if way == "address":
        call = [("addrof", "p", name), ("calli", None, "p", ["i32"], "i32", "argument")]
    elif way == "link":
        declarations.append(("link", "linked", ["i32"], "i32", name))
        call = [("call", None, "linked", "argument")]
    elif way == "with objects":
        declarations = [("extern", name, ["i32", "object"], "i32")]
        call = [("call", None, name, "argument", 0)]
    elif way == "built-in callable":
        target = functools.partial(ctypes.PyDLL(None)[name])
        declarations = [("extern", name, ["i32"], "i32", target)]
    return [
        *declarations,
        ("global", "started", "i64"),
        ("func", "f", [("argument", "i32"), ("turns", "i64")], None),
        ("mov", "turn", 0),
        ("label", "again"),
        ("add", "turn", "turn", 1),
        ("setglobal", "started", "turn"),
        *call,
        ("jlt", "turn", "turns", "again"),
    ]


def run_alone(script, *flags, **options):
    """Runs a script in a process that may crash. There, `compiler` has the given options."""
    prelude = (
        "import cnp, functools\nfrom tests.runtime.programs import *\n"
        f"compiler = functools.partial(cnp.compile, **{options!r})\n"
    )
    done = subprocess.run(
        [sys.executable, *flags, "-c", prelude + textwrap.dedent(script)],
        capture_output=True,
        text=True,
        timeout=100,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        cwd=ROOT,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout
