"""All that native code needs to know about the operating system, which so far is Linux."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import c_int, c_size_t, c_ssize_t, c_uint

from cnp import targets
from cnp.prelude import Any, Callable, Final, cache
from cnp.runtime import foreign
from cnp.targets.target import Target

CLOCK_MONOTONIC: Final = 1
# Room for a pthread_attr_t or a pthread_rwlock_t.
PTHREAD_OBJECT_BYTES: Final = 128

_CPU_INFO = "/proc/cpuinfo"
_PROT_READ, _PROT_WRITE, _PROT_EXEC = 1, 2, 4
_MAP_SHARED, _MAP_FIXED, _MAP_ANONYMOUS, _MREMAP_MAYMOVE = 0x1, 0x10, 0x20, 1
_MFD_CLOEXEC = 1
_AARCH64_MEMBARRIER, _SYNC_CORE, _REGISTER_SYNC_CORE = 283, 1 << 5, 1 << 6

_Function = ctypes.CFUNCTYPE(c_int, use_errno=True)


@cache
def native_target() -> Target:
    """This machine's target, or an error that says why it cannot run native code."""
    target = targets.host()
    if target is None:
        cause = f"native code needs 64-bit Linux on {' or '.join(targets.NAMES)}"
    elif missing := _missing_features(target):
        cause = f"native code needs {', '.join(missing)}, which this CPU does not have"
    else:
        return target
    raise RuntimeError(f'{cause}; backend="interp" runs anywhere')


def _missing_features(target: Target) -> list[str]:
    """Where the list is hidden, or is an emulator's host's, nothing is known to be missing."""
    heading = b"flags" if target.name == "x86_64" else b"Features"
    try:
        with open(_CPU_INFO, "rb") as lines:
            present = next((line.split() for line in lines if line.startswith(heading)), None)
    except OSError:
        return []
    return [name for name in target.features if present and name.encode() not in present]


@cache
def _libc(name: str, *params: Any, result: Any = c_int) -> Any:
    function = _Function(foreign.find(name))
    function.restype, function.argtypes = result, params
    return function


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _map(size: int, protection: int, flags: int, file: int, at: int = 0, start: int = 0) -> int:
    mmap = _libc("mmap", c_size_t, c_size_t, c_int, c_int, c_int, c_ssize_t, result=c_ssize_t)
    return _checked(mmap(at, size, _PROT_READ | protection, _MAP_SHARED | flags, file, start))


def _protect(address: int, size: int, protection: int) -> None:
    _checked(_libc("mprotect", c_size_t, c_size_t, c_int)(address, size, _PROT_READ | protection))


def _map_again(address: int, size: int) -> int:
    mremap = _libc("mremap", c_size_t, c_size_t, c_size_t, c_int, result=c_ssize_t)
    result: int = mremap(address, 0, size, _MREMAP_MAYMOVE)
    return result


@cache
def _is_emulated() -> bool:
    """qemu gives itself away by refusing a second mapping of anonymous memory."""
    page = _map(1, 0, _MAP_ANONYMOUS, -1)
    again = _map_again(page, 1)
    for address in {page, again} - {-1}:
        _libc("munmap", c_size_t, c_size_t)(address, 1)
    return again == -1


def _map_a_file(size: int, mappings: list[int]) -> int:
    """Under an emulator the file stays open, and this gives its descriptor."""
    # Pythons that were built against an old C library, such as conda's, lack os.memfd_create.
    create = _libc("memfd_create", ctypes.c_char_p, c_uint)
    with open(_checked(create(b"cnp", _MFD_CLOEXEC)), "wb", buffering=0) as file:
        file.truncate(size)
        for protection in (_PROT_EXEC, _PROT_WRITE):
            mappings.append(_map(size, protection, 0, file.fileno()))
        return os.dup(file.fileno()) if _is_emulated() else -1


def _map_anonymously(size: int, mappings: list[int]) -> None:
    """perf reads its map only for memory that has no file. Emulators cannot make this kind."""
    mappings.append(_map(size, _PROT_EXEC, _MAP_ANONYMOUS, -1))
    mappings.append(_checked(_map_again(mappings[0], size)))
    _protect(mappings[1], size, _PROT_WRITE)


class Pages:
    """Memory that is mapped twice: once to run, and once to write.

    No mapping is ever both, and none gains the right to run, which PR_SET_MDWE would refuse.
    """

    def __init__(self, size: int, for_perf: bool) -> None:
        self.size = size
        self._mappings: list[int] = []
        self._unmap = _libc("munmap", c_size_t, c_size_t)
        self._file, self._close = -1, os.close
        try:
            if for_perf and not _is_emulated():
                _map_anonymously(size, self._mappings)
            else:
                self._file = _map_a_file(size, self._mappings)
        except OSError as error:
            raise MemoryError(f"cannot map {size:,} bytes for code: {error.strerror}") from error
        self.address, writable = self._mappings
        self.content = memoryview((ctypes.c_char * size).from_address(writable)).cast("B")

    def write(self, offset: int, code: bytes) -> None:
        self.content[offset : offset + len(code)] = code
        if not _COHERENT:
            _synchronise(self.address + offset, self.address + offset + len(code))
        if self._file >= 0:
            # qemu cannot see writes through another mapping, and would run what was there before.
            start = offset - offset % os.sysconf("SC_PAGESIZE")
            size = offset + max(len(code), 1) - start
            _map(size, _PROT_EXEC, _MAP_FIXED, self._file, self.address + start, start)

    def __del__(self) -> None:
        if self._file >= 0:
            self._close(self._file)
        for address in self._mappings:
            self._unmap(address, self.size)


_COHERENT: Final = sys.platform == "linux" and os.uname().machine == "x86_64"


@cache
def _clear_cache() -> Any:
    address = foreign.find("__clear_cache", "libgcc_s.so.1")
    return ctypes.PYFUNCTYPE(None, c_size_t, c_size_t)(address)


@cache
def _membarrier() -> Any:
    syscall = ctypes.PYFUNCTYPE(c_ssize_t, *[c_ssize_t] * 4)(foreign.find("syscall"))
    syscall(_AARCH64_MEMBARRIER, _REGISTER_SYNC_CORE, 0, 0)
    return syscall


def _synchronise(start: int, end: int) -> None:
    """Makes new code visible to instruction fetch, on AArch64.

    libgcc cleans the data cache and invalidates the instruction cache of all cores, but discards
    only what this core has already fetched. The kernel makes the others do that, from Linux 4.16.
    """
    _clear_cache()(start, end)
    _membarrier()(_AARCH64_MEMBARRIER, _SYNC_CORE, 0, 0)


def around_fork(before: Callable[[], object], after: Callable[[], object]) -> None:
    os.register_at_fork(before=before, after_in_parent=after, after_in_child=after)


def append_to_perf_map(lines: str) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
    with open(os.open(f"/tmp/perf-{os.getpid()}.map", flags, 0o600), "wb") as file:
        file.write(lines.encode())


def thread_key() -> int:
    """A new key for pthread_getspecific. A thread's value is freed when the thread ends."""
    key = c_uint()
    create = _libc("pthread_key_create", ctypes.c_void_p, c_size_t)
    if create(ctypes.byref(key), foreign.find("free")):
        raise MemoryError("the process has no thread-local key left")
    return key.value
