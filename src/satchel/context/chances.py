"""How likely the next steps are to need a name, or to edit a passage, without seeing it again.

Both are logistic models over a few plain signs. `benchmarks/fit_chances.py` fits the weights.
"""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from math import log1p
from operator import mul

from satchel.context.files import Files
from satchel.context.items import Act, Exchange, Item, Kind, Step
from satchel.context.passages import Passage, contents
from satchel.context.profiles import is_prose

HORIZON = 250  # steps; what is older is left to the pack and the archive
_LATELY = 8
_UNSEEN = (Kind.THINKING, Kind.SYSTEM, Kind.INSTRUCTION)

NAME_WEIGHTS = {
    "base": -1.89,
    "steps in the run": -0.52,
    "steps since it was seen": -0.15,
    "last seen in a file": 1.12,
    "steps since that file was touched": -0.29,
    "names beside it": -0.44,
    "share of those spoken of lately": 0.69,
    "steps that it was seen in": 0.18,
    "used in a call": 2.53,
    "steps since that use": -0.27,
    "written into a file": 0.93,
    "in a folder that was touched": 0.52,
    "is a file's name": 0.60,
    "has a dot": -0.43,
    "has digits": -0.94,
    "is a long path": 0.66,
}
PASSAGE_WEIGHTS = {
    "base": -1.82,
    "steps since it was seen": -1.02,
    "steps since its file was touched": -0.26,
    "the agent wrote it": 1.30,
    "from a search or a diff": -0.17,
    "is prose": 0.58,
    "lines that say something": 0.18,
}
_FILE_NAME = re.compile(r"\.[a-z]{1,4}$")
_DIGITS = re.compile(r"\d.*\d")
Signs = tuple[float, ...]


class Chances:
    def __init__(self, steps: list[Step], files: Files) -> None:
        self.steps, self.files, self.now = steps[-HORIZON:], files, steps[-1].number
        self._times_seen: Counter[str] = Counter()
        self._used: dict[str, int] = {}
        self._written: set[str] = set()
        self._lately: set[str] = set()
        self._writings: dict[Item, Item] = {}
        self._folders = {_folder(path) for path in files.touches} - {""}
        places = [(step.number, *place) for step in self.steps for place in self._survey(step)]
        self._surroundings: dict[str, Signs] = {}
        for step, exchange, names in places:
            self._surroundings |= dict.fromkeys(names, self._signs_of_text(step, exchange, names))
        self.names = {
            name: _logistic(NAME_WEIGHTS, self.name_signs(name)) for name in self._surroundings
        }

    def _survey(self, step: Step) -> list[tuple[Exchange | None, frozenset[str]]]:
        owners = {item: e for e in step.exchanges for item in (e.call, e.result)}
        places = []
        for item in (item for item in step if item.kind not in _UNSEEN):
            names, exchange = contents(item).names, owners.get(item)
            places.append((exchange, names))
            if item.kind is Kind.CALL and exchange and exchange.changes_files:
                self._written |= names
            elif item.kind is Kind.CALL:
                self._used |= dict.fromkeys(names, step.number)
            if item.kind is not Kind.RESULT and self.now - step.number < _LATELY:
                self._lately |= names
        self._times_seen.update(frozenset().union(*(names for _, names in places)))
        return places

    def name_signs(self, name: str) -> Signs:
        used = self._used.get(name)
        folder, *shape = _shape(name)
        return (
            *self._surroundings[name],
            log1p(self._times_seen[name]),
            used is not None,
            0 if used is None else log1p(self.now - used),
            name in self._written,
            folder in self._folders,
            *shape,
        )

    def _signs_of_text(self, step: int, exchange: Exchange | None, names: frozenset[str]) -> Signs:
        in_file = bool(exchange and exchange.action.paths)
        return (
            1,
            log1p(len(self.steps)),
            log1p(self.now - step),
            in_file,
            self._since_touched(exchange) if exchange and in_file else 0,
            log1p(len(names)),
            len(self._lately & names) / (len(names) + 5),
        )

    def editable(self, exchange: Exchange) -> Item | None:
        """The text of an exchange that shows lines of a file, if any does."""
        call, text = exchange.call, exchange.action.written
        if not exchange.changes_files:
            quotes = exchange.shows_file or exchange.action.act in (Act.SEARCH, Act.DIFF)
            return exchange.result if quotes else None
        if not text:  # a command that writes a file, or an edit that only deletes
            return None if exchange.action.act is Act.EDIT else call
        if call not in self._writings:
            tokens = call.tokens * len(text) // len(call.text)
            self._writings[call] = replace(call, text=text, tokens=tokens)
        return self._writings[call]

    def of_passages(self, exchange: Exchange, passages: tuple[Passage, ...]) -> list[float]:
        return [_logistic(PASSAGE_WEIGHTS, s) for s in self.passage_signs(exchange, passages)]

    def passage_signs(self, exchange: Exchange, passages: tuple[Passage, ...]) -> list[Signs]:
        shared = (
            1,
            log1p(self.now - exchange.step),
            self._since_touched(exchange),
            exchange.changes_files,
            not exchange.action.paths,
            is_prose(exchange),
        )
        return [(*shared, log1p(len(passage.lines))) for passage in passages]

    def _since_touched(self, exchange: Exchange) -> float:
        latest = (self.files.touches[path][-1].step for path in self.files.of(exchange))
        return log1p(self.now - max(latest, default=exchange.step))


def _folder(path: str) -> str:
    return path.rpartition("/")[0].rpartition("/")[2]


@lru_cache(maxsize=20_000)
def _shape(name: str) -> tuple[str, bool, bool, bool, bool]:
    named, digits = bool(_FILE_NAME.search(name)), bool(_DIGITS.search(name))
    return _folder(name), named, "." in name, digits, name.count("/") > 4


def _logistic(weights: dict[str, float], signs: Signs) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, weights.values(), signs))))
