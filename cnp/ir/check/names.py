"""A function's variables, by name.

Naive front ends make a name for nearly every op. With a dict, adding those takes a tenth of a
compile, since it hashes each string the slow way and grows in many steps.
"""

from __future__ import annotations

from librt.strings import BytesWriter

from cnp.ir.nodes import NONE, Value
from cnp.prelude import Final, final, i64, mypyc_attr, u8

# Python salts the hashes of strings, so no list of names can be made to collide.
_SALT: Final[i64] = hash(__name__) & 0xFFFF_FFFF
_MULTIPLIER: Final = 0x5BD1_E995
# A slot has a byte of the hash, which is 0 while it is free, and then a place in `values`.
_SLOT: Final = 5


@final
@mypyc_attr(acyclic=True)
class Names:
    """A hash table with open addressing, in which a new name touches no other."""

    def __init__(self, expected: i64) -> None:
        self.values: Final[list[Value]] = []
        self._table: Final = BytesWriter()
        self._slots: i64 = 8
        while self._slots < expected + (expected >> 1):
            self._slots <<= 1
        self._table.write(b"\0" * (_SLOT * self._slots))
        # What the last search ended on.
        self._at: i64 = 0
        self._tag: u8 = 0

    def get(self, name: str) -> Value:
        """The variable of this name, or NONE."""
        code = _SALT
        for place in range(i64(len(name))):
            code = (code ^ i64(ord(name[place]))) * _MULTIPLIER
            code = (code ^ code >> 31) & 0xFFFF_FFFF
        table, tag = self._table, u8(code >> 24 | 1)
        while True:
            at = (code & self._slots - 1) * _SLOT
            if not table[at]:
                self._at, self._tag = at, tag
                return NONE
            if table[at] == tag:
                number = i64(table[at + 1]) | i64(table[at + 2]) << 8 | i64(table[at + 3]) << 16
                value = self.values[number | i64(table[at + 4]) << 24]
                if value.name == name:
                    return value
            code += 1

    def add(self, value: Value) -> None:
        """Adds the variable of the name that `get` has just failed to find."""
        self._fill(len(self.values))
        self.values.append(value)
        if 4 * i64(len(self.values)) > 3 * self._slots:
            self._slots <<= 1
            self._table.truncate(0)
            self._table.write(b"\0" * (_SLOT * self._slots))
            for number in range(i64(len(self.values))):
                self.get(self.values[number].name)
                self._fill(number)

    def _fill(self, number: i64) -> None:
        table, at = self._table, self._at
        table[at] = self._tag
        while number:
            at += 1
            table[at] = u8(number & 0xFF)
            number >>= 8
