"""Markdown, as CommonMark reads it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token


def blocks(text: str) -> list["Token"]:
    """The text's blocks. Each `map` has its rows, counted from 0 by line feeds alone."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline").parse(text.replace("\r", " "))
