"""A passage that a search has found, and how it is shown."""

from typing import NamedTuple

from satchel.history.conversations import described

HEADING = "§ "  # starts each line that says who spoke


class Hit(NamedTuple):
    """The fields are the keys of `recall --json`."""

    path: str  # the archive file, memory file or transcript that holds it; else empty
    line: int  # of `text` in an archive or memory file; else 0
    text: str  # the line of the passage that matches best
    passage: str = ""
    time: str = ""
    client: str = ""
    conversation: str = ""
    branch: str = ""
    speaker: str = "result"
    call: str = ""  # the start of the call that it is the result of
    place: str = ""  # what `--read` takes

    def __str__(self) -> str:
        speaker = f"{self.speaker} of {self.call}" if self.call else self.speaker
        place = self.place and f"--read {self.place}"
        heading = HEADING + described(self.time, self.client, self.branch, speaker, place)
        in_file = f"{self.path}:{self.line}: {self.text}" if self.line else ""
        return "\n".join(filter(None, [in_file, heading, quoted(self.passage).strip("\n")]))


def quoted(text: str) -> str:
    """The text, with no line that could pass for a heading."""
    return f"\n{text}".replace(f"\n{HEADING}", f"\n {HEADING}")[1:]
