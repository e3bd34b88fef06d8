"""Find a table among lines, and cut its rows into cells."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice, pairwise

_DELIMITERS = "|│┃\t,;"
_FEWEST_ROWS = 4
_PREAMBLE = 60  # lines that may come before the header
_MOST_HEADERS = 5  # lines that are tried as the header of aligned columns
_MOST_COLUMNS = 40
_WIDEST = 1000  # characters of a header of aligned columns

_QUOTED = re.compile(r'"[^"]*+"')
_RULE = re.compile(r"[\s|+:]*+[-=─-╿]{2}[-=─-╿\s|+:]*+$")
_LABEL = re.compile(r"[^\W\d][\w-]*+|[A-Z][A-Z/()%-]++|\d?[%#(]?[^\W\d]*+[%)]?(?:-\w++)?")
_GAP = re.compile(r"(?<=\S) ++(?=\S)")


@dataclass(frozen=True, slots=True)
class Table:
    header: str  # empty if there is none
    delimiter: str = ""
    starts: tuple[int, ...] = ()  # where each column starts, if no delimiter parts them

    def holds(self, line: str) -> bool:
        """Whether the line is laid out as a row."""
        if self.delimiter:
            return self.delimiter in line
        gutters = [line[start : start + 1] for start in self.starts[1:]]
        return gutters[0] == " " and not "".join(gutters).strip()

    def cells(self, row: str) -> list[str]:
        if not self.delimiter:
            return [row[start:end].strip() for start, end in pairwise((*self.starts, None))]
        if '"' in row:
            row = _QUOTED.sub(lambda quoted: quoted[0][1:-1].replace(self.delimiter, " "), row)
        return [cell.strip() for cell in row.split(self.delimiter)]


def tables_in(lines: list[str], sample: list[str]) -> Iterator[tuple[Table, list[str]]]:
    """Each way to read most of a sample of the lines as a table, with the rows that fit it."""
    top = lines[:_PREAMBLE]
    sample = list(filterfalse(_RULE.match, sample))
    fewest = max(_FEWEST_ROWS, len(sample) / 2)
    for delimiter in _DELIMITERS:
        rows = [line for line in sample if delimiter in line]
        if len(rows) < fewest:
            continue
        plain = Table("", delimiter)
        widths = [len(plain.cells(row)) for row in rows]
        width, count = Counter(widths).most_common(1)[0]
        if width > 1 and count >= fewest:
            rows = [row for row, cells in zip(rows, widths, strict=True) if cells == width]
            yield Table(_delimited_header(plain, top, rows), delimiter), rows
    # A single column has no delimiter to know it by, only a name with a rule under it.
    for line, below in pairwise(top):
        if _RULE.match(below) and _LABEL.fullmatch(line.strip()):
            rows = [row for row in sample if len(row.split()) == 1]
            if len(rows) >= max(fewest, 0.8 * len(sample)):
                yield Table(line, "|"), rows
            break
    for header in islice(filter(_may_head_columns, top), _MOST_HEADERS):
        table = Table(header, starts=_column_starts(header, sample))
        if len(table.starts) > 1:
            rows = [line for line in sample if len(line) > table.starts[1]]
            if len(rows) >= fewest and _names_columns(table, header, rows):
                yield table, rows


def _delimited_header(table: Table, top: list[str], rows: list[str]) -> str:
    width = len(table.cells(rows[0]))
    for line, below in pairwise(top):
        if not _RULE.match(line) and len(table.cells(line)) == width:
            named = _are_labels(" ".join(table.cells(line))) and _names_columns(table, line, rows)
            return line if named or _RULE.match(below) else ""
    return ""


def _may_head_columns(line: str) -> bool:
    spaced = "  " in line.strip() or line.isupper()
    return spaced and len(line) <= _WIDEST and _are_labels(line)


def _are_labels(text: str) -> bool:
    words = text.split()
    labels = [word for word in words if _LABEL.fullmatch(word)]
    return len(labels) > 0.75 * len(words)


def _names_columns(table: Table, header: str, rows: list[str]) -> bool:
    """A header's cells are short, and the rows do not repeat them."""
    names = table.cells(header)
    if len(list(filter(None, names))) < 2 or any(len(name.split()) > 4 for name in names):
        return False
    repeats = [
        row
        for row in rows
        if any(name and name == cell for name, cell in zip(names, table.cells(row), strict=True))
    ]
    return len(repeats) <= 1 + len(rows) // 10


def _column_starts(header: str, sample: list[str]) -> tuple[int, ...]:
    """The gaps of the header that run down through the rows, or none if its wide gaps do not."""
    starts = [0]
    blocked = 0
    for gap in _GAP.finditer(header):
        places = reversed(range(*gap.span()))
        clear = next((place for place in places if _is_clear(place, sample)), None)
        if clear is not None:
            starts.append(clear)
        elif len(gap[0]) > 1:
            blocked += 1
    return tuple(starts[:_MOST_COLUMNS]) if blocked * 3 < len(starts) else ()


def _is_clear(place: int, sample: list[str]) -> bool:
    crossing = [line for line in sample if line[place : place + 1].strip()]
    return len(crossing) <= 0.1 * len(sample)
