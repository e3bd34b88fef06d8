"""Makes a note of a model's answer. A line that the log does not bear out is dropped."""

import re
from collections.abc import Iterator

from satchel.context.items import Step
from satchel.context.notes import Note
from satchel.text.terms import names_in
from satchel.text.tokens import count

_MOST_TOKENS = 600  # under one head
_FINDINGS = {
    "Decisions": r"(?:key )?decisions?(?: (?:with|and) (?:their )?reasons)?|决[定策]\w{0,4}",
    "Tried and dropped": r"tried(?: (?:and|&) dropped)?|dead ends?|已?尝试\w{0,5}",
    "Learned": r"(?:what (?:I|was) )?learn(?:ed|t|ings)|(?:学到|了解到|所学|经验|发现)\w{0,3}",
}
_OUTLOOK = {
    "State": r"(?:current )?(?:state|status)|(?:当前)?状态|现状",
    "Next": r"next(?: steps?)?|(?:下一步|后续|接下来)\w{0,2}",
}
# A head's words, perhaps in bold or with a remark in brackets, then a colon or the line's end.
_HEADS = {
    head: re.compile(rf"(?i)[*_]*(?:{words})[*_ ]*(?:\(.*?\)[*_ ]*)?(?:[:\uff1a][*_]*\s*|$)")
    for head, words in (_FINDINGS | _OUTLOOK).items()
}
_BULLET = re.compile(r"^\s*(?:#+\s*|[-*•+]\s+|\**\d+[.)]\s+|\w、)*")
_POSES_AS_OTHERS = re.compile(r"(?i)\[satchel:|</?(?:satchel-|system-reminder|user-said)")
_QUOTED = re.compile(r'`([^`]+)`|"([^"]+)"|“([^”]+)”')
_ERROR = re.compile(r"(?i)(?:error|exception|fatal|panic)\S*:|cannot|not found|no such|denied")
_FILE = re.compile(r"\.(?:[a-z]{1,3}|json|toml|yaml|html|java|lock)$")
_PROSE = re.compile(r"[A-Z]?[a-z]*|[A-Z]+s?|[\d.]+[A-Za-z]{0,7}")  # a word, or an amount


def read(answer: str, steps: list[Step], also_known: str = "") -> Note | None:
    """The note on these steps. None if no line under any head is left.

    `also_known` is what the model had before it beyond the steps, such as earlier notes.
    """
    if not answer:  # as in a replay
        return None
    texts = (f"{item.text} {item.name} {item.args or ''}" for step in steps for item in step)
    log = "\n".join([also_known, *texts]).lower()
    log_words = _words(log)
    kept: dict[str, list[str]] = {head: [] for head in _HEADS}
    for head, line in _lines(answer):
        fits = count("\n- ".join([*kept[head], line])) <= _MOST_TOKENS
        if fits and _is_borne_out(line, log, log_words):
            kept[head].append(line)

    def under(heads: dict[str, str]) -> str:
        return "\n".join("\n- ".join([f"{head}:", *kept[head]]) for head in heads if kept[head])

    if not any(kept.values()):
        return None
    return Note(steps[-1].number, under(_FINDINGS), under(_OUTLOOK))


def _lines(answer: str) -> Iterator[tuple[str, str]]:
    """Each line that stands under a head, after that head."""
    current = ""
    for written in answer.splitlines():
        line = _BULLET.sub("", written).strip()
        for head, pattern in _HEADS.items():
            if match := pattern.match(line):
                current = head
                line = line[match.end() :]
                break
        if current and _words(line):
            yield current, line


def _is_borne_out(line: str, log: str, log_words: str) -> bool:
    if _POSES_AS_OTHERS.search(line):
        return False
    errors = filter(_ERROR.search, map("".join, _QUOTED.findall(line)))
    passages = (passage for error in errors for passage in re.split(r"…|\.\.\.", error))
    quotes_truly = all(_words(passage.lower()) in log_words for passage in passages)
    return quotes_truly and all(_is_known(name, log) for name in names_in(line))


def _is_known(name: str, log: str) -> bool:
    """Whether the log holds a name, or the parts of which a writer would put it together."""
    if name.lower() in log:
        return True
    if _FILE.search(name):  # a listing gives the folder and the file apart
        return all(part in log for part in name.lower().split("/"))
    parts = re.split(r"[/-]|\.(?!\d)", name)
    return all(_PROSE.fullmatch(part) or part.lower() in log for part in parts)


def _words(text: str) -> str:
    """The text without the punctuation and spacing that a quotation may change."""
    return " ".join(re.findall(r"\w+", text.replace("\\n", " ")))
