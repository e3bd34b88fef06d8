"""Every Python example in the manual runs, against the scripted provider."""

import ast
import re
from pathlib import Path

import pytest
from support.api_replies import Call, Reply
from support.provider import Provider
from support.serving import KEY

MANUAL = (Path(__file__).parents[2] / "docs/library.md").read_text()
EXAMPLES = {
    f"{section.partition(chr(10))[0]} {number}": code
    for section in re.split(r"^##+ ", MANUAL, flags=re.MULTILINE)
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", section, re.DOTALL), 1)
}


def script(seen):
    if "satchel_search_tools" in seen.text:
        return Reply(calls=[Call("satchel_search_tools", {"query": "open an issue"})])
    if "run_tests" in seen.text and "3 passed" not in seen.text:
        return Reply(calls=[Call("run_tests", {})])
    return Reply("Done.")


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_runs_and_prints_what_it_says(code, needs, monkeypatch, tmp_path, capsys):
    imports = [node for node in ast.parse(code).body if isinstance(node, ast.ImportFrom)]
    needs(*(node.module.partition(".")[0] for node in imports))
    monkeypatch.chdir(tmp_path)
    with Provider(script) as provider:
        for vendor, url in (("ANTHROPIC", provider.url), ("OPENAI", f"{provider.url}/v1")):
            monkeypatch.setenv(f"{vendor}_BASE_URL", url)
            monkeypatch.setenv(f"{vendor}_API_KEY", KEY)
        names = {"__name__": "__main__"}
        exec(compile(code, "docs/library.md", "exec"), names)
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
    assert provider.refused == []
    if "satchel" in names:
        assert names["satchel"].savings.requests == len(provider.seen)
