"""Untrusted text, made fit to show."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text with terminal escapes and direction overrides spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int = 100) -> str:
    """The start of a text, printable and on one line."""
    line = printable(" ".join(text[: width * 4].split()))
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    """As in "1 call" and "1,200 calls"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def cut(text: str, limit: int) -> str:
    """A result as a model gets it. The trace keeps it whole."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[cut: the first {limit:,} of {len(text):,} characters are shown]"
