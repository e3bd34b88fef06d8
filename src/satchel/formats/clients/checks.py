"""Which commands test, lint or build."""

import re

from satchel.formats.clients.shell_syntax import program_name

_MOST_WORDS = 30  # that are looked at
# Programs that only start another.
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch) run|(?:bundle|npm|pnpm|yarn|mise) exec|python[\d.]* -m"
    r"|npx|bunx|uvx|env|time|sudo|timeout)(?: (?:--(?:with|extra|group|project) \S+|-\S+|\w+=\S*"
    r"|\d\S*))* "
)
_TASK = (
    r"(?:[\w-]+:)?(?:test|lint|build|check|type-?check|verify|compile|vet|clippy)s?(?:[:_-]\S+)?"
)
_CHECK = re.compile(
    r"(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff check|ruff format .*--check"
    r"|jest|vitest|mocha|tsc|eslint|(?:biome|prettier) .*check|playwright test|node --test"
    r"|golangci-lint|staticcheck|cargo nextest|rspec|rubocop|phpunit|phpstan|shellcheck"
    r"|make|ninja|ctest|cmake --build|mvnw?|gradlew?"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|dotnet|swift|mix|rake|bazel|just|mise|turbo)"
    rf"(?: run| (?:--filter|--prefix|--cwd|-C|-w) \S+| [-+]\S+)*? {_TASK})(?: |\Z)"
)


def is_check(words: list[str]) -> bool:
    text = " ".join(words[:_MOST_WORDS])
    while True:
        program, space, rest = text.partition(" ")
        text = program_name(program) + space + rest
        runner = _RUNNER.match(text)
        if not runner:
            return bool(_CHECK.match(text)) and not {"--version", "--help"} & set(words)
        text = text[runner.end() :]
