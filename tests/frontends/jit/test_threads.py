"""Other threads run whenever compiled code polls, even while it checks its arguments."""

import gc
import math
import sys
import threading
import warnings
from collections import deque
from contextlib import contextmanager
from itertools import count, repeat

import numpy as np
import pytest

import cnp
from tests.frontends.jit.oracle import define
from tests.runtime.programs import run_alone


@contextmanager
def meanwhile(action):
    def work():
        while not done.is_set():
            action()

    done, interval = threading.Event(), sys.getswitchinterval()
    thread = threading.Thread(target=work)
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)


def results(function, argument):
    """No bytecode runs between these calls, so threads take turns only inside them."""
    return set(map(function, repeat(argument, 1_000_000)))


def test_threads_may_compile_and_call_at_once():
    plain, jitted = define("def f(x):\n    for i in range(50_000):\n        x += i\n    return x")
    inputs, found = [1, 1.5, 1j, True, 2, 2.5], {}
    threads = [
        threading.Thread(target=lambda x=x: found.update({str(x): jitted(x)})) for x in inputs
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {str(x): plain(x) for x in inputs}


def test_a_number_is_not_read_after_another_thread_has_freed_it():
    one = cell = 1.0
    namespace, others = {"RATE": one}, deque(maxlen=7)
    exec("def rate(x):\n    return RATE * x", namespace)

    def renew():
        nonlocal cell
        namespace["RATE"], cell = one * 1, one * 1
        others.extend((one * 99, one * 99))

    for function in (cnp.jit(namespace["rate"]), cnp.jit(lambda x: cell * x)):
        with meanwhile(renew):
            assert results(function, 1) == {1.0}


def test_an_array_is_read_with_the_dtype_that_goes_with_its_length():
    array = np.zeros(8)

    def reinterpret():
        array.dtype = "u1" if array.dtype == "f8" else "f8"

    with warnings.catch_warnings(action="ignore"), meanwhile(reinterpret):
        assert results(cnp.jit(lambda a: len(a) * a.itemsize), array) == {64}


def flipping(array, dtype, moment, action):
    """Runs an action, and changes an array's dtype where a thread could: as some call begins."""

    def profile(frame, event, argument):
        if event == "call" and next(calls) == moment:
            array.dtype = dtype

    calls = count()
    with warnings.catch_warnings(action="ignore"):
        sys.setprofile(profile)
        try:
            action()
        finally:
            sys.setprofile(None)
    return next(calls)


@pytest.mark.parametrize("source", ["lambda: A[0]", "lambda a=A: a[0]", "lambda a=(A,): a[0][0]"])
def test_a_dtype_that_changes_while_compiling_is_not_compiled_in(source):
    def compile_with_flip(moment):
        array = np.ones(1)
        jitted = cnp.jit(eval(source, {"A": array}), opt=0)
        calls = flipping(array, "i8", moment, jitted.specialise)
        assert jitted() == array[0]
        return calls

    compile_with_flip(-1)
    calls = compile_with_flip(-1)
    for moment in range(0, calls, calls // 40 + 1):
        compile_with_flip(moment)


def test_a_returned_view_has_the_dtype_that_goes_with_its_shape():
    array, views = np.arange(16, dtype="u1"), []
    tail = cnp.jit(lambda a: (math.gamma(2.0), a[1:])[1])  # Python works gamma out
    tail(array)
    flipping(array, "f8", 1, lambda: views.append(tail(array)))
    assert (array.dtype, views[0].dtype, views[0].tolist()) == ("f8", "u1", list(range(1, 16)))


def test_the_collector_stays_on_if_another_thread_ends_its_pause(monkeypatch):
    def paused_until_now():
        gc.enable()
        return False

    monkeypatch.setattr(gc, "isenabled", paused_until_now)
    cnp.jit(lambda x: x)(1)
    monkeypatch.undo()
    assert gc.isenabled()


def test_a_child_forked_while_another_thread_compiles_can_compile_and_collect():
    script = """
        import gc, os, signal, sys, threading, warnings

        f, inside, forked = cnp.jit(lambda x: x + 1), threading.Event(), threading.Event()
        f(1)

        def wait_inside(*_):
            if not gc.isenabled():
                inside.set()
                forked.wait()

        threading.setprofile(wait_inside)
        threading.Thread(target=f, args=(1.5,)).start()
        inside.wait()
        warnings.simplefilter("ignore")
        if not os.fork():
            signal.alarm(20)
            print(f(1j), gc.isenabled(), flush=True)
            os._exit(0)
        forked.set()
        os.wait()
    """
    assert run_alone(script) == "(1+1j) True\n"
