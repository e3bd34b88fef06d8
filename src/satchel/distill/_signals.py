"""What one line says: a failure, a verdict, or the noise of things going well.

The patterns describe the conventions of tools, never of a project. Each is matched against the
first `_LOOK` characters of a line, and none nests a repeat that can match the same text two ways.
"""

import re
from enum import IntEnum


class Signal(IntEnum):
    """In rising order of what a line tells about a failure."""

    NONE = 0
    DONE = 1  # a zero exit status
    PASSED = 2  # a verdict that reports no failure
    WARNING = 3
    MENTION = 4  # a word such as "failed", in no known form
    LOGGED = 5  # a log record at error level, or the start of a stack trace
    FAILED = 6  # a verdict that reports a failure
    EXIT = 7  # a non-zero exit status
    CASE = 8  # the heading of one failed test
    CAUSE = 9  # an error message
    DIAGNOSTIC = 10  # a compiler's or linter's finding, with its place


_LOOK = 300

_FOREIGN = "错误|失败|异常|致命|崩溃|无法|超时|錯誤|失敗|異常|エラー|오류|실패|Ошибка|ошибка|ОШИБКА"

# A line with none of these in its lower case, and no `_OPENING`, carries no signal, so the
# patterns below run on few lines.
_CLUES = (
    b"err|fail|fatal|exception|panic|traceback|assert|expect|warn|exit|pass|not |n't |cannot"
    b"|unable|denied|refused|invalid|undefined|no such|timed out|abort|killed|n fault|segfault"
    b"|critical|succe|dubious|went wrong|***|returncode|problem|conflict|out of mem|severe|fehler"
).split(b"|")
_WIDE_CLUES = f"{_FOREIGN}|✖|✗|✘|❌".encode().split(b"|")
_ONES = bytes.maketrans(b"23456789", b"1" * 8)

# What a CI runner, a task runner or a container tool puts before each line of a program's output.
_PREFIX = (
    r"(?:(?:[^\t]{1,60}+\t[^\t]{1,60}+\t)?\d{4}-\d\d-\d\dT[\d:.]++Z |#\d++ \d++\.\d++ "
    r"|[@\w][\w/.-]*+(?:[ :](?:test|build|lint|typecheck|check)[\w-]*+: |(?<=[a-z][-_]\d) ++\| ))"
)
_PREFIXED = re.compile(_PREFIX)

# Signals that are known by how the line opens and need none of the words above.
_OPENING = re.compile(
    rf"{_PREFIX}?\s*+(?:\d++\) |[●✕×] |E   |_++ [^_]|---- |OK\b|ok \D|Finished "
    r"|Tests?:? |\d++:\d|\[-\]|[^\s:]++(?::\[?| \()\d++[:, ]|=++ (?:no tests|\d))"
)

_CLIENT_HEADER = re.compile(
    r"(?:Error: )?Exit code:? -?\d+|Process (?:exited with code|running with session ID) -?\d+"
    r"|Command (?:exited with code \d+|aborted)|<returncode>-?\d+</returncode>|</?output>|Output:"
    r"|(?:Chunk ID|Wall time|Original token count|Total output lines): .{1,40}"
)

_EXIT = re.compile(
    r"(?:\b[Ee]xit(?:ed with|(?:ed)? (?:code|status|value))(?: exit| error)?(?: code| status)?:? *+"
    r"|<returncode>)\(?(-?\d++)|^g?make(?:\[\d+\])?: \*\*\* |^Command (?:aborted|timed out)"
)

_TALLY = re.compile(
    r"""[\s=]*+(?:\[\w++\]:?\s++)?(?:
      \d++\ (?:passed|failed|errors?|skipped|deselected|xfailed|passing|failing|pass|fail)
        (?:$|,|\ in\ \d|\ \(|\ generated|\ =)
    | no\ tests\ ran
    | (?:Tests?|Test\ Suites|Test\ Files|Suites):?\s++\d++(?:\ (?:passed|failed|skipped|total)|,)
    | Tests\ run:\ \d | test\ result:\ | Executed\ \d++\ (?:of|tests?)\b
    | \d++\ (?:tests?|examples?|runs|specs?|doctests?|scenarios?)(?:\ completed)?,\ \d
    | \d++%\ tests\ passed | (?:\#|ℹ)\ (?:pass|fail)\ \d++$
    | (?:ok\ *+|FAIL)\t\S | ok\ ++\S++\ ++(?:[\d.]++s|\(cached\))
    | (?:OK|PASS|FAIL|FAILED)(?:$|\ \((?:\d|\w++=)) | Result:\ (?:PASS|FAIL)
    | BUILD\ (?:SUCCESS|FAIL) | Build\ (?:succeeded|FAILED|failed) | (?:Passed|Failed)!\ ++-
    | Found\ \d++\ errors? | All\ checks\ passed | Success:\ no\ issues | ✖\ \d++\ problems?
    | Finished\ \S++\ (?:profile\ )?\[ | error:\ could\ not\ compile
    )""",
    re.VERBOSE,
)
_BAD_TALLY = re.compile(
    r"(?<![\d.])[1-9]\d*+ (?:tests? )?(?:fail|error|problems? \([1-9])|\bFAIL|could not compile"
    r"|(?:Failures|Errors|Failed): *+[1-9]|[#ℹ] fail [1-9]|Build failed"
)

_PASSING = re.compile(
    r"\s*+(?:\[\w++\] *+)?(?:[✓✔√]|ok \d|(?:--- )?(?:PASS|SKIP)\b|=== (?:RUN|PAUSE|CONT)|\(pass\)"
    r"|ok  \t|\?   \t|\[ ++OK \]|\[ RUN ++\]|\[\+\]|Passed |test \S++ \.\.\. (?:ok|ignored)"
    r"|\S++ (?:PASSED|SKIPPED|XFAIL)\b|(?:\S++ )?[.sx]++ *+\[ *+\d++%\]$|\.++$)"
)
_PASSING_ENDS = (" ok", " PASSED", " OK", " passed")
_PROGRESS = (
    r"\s*+(?:\[[\w /%]++\] *+)?(?:- )?(?:Download(?:ing|ed)|Collecting|Compiling|Installing"
    r"|Fetching|Unpacking|Extracting|Resolving|Receiving|Building|Checking|Using|Setting up"
    r"|Selecting previously|Preparing to|Processing triggers|Requirement already|Progress"
    r"|go: downloading|npm (?:http|(?i:warn) deprecated)|remote: Co|(?:Get|Hit|Ign):\d++"
    r"|\+ [\w.@/-]+?(?:==|@)\d[\w.]*+|travis_\w++|##\[(?:end)?group)\b"
)

_NOISE = re.compile(f"{_PREFIX}?(?:(?P<passing>{_PASSING.pattern})|(?P<progress>{_PROGRESS}))")

_DIAGNOSTIC = re.compile(
    r"""(?:\[\w++\]\ |❌\s++|e:\ )?(?:[A-Z]:)?[^\s:(]++(?:
      (?::\d++(?::\d*+)?|\(\d++,\d++\))(?::\ |\ -\ )(?:fatal\ )?(?:[Ee]rror|ERROR)[:\ \[]
    | :\d++:(?:\d++:)?\ \[?[A-Z]{1,4}\d{3,4}\b
    | (?<=\.go):\d++:\d++:\ (?!warning|note)\S
    | :\[\d++,\d++\]\s | \ \(\d++,\d++\):\s | :\d++(?::\d++)?\ \S.*\ \([a-z/-]++\)$
    ) | \s++\d++:\d++\s++(?:error|✖)\s""",
    re.VERBOSE,
)
_CASE = re.compile(
    r"""\s*+(?:\[\w++\]\ *+)?(?:
      (?:---\ )?FAIL(?:ED|URE)?\b[:\ ] | ERROR\ (?:at|collecting|\S+?\.py\b) | \(fail\)
    | not\ ok\b | [✕✗✘×✖❌]\s | ●\ (?!Console) | \d++\)\ \S | \[\ ++(?:FAILED|ERROR)\ ++\]
    | _++\ [^\s_].*\ _++$ | ----\ \S++\ stdout | (?:Failure|Error):$ | \[-\]\s
    | Dubious,\s | \#\ ++Failed\ test | \S++\ (?:FAILED|ERROR)(?:$|\ ++\[\ *+\d)
    )""",
    re.VERBOSE,
)
_CASE_MARK = re.compile(
    r" (?:\*\*\* FAILED|\[FAIL|<<< (?:FAILURE|ERROR)|\.\.\. (?:FAIL|ERROR)|FAILED$|Dubious, )"
)
_CAUSE = re.compile(
    r"""E\ {3}\s*+\S | \s*+(?:
      (?:Caused\ by:\ |Uncaught\ |Exception\ in\ thread\ "[^"]*+"\ |\*\*\ \()?
        [\w.$]++(?:(?<=Error)|(?<=Exception))(?:(?:\ \[\w++\])?:\ \S|\)\ )
    | (?:fatal\ error|fatal|panic|error(?:\[\w++\]|\ TS\d++)?|ERROR):\ \S
    | thread\ '[^']*+'\ (?:\(\d++\)\ )?panicked | assertion\ .*failed | Failure/Error:
    | Segmentation\ fault | Killed$ | Aborted\b | CONFLICT\ \( | [=\ ]*+\d++==\ ?ERROR
    | npm\ (?:ERR!|error)\s | <tool_use_error> | \#\#\[error\] | CMake\ Error
    | [^\s:]++:\d++:in\ .*\ \([\w:]++\)$ | \S++\ undefined\ reference\ to
    ) | [\w./()-]++:\ (?:(?:fatal\ )?error:\ |(?:.*:\ )?(?:
      (?:command\ )?not\ found|No\ such\ file\ or|Permission\ denied|syntax\ error))
    """,
    re.VERBOSE,
)
_LEVEL_WORD = re.compile("ERROR|FATAL|CRITICAL|SEVERE|PANIC")  # a quick test before `_LEVEL`
_LEVEL = re.compile(rf"(?:^|[\s\[|:])(?:{_LEVEL_WORD.pattern})(?:[\s\]:|]|$)")
_LEVEL_FIELD = re.compile(
    r"\[(?:error|fatal|crit|emerg)\]|(?:level|severity)\"?[=:] ?\"?(?:error|fatal|critical)"
)
_FOREIGN_LEVEL = re.compile(rf"(?:^|[\s\[【])(?:致命)?(?:{_FOREIGN})[:：\]】]")
_TRACE = re.compile(
    r"\s*+(?:Traceback \(most|stack traceback:|Error (?:in \S++ :|found:)|\* What went wrong)"
)

_BAD_WORDS = frozenset(
    b"error errors fail fails failed failure failures failing fatal exception panic panicked cannot"
    b" denied refused invalid undefined aborted aborting killed expected unexpected assert"
    b" assertion segfault fehler erreur".split()
)
_BAD_PHRASE = re.compile(
    r"n(?:ot found|o such|able to)|could ?n[o']t|can't|timed out|out of memory"
    r"|e(?<=\we)(?:rror|xception)[: ]"
)
_FOREIGN_WORD = re.compile(f"[✖✗✘❌]|{_FOREIGN}")
# Slashes, dashes and inner dots stay, so that a path or a flag with "error" in it is one word.
_PUNCTUATION = bytes.maketrans(b":;,!?()[]{}<>*|\"'`", b" " * 18)
_NO_FAILURE = re.compile(
    r"\b(?:0|no|without) (?:fail|error)\w*|(?:fail|error)\w*\"?[:=] ?(?:0|null)\b"
)
_WARNING = re.compile(r"\bwarn(?:ing)?\b")


def bare(line: str) -> str:
    """The start of the line as the program wrote it, without what a runner put before it."""
    line = line[:_LOOK].rstrip()
    prefix = _PREFIXED.match(line)
    return line[prefix.end() :] if prefix else line


def signal_of(line: str) -> Signal:
    """Classify one line, without regard to the lines around it."""
    rest = line[_LOOK:]
    line = bare(line)
    if _TALLY.match(line):
        return Signal.FAILED if _BAD_TALLY.search(line) else Signal.PASSED
    if _PASSING.match(line):
        return Signal.NONE
    lowered = line.lower()
    if _DIAGNOSTIC.match(line):
        return Signal.WARNING if lowered.startswith("[warn") else Signal.DIAGNOSTIC
    ending = "exit" in lowered or line.startswith(("<returncode>", "make", "gmake", "Command"))
    if ending and (status := _EXIT.search(line)):
        return Signal.DONE if status[1] == "0" else Signal.EXIT
    if _CASE.match(line) or _CASE_MARK.search(line):
        return Signal.CASE
    if _CAUSE.match(line):
        return Signal.CAUSE
    if _is_logged(line, lowered):
        return Signal.LOGGED
    if "warn" in lowered and _WARNING.search(lowered):
        return Signal.WARNING
    if _mentions_failure(lowered) and _mentions_failure(_NO_FAILURE.sub("", lowered)):
        return Signal.NONE if line.endswith(_PASSING_ENDS) else Signal.MENTION
    return Signal.MENTION if rest and find_alarm(rest) >= 0 else Signal.NONE


def _is_logged(line: str, lowered: str) -> bool:
    return bool(
        (_LEVEL_WORD.search(line) and _LEVEL.search(line))
        or _LEVEL_FIELD.search(lowered)
        or _TRACE.match(line)
        or (not line.isascii() and _FOREIGN_LEVEL.search(line))
    )


def _mentions_failure(lowered: str) -> bool:
    spaced = f"{lowered} ".encode(errors="replace").translate(_PUNCTUATION)
    return bool(
        not _BAD_WORDS.isdisjoint(spaced.replace(b"..", b" ").replace(b". ", b" ").split())
        or _BAD_PHRASE.search(lowered)
        or (not lowered.isascii() and _FOREIGN_WORD.search(lowered))
    )


def signals_in(lines: list[str]) -> dict[int, Signal]:
    """The signals by line index. Lines that differ only in non-zero digits are judged once."""
    keys = "\n".join(lines).encode(errors="replace").translate(_ONES).split(b"\n")
    distinct = dict(zip(keys, lines, strict=False))
    clued = _lines_with_a_clue(b"\n".join(distinct))
    judged = {
        key: signal_of(line)
        for key, line in distinct.items()
        if key in clued or _OPENING.match(line)
    }
    return {index: signal for index, signal in enumerate(map(judged.get, keys)) if signal}


def _lines_with_a_clue(text: bytes) -> set[bytes]:
    """A search of the whole text for each clue is far quicker than a pattern for each line."""
    lowered = text.lower() + b"\n"
    found = set()
    for clue in _CLUES if text.isascii() else _CLUES + _WIDE_CLUES:
        end = 0
        while (at := lowered.find(clue, end)) >= 0:
            end = lowered.index(b"\n", at)
            found.add(text[lowered.rfind(b"\n", 0, at) + 1 : end])
    return found


def noise_of(line: str) -> str | None:
    """A name for the sort of noise that the line is (a passing test, a download), or None."""
    if line.endswith(_PASSING_ENDS):
        return "passing"
    match = _NOISE.match(line, 0, _LOOK)
    return match and match.lastgroup


def is_client_header(line: str) -> bool:
    """Whether a coding client wrote this line around a command's output."""
    return _CLIENT_HEADER.fullmatch(line) is not None


_ALARMS = [
    "FATAL",
    "ERROR",
    "FAIL",
    "Traceback",
    "rror:",
    "Exception:",
    "fatal:",
    "panic:",
    "failed",
]
_WIDE_ALARMS = _FOREIGN.split("|")


def find_alarm(text: str) -> int:
    """Where a stretch of any length speaks most strongly of a failure, or -1."""
    for word in _ALARMS if text.isascii() else _ALARMS + _WIDE_ALARMS:
        if word in text:
            return text.index(word)
    return -1
