"""`failure_line` and `verdict_line` on short outputs."""

import argparse
import inspect

import pytest

from satchel.distill import failure_line, verdict_line


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Exit code 0\nall good",
        "10 passed, 0 failed in 1s",
        "test result: ok. 3 passed; 0 failed; 0 ignored",
        "Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
        "✖ 2 problems (0 errors, 2 warnings)",
        "ERROR the mock refused\n3 passed in 0.1s",
        "✓ prints ERROR and exit code 1",
        "a.c:3:1: warning: unused variable 'error'",
        "src/a.py:3:    raise ValueError('error: no')\nsrc/b.ts:9:error: string;",
        "app.log:12:2030-01-01 ERROR it broke",
        "     1\tERROR: this is line one\n     2\tFAILED to be code",
        "diff --git a/a b/a\n@@ -1 +1 @@\n-error: old\n+error: new\n FAIL: context",
        "interface Reply {\n  error: string;\n  code: number;\n}",
        "if [ -z $a ]; then\n  echo 'ERROR: no a'\n  exit 1\nfi",
        "# Help\n\nYou may see this:\n\n```\nerror: too many arguments\n```\n",
        "1) Open the lid\n2) Handle any error",
        "a1b2c3d Fix the error when a test failed",
        "src/errors.py\nsrc/failed_jobs.py",
        "这一节讲错误处理的方法。",
        pytest.param(inspect.getsource(argparse), id="source"),
    ],
)
def test_no_failure(text):
    assert failure_line(text) is None


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        ("", "Exit code 2", "\nusage: shop FILE"),
        ("Exit code 1\n", "could not open the till", ""),
        ("<returncode>127</returncode>\n", "bash: shopp: command not found", ""),
        ("", "fatal: not a git repository", ""),
        ("", "ls: cannot access 'a': No such file or directory", ""),
        ("", "Segmentation fault (core dumped)", ""),
        ("", "panic: runtime error: index out of range", "\n\ngoroutine 1 [running]:"),
        ('Traceback (most recent call last):\n  File "a.py", line 1\n', "KeyError: 'a'", ""),
        ("Traceback (most recent call last):\n  File 'a'\n", "shop.Empty: no items", ""),
        ("KeyError: 'a'\n\nDuring handling:\n\n", "OSError: closed", ""),
        ("", "a.c:3:1: error: expected ';'", "\na.c:9:1: error: more\nmake: *** [a] Error 1"),
        ("3 passed in 1s\n", "a.py:3: error: Name 'b' is not defined", ""),
        ("ERROR slow\n", "12:00:01 FATAL out of disk", "\nINFO stopping"),
        ("", "错误：无法连接数据库", ""),
        ("npm error code E404\n", "npm error 404 Not Found - shopp", ""),
        ("", "FAILED a.py::test_a - assert 1 == 2", "\n1 failed in 1s"),
        ("\ufeff\x1b[31m", "error: no such target", "\x1b[0m\r\n"),
        pytest.param("INFO fine\n" * 50_000, "FATAL lost", "\nINFO fine" * 50_000, id="long"),
    ],
)
def test_failure(before, line, after):
    assert failure_line(before + line + after) == line


def test_a_long_failure_line_is_cut_around_its_error():
    line = f"ERROR: {'x' * 900}"
    assert failure_line(line) == line[:200]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("....\n4 passed, 1 error in 0.3s\n", "4 passed, 1 error in 0.3s"),
        ("PASS\nok  \tshop\t0.2s\n", "ok  \tshop\t0.2s"),
        ("ok pkg 0.2s", "ok pkg 0.2s"),
        ("FAIL\tshop/a\t0.1s\nok  \tshop/b\t0.2s\nFAIL\n", "FAIL\tshop/a\t0.1s"),
        ("Tests: 3 failed\nTime: 1 s", "Tests: 3 failed"),
        ("Ran 3 tests in 0.1s\n\nFAILED (errors=1)\n", "FAILED (errors=1)"),
        ("Ran 3 tests in 0.1s\n\nOK\n", "OK"),
        ("[INFO] BUILD SUCCESS\n[INFO] Total time: 1 s", "[INFO] BUILD SUCCESS"),
        ("README.md:9:4 passed in 0.3s", None),
        ("hello", None),
    ],
)
def test_verdict(text, verdict):
    assert verdict_line(text) == verdict
