import ctypes
import io
import math
import multiprocessing
import pickle
import pickletools
import threading
from pathlib import Path

import cloudpickle
import pytest

import cnp
from cnp.runtime import pickling
from tests.runtime.programs import ADD, DIV, forwarding


def test_a_pickle_compiles_again_with_the_same_options(compiler):
    div = compiler(ADD + DIV, nogil=True)["div"]
    loaded = pickle.loads(pickle.dumps(div))
    assert (loaded(7, 2), loaded["add"](7, 2), loaded.ops) == (3, 9, div.ops)
    assert pickle.dumps(loaded) == pickle.dumps(pickle.loads(pickle.dumps(loaded)))
    held = [arg for _, arg, _ in pickletools.genops(pickle.dumps(loaded))]
    assert compiler.keywords["backend"] in held
    assert not [
        arg for arg in held if isinstance(arg, bytes) or isinstance(arg, int) and arg > 9999
    ]


def test_functions_of_one_program_still_share_it(compiler):
    add = compiler(ADD + DIV)
    first, second = pickle.loads(pickle.dumps([add, add["div"]]))
    assert first["div"] == second != add["div"]


def test_externs_travel_by_name(compiler):
    inner = compiler(
        [("extern", "cbrt", ["f64"], "f64", "libm.so.6"), *forwarding([], None, print)]
    )
    assert pickle.loads(pickle.dumps(inner)).ops == inner.ops
    root = compiler(forwarding(["f64"], "f64", math.sqrt))
    assert pickle.loads(pickle.dumps(compiler(forwarding(["f64"], "f64", root))))(9.0) == 3.0


@pytest.mark.parametrize("target", [4096, ctypes.CDLL(None).labs])
def test_an_address_cannot_travel(compiler, target):
    with pytest.raises(pickle.PicklingError, match='op 0 \\("extern", "callee".* another process'):
        pickle.dumps(compiler(forwarding(["i64"], "i64", target)))


class Holder:
    def __init__(self, held):
        self.held = held

    def __call__(self, x):
        return x


def test_cloudpickle_takes_a_lambda():
    function = cnp.compile(forwarding(["i64"], "i64", lambda x: x + 1))
    assert pickle.loads(cloudpickle.dumps(function))(1) == 2


@pytest.mark.parametrize("target", [lambda x: x, Holder(threading.Lock())], ids=["lambda", "lock"])
def test_a_pickler_may_have_its_own_way_with_a_callable(target):
    class Pickler(pickle.Pickler):
        def reducer_override(self, thing):
            return (Holder, (None,)) if thing is target else NotImplemented

    Pickler(file := io.BytesIO()).dump(cnp.compile(forwarding(["i64"], "i64", target)))
    assert pickle.loads(file.getvalue())(3) == 3


def test_a_callable_may_hold_the_function_that_calls_it():
    holder = Holder(None)
    function = cnp.compile(forwarding(["i64"], "i64", holder))
    holder.held = function, function.globals
    assert pickle.loads(pickle.dumps(holder)).held[0](3) == 3


def test_another_format_is_refused(monkeypatch):
    pickled = pickle.dumps(cnp.compile(ADD))
    monkeypatch.setattr(pickling, "FORMAT", pickling.FORMAT + 1)
    with pytest.raises(pickle.UnpicklingError, match="format"):
        pickle.loads(pickled)


def test_a_spawned_process_runs_a_function_and_returns_its_trap():
    div = cnp.compile(DIV)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.starmap(div, [(8, 2), (9, 3)]) == [4, 3]
        with pytest.raises(ZeroDivisionError, match="in div"):
            pool.apply(div, (1, 0))


def test_pickles_of_format_1_still_open():
    function, formula = pickle.loads((Path(__file__).parent / "stored/format1.pickle").read_bytes())
    assert (function(8.0), formula(2, 3)) == (2.0, 7.0)
