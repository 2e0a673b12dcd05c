import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cnp
from tests.runtime.programs import DEPTH, ENDLESS, WAYS_OUT, calling, run_alone

# Returns once another thread has set "go".
WAIT = [
    ("global", "started", "i64"),
    ("global", "go", "i64"),
    ("func", "wait", [], None),
    ("setglobal", "started", 1),
    ("label", "again"),
    ("getglobal", "go", "go"),
    ("jz", "go", "again"),
]


def start(function, *args):
    """Calls a function on a new thread, and waits until it runs. The list gets its outcome."""
    outcome = []

    def run():
        try:
            outcome.append(function(*args))
        except BaseException as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive() and not function.globals["started"]:
        time.sleep(0.001)
    return thread, outcome


def test_ctrl_c_stops_any_endless_program_within_100_ms(compiler):
    # The timer and the clock count CPU time, so a busy machine changes nothing.
    script = """
        import signal, time

        signal.signal(signal.SIGPROF, signal.default_int_handler)
        for nogil in (False, True):
            for ops in ENDLESS.values():
                f = compiler(ops, nogil=nogil)
                began = time.process_time()
                signal.setitimer(signal.ITIMER_PROF, 0.005)
                try:
                    f()
                except KeyboardInterrupt:
                    print(time.process_time() - began < 0.105)
    """
    assert run_alone(script, **compiler.keywords).split() == ["True"] * 2 * len(ENDLESS)


@pytest.mark.parametrize("leaving", [("ret", "n"), ("tailcall", "g", "n")])
def test_ctrl_c_stops_a_recursion_on_its_way_back(compiler, leaving):
    script = f"""
        import signal, time

        signal.signal(signal.SIGPROF, signal.default_int_handler)
        f = compiler([
            ("func", "f", [("n", "i64")], "i64"),
            ("jnz", "n", "deeper"),
            ("ret", 1),
            ("label", "deeper"),
            ("sub", "n", "n", 1),
            ("call", "n", "f", "n"),
            *[("div", "n", 2**62, "n"), ("or", "n", "n", 1)] * 1000,
            {leaving},
            ("func", "g", [("n", "i64")], "i64"),
            ("alloca", "never_inlined", 8),
            ("ret", "n"),
        ])
        began = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, 0.02)
        try:
            f(90_000)
        except KeyboardInterrupt:
            print(time.process_time() - began < 0.12)
    """
    assert run_alone(script, **compiler.keywords).split() == ["True"]


def test_a_signal_handler_can_run_compiled_code_in_the_middle_of_a_call(compiler):
    script = """
        import signal

        names = [f"x{n}" for n in range(24)]
        types = ["i64", "f64"] * 12
        depth = compiler(DEPTH)
        f = compiler([
            ("global", "ticks", "i64"),
            ("func", "f", list(zip(names, types)), types),
            ("getglobal", "ticks", "ticks"),
            ("jge", "ticks", 20, "done"),
            ("tailcall", "g", *names[2:], *names[:2]),
            ("label", "done"),
            ("ret", *names),
            ("func", "g", list(zip(names, types)), types),
            ("tailcall", "f", *names[-2:], *names[:-2]),
        ])
        other = compiler(f.ops)
        other.globals["ticks"] = 20

        def tick(*_):
            assert depth(5) == 5 and other(*[9] * 24) == (9,) * 24
            f.globals["ticks"] += 1

        signal.signal(signal.SIGALRM, tick)
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        print(f(*range(24)) == tuple(range(24)))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert run_alone(script, **compiler.keywords) == "True\n"


def test_asyncios_own_handler_sees_ctrl_c():
    # It takes the first as a request to cancel the task, and raises at the second.
    script = """
        import asyncio, signal

        async def main():
            f = compiler(ENDLESS["loop"])
            signal.signal(signal.SIGALRM, signal.getsignal(signal.SIGINT))
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
            try:
                f()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_alone(script) == "stopped\n"


@pytest.mark.parametrize("nogil", [False, True])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_call_on_another_thread_can_be_cancelled(compiler, name, nogil):
    thread, outcome = start(compiler(ENDLESS[name], nogil=nogil))
    cnp.cancel(thread)
    thread.join(20)
    assert [type(each) for each in outcome] == [cnp.Cancelled]


def test_ctrl_c_is_seen_when_the_foreign_call_that_it_came_in_returns(compiler):
    script = """
        import signal, time

        signal.signal(signal.SIGUSR1, signal.default_int_handler)
        for way in WAYS_OUT:
            for nogil in (False, True):
                f = compiler(calling("raise", way), nogil=nogil)
                f(0, 50)  # sends nothing, and is quick
                time.sleep(0.026 * nogil)  # a call without the GIL takes it only so often
                try:
                    f(signal.SIGUSR1, 50)
                except KeyboardInterrupt:
                    print(f.globals["started"])
    """
    assert run_alone(script, **compiler.keywords).split() == ["1"] * 2 * len(WAYS_OUT)


@pytest.mark.parametrize("nogil", [False, True])
@pytest.mark.parametrize("way", WAYS_OUT)
def test_a_loop_around_a_slow_callee_lets_a_thread_in_to_cancel_it(compiler, way, nogil):
    f = compiler(calling("usleep", way), nogil=nogil)
    thread, outcome = start(f, 5000, 500)
    cnp.cancel(thread.ident)
    turn = f.globals["started"]
    thread.join(20)
    assert [type(each) for each in outcome] == [cnp.Cancelled]
    assert f.globals["started"] <= turn + 1


def test_threads_take_turns_on_a_python_whose_alarm_is_not_where_it_was():
    script = """
        import threading, time
        from cnp.runtime.native import contexts

        contexts.find_breaker = lambda: [("mov", "alarm", contexts.SILENT_ALARM)]
        f = compiler(ENDLESS["loop"])
        threading.Thread(target=f, daemon=True).start()
        while not f.globals["started"]:
            time.sleep(0.001)
        print("my turn")
    """
    assert run_alone(script) == "my turn\n"


def test_cancelling_reaches_neither_a_later_call_nor_another_thread(compiler):
    cnp.cancel(threading.current_thread())
    wait = compiler(WAIT)
    thread, outcome = start(wait)
    cnp.cancel(threading.current_thread())
    time.sleep(0.02)
    assert compiler(DEPTH)(5000) == 5000
    wait.globals["go"] = 1
    thread.join(20)
    assert outcome == [None]


def test_nogil_lets_go_of_the_gil(compiler):
    ops = [("extern", "PyGILState_Check", [], "i32"), ("func", "f", [], "i32")]
    ops.append(("tailcall", "PyGILState_Check"))
    assert (compiler(ops)(), compiler(ops, nogil=True)()) == (1, 0)


@pytest.mark.parametrize("nogil", [False, True])
def test_many_threads_compile_call_and_drop(compiler, nogil):
    def work(number):
        ops = [
            ("extern", "double", ["i64"], "i64", lambda n: 2 * n),
            ("func", "f", [], "i64"),
            ("call", "n", "double", number),
            ("ret", "n"),
        ]
        f = compiler(ops, nogil=nogil)
        return f() + f.ctypes()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(100))) == list(range(0, 400, 4))


def test_python_exits_cleanly_while_daemon_threads_run_compiled_code():
    script = """
        import threading, time

        for nogil in (False, True):
            f = compiler(ENDLESS["recursion"], nogil=nogil)
            threading.Thread(target=f, daemon=True).start()
            while not f.globals["started"]:
                time.sleep(0.001)
        print("leaving")
    """
    assert [run_alone(script) for _ in range(5)] == ["leaving\n"] * 5


def test_a_daemon_thread_may_reach_a_python_callee_after_python_has_ended():
    script = """
        import ctypes, threading, time

        f = compiler([
            ("global", "started", "bool"),
            ("extern", "usleep", ["u32"], "i32"),
            ("extern", "callee", [], None, lambda: None),
            ("func", "f", [], None),
            ("setglobal", "started", 1),
            ("call", None, "usleep", 200_000),
            ("call", None, "callee"),
        ], nogil=True)
        threading.Thread(target=f, daemon=True).start()
        while not f.globals["started"]:
            time.sleep(0.001)
        # Keeps the process alive for a while after Python has been finalised.
        libc = ctypes.CDLL(None)
        getattr(libc, "__cxa_atexit")(libc.usleep, ctypes.c_void_p(500_000), None)
    """
    assert run_alone(script) == ""


def test_ctrl_c_is_not_lost_in_short_callbacks_that_no_compiled_call_encloses():
    script = """
        import ctypes, signal

        compare = compiler([
            ("extern", "raise", ["i32"], "i32"),
            ("global", "raised", "bool"),
            ("func", "compare", [("p", "ptr"), ("q", "ptr")], "i32"),
            ("getglobal", "raised", "raised"),
            ("jnz", "raised", "done"),
            ("setglobal", "raised", 1),
            ("call", None, "raise", signal.SIGUSR1),
            ("label", "done"),
            ("ret", 0),
        ]).ctypes
        signal.signal(signal.SIGUSR1, signal.default_int_handler)
        try:
            ctypes.PyDLL(None).qsort((ctypes.c_int * 100_000)(), 100_000, 4, compare)
            print("lost")
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_alone(script) == "stopped\n"
