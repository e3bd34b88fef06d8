"""How a client is started: its program, arguments and variables."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

_ANSWER_SECONDS = 20


@dataclass(frozen=True)
class Start:
    program: str
    args: Sequence[str]
    environment: Mapping[str, str]

    def values_of(self, *names: str) -> list[str]:
        """The value of each use of an option."""
        return self._split(names)[0]

    def option(self, *names: str) -> str | None:
        """The last value of an option."""
        return next(reversed(self.values_of(*names)), None)

    def has_flag(self, *names: str) -> bool:
        """Whether one of them comes before any `--`."""
        end = [*self.args, "--"].index("--")
        return any(name in self.args[:end] for name in names)

    def without_option(self, *names: str) -> Self:
        return replace(self, args=self._split(names)[1])

    def with_args(self, *words: str) -> Self:
        """With these words before its own."""
        return replace(self, args=[*words, *self.args])

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(self, environment={**self.environment, **variables})

    def ask(self, *args: str) -> subprocess.CompletedProcess[bytes]:
        """The client's answer to a command, which runs away from any project and its settings."""
        return subprocess.run(
            [self.program, *args],
            env=self.environment,
            cwd=Path.cwd().anchor,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        )

    def _split(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """An option's values, and all the other arguments."""
        values = []
        rest = []
        words = iter(self.args)
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                rest += [word, *words]
            elif name in names:
                values.append(value if equals else next(words, ""))
            else:
                rest.append(word)
        return values, rest
