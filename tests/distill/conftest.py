import re
from pathlib import Path

import pytest

from satchel.distill import distill

OUTPUTS = Path(__file__).parent / "outputs"
GAP = re.compile(r"\[… lines? (\d+)(?:-(\d+))?(?:; [^\]]+)?\]")
PART = re.compile(r"\[… part of line \d+(?:; [^\]]+)?\]")
NOTE = re.compile(r"\[(?:at least \d+ more failure|\d+ changed) lines not shown\]")


@pytest.fixture(scope="session")
def output():
    """What a real tool printed for a small project, with paths and hosts replaced."""
    return lambda name: (OUTPUTS / f"{name}.txt").read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def checked():
    """`distill`, with a check that the result accounts truthfully for every line of the input."""

    def run(text, max_chars=7000):
        result = distill(text, max_chars)
        assert len(result.text) <= min(max_chars, len(text))
        assert 0 <= result.routine <= 1
        lines = re.sub(r"\x1b\[[\d;]*m", "", text).removesuffix("\n").split("\n")
        rows = result.text.split("\n")
        if NOTE.fullmatch(rows[-1]):
            rows.pop()
        at = 0
        for row in rows:
            if gap := GAP.fullmatch(row):
                assert int(gap[1]) == at + 1
                at = int(gap[2] or gap[1])
            elif at < len(lines):
                if PART.search(row):
                    assert f"part of line {at + 1}" in row
                    assert all(piece in lines[at] for piece in PART.split(row))
                else:
                    assert row == lines[at] or not (row + lines[at]).strip()
                at += 1
            else:
                assert row == ""
        assert at == len(lines) == result.lines
        return result

    return run
