"""The globals and closure values that a program was compiled with, and the guards on them."""

from contextlib import suppress
from sys import intern
from types import CellType
from typing import Final, TypeAlias

from cnp.frontends.jit import boxing, guards
from cnp.frontends.jit.emitter import Emitter, Holder
from cnp.frontends.jit.errors import Unsupported
from cnp.frontends.jit.guards import Row
from cnp.frontends.jit.objects import snapshot, value_of
from cnp.frontends.jit.values import MAX, MIN, Array, Float, Int, Value, Word, leaves
from cnp.runtime.native.cpython import CELL_CONTENT

# A namespace or a cell, by its id, and a name in it.
Key: TypeAlias = tuple[int, str]

_ABSENT: Final = object()


def _content(holder: Holder, name: str) -> object:
    if isinstance(holder, CellType):
        with suppress(ValueError):
            return holder.cell_contents
        return _ABSENT
    return holder.get(name, _ABSENT)


def _address(thing: object) -> int:
    return 0 if thing is _ABSENT else id(thing)


def _fetch(code: Emitter, holder: Holder, name: str, otherwise: str) -> Word:
    """A new reference to a name's object. Another thread could free a borrowed one at any poll."""
    if isinstance(holder, CellType):
        content = code.compute("load", "ptr", id(holder), CELL_CONTENT)
        code.emit("jz", content, otherwise)
        return boxing.new_reference(code, content)
    get = code.module.keep(holder.get)
    return code.extern("PyObject_CallOneArg", "ptr ptr object", get, id(name))


def _is_word(thing: object) -> bool:
    return type(thing) is float or (type(thing) is int and MIN <= thing <= MAX)


class Assumptions:
    """A number is compiled in as a constant, unless it is `changing`: then each call reads it."""

    def __init__(self, changing: set[Key]) -> None:
        self._changing = changing
        # Another thread may add to that while this one compiles.
        self._known_to_change = changing.copy()
        self._seen: dict[Key, tuple[Holder, object, Value | None]] = {}
        # For each name that is read at each call, the program's global that holds its number.
        self._globals: dict[Key, str] = {}
        self._arrays: dict[int, tuple[object, Array]] = {}

    def constant(self, thing: object) -> Value:
        value = value_of(thing)
        self._note_arrays(thing, value)
        return value

    def _note_arrays(self, thing: object, value: Value) -> None:
        if isinstance(value, Array):
            self._arrays[id(thing)] = (thing, value)
        elif isinstance(thing, tuple) and value.parts:
            for pair in zip(thing, value.parts):
                self._note_arrays(*pair)

    def read(self, code: Emitter, holder: Holder, name: str) -> Value | None:
        key = (id(holder), intern(name))
        if key not in self._seen:
            thing = _content(holder, name)
            try:
                self._seen[key] = (
                    holder,
                    thing,
                    None if thing is _ABSENT else self.constant(thing),
                )
            except Unsupported as refusal:
                raise Unsupported(f"{name}: {refusal}") from None
        _, thing, value = self._seen[key]
        if key not in self._known_to_change or not _is_word(thing):
            return value
        type_ = "f64" if isinstance(value, Float) else "i64"
        self._globals[key] = code.module.declare(key, "global", f"global.{name}", type_)
        word = code.compute("getglobal", self._globals[key])
        return Float(word) if isinstance(value, Float) else Int(word)

    def rows(self) -> list[Row]:
        """The checks of the names whose values are compiled in."""
        return [
            (guards.NAME, id(holder), id(key[1]), _address(thing))
            for key, (holder, thing, _) in self._seen.items()
            if key not in self._globals and not isinstance(holder, CellType)
        ]

    def guard(self, code: Emitter, otherwise: str) -> None:
        """Goes to a label unless all that `rows` leaves out is as it was."""
        for key, (holder, thing, _) in self._seen.items():
            if key in self._globals:
                found = _fetch(code, holder, key[1], otherwise)
                (number,) = leaves(boxing.unbox(code, found, thing, otherwise))
                code.emit("setglobal", self._globals[key], number.word)
            elif isinstance(holder, CellType):
                boxing.expect(code, "ptr", id(holder), CELL_CONTENT, _address(thing), otherwise)
        # An array's shape, type and place in memory can change under its name.
        for thing, was in self._arrays.values():
            now = boxing.unbox(code, id(thing), snapshot(thing), otherwise)
            if now.kind != was.kind:  # another thread has changed it since it was read
                code.emit("jmp", otherwise)
            for old, new in zip(was.parts[1:], leaves(now)[1:]):
                code.emit("jne", new.word, old.word, otherwise)

    def outdated(self) -> bool:
        """Whether anything has changed. What has is marked as changing."""
        changed = [
            key
            for key, (holder, thing, _) in self._seen.items()
            if (now := _content(holder, key[1])) is not thing
            and not (key in self._globals and _is_word(now))
        ]
        self._changing.update(changed)
        with suppress(Unsupported):
            layouts = [
                (_layout(value_of(thing)), _layout(was)) for thing, was in self._arrays.values()
            ]
            return bool(changed) or any(now != was for now, was in layouts)
        return True


def _layout(value: Value) -> object:
    return value.kind, [leaf.word for leaf in leaves(value)]
