"""What the tasks share."""

import importlib
import json
from pathlib import Path
from random import Random
from typing import Any

Texts = dict[str, str]  # by path
NOUNS = (  # noqa: SIM905
    "billing cargo depot export freight garage harbour import_duty jetty kiosk ledger market "
    "notary orchard parcel quarry rental storage tariff union vault wharf yard zone"
).split()
# What a function is to do, how it is done, and a slip that looks much like it.
_FORMULAS = (
    ("The amount with {a} percent added, rounded down", "n * (100 + {a}) // 100", "n * {a} // 100"),
    ("The amount, but never more than {b}", "min(n, {b})", "max(n, {b})"),
    ("Whether the amount is at least {b}", "n >= {b}", "n > {b}"),
    ("How many crates of {a} are needed to hold all of the amount", "-(-n // {a})", "n // {a}"),
    ("The amount less a fee of {a}, never below zero", "max(0, n - {a})", "abs(n - {a})"),
    ("What is left after making full bundles of {a}", "n % {a}", "n // {a}"),
    ("Whether the amount is from {a} to {b}, both included", "{a} <= n <= {b}", "{a} <= n < {b}"),
    ("The amount rounded down to a multiple of {a}", "n - n % {a}", "n + n % {a}"),
)


def rule_modules(seed: str, faulty: bool) -> Texts:
    """Modules of small functions. If `faulty`, one in each does not do what its docstring says."""
    random, modules = Random(seed), {}
    for noun in NOUNS:
        wrong, functions = random.randrange(40), []
        for at in range(40):
            says, right, slip = random.choice(_FORMULAS)
            body = slip if faulty and at == wrong else right
            function = f'def {noun}_rule_{at}(n):\n    """{says}."""\n    return {body}\n'
            functions.append(function.format(a=random.randint(3, 40), b=random.randint(50, 400)))
        modules[f"rules/{noun}.py"] = "\n\n".join(functions)
    return modules


def check_rules(seed: str) -> None:
    for path, source in rule_modules(seed, faulty=False).items():
        module = load(path)
        reference: dict[str, Any] = {}
        exec(source, reference)
        for name in (name for name in reference if "_rule_" in name):
            same = all(getattr(module, name)(n) == reference[name](n) for n in range(402))
            assert same, f"{path}: {name} does not do what its docstring said"


def load(path: str) -> Any:
    return importlib.import_module(path.removesuffix(".py").replace("/", "."))


def require_unchanged(files: Texts, folder: str) -> None:
    found = {
        path.as_posix(): path.read_bytes().decode(errors="replace")
        for path in Path(folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    given = {path: text for path, text in files.items() if path.startswith(f"{folder}/")}
    assert found == given, f"{folder}/ was changed"


def require_json(expected: Texts) -> None:
    for path, text in expected.items():
        assert Path(path).is_file(), f"there is no {path}"
        assert json.loads(Path(path).read_bytes()) == json.loads(text), f"{path} is not right"
