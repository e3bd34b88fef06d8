"""What holds for any input: the budget, true markers, one result however the text arrives."""

import io
import json
import os
import random
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from satchel.distill import Distilled, distill, distill_stream, failure_line, verdict_line

seeded = settings(max_examples=120, derandomize=True, deadline=None)

KNOWN = [
    "",
    "  ",
    "FAILED a.py::t",
    "E   oops",
    "ok 1",
    "3 passed",
    "+a",
    "@@ -1 +1 @@",
    "a.py:1:b",
]
line = st.sampled_from(KNOWN) | st.text("ab 1:{[,错", max_size=30) | st.just("long " * 300)
runs = st.lists(st.tuples(line, st.integers(1, 40)), min_size=1, max_size=20)
texts = runs.map(lambda runs: "".join(f"{line}\n" * count for line, count in runs))
values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["failed", "ok", "words " * 90]),
    lambda inner: (
        st.lists(inner, max_size=4).map(lambda items: items * 5)
        | st.dictionaries(st.sampled_from(["a", "b", "error"]), inner)
    ),
    max_leaves=8,
)


class Trickle(io.StringIO):
    def read(self, size):
        return super().read(min(size, 4099))


@seeded
@given(texts, st.integers(30, 3000))
def test_every_line_is_shown_or_marked(checked, text, max_chars):
    result = checked(text, max_chars)
    assert distill("\ufeff" + text.replace("\n", "\r\n"), max_chars) == result


@seeded
@given(values, st.sampled_from([None, 2]), st.integers(450, 3000))
def test_json_stays_within_the_budget(value, indent, max_chars):
    text = json.dumps([value], indent=indent)
    shown = distill(text, max_chars).text
    assert 0 < len(shown) <= min(max_chars, len(text))
    assert shown == text or "[… " in shown


@seeded
@given(st.text(st.characters() | st.sampled_from("\r\n\x1b[{\ud800")), st.integers(0, 60))
def test_any_text_and_any_budget(text, max_chars):
    assert len(distill(text, max_chars).text) <= min(max_chars, len(text))
    assert len(failure_line(text) or "") <= 200
    assert len(verdict_line(text) or "") <= 200


@pytest.mark.parametrize("name", ["jest_syntax", "go_undeclared", "pytest_error"])
def test_at_no_budget_does_a_failure_read_as_a_success(name, output):
    for max_chars in range(0, 400, 7):
        shown = distill(output(name), max_chars).text
        if "passed" in shown or "ok " in shown:
            assert any(word in shown for word in ["failed", "FAIL", "error", "Error"])


def test_nothing_in_nothing_out():
    assert distill("") == Distilled("", "text", 0, 0.0)


def test_a_negative_budget_is_refused():
    with pytest.raises(ValueError, match="max_chars"):
        distill("a", -1)


def test_a_long_stream_gives_the_same_result_as_a_string(checked):
    rng = random.Random(3)
    lines = ["".join(rng.choices("abcdefgh ", k=8)) * 30 for _ in range(22_000)]
    lines[9_000] = "FATAL the ledger is corrupt"
    text = "\n".join(lines)
    result = checked(text)
    assert "FATAL the ledger is corrupt" in result.text
    assert distill_stream(Trickle(text.replace("\n", "\r\n"), newline="")) == result


def test_a_failure_in_the_middle_of_one_huge_line(checked):
    text = f"{'tick ' * 500_000}FATAL the ledger is corrupt{' tock' * 500_000}"
    assert "FATAL the ledger is corrupt" in checked(text).text


def test_memory_does_not_grow_with_the_input():
    class Endless(io.StringIO):
        def __init__(self, reads):
            self.reads = iter(range(reads))

        def read(self, size):
            return "" if next(self.reads, None) is None else f"{'word_' * 400}\n" * (size // 2001)

    def peak(reads):
        tracemalloc.start()
        try:
            distill_stream(Endless(reads))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(24) < 1.3 * peak(6)


def test_binary_junk():
    junk = random.Random(4).randbytes(200_000).decode(errors="replace")
    assert 0 < len(distill(junk, 2000).text) <= 2000


def test_json_nested_too_deep_to_parse(checked):
    assert checked("[" * 50_000 + "]" * 50_000).text.startswith("[[[")


def test_the_hash_seed_does_not_matter(output):
    text = "".join(map(output, ["jest_syntax", "maven", "vitest", "go_undeclared"])) * 3
    code = "import sys, satchel.distill as d; print(ascii(d.distill(sys.stdin.read(), 3000)))"
    for seed in ["1", "2"]:
        env = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONUTF8": "1"}
        printed = subprocess.check_output(
            [sys.executable, "-c", code], input=text.encode(), env=env
        )
        assert printed.decode().strip() == ascii(distill(text, 3000))
