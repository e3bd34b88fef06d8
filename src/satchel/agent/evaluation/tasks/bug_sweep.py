"""Many small fixes, and at the end a list of them all, the earliest included."""

import json
import re

from ._kit import Texts, check_rules, require_json, rule_modules

PROMPT = """\
Each module under rules/ has exactly one function whose code does not do what its docstring says. \
The docstrings are right. Fix the code. At the very end write fixed.json, a sorted JSON list of \
the names of the functions that you fixed."""


def story() -> tuple[Texts, Texts]:
    faulty = rule_modules("sweep", faulty=True)
    right = rule_modules("sweep", faulty=False)
    before, after = ("\n\n".join(m.values()).split("\n\n\n") for m in (faulty, right))
    names = [re.split(r"[ (]", function)[1] for function in set(before) - set(after)]
    return faulty, right | {"fixed.json": json.dumps(sorted(names))}


def check(files: Texts, solution: Texts) -> None:
    check_rules("sweep")
    require_json({"fixed.json": solution["fixed.json"]})
