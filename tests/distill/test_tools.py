"""The output of real test runners and compilers."""

import subprocess
import sys

import pytest

from satchel.distill import failure_line, verdict_line

# For each output: what must be kept, the line that explains the failure, and the verdict.
RUNS = {
    "pytest_collection": (
        ["ERROR collecting test_cart.py", "test_cart.py:1: in <module>"],
        "E   ModuleNotFoundError: No module named 'shop_missing'",
        "= 1 error in ",
    ),
    "pytest_error": (
        ["test_saves"],
        "ConnectionError: database is not running",
        "= 4 passed, 1 error in ",
    ),
    "jest_syntax": (
        ["pay.test.js", "Test suite failed to run"],
        "pay.test.js: Unexpected token (2:16)",
        "Test Suites: 1 failed, 12 passed, 13 total",
    ),
    "jest_failures": (
        ["● cart › sums prices", "Expected: 5", "Received: 4", "● cart › names the owner"],
        "sums prices",
        "Tests:       2 failed, 40 passed, 42 total",
    ),
    "vitest": (
        ["cart > sums prices", "cart > names the owner", "to deeply equal { owner: 'bob' }"],
        "AssertionError: expected 4 to be 5",
        "Tests  2 failed | 40 passed (42)",
    ),
    "go_undeclared": (
        [],
        "cart/cart.go:4:9: undefined: subtotal",
        "FAIL\tshop/cart [build failed]",
    ),
    "go_failure": (["shop_test.go:9: total is 4, want 5"], "--- FAIL: TestTotal", "FAIL\tshop\t"),
    "cargo_test": (
        ["sums_prices", "src/lib.rs:41", "left: 4", "right: 5"],
        "assertion `left == right` failed",
        "test result: FAILED. 40 passed; 1 failed",
    ),
    "cargo_build": (["--> src/lib.rs:1:24"], "error[E0308]: mismatched types", "could not compile"),
    "maven": (
        ["CartTest.sumsPrices", "Tests run: 2, Failures: 1"],
        "expected: <5> but was: <4>",
        "BUILD FAILURE",
    ),
}


@pytest.mark.parametrize("max_chars", [1200, 2000, 7000])
@pytest.mark.parametrize("name", RUNS)
def test_the_failure_and_the_verdict_are_kept(name, max_chars, output, checked):
    kept, failure, verdict = RUNS[name]
    shown = checked(output(name), max_chars).text
    assert [words for words in [*kept, failure, verdict] if words not in shown] == []
    assert "\x1b" not in shown


@pytest.mark.parametrize("name", RUNS)
def test_one_line_says_how_it_ended(name, output):
    _, failure, verdict = RUNS[name]
    assert failure in failure_line(output(name))
    assert verdict in verdict_line(output(name))


@pytest.mark.parametrize("name", ["pytest_error", "jest_syntax", "vitest", "go_failure", "maven"])
def test_a_test_run_is_known_as_one(name, output, checked):
    assert checked(output(name)).kind == "tests"


def test_passing_tests_are_collapsed(output, checked):
    result = checked(output("cargo_test"))
    assert result.text.count("... ok") <= 3
    assert "40 in all like the line above" in result.text


def test_compiler_errors_are_not_search_hits(output, checked):
    text = output("tsc").replace("(1,7)", ":1:7").replace("(2,21)", ":2:21")
    assert checked(text).kind == "log"
    assert failure_line(text) == text.split("\n")[0]
    assert failure_line(output("tsc")) == output("tsc").split("\n")[0]


@pytest.mark.parametrize("prefix", ["web-1  | ", "@shop/cart test: ", "2030-01-02T03:04:05.678Z "])
def test_a_runner_may_prefix_every_line(prefix, output, checked):
    text = "".join(prefix + line for line in output("cargo_test").splitlines(keepends=True))
    assert "left == right" in failure_line(text)
    assert "1 failed" in verdict_line(text)
    assert checked(text).text.count("... ok") <= 3


FAILURES = {
    f"test_{verb}_{noun}_when_the_customer_has_an_account": f"{noun} was not {verb} in time"
    for verb in ["packed", "priced", "taxed", "shipped", "billed"]
    for noun in ["book", "lamp", "chair", "kettle", "carpet"]
}


@pytest.fixture(scope="module")
def many_failures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    body = "".join(f"    step_{n} = {n}\n" for n in range(70))
    tests = [f"def {name}():\n{body}    raise ValueError({m!r})\n" for name, m in FAILURES.items()]
    (folder / "test_shop.py").write_text("\n".join(tests))
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--color=no"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("max_chars", [5000, 7000])
def test_25_failures_each_keep_their_name_and_message(many_failures, max_chars, checked):
    assert many_failures.count("\n") > 1900
    shown = checked(many_failures, max_chars).text
    for name, message in FAILURES.items():
        assert name in shown
        assert message in shown
    assert "25 failed" in shown


def test_failures_that_do_not_fit_are_counted(many_failures, checked):
    shown = checked(many_failures, 1500).text
    assert "25 failed" in shown
    assert "was not packed in time" in shown
    assert shown.endswith("more failure lines not shown]")


def test_a_short_output_with_two_failures_comes_back_as_it_is(checked):
    text = "FAILED a.py::test_a - assert 1 == 2\nFAILED a.py::test_b - KeyError\n2 failed in 0.1s\n"
    assert checked(text).text == text


def test_of_too_many_findings_the_first_are_kept(checked):
    findings = [f"src/part{n}.ts(1,7): error TS2304: Cannot find name 'a{n}'." for n in range(300)]
    shown = checked("\n".join(findings), 2000).text
    assert shown.startswith("\n".join(findings[:20]))
    assert shown.endswith("more failure lines not shown]")
