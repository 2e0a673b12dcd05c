"""The driver: the compiled code that all kernels share, between a call from Python and a loop."""

from __future__ import annotations

from functools import cache

from cnp.frontends.formula.driver.blocks import block_ops
from cnp.frontends.formula.driver.broadcast import broadcast_ops, types_taken
from cnp.frontends.formula.driver.numpy_symbols import NumPy, find_numpy
from cnp.frontends.formula.driver.operands import operand_ops
from cnp.frontends.formula.driver.results import result_ops
from cnp.frontends.formula.driver.runs import run_ops
from cnp.frontends.formula.graph import Step
from cnp.frontends.formula.precision import Precision
from cnp.pipeline import compile


@cache
def driver_externs(precision: Precision, backend: str, with_numpy: bool, hot: bool) -> list[Step]:
    """The declarations of "begin" and "advance". Without NumPy, the driver takes only numbers."""
    numpy = find_numpy() if with_numpy else NumPy()
    ops = operand_ops(precision, numpy) + result_ops(precision, numpy)
    ops += block_ops(precision, hot) + broadcast_ops(precision, numpy, hot)
    if hot:
        copy_run = compile(run_ops(precision, types_taken(precision)), backend=backend)
        ops.append(("extern", "copy_run", ("i64",) * 5, "i64", copy_run))
    program = compile(ops, backend=backend, opt=0)
    return [
        ("extern", "begin", ("i64",) * 5, None, program["begin"]),
        ("extern", "advance", ("i64",), "i64", program["advance"]),
    ]
