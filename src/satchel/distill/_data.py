"""Tell data from a log. Both are made of like lines, but only a log's can be spared.

Data says how things stand or would change: a table, a status listing, a plan. Its lines are
*entries*. A log says what a program is doing, and its lines are *events*.
"""

import re
from collections import Counter
from itertools import filterfalse

from satchel.distill._kinds import LOG_LINE, Kind, kind_of, sample_of
from satchel.distill._signals import Signal, bare, is_client_header, noise_of, signal_of
from satchel.distill._tables import Table, tables_in

_SAMPLE = 80
_LOOK = 300
_FEWEST_ENTRIES = 4
_ENDING = 20  # the last lines, where a run's verdict would be

_LEVEL = re.compile(r"\b(?:INFO|DEBUG|TRACE|WARN(?:ING)?)\b|\blevel=|\[(?:info|debug|warn)\]")
_LOG_FIELD = re.compile(r'"(?:level|severity|msg|[Tt]ime|ts|@?timestamp)":')
_STAMP = re.compile(r":\d\d:\d\d(?:[\d.]*+Z \S|[\d. +-]*+\])")
_WORK = re.compile(
    r"""\s*+(?:[-=>*\#]++\d*+\ )?(?:
      (?!(?i:deleting|removing|missing|pending|warning|\w*string|setting)\b)
        [A-Za-z][a-z]{2,}ing\b:?\ (?![\s=])                     # copying a to b
    | (?i:processed|compiled|built|finished|completed|loaded|done|step|epoch)\b:?\ (?![\s=])
    | [\[(]\ *+\d++(?:/\d++|%|\.\d++)[\])]                      # [3/90], [ 40%], [ 1.52]
    | [IWEF]\d{4}\ \d\d:                                        # I0102 03:04:05
    | \S++\ .*\ -[cIo]\ ?[\w./]                                 # a compiler's command line
    | [A-Z]++\ [\ \[\]M]*+\S+\.(?:o|lo|a|so|ko)$                # CC main.o
    | \S++\ [A-Z][a-z\ ]++\.\.\.                                # name: Still reading...
    | at\ \S.*:\d++\)?$ | File\ "                               # a frame of a stack
    | .*\w\.\w++\ ++[\d.,]++\ [kKM]?i?B\b                       # dist/app.js  12 kB
    | [0-9a-f]{4,}+:\ [A-Z]                                     # 3a7f: Pull complete
    | [\w.-]++\ ++\|\ (?:[^\s|]++\ ++){3}[^|]*+$                # name | what it printed
    )""",
    re.VERBOSE,
)
# A time followed by a padded size is a file's date in a listing.
_DATED_FILE = re.compile(r"[\d-]{10} [\d:]{5,8}  ++\d")
_TIME = re.compile(r"[\d/-]{10} [\d:.+Z-]++")
# A word with its count, as in "batch 12" or "loss=0.3", or a time taken, or a share.
_MEASURE = re.compile(
    r"(?<!\S)[A-Za-z]{2,}+(?::? |=)#?\d++(?:[./]\d++)?+(?![\w.-])|(?<![\w-])\d++ ?m?s\b|\d%"
)

_CHANGE = re.compile(r"\s*+(?:[-+~!<=>/]{1,3}|\[.\]) ++\S")
_PADDED = re.compile(r"\S(?:  ++|\t)\S.*?(?:  ++|\t)\S")
_FIELD = re.compile(r'\s*+"?[^\W\d][^\s\d:=|]*+ *+(?:[=|] |: |:$|=\S*+$)')
_CODED_PATH = re.compile(r"\s*+(?:[^\sa-z]{1,4}|\S)\s.*[\w/][./]\w[^\s\d]*+$|[ A-Z?!]{2} \S++$")
_NAME = re.compile(r"\w[./_@-]\w|\w/|[A-Za-z]\d|\d\b")


def kind_and_table(lines: list[str]) -> tuple[Kind, Table | None]:
    """The kind of the lines, and their layout if they are a table."""
    kind = kind_of(lines)
    sample = sample_of(lines, _SAMPLE)
    if kind == "diff":
        return kind, None
    if kind == "json":
        records = list(filter(_is_json_record, sample))
        return "data" if len(records) > 0.7 * len(sample) else kind, None
    for table, rows in tables_in(lines, sample):
        if _is_data(table, rows, kind):
            return (kind, None) if _reports_a_run(lines, table) else ("data", table)
    are_entries = kind != "search" and _are_entries(sample, kind)
    return "data" if are_entries and not _reports_a_run(lines, None) else kind, None


def is_event(line: str) -> bool:
    """Whether the line tells of work going on."""
    line = line[:_LOOK]
    if LOG_LINE.match(line):
        return not _DATED_FILE.match(line)
    if bare(line) != line.rstrip():  # a task runner has put its prefix before it
        return True
    if noise_of(line):
        return "..." in line or not _PADDED.search(line) or _is_noise_at_start(line)
    return bool(_WORK.match(line) or _LEVEL.search(line) or _STAMP.search(line))


def _is_json_record(line: str) -> bool:
    """Whether the line is a JSON object, and not an event of a structured log."""
    return line.startswith('{"') and not _LOG_FIELD.search(line[:_LOOK]) and not is_event(line)


def _is_noise_at_start(row: str) -> bool:
    """A row that only ends as a passing test does has "ok" as its last value."""
    return noise_of(f"{row}.") is not None


def _is_data(table: Table, rows: list[str], kind: Kind) -> bool:
    """Whether the rows hold values, as opposed to source, search hits or the fields of a log."""
    if kind in ("code", "search"):
        if not table.delimiter:
            return False
        # Rows that open with an id read as numbered source, but source leaves cells empty.
        filled = [row for row in rows if all(table.cells(row))]
        has_tabbed_columns = table.delimiter == "\t" and len(table.cells(rows[0])) >= 3
        if not has_tabbed_columns or len(filled) * 2 < len(rows):
            return bool(table.header) and not table.header.lstrip()[0].isdigit()
    if table.header:
        return True
    records = [row for row in rows if _is_record(table, row[:_LOOK])]
    return len(records) > 0.7 * len(rows)


def _is_record(table: Table, row: str) -> bool:
    delimiter = table.delimiter
    is_punctuation = delimiter in ",;" and row.count(f"{delimiter} ") * 2 > row.count(delimiter)
    if is_punctuation or row.lstrip().startswith("{"):
        return False
    cells = table.cells(row)
    phrases = [cell for cell in cells if " " in cell and not _TIME.fullmatch(cell)]
    are_values = all(cells) and not phrases
    if len(cells) == 2 and not are_values:
        return False
    if _LEVEL.search(row) or _is_noise_at_start(row):
        return False
    measures = list(filter(_MEASURE.search, phrases))
    return len(measures) * 2 < len(cells) and not any(map(is_event, phrases))


def _are_entries(sample: list[str], kind: Kind) -> bool:
    """Whether the lines are mostly entries, apart from any events that lead up to them."""
    sample = [line[:_LOOK] for line in sample]
    changes = list(filter(_CHANGE.match, sample))
    # A plan may read as source, but its lines are marked as changes, or are its headings alone.
    if kind == "code" and not all(line.lstrip().startswith("# ") for line in sample):
        settings = [line for line in changes if "=" in line]
        return len(changes) > 0.2 * len(sample) and len(settings) > 0.05 * len(sample)
    if kind == "listing":  # bare paths, unless they have a status
        return len(list(filter(_CODED_PATH.match, sample))) > 0.6 * len(sample)
    worded = [line for line in sample if any(map(str.isalnum, line))]
    rest = list(filterfalse(is_event, worded))
    entries = list(filter(_is_entry, rest))
    if len(entries) <= 0.6 * len(rest) or len(set(entries)) < _FEWEST_ENTRIES:
        return False
    if len(changes) > 0.2 * len(rest):  # a plan, which may follow a long look at how things stand
        return len(rest) > 0.2 * len(worded)
    lengths = Counter(len(line.split()) for line in entries)
    alike = sum(count for _, count in lengths.most_common(2))
    return len(rest) > 0.7 * len(worded) and alike > 0.7 * len(entries)


def _is_entry(line: str) -> bool:
    """A marked change, padded columns, a field and its value, or a name with a few words."""
    words = line.split()
    has_columns = _PADDED.search(line) and _NAME.search(line)
    if has_columns or _CODED_PATH.match(line):
        return True
    if _CHANGE.match(line):
        return len(words) <= 8
    if _FIELD.match(line):
        return len(words) <= 5
    if len(words) > 10 or _MEASURE.search(line):
        return False
    plain = list(filter(str.isalpha, words))
    return len(words) == 1 or (len(plain) <= 4 and bool(_NAME.search(" ".join(words[:4]))))


def _reports_a_run(lines: list[str], table: Table | None) -> bool:
    """Whether the text ends as a build or a test run does. Passing tests may print a table."""
    endings = [Signal.FAILED, Signal.EXIT, Signal.DIAGNOSTIC]
    if table is None or not table.header:
        endings.append(Signal.PASSED)
    last = [line for line in lines[-_ENDING:] if not is_client_header(line)]
    if table and table.header:
        last = [line for line in last if not table.holds(line)]
    return any(signal_of(line) in endings for line in last)
