import json

import pytest

from satchel.base.errors import SatchelError
from satchel.catalog.code import Codebase, render
from satchel.text import tokens

CART = '''\
import json

from .tax import rate


class Cart:
    """A customer's basket."""

    # 计算总价
    @property
    def total(self):
        return sum(self.prices) * rate()

    def dump(self):
        # The total goes last.
        return json.dumps("total")


def checkout(cart):
    """Charge the credit card."""
    return cart.total
'''


@pytest.fixture
def code(project, write):
    write("shop/__init__.py", "")
    write("shop/cart.py", CART)
    write("shop/tax.py", "def rate():\n    return 1.2\n\n\nregions = ['bavaria']\n")
    write("a_test.py", "from shop import cart\n\n\ndef total():\n    assert cart.Cart().total\n")
    return Codebase(project)


def places(answer):
    return [(piece.path, piece.name) for piece in answer.pieces]


@pytest.mark.parametrize("name", ["Cart.total", "shop.cart.Cart.total()", "cart::TOTAL"])
def test_find_gives_the_whole_function_with_its_place(code, name):
    lines = "\n".join(CART.split("\n")[8:12])
    assert render(code.find(name)) == f"shop/cart.py:9-12 method Cart.total\n{lines}"


def test_find_puts_tests_last_and_suggests_names(code):
    assert places(code.find("total")) == [("shop/cart.py", "Cart.total"), ("a_test.py", "total")]
    assert "similar names: checkout" in render(code.find("chekout"))


def test_refs_skip_comments_strings_and_the_definition(code):
    found = [(piece.name, piece.uses) for piece in code.refs("Cart.total").pieces]
    assert found == [("checkout", (21,)), ("total", (5,))]
    assert places(code.refs("rate")) == [("shop/cart.py", "Cart.total"), ("shop/cart.py", "")]


@pytest.mark.parametrize(
    ("words", "best"),
    [
        ("charging cards", ("shop/cart.py", "checkout")),
        ("总价", ("shop/cart.py", "Cart.total")),
        ("BASKET", ("shop/cart.py", "Cart")),
        ("bavaria", ("shop/tax.py", "")),
        ("\"credit* NEAR(card) -- '; \ud800", ("shop/cart.py", "checkout")),
    ],
    ids=range(5),
)
def test_search(code, words, best):
    assert places(code.search(words))[0] == best


def test_a_closure_is_searched_as_part_of_its_function(code, write):
    write("a.py", "def outer():\n    def inner():\n        return 'walrus'\n")
    assert places(code.search("walrus")) == [("a.py", "outer")]
    assert places(code.find("inner")) == [("a.py", "outer.inner")]


@pytest.mark.parametrize("text", ["%", "' OR 1=1 --", "*", "\ud800", "a\0b", "the"], ids=range(6))
def test_a_query_stays_text(code, text):
    assert code.find(text).pieces == code.refs(text).pieces == []
    assert code.search(text.replace("1", "")).pieces == []


def test_a_file_from_windows_gives_the_same_answers(code, write):
    def answers():
        path = "shop/cart.py"
        return code.outline(path), code.find("Cart"), code.refs("total"), code.deps(path)

    clean = answers()
    write("shop/cart.py", "\ufeff" + CART.replace("\n", "\r\n"))
    assert answers() == clean


@pytest.mark.parametrize("budget", [100, 150, 400, 2000])
def test_every_answer_fits_and_no_function_is_cut(code, write, budget):
    methods = "".join(f"    def step_{n}(self):\n        return rate({n})\n" for n in range(400))
    write("big.py", f"class Big:\n{methods}")
    for number in range(60):
        write(f"user_{number}.py", "import shop.tax\n")
    answers = [code.find("Big"), code.refs("rate"), code.search("step", limit=50)]
    for answer in [*answers, code.outline("big.py"), code.deps("shop/tax.py")]:
        assert 0 < tokens.count(render(answer, budget)) <= budget
    text = render(answers[1], budget)
    assert text.count("    def step_") == text.count("        return rate(")
    assert text.endswith("more]")
    assert "big.py:1-801 class Big" in render(answers[0], budget)


@pytest.mark.parametrize(
    ("files", "imports", "external"),
    [
        (
            {"src/p/a.py": "import json, p.b as c\nfrom . import d, x\nfrom ..p.e import *"}
            | dict.fromkeys(["src/p/__init__.py", "src/p/json.py"], ""),
            ["src/p/__init__.py", "src/p/b.py", "src/p/d.py", "src/p/e/__init__.py"],
            ["json"],
        ),
        (
            {"s/a.ts": "import b from './b.js'; export * from '../c';require('fs');import('@/d')"},
            ["c/index.tsx", "s/b.ts", "s/d.js"],
            ["fs"],
        ),
        (
            {"a.go": 'package a\nimport ("fmt"; x "e.org/m/fmt")', "go.mod": "module e.org/m\n"},
            ["fmt/b.go", "fmt/c.go"],
            ["fmt"],
        ),
        (
            {"src/a.rs": "mod b; use crate::{c::T, d as e}; use std::io; mod t { use super::*; }"}
            | {"src/lib.rs": ""},
            ["src/a/b.rs", "src/c/mod.rs", "src/d.rs"],
            ["std::io"],
        ),
        (
            {"m/x/A.java": "import static x.y.B.run; import x.z.*; import java.util.List;"},
            ["m/x/y/B.java", "m/x/z/C.java"],
            ["java.util.List"],
        ),
        (
            {"src/a.c": '#include "b.h"\n#include <k/c.h>\n#include <stdio.h>\n', "b.h": ""},
            ["include/k/c.h", "src/b.h"],
            ["<stdio.h>"],
        ),
    ],
    ids=["python", "typescript", "go", "rust", "java", "c"],
)
def test_deps_go_both_ways(project, write, files, imports, external):
    for path, text in (dict.fromkeys(imports, "") | files).items():
        write(path, text)
    importer, code = next(iter(files)), Codebase(project)
    assert (code.deps(importer).imports, code.deps(importer).external) == (imports, external)
    assert [code.deps(path).imported_by for path in imports] == [[importer]] * len(imports)


@pytest.mark.usefixtures("code")
def test_the_commands(satchel, project, monkeypatch):
    monkeypatch.chdir(project / "shop")
    outline = "shop/tax.py (5 lines)\n1-2 def rate():\n"
    assert satchel("code", "outline", "tax.py").stdout == outline
    assert satchel("code", "outline", "shop/tax.py").stdout == outline
    deps = json.loads(satchel("code", "deps", "tax.py", "--json").stdout)
    assert deps["imported_by"] == ["shop/cart.py"]
    assert "function checkout (used on 21)" in satchel("code", "refs", "total").stdout
    assert "def checkout" in satchel("code", "search", "credit", "card").stdout
    assert satchel("code", "find", "absent").status == 1
    assert "at least 100" in satchel("code", "find", "rate", "--budget", 0).stderr


@pytest.mark.parametrize(
    ("file", "cause"),
    [("absent.py", "no file"), ("shop", "no file"), ("a.txt", "in no"), ("a\0.py", "outside")],
    ids=range(4),
)
def test_a_bad_file_is_named(code, write, file, cause):
    write("a.txt", "")
    for question in (code.outline, code.deps):
        with pytest.raises(SatchelError, match=cause):
            question(file)
