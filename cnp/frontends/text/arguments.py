"""A call's arguments from the words of a command line, and its result as a line."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

from cnp.errors import quote
from cnp.frontends.source import Source
from cnp.frontends.text.atoms import read_number_token
from cnp.ir.types import ARRAY, BOOL, CONSTPTR, INTEGER, OBJECT, PTR, TYPES, Type, wrap
from cnp.runtime.buffers import as_array

_TRUTHS = {"false": 0, "true": 1}


def read_arguments(source: Source, function: str, words: Sequence[str]) -> list[object]:
    """Each word as its parameter's type. The program must have passed the checker."""
    params = next(op[2] for op in source if op[0] == "func" and op[1] == function)
    if len(words) != len(params):
        signature = ", ".join(f"{name}: {type_}" for name, type_ in params)
        count = f"{len(params)} argument{'s' * (len(params) != 1)}"
        raise ValueError(f"{function}({signature}) takes {count}, not {len(words)}")
    arguments = []
    for (name, type_), word in zip(params, words, strict=True):
        try:
            arguments.append(_argument(word, TYPES[type_]))
        except ValueError as error:
            raise ValueError(f"argument {quote(name)} of {function}: {error}") from None
    return arguments


def write_result(result: object) -> str:
    return " ".join(map(str, result)) if isinstance(result, tuple) else str(result)


def _argument(word: str, type_: Type) -> object:
    if type_ is OBJECT:
        return word
    if type_ is PTR or type_ is CONSTPTR:
        return bytearray(os.fsencode(word) + b"\0")
    if type_.family != ARRAY:
        return _number(word.strip(), type_)
    element, inside = type_.element, word.strip()
    if inside.startswith("[") and inside.endswith("]"):
        inside = inside[1:-1].strip()
    items = re.split(r"\s*,\s*|\s+", inside.removesuffix(",").rstrip()) if inside else []
    array: Any = as_array(bytearray(len(items) * element.size), element)
    for index, item in enumerate(items):
        array[index] = _number(item, element)
    return array


def _number(word: str, type_: Type) -> int | float:
    if type_ is BOOL and word.lower() in _TRUTHS:
        return _TRUTHS[word.lower()]
    number = read_number_token(word)
    if type_.family != INTEGER:
        return number
    if not isinstance(number, int):
        raise ValueError(f"{quote(word)} is not an integer, which {type_} needs")
    if wrap(number, type_) != number:
        raise ValueError(f"{quote(number)} is out of range for {type_}")
    return number
