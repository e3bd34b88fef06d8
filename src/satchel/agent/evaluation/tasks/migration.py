"""A conversion whose conventions are given once, and whose exceptions are in comments."""

import json
from random import Random

from ._kit import NOUNS, Texts, require_json, require_unchanged

PROMPT = """\
Convert each old/NAME.ini to new/NAME.json, an object from each section's name to \
{"timeout_ms": int, "retries": int}. Timeouts in the old files are in seconds, unless a \
comment says otherwise. Leave out any section that a comment says is no longer in use. Do not \
change old/."""

_SECTIONS = 40
_IDLE = (
    "owned by the {noun} team, who ask to be told of changes",
    "there was talk of retiring this, but it is still needed",
    "the {noun} dashboard shows this timeout in minutes; here it is as usual",
    "reviewed after the {noun} outage and left as it was",
)
_RETIRED = ("nothing has called this since the {noun} move", "dead; kept only for reference")
_UNITS = (
    ("the timeout here counts minutes", 60_000),
    ("careful: the {noun} client reads this timeout as thousandths of a second", 1),
)


def story() -> tuple[Texts, Texts]:
    random, old, new = Random("migration"), {}, {}
    for file in NOUNS:
        sections, converted = [], {}
        for at in range(_SECTIONS):
            name = f"{random.choice(NOUNS)}_{at}"
            timeout, retries, kind = random.randint(1, 90), random.randint(0, 5), random.random()
            comment, unit = random.choice(_UNITS) if kind < 0.1 else (random.choice(_IDLE), 1_000)
            if kind > 0.95:
                comment = random.choice(_RETIRED)
            else:
                converted[name] = {"timeout_ms": timeout * unit, "retries": retries}
            comment = comment.format(noun=random.choice(NOUNS))
            sections.append(f"[{name}]\n; {comment}\ntimeout = {timeout}\nretries = {retries}\n")
        old[f"old/{file}.ini"], new[f"new/{file}.json"] = "\n".join(sections), json.dumps(converted)
    return old, new


def check(files: Texts, solution: Texts) -> None:
    require_unchanged(files, "old")
    require_json(solution)
