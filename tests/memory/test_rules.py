import pytest
from hypothesis import given
from hypothesis import strategies as st

from satchel.text.rules import rules_in

RULES = """\
Never touch migrations/0001_init.py.
dont push to main
Don’t add dependencies, e.g. lodash or ramda.
Only use the standard library.
Keep the public API as it is.
Leave the vendor folder alone.
Prefer small commits.
The billing module is off limits.
From now on, tabs.
I want you to sign every commit.
No new dependencies.
no emojis pls
Use pnpm, not npm.
Ask me before deleting anything.
Run the linter before every commit.
All timestamps go in UTC.
Every endpoint needs a test.
We use ruff here.
Stick to Python 3.9 syntax.
Hands off the CI config.
Could you please stop adding comments?
I'd rather you didn't mock the database.
I don't want any print statements.
Under no circumstances edit the lock file.
Reply in French.
The schema is frozen.
parse() must stay pure
DEBUG must stay off in production.
WARNING: never run this against production.
- **Do not** rename exported symbols
When you add a flag, document it in the README.
别动 config 目录。
请勿修改数据库结构。
统一用四个空格缩进。
以后提交信息都用中文写。
只能改 src 下面的文件
提交前先跑测试。
接口保持向后兼容。
不許刪除測試。""".splitlines()

OTHERS = """\
Fix the failing test in parser.py.
I don't know why it hangs.
Why does it never return?
It is always slow on Mondays.
Thanks, that works.
never mind
这两个函数有什么区别？
这个特别慢。
要不要加缓存？
2026-01-02 10:00:01 WARN retries must be positive
ValueError: size must be positive
error[E0382]: do not move out of a borrow
src/app.js:12:5: Strings must use singlequote.
No test folder found for package: ui
    # never call this twice
// Do not edit: generated.
if (always) {
E   AssertionError: must be equal""".splitlines()


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_is_found_word_for_word(rule):
    assert rules_in(f"The build is red.\n{rule}\nThanks.") == [rule]


@pytest.mark.parametrize("line", OTHERS)
def test_requests_remarks_and_pasted_lines_are_not_rules(line):
    assert rules_in(line) == []


def test_only_the_sentence_that_gives_the_rule_is_taken():
    text = "It broke. Never edit a.py. Have a look.\n```\nnever run this\n```\n坏了。不要改它。"
    assert rules_in(text) == ["Never edit a.py.", "不要改它。"]


def test_a_rule_after_a_fence_that_never_closes_is_found():
    assert rules_in("```\nx = 1\nNever edit a.py.") == ["Never edit a.py."]


def test_a_rule_keeps_its_list_and_its_wrapped_lines():
    wrapped = "Never change anything in the folder that holds the generated\nclient for billing."
    text = f"Do not touch these:\n- a.py\n- b.py\n\n{wrapped}\n- c.py"
    assert rules_in(text) == ["Do not touch these:", "- a.py", "- b.py", wrapped]


@pytest.mark.parametrize("filler", ["a", " ", "```a\n", "add, ", "。", "x = (\n"])
def test_a_rule_after_a_long_paste_is_found(filler):
    assert rules_in(filler * 50_000 + "\n```\n\nNever edit a.py.")[-1] == "Never edit a.py."


@given(st.lists(st.sampled_from([*RULES, *OTHERS, "\n", "\r\n", " ", "```", "\n```\n", "a" * 60])))
def test_what_is_found_is_in_the_text(parts):
    text = "".join(parts)
    assert all(rule in text for rule in rules_in(text))
