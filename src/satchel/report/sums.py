"""The sums behind `stats`, a week of conversations at a time. A large week's are kept in the store.

What is kept is only a copy, under a stamp of all that it was made from: the list of conversations,
the time zone and the code. So each sum has one definition, which is in `account/`.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from satchel.account import Tallies, grouped, repository
from satchel.base.models import DAY
from satchel.report.account import Account
from satchel.store import Conversation, Selection, Store, StoreError, digest

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
GROUPINGS = ("project", "conversation", *_PERIODS)
LEAST_KEPT = 500  # receipts; fewer are summed in a moment
_Week = tuple[Account, dict[str, Tallies]]
_WEEK = TypeAdapter(_Week)


def group_name(by: str, project: str, conversation: str, when: float) -> str:
    if by in _PERIODS:
        return time.strftime(_PERIODS[by], time.localtime(when))
    return project if by == "project" else conversation


def weeks(store: Store, selection: Selection, by: str) -> Iterator[_Week]:
    """Each week's account and groups. A conversation and its subagents go where they last ran."""
    families = grouped(_selected(store, selection), lambda found: found.id.root).values()
    package = Path(__file__).parents[1]
    code = sorted(path for name in ("account", "report") for path in package.glob(f"{name}/*.py"))
    made_by = hashlib.sha256(b"".join(map(Path.read_bytes, code))).hexdigest()
    for week, kin in grouped(families, lambda members: members[0].last_used // (7 * DAY)).items():
        listed = [found for members in kin for found in members]
        key = digest(by, selection.project, selection.conversation, str(week))
        stamp = digest(made_by, repr((time.tzname, time.timezone, listed)))
        try:
            sums = _WEEK.validate_json(store.kept_sums(key, stamp))
        except (ValidationError, StoreError):  # none is kept, or it is damaged
            sums = _sum(store, listed, selection, by)
            if sums[0].total.receipts >= LEAST_KEPT:
                with suppress(StoreError):
                    store.keep_sums(key, stamp, _WEEK.dump_json(sums), {each.id for each in listed})
        yield sums


def _selected(store: Store, selection: Selection) -> list[Conversation]:
    """The latest first. A repository brings its linked worktrees with it."""
    listed = store.conversations(replace(selection, project=""))
    if not selection.project:
        return listed
    projects = {selection.project}
    for project, newest in {each.project: each.id for each in reversed(listed)}.items():
        own = (receipt for receipt in store.receipts(newest) if receipt.project == project)
        if selection.project in map(repository, own):
            projects.add(project)
    return [found for found in listed if found.project in projects]


def _sum(store: Store, listed: list[Conversation], selection: Selection, by: str) -> _Week:
    wholes = []
    groups: dict[str, Tallies] = defaultdict(Tallies)
    for id_, places in grouped(listed, lambda found: found.id).items():
        projects = {found.project for found in places}
        in_period = (r for r in store.receipts(id_) if selection.since <= r.time < selection.until)
        receipts = [receipt for receipt in in_period if receipt.project in projects]
        wholes.append(Tallies(receipts))
        parts = grouped(
            receipts, lambda r: group_name(by, repository(r), r.conversation.root, r.time)
        )
        for name, part in parts.items():
            groups[name].add(wholes[-1] if len(part) == len(receipts) else Tallies(part))
    return Account(wholes), dict(groups)
