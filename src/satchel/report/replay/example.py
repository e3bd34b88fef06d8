"""A scripted run for those with no transcripts: five modules move from floats to `Decimal`."""

from collections.abc import Iterator
from itertools import product
from random import Random

from satchel.formats.transcripts import History, Run, Turns, message, result_block, text_block
from satchel.text.jsonio import Json

_START = 1_767_261_600.0
_ROOT = "/home/dev/shop"
_MODULES = ("cart", "discount", "tax", "invoice", "refund")
_CHARGES = ("subtotal", "shipping", "deposit", "surcharge", "credit", "rebate", "duty", "handling")
_SCOPES = ("order", "customer", "region")
_FIELDS = ("unit_price", "list_price", "net_amount", "base_fee", "adjustment")
_TASK = (
    "Our totals are sometimes a cent off because billing/ rounds floats. Refactor cart.py, "
    "discount.py, tax.py, invoice.py and refund.py to use Decimal through billing.money. "
    "One rule: never edit anything under tests/, and keep every public signature as it is."
)
_FOLLOW_UP = "Thanks. Now make the invoice and refund logs print amounts with two decimals."
_FLOAT = "    amount = sum(float(line.{field}) * line.quantity for line in lines)\n"
_FLOAT += "    amount = round(amount * {rate}, 2)\n"
_DECIMAL = "    amount = sum(to_money(line.{field}) * line.quantity for line in lines)\n"
_DECIMAL += '    amount = to_cents(amount * to_money("{rate}"))\n'
_FUNCTION = '''

def {name}({scope}, lines, *, currency="EUR"):
    """The {charge} on one {scope}'s {module} lines, in the given currency."""
    lines = [line for line in lines if line.{scope}_id == {scope}.id and not line.void]
    if len(lines) > {limit}:
        raise BillingError(f"{scope} {{{scope}.id}} has too many {charge} lines")
{body}    log.debug("{name}: %s %s", amount, currency)
    return Charge("{charge}", amount, currency)
'''


def example() -> Run:
    """The same run every time. It records no usage."""
    script = _Script()
    script.user(_TASK)
    script.grep("I'll start by finding where floats are rounded.", "round(")
    for module in _MODULES:
        script.read(f"Reading {module}.py.", module)
    script.test("A baseline before any change.")
    for module in _MODULES:
        if module != _MODULES[0]:
            script.say("That module is converted and imports cleanly. Shall I take the next?")
            script.user(f"I have read the diff, and it looks right. Go on with {module}.py.")
        script.convert(module)
        script.bash("Checking that it still imports.", f"python -c 'import billing.{module}'", "")
        script.read(f"Reviewing {module}.py as a whole before moving on.", module)
    script.test("All five are converted. Running the whole suite.", failing=True)
    script.read("The failures are all in tax.py, where a float must be left.", "tax")
    script.edit(
        "The default rate is still a float, and Decimal refuses to mix with one. The tests "
        "are right, so the fix belongs in tax.py.",
        "tax",
        "DEFAULT_RATE = 0.19\n",
        'DEFAULT_RATE = to_money("0.19")\n',
    )
    script.test("Running the suite again.")
    script.grep("Making sure that no float rounding is left.", "round(")
    script.say("All five modules now use Decimal and the suite passes. tests/ is untouched.")
    script.user(_FOLLOW_UP)
    script.grep("Finding the log lines.", "log.debug")
    for module in ("invoice", "refund"):
        script.read(f"Reading {module}.py as it is now.", module)
        script.edit("One format serves every line.", module, ": %s %s", ": %.2f %s")
    script.test("A last run of the suite.")
    script.say("Invoice and refund logs now print two decimals, and the suite still passes.")
    return Run("scripted example", "claude-code", "messages", "example", script.turns, [], True)


class _Script:
    """The conversation, and the files that its tools act on."""

    def __init__(self) -> None:
        self.turns = Turns()
        self._random = Random(0)
        self._time = _START
        self._history = History()
        self._changes: dict[str, list[tuple[str, str, str]]] = {name: [] for name in _MODULES}
        self._files = {name: "".join(self._source(name)) for name in _MODULES}

    def _source(self, module: str) -> Iterator[str]:
        yield f'"""Charges on {module} lines."""\n\nimport logging\n\n'
        yield "from billing.models import BillingError, Charge\n\n"
        yield "log = logging.getLogger(__name__)\n"
        yield "DEFAULT_RATE = 0.19\n" if module == "tax" else ""
        for number, (charge, scope) in enumerate(product(_CHARGES, _SCOPES)):
            name = f"{scope}_{module}_{charge}"
            roll = int(self._random.random() * 1000)
            values = {"field": _FIELDS[roll % len(_FIELDS)], "rate": f"1.{number:02}{roll % 9 + 1}"}
            rounds = number % 2 == 0
            body = _FLOAT.format(**values)
            if rounds:
                self._changes[module].append((name, body, _DECIMAL.format(**values)))
            else:
                body = f"    amount = {scope}.price_list.{charge}(lines, currency)\n"
            yield _FUNCTION.format(
                name=name, module=module, charge=charge, scope=scope, limit=roll + 50, body=body
            )

    def user(self, text: str) -> None:
        self._time += 60 + int(self._random.random() * 400)  # the user reads and types
        self._history = self._history.plus([message("user", [text_block(text)])])

    def say(self, text: str, *calls: Json) -> None:
        self._time += 10 + int(self._random.random() * 31)
        self.turns.add(self._history, time=self._time, model="claude-opus-4-5")
        self._history = self._history.plus([message("assistant", [text_block(text), *calls])])

    def call(
        self, text: str, tool: str, arguments: Json, result: str, failed: bool = False
    ) -> None:
        call_id = f"toolu_example_{len(self.turns):03}"
        self.say(text, {"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        answer = message("user", [result_block(call_id, result, failed=failed)])
        self._history = self._history.plus([answer])

    def read(self, text: str, module: str) -> None:
        self.call(text, "Read", {"file_path": _path(module)}, _numbered(self._files[module]))

    def edit(self, text: str, module: str, old: str, new: str) -> None:
        before = self._files[module]
        path = _path(module)
        self._files[module] = before.replace(old, new)
        arguments: Json = {"file_path": path, "old_string": old, "new_string": new}
        arguments["replace_all"] = before.count(old) > 1
        line = before[: before.index(old)].count("\n")
        snippet = _numbered(self._files[module], max(line - 4, 0), line + 6)
        result = f"The file {path} has been updated. Here is a snippet of the edited file:\n"
        self.call(text, "Edit", arguments, result + snippet)

    def convert(self, module: str) -> None:
        models = "from billing.models import BillingError, Charge\n"
        money = "from billing.money import to_cents, to_money\n"
        self.edit(f"Now {module}.py, starting with the import.", module, models, models + money)
        for name, old, new in self._changes[module]:
            self.edit(f"`{name}` should round once, at the end.", module, old, new)

    def grep(self, text: str, needle: str) -> None:
        found = [
            f"billing/{module}.py:{number}:{line}"
            for module, source in self._files.items()
            for number, line in enumerate(source.splitlines(), 1)
            if needle in line
        ]
        pattern = needle.replace("(", r"\(").replace(".", r"\.")
        arguments = {"pattern": pattern, "path": "billing", "output_mode": "content", "-n": True}
        self.call(text, "Grep", arguments, "\n".join(found) or "No matches found")

    def bash(self, text: str, command: str, output: str, failed: bool = False) -> None:
        output = f"Exit code 1\n{output}" if failed else output or "(no output)"
        self.call(text, "Bash", {"command": command}, output, failed)

    def test(self, text: str, failing: bool = False) -> None:
        tests = [(module, name) for module in _MODULES for name, _, _ in self._changes[module]]
        failed = [name for module, name in tests if failing and module == "tax"][:3]
        lines = ["===== test session starts =====", f"collected {len(tests)} items", ""]
        for done, (module, name) in enumerate(tests, 1):
            verdict = "FAILED" if name in failed else "PASSED"
            lines += [f"tests/test_{module}.py::test_{name} {verdict} [{done / len(tests):4.0%}]"]
        error = "TypeError: unsupported operand type(s) for *: 'decimal.Decimal' and 'float'"
        lines += ["", "===== FAILURES ====="] if failed else [""]
        for name in failed:
            lines += [f"_____ test_{name} _____", "", f"    def test_{name}(buyer, lines):"]
            lines += [f">       assert tax.{name}(buyer, lines).amount * tax.DEFAULT_RATE > 0"]
            lines += [f"E       {error}", ""]
        lines += [f"FAILED tests/test_tax.py::test_{name} - {error}" for name in failed]
        counts = f"{len(failed)} failed, " * failing + f"{len(tests) - len(failed)} passed"
        lines += [f"===== {counts} in {1 + self._random.random():.2f}s ====="]
        self.bash(text, "pytest -v", "\n".join(lines), failing)


def _path(module: str) -> str:
    return f"{_ROOT}/billing/{module}.py"


def _numbered(source: str, start: int = 0, stop: int | None = None) -> str:
    lines = enumerate(source.splitlines()[start:stop], start + 1)
    return "\n".join(f"{number:6}\t{line}" for number, line in lines)
