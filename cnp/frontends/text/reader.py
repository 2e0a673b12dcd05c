"""Reads the text form. The op table's roles say what each op's line holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, final

from cnp.errors import quote, unknown
from cnp.frontends.source import Operation, Position, Source, SourceError
from cnp.frontends.text.atoms import GIVEN, TOKEN, describe, read_atom
from cnp.frontends.text.writer import usage
from cnp.ir.limits import MAX_OPS
from cnp.ir.ops import ADD, CALL, EXTERN, MOV, OPS, RUNTIME_ONLY, Op

_ASSIGNED: Final = ("dst", "dsts")
_ENCLOSED: Final = ("params", "types", "args*")


def parse(
    text: str, file: str = "<text>", *, externs: Mapping[str, object] | None = None
) -> Source:
    """The ops of a program in the text form. `externs` gives targets to externs, by name."""
    if not isinstance(text, str):
        raise TypeError(f"parse takes a program's text as a str, not {type(text).__name__}")
    lines = split_lines(text)
    reader = _Reader(externs or {})
    ops: list[Operation] = []
    numbers: list[int] = []
    for number, line in enumerate(lines, 1):
        tokens = _tokens(line)
        if not tokens:
            continue
        try:
            if len(ops) == MAX_OPS:
                raise ValueError(f"a program may have {MAX_OPS:,} ops at most")
            ops.append(reader.statement(tokens))
        except ValueError as error:
            position = Position(file, number, _column(line, reader.at))
            raise SourceError(str(error), len(ops), position) from None
        numbers.append(number)
    return Source(ops, partial(_locate, file, lines, numbers))


def split_lines(text: str) -> list[str]:
    """Lines as an editor counts them, which `str.splitlines` does not."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _tokens(line: str) -> list[str]:
    tokens: list[str] = TOKEN.findall(line)
    if tokens and tokens[-1][0] == "#":
        tokens.pop()
    return tokens


def _column(line: str, token: int) -> int:
    matches = [match for match in TOKEN.finditer(line) if not match[0].startswith("#")]
    return 1 + (matches[token].start() if token < len(matches) else matches[-1].end())


def _locate(file: str, lines: list[str], numbers: list[int], index: int, cause: str) -> Position:
    """Points at the operand that the cause mentions first, or else at the op."""
    line = lines[numbers[index] - 1]
    tokens = _tokens(line)
    mentioned = cause.replace(",", " ").split()
    first = next((word.rstrip(";:") for word in mentioned if word[0] in '"-0123456789'), "")
    matching = [at for at, token in enumerate(tokens) if first in (token, quote(token))]
    equals = tokens.index("=") if "=" in tokens else 0
    sources = [at for at in matching if at > equals]
    return Position(file, numbers[index], _column(line, [*sources, *matching, 0][0]))


def _no_op(word: str, following: str, assigns: bool) -> str:
    """The cause where an op's name should stand, as in `x = 5`, `x = a + 1` or `x = f(a)`."""
    if assigns and following in "(+-*/&|^<>" and len(following) < 2:
        meant = CALL if following == "(" else ADD if following else MOV
        return f"expected an op, not {describe(word)}; write: {usage(meant)}"
    if word in ("/", ";"):
        return f'expected an op, not {quote(word)}; a comment starts with "#"'
    if following and following in "+-*/&|^<>":
        return f"{quote(word)} is not an op, and there are no operators; write: {usage(ADD)}"
    return unknown("op", word, [op.name for op in OPS.values() if not op.traits & RUNTIME_ONLY])


@final
class _Reader:
    """Reads one line's tokens. After a ValueError, `at` is the token at fault."""

    def __init__(self, externs: Mapping[str, object]) -> None:
        self.externs = externs
        self.atoms: dict[str, object] = {}
        self.tokens: list[str] = []
        self.at = 0

    def statement(self, tokens: list[str]) -> Operation:
        tokens += ["", ""]
        self.tokens, self.at = tokens, 0
        if tokens[1] == ":":
            return self._label()
        dsts = self._dsts()
        kind = OPS.get(tokens[self.at])
        if kind is None:
            raise ValueError(_no_op(tokens[self.at], tokens[self.at + 1], dsts is not None))
        first = kind.operands[0] if kind.operands else ""
        if first not in _ASSIGNED and dsts is not None:
            raise ValueError(f"{quote(kind.name)} has no result; write: {usage(kind)}")
        if first == "dst" and dsts is None:
            raise ValueError(f"{quote(kind.name)} has a result; write: {usage(kind)}")
        self.at += 1
        op: list[object] = [kind.name, dsts] if first in _ASSIGNED else [kind.name]
        self._operands(kind, op)
        if kind is EXTERN and len(op) == 4 and op[1] in self.externs:
            op.append(self.externs[str(op[1])])
        return tuple(op)

    def _label(self) -> Operation:
        name = self._atom()
        self.at += 1
        op = ("label", name, self._atom()) if self.tokens[self.at] == "cold" else ("label", name)
        if self.tokens[self.at]:
            raise ValueError('a label has a line to itself, and only "cold" may follow it')
        return op

    def _dsts(self) -> object:
        tokens = self.tokens
        if tokens[1] == "=":
            dst = self._atom()
            self.at = 2
            return dst
        if tokens[0] == "[":
            dsts = self._enclosed("[", self._atom, "]")
        elif tokens[1] == ",":
            dsts = self._separated(self._atom)
        else:
            return None
        self._expect("=")
        return dsts

    def _operands(self, kind: Op, op: list[object]) -> None:
        tokens, start = self.tokens, self.at
        for role in kind.operands[len(op) - 1 :]:
            if role in _ENCLOSED:
                items = self._enclosed("(", self._param if role == "params" else self._atom, ")")
                op += items if role == "args*" else [items]
            elif role == "result":
                op.append(self._value() if self._take("->") else None)
            elif not tokens[self.at]:
                if role[-1] not in "?*":
                    raise ValueError(f"the operand {role} is missing; write: {usage(kind)}")
            elif role[-1] == "*":
                op += self._separated(self._atom)
            else:
                if self.at > start:
                    self._expect(",")
                op.append(self._target(op[1]) if role == "target?" else self._value())
        if tokens[self.at]:
            raise ValueError(f"unexpected {quote(tokens[self.at])}; write: {usage(kind)}")

    def _target(self, name: object) -> object:
        if self.tokens[self.at] != GIVEN:
            return self._atom()
        if not isinstance(name, str) or name not in self.externs:
            raise ValueError(
                f"the target of {quote(name)} is a Python object: pass it in `externs`"
            )
        self.at += 1
        return self.externs[name]

    def _param(self) -> object:
        name = self._atom()
        self._expect(":")
        return name, self._atom()

    def _value(self) -> object:
        return self._enclosed("[", self._atom, "]") if self.tokens[self.at] == "[" else self._atom()

    def _atom(self) -> object:
        token = self.tokens[self.at]
        atom = self.atoms.get(token)
        if atom is None:
            atom = self.atoms[token] = read_atom(token)
        self.at += 1
        return atom

    def _separated(self, item: Callable[[], object]) -> list[object]:
        items = [item()]
        while self._take(","):
            items.append(item())
        return items

    def _enclosed(self, opening: str, item: Callable[[], object], closing: str) -> list[object]:
        self._expect(opening)
        items = [] if self.tokens[self.at] == closing else self._separated(item)
        self._expect(closing)
        return items

    def _take(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def _expect(self, token: str) -> None:
        if self.tokens[self.at] != token:
            raise ValueError(f"expected {quote(token)}, not {describe(self.tokens[self.at])}")
        self.at += 1
