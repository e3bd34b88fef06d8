"""One signature changes, and five long files call it in several ways."""

import inspect
from random import Random

from ._kit import NOUNS, Texts, load

PROMPT = """\
Refactor ledger.post. Add a frozen dataclass Entry(account, cents, memo="") to ledger.py, and make \
post take exactly one argument, an Entry, which it appends to BOOK. Amounts become whole cents \
instead of dollars. Update every caller in the five files under shop/, whose own functions must \
go on taking dollars. Keep no support for the old form."""

_FILES = ("orders", "refunds", "payroll", "rent", "taxes")
_FUNCTIONS = 100
_OLD_LEDGER = """\
BOOK = []


def post(account, dollars, memo=""):
    BOOK.append((account, dollars, memo))
"""
_NEW_LEDGER = """\
from dataclasses import dataclass

BOOK = []


@dataclass(frozen=True)
class Entry:
    account: str
    cents: int
    memo: str = ""


def post(entry):
    BOOK.append(entry)
"""
_CALLS = (
    "ledger.post({account!r}, total, {memo!r})",
    "ledger.post(memo={memo!r}, dollars=total, account={account!r})",
    "record(\n        {account!r},\n        total,  # dollars\n        {memo!r},\n    )",
    "row = ({account!r}, total, {memo!r})\n    record(*row)",
    "send = partial(record, {account!r})\n    send(total, memo={memo!r})",
)
_NEW_CALL = "record(ledger.Entry({account!r}, round(total * 100), {memo!r}))"
_HEAD = "from functools import partial\n\nimport ledger\nfrom ledger import post as record\n"


def _postings(file: str) -> list[tuple[str, int, str]]:
    random = Random(file)
    return [
        (random.choice(NOUNS), random.randint(2, 90), f"{file} for {random.choice(NOUNS)} {at}")
        for at in range(_FUNCTIONS)
    ]


def _shop(calls: tuple[str, ...]) -> Texts:
    shop = {}
    for file in _FILES:
        functions = [
            f'def {file}_{at}(dollars):\n    """Books the sum, with a fee of ${fee} on top."""\n'
            f"    total = dollars + {fee}\n"
            f"    {Random(memo).choice(calls).format(account=account, memo=memo)}\n"
            "    return total\n"
            for at, (account, fee, memo) in enumerate(_postings(file))
        ]
        shop[f"shop/{file}.py"] = "\n\n".join([_HEAD, *functions])
    return shop


def story() -> tuple[Texts, Texts]:
    files = {"ledger.py": _OLD_LEDGER, **_shop(_CALLS)}
    return files, {"ledger.py": _NEW_LEDGER, **_shop((_NEW_CALL,))}


def check(files: Texts, solution: Texts) -> None:
    ledger = load("ledger.py")
    assert len(inspect.signature(ledger.post).parameters) == 1, "post must take one argument"
    assert ledger.Entry.__dataclass_params__.frozen, "Entry is not frozen"
    for file in _FILES:
        for at, (account, fee, memo) in enumerate(_postings(file)):
            ledger.BOOK.clear()
            total = getattr(load(f"shop/{file}.py"), f"{file}_{at}")(0.29)
            booked = [ledger.Entry(account, 29 + 100 * fee, memo)] == ledger.BOOK
            assert booked and total == 0.29 + fee, f"{file}_{at} books or returns the wrong sum"
            assert type(ledger.BOOK[0].cents) is int, f"{file}_{at} does not book whole cents"
