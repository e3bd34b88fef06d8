"""How a command ended, in one line of its own output."""

import re
from bisect import bisect

from satchel.distill._kinds import QUOTED, is_quoted, kind_of
from satchel.distill._reader import without_escapes
from satchel.distill._signals import Signal, bare, find_alarm, is_client_header, signals_in

Mark = tuple[int, Signal, str]  # a line's index, signal and text

_LONGEST = 200

# Lines that announce a failure and leave its reason to another line.
_VAGUE = re.compile(
    r"\s*+(?:Traceback \(|npm (?:ERR!|error) (?:code|path|workspace|location|command|errno|A comp)"
    r"|npm (?:ERR!|error)(?:$| Lifecycle)|error: (?:test failed|aborting)|\d++\) |[✖❌] |_++ "
    r"|\[-\] |---- |(?:Failure:|Error:|FAIL|FAIL \S++)$|thread .* panicked at \S++(?<=:)$)"
)
# Forms that prose and source share with reports. They count only beside other evidence.
_AMBIGUOUS = re.compile(r"\s*+(?:\d+\) |[×✖✗✘❌●] |\[-\] |_++ |\w*[Ee]rror:(?: .*[,;{])?$)")
_TALK_OF_EXIT = re.compile(r"^\s*+(?:[-*#]|//) |`|\b(?:if|when|should|will)\b")


def failure_line(text: str) -> str | None:
    """The line that best explains why this output is a failure, or None if it shows none."""
    marks = _marks(text)
    passed = max((index for index, signal, _ in marks if signal == Signal.PASSED), default=-1)
    if not any(_proves_failure(mark, passed) for mark in marks):
        return None
    best = best_failure(marks)
    line = next(line for index, _, line in marks if index == best).strip()
    start = max(0, find_alarm(line) - 40) if find_alarm(line) > _LONGEST - 60 else 0
    return line[start : start + _LONGEST]


def verdict_line(text: str) -> str | None:
    """The closing verdict of a test run or a build. Of several, the last that failed."""
    marks = _marks(text)
    for wanted in (Signal.FAILED, Signal.PASSED):
        verdicts = [line.strip() for _, signal, line in marks if signal == wanted]
        if verdicts:
            # Go closes with a bare PASS or FAIL, which says less than the line before it.
            return next((v for v in reversed(verdicts) if len(v) > 4), verdicts[-1])[:_LONGEST]
    return None


def best_failure(marks: list[Mark]) -> int | None:
    """The index of the most telling failure among the marked lines, if there is any."""
    failures = [mark for mark in marks if mark[1] >= Signal.MENTION]
    if not failures:
        return None
    has_cases = any(signal == Signal.CASE for _, signal, _ in failures)
    return max(failures, key=lambda mark: _telling(mark, has_cases=has_cases))[0]


def _telling(mark: Mark, *, has_cases: bool) -> tuple[float, int]:
    """How well a line explains a failure, and which of two equal lines to prefer."""
    index, signal, text = mark
    line = bare(text)
    if signal == Signal.EXIT:
        return Signal.MENTION + (-0.5 if is_client_header(line) else 0.5), index
    if signal >= Signal.LOGGED and _VAGUE.match(line):
        return signal / 10 + Signal.LOGGED, -index
    is_fatal = "FATAL" in line or "CRITICAL" in line
    if signal == Signal.LOGGED and is_fatal:
        return Signal.CASE - 0.5, index
    has_message = " - " in line and not line.endswith("...")
    if line.startswith("FAILED ") and has_message:
        return Signal.CAUSE + 0.5, -index  # a test and its message in one line
    # The first error causes the rest, but in a chain of exceptions the last one ended the program.
    raised = signal == Signal.CAUSE and not line.startswith((" ", "E ", "error", "npm "))
    return signal, index if raised and not has_cases else -index


def _proves_failure(mark: Mark, passed: int) -> bool:
    index, signal, text = mark
    line = bare(text)
    if signal == Signal.EXIT:
        return not _TALK_OF_EXIT.search(line)
    if signal in (Signal.LOGGED, Signal.CAUSE) and index < passed:
        return False  # tests that pass may print errors on the way
    return signal >= Signal.LOGGED and not _AMBIGUOUS.match(line)


def _marks(text: str) -> list[Mark]:
    """The lines that carry a signal, leaving out those quoted from files."""
    text = without_escapes(text.removeprefix("\ufeff"))
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    signals = signals_in(lines)
    for start in [index for index in signals if lines[index].startswith("Traceback (most")]:
        # Whatever its name, the exception is the first line after the indented frames.
        end = next((i for i in range(start + 1, len(lines)) if lines[i][:1] != " "), start)
        if end > start + 1 and lines[end]:
            signals[end] = Signal.CAUSE
    kind = kind_of(lines)
    fences = [index for index, line in enumerate(lines) if line.lstrip().startswith("```")]
    is_document = kind == "text" and any(line.startswith(("# ", "## ")) for line in lines)
    examples = fences[: len(fences) // 2 * 2] if is_document else []
    return [
        (index, signal, lines[index])
        for index, signal in sorted(signals.items())
        if (kind not in QUOTED or signal == Signal.PASSED or signal >= Signal.FAILED)
        and not is_quoted(lines[index], kind)
        and bisect(examples, index) % 2 == 0
    ]
