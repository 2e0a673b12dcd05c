"""Cuts a formula's text into tokens. Compiled, this takes a fifth of the time of a regex."""

from __future__ import annotations

from cnp.prelude import Final, i64

_PAIRS: Final = frozenset(("**", "//", "<=", ">=", "==", "!="))


def tokens(text: str, starts: list[int] | None = None) -> list[str]:
    """Leaves out comments and joins lines. `starts` gets the place of each token."""
    found: list[str] = []
    place: i64 = 0
    length: i64 = len(text)
    while place < length:
        start, code = place, i64(ord(text[place]))
        place += 1
        if code == ord("#"):
            place = text.find("\n", start) % (length + 1)
            continue
        if code == ord(" ") or (not ord(" ") < code < 127 and text[start].isspace()):
            continue
        if code == ord("\\") and text.startswith(("\n", "\r\n"), place):
            continue
        following: i64 = ord(text[place]) if place < length else 0
        if _is_digit(code) or (code == ord(".") and _is_digit(following)):
            place = _word_end(text, place, following | 32 != ord("x"))
        elif _is_letter(code):
            place = _word_end(text, place, False)
        elif (following == code or following == ord("=")) and text[start : place + 1] in _PAIRS:
            place += 1
        found.append(text[start:place])
        if starts is not None:
            starts.append(start)
    return found


def _word_end(text: str, place: i64, has_exponent: bool) -> i64:
    """A number takes any letters that follow it, so that `2x` and `1j` are refused whole."""
    while place < len(text):
        code: i64 = ord(text[place])
        if code == ord("+") or code == ord("-"):
            if not has_exponent or ord(text[place - 1]) | 32 != ord("e"):
                break
        elif not (_is_letter(code) or _is_digit(code) or code == ord(".")):
            break
        place += 1
    return place


def _is_digit(code: i64) -> bool:
    return ord("0") <= code <= ord("9")


def _is_letter(code: i64) -> bool:
    if code < 128:
        return ord("a") <= code | 32 <= ord("z") or code == ord("_")
    return ("a" + chr(code)).isidentifier()
