"""How likely the next steps are to need a name, or to edit a passage, without seeing it again.

Both are logistic models over a few plain signs. `benchmarks/fit_chances.py` fits the weights.
"""

import math
import re
from dataclasses import dataclass
from math import log1p
from operator import mul

from satchel.context.files import Files
from satchel.context.items import Act, Exchange, Item, Kind, Step
from satchel.context.passages import Contents, Passage, contents
from satchel.context.profiles import is_prose

HORIZON = 250  # steps; what is older is left to the pack and the archive
_LATELY = 8
_NEVER = 500

NAME_WEIGHTS = {
    "base": -3.39,
    "steps since it was seen": -0.30,
    "steps that it was seen in": -0.27,
    "used in a call": 3.42,
    "steps since that use": -0.48,
    "written into a file": 1.59,
    "spoken of": 0.72,
    "is a path": -0.09,
    "is a file's name": 0.60,
    "has a dot": -0.10,
    "has digits": -0.61,
    "is defined there": -0.14,
    "last seen in a search": -0.11,
    "last seen in a report": 0.10,
    "last seen in a file": 1.83,
    "steps since that file was touched": -0.49,
    "names beside it": -0.20,
    "share of those spoken of lately": 0.19,
}
PASSAGE_WEIGHTS = {
    "base": -2.82,
    "steps since it was seen": -0.85,
    "steps since its file was touched": -0.30,
    "steps since its file was edited": 0.12,
    "edits of its file": 0.06,
    "the agent wrote it": 0.98,
    "from a range that was asked for": 0.23,
    "from a search or a diff": -0.21,
    "passages beside it": -0.03,
    "opens the text": -0.45,
    "shares a line with an edit": 0.67,
    "names spoken of lately": 0.35,
    "is prose": 0.70,
}
_FILE_NAME = re.compile(r"\.[a-z]{1,4}$")
_DIGITS = re.compile(r"\d.*\d")
Signs = tuple[float, ...]


@dataclass(slots=True)
class _Sighting:
    step: int
    exchange: Exchange | None
    contents: Contents
    steps: int = 0
    used: int | None = None
    written: bool = False
    spoken: bool = False
    defined: bool = False


class Chances:
    def __init__(self, steps: list[Step], files: Files) -> None:
        self.steps, self.files, self.now = steps[-HORIZON:], files, steps[-1].number
        self.sightings: dict[str, _Sighting] = {}
        self.lately: set[str] = set()
        self.edited_lines: set[int] = set()
        self._names: dict[str, float] = {}
        self._passages: dict[Item, list[tuple[Passage, float]]] = {}
        self._surroundings: dict[int, Signs] = {}
        self._file_signs: dict[Exchange, Signs] = {}
        for step in reversed(self.steps):
            self._survey(step)

    def _survey(self, step: Step) -> None:
        owners = {item: e for e in step.exchanges for item in (e.call, e.result)}
        here: set[str] = set()
        for item in step:
            if item.kind in (Kind.THINKING, Kind.SYSTEM, Kind.INSTRUCTION):
                continue
            found, exchange = contents(item), owners.get(item)
            spoken = item.kind in (Kind.SAID, Kind.TYPED)
            for name in found.names:
                seen = self.sightings.get(name)
                if seen is None:
                    seen = self.sightings[name] = _Sighting(step.number, exchange, found)
                seen.steps += name not in here
                if spoken:
                    seen.spoken = True
                elif exchange and item is exchange.call and exchange.changes_files:
                    seen.written = True
                elif item.kind is Kind.CALL and seen.used is None:
                    seen.used = step.number
            here.update(found.names)
            for name in found.defined.intersection(found.names):
                self.sightings[name].defined = True
            if (spoken or item.kind is Kind.CALL) and self.now - step.number < _LATELY:
                self.lately.update(found.names)
            if exchange and item is exchange.call and exchange.action.act is Act.EDIT:
                self.edited_lines.update(*(passage.lines for passage in found.passages))

    def of_name(self, name: str) -> float:
        if name not in self._names:
            known = name in self.sightings
            self._names[name] = _logistic(NAME_WEIGHTS, self.name_signs(name)) if known else 0
        return self._names[name]

    def name_signs(self, name: str) -> Signs:
        seen = self.sightings[name]
        return (
            1,
            log1p(self.now - seen.step),
            log1p(seen.steps),
            seen.used is not None,
            0 if seen.used is None else log1p(self.now - seen.used),
            seen.written,
            seen.spoken,
            "/" in name,
            bool(_FILE_NAME.search(name)),
            "." in name,
            bool(_DIGITS.search(name)),
            seen.defined,
            *self._surrounding_signs(seen),
        )

    def _surrounding_signs(self, seen: _Sighting) -> Signs:
        key, exchange, names = id(seen.contents), seen.exchange, seen.contents.names
        if key not in self._surroundings:
            act = exchange.action.act if exchange else None
            in_file = bool(exchange and exchange.action.paths)
            self._surroundings[key] = (
                act is Act.SEARCH,
                act is Act.REPORT,
                in_file,
                self._signs_of_file(exchange)[0] if exchange and in_file else 0,
                log1p(len(names)),
                len(self.lately.intersection(names)) / (len(names) + 5),
            )
        return self._surroundings[key]

    def editable(self, exchange: Exchange) -> Item | None:
        """The half of an exchange that shows lines of a file, if either does."""
        if exchange.changes_files:
            return exchange.call
        quotes = exchange.shows_file or exchange.action.act in (Act.SEARCH, Act.DIFF)
        return exchange.result if quotes else None

    def of_passages(self, exchange: Exchange, item: Item) -> list[tuple[Passage, float]]:
        if item not in self._passages:
            self._passages[item] = [
                (passage, _logistic(PASSAGE_WEIGHTS, self.passage_signs(exchange, item, passage)))
                for passage in contents(item).passages
            ]
        return self._passages[item]

    def passage_signs(self, exchange: Exchange, item: Item, passage: Passage) -> Signs:
        action = exchange.action
        return (
            1,
            log1p(self.now - exchange.step),
            *self._signs_of_file(exchange),
            item is exchange.call,
            bool(action.span),
            not action.paths,
            log1p(len(contents(item).passages)),
            passage.start == 0,
            not self.edited_lines.isdisjoint(passage.lines),
            log1p(len(self.lately & passage.names)),
            is_prose(exchange),
        )

    def _signs_of_file(self, exchange: Exchange) -> Signs:
        if exchange not in self._file_signs:
            touches = [t for path in self.files.of(exchange) for t in self.files.touches[path]]
            edits = [touch.step for touch in touches if touch.changes_files]
            self._file_signs[exchange] = (
                log1p(self.now - max((touch.step for touch in touches), default=exchange.step)),
                log1p(self.now - max(edits) if edits else _NEVER),
                log1p(len(edits)),
            )
        return self._file_signs[exchange]


def _logistic(weights: dict[str, float], signs: Signs) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, weights.values(), signs))))
