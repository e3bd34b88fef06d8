"""How a client is started: its program, arguments and variables."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

_ANSWER_SECONDS = 20


class UnmanagedError(Exception):
    """The client's provider is one that Satchel cannot stand in front of."""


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

    def first_word(self, taking_values: Sequence[str]) -> str:
        """The first argument that is no option, nor the value of one of those. Empty if none is."""
        return next(
            (word for word in self._split(taking_values)[1] if not word.startswith("-")), ""
        )

    def without_option(self, *names: str) -> Self:
        return replace(self, args=self._split(names)[1])

    def with_args(self, *words: str) -> Self:
        """With these words before its own."""
        return replace(self, args=[*words, *self.args])

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(self, environment={**self.environment, **variables})

    def ask(
        self, *args: str, folder: str = "", seconds: float | None = _ANSWER_SECONDS
    ) -> subprocess.CompletedProcess[bytes]:
        """The client's answer to a command. With no folder, it runs away from any project."""
        # Through a pipe, OpenCode can exit before a long answer has been read.
        with tempfile.TemporaryFile() as answer:
            done = subprocess.run(
                [self.program, *args],
                env=self.environment,
                cwd=folder or Path.cwd().anchor,
                stdin=subprocess.DEVNULL,
                stdout=answer,
                stderr=subprocess.PIPE,
                timeout=seconds,
            )
            answer.seek(0)
            done.stdout = answer.read()
        return done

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


def direct_to_loopback(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep a company's outgoing proxy from taking requests meant for ours."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        return {}
    lower = environment.get("no_proxy") or environment.get("NO_PROXY", "")
    upper = environment.get("NO_PROXY", lower)
    # Some programs know a star only on its own, and for Codex it covers no address.
    lower = lower if lower == "*" else with_loopback(lower)
    return {"no_proxy": lower, "NO_PROXY": with_loopback(upper)}


def with_loopback(exempt: str) -> str:
    """That value of NO_PROXY, with Satchel's address."""
    return f"{exempt},127.0.0.1".removeprefix(",")
