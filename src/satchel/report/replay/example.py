"""A scripted run for those with no transcripts: five modules move from floats to `Decimal`."""

from collections.abc import Iterator
from itertools import product

from satchel.formats.transcripts import History, Run, Turn, message, result_block, text_block
from satchel.text.jsonio import Json

_START = 1_767_261_600.0
_STEP_SECONDS = 25
_PAUSES = (90, 450, 180, 360, 270)  # seconds that the user takes after each module
_MODULES = ("cart", "discount", "tax", "invoice", "refund")
_CHARGES = ("subtotal", "shipping", "deposit", "surcharge", "credit", "rebate", "duty", "handling")
_SCOPES = ("order", "customer", "region")
_TASK = (
    "Our totals are sometimes a cent off because billing/ rounds floats. Refactor its five modules "
    "to use Decimal. One rule: never edit anything under tests/."
)
_FLOAT = "    amount = round(sum(float(line.{scope}_{charge}) for line in lines), 2)\n"
_DECIMAL = "    amount = to_cents(sum(Decimal(line.{scope}_{charge}) for line in lines))\n"
_FUNCTION = '''
def {scope}_{module}_{charge}({scope}, lines, *, currency="EUR"):
    """The {charge} on one {scope}'s {module} lines, in the given currency."""
    lines = [line for line in lines if line.{scope}_id == {scope}.id and not line.void]
    if len(lines) > MOST_LINES:
        raise BillingError(f"{scope} {{{scope}.id}} has too many {charge} lines")
{amount}    log.debug("{scope}_{module}_{charge}: %s %s", amount, currency)
    return Charge("{charge}", amount, currency)

'''


def example() -> Run:
    """The same run every time. It records no usage."""
    turns = []
    history = History([message("user", [text_block(_TASK)])])
    time = _START
    for module, pause in zip(_MODULES, _PAUSES, strict=True):
        for reply, answer in _conversion(module):
            turns.append(Turn(time, "claude-opus-4-5", history))
            history = history.plus([message("assistant", [reply]), message("user", [answer])])
            time += _STEP_SECONDS
        time += pause
    return Run("scripted example", "claude-code", "messages", "example", turns, scripted=True)


def _conversion(module: str) -> Iterator[tuple[Json, Json]]:
    """The steps that convert one module: each is the model's reply, and what answers it."""
    path = f"/home/dev/shop/billing/{module}.py"
    functions = [{"scope": scope, "charge": charge} for charge, scope in product(_CHARGES, _SCOPES)]
    source = "".join(
        _FUNCTION.format(module=module, amount=_FLOAT.format(**names), **names)
        for names in functions
    )
    yield _call(f"{module}_read", "Read", {"file_path": path}, _numbered(source))
    for number, names in enumerate(functions):
        old = _FLOAT.format(**names)
        new = _DECIMAL.format(**names)
        source = source.replace(old, new)
        edit = {"file_path": path, "old_string": old, "new_string": new}
        yield _call(f"{module}_{number}", "Edit", edit, f"The file {path} has been updated.")
    yield _call(f"{module}_review", "Read", {"file_path": path}, _numbered(source))
    yield _call(f"{module}_test", "Bash", {"command": f"pytest -k {module}"}, "24 passed in 1.20s")
    yield text_block(f"{module}.py is converted, and its tests pass."), text_block("Good. Go on.")


def _call(name: str, tool: str, arguments: Json, result: str) -> tuple[Json, Json]:
    call = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": arguments}
    return call, result_block(f"toolu_{name}", result)


def _numbered(source: str) -> str:
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(source.splitlines(), 1))
