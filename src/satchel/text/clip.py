"""Short forms of a text."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def encodable(text: str) -> str:
    """The text with each lone surrogate spelt out, so that it can be written as UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """The text without the control codes that a terminal would obey."""
    return _CONTROL.sub("", encodable(text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit].rstrip() + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text[: 4 * limit].split()), limit)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(names: list[str], most: int) -> str:
    """The first names, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def line_count(text: str) -> int:
    return text.count("\n") + (bool(text) and not text.endswith("\n"))
