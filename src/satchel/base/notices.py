"""What the user is told only once. Light enough for a hook."""

from pathlib import Path
from typing import NamedTuple

HISTORY_MARK = "[Satchel: from past conversations."  # opens what `recall` and `handover` give


class Notice(NamedTuple):
    file_name: str  # in Satchel's home; the file is there once the user has been told
    text: str

    def was_shown(self, home: Path) -> bool:
        return (home / self.file_name).exists()

    def take(self, home: Path) -> str:
        """The text, for the first process that asks, which must show it. Empty for all others."""
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / self.file_name).touch(mode=0o600, exist_ok=False)
        except OSError:
            return ""
        return self.text


NOTES = Notice(
    "told-of-notes",
    "Before a cut, Satchel asks your model for a short note, so that its reasons are not lost. "
    "Each is one more request on your key: a read of the cache and about 1,200 tokens of output. "
    'None is made on a subscription. `summary_model = "off"` under [context] stops them.',
)
HISTORY = Notice(
    "told-of-history",
    "Satchel keeps a search index of your conversations on this machine, from its own records and "
    "from the clients' transcripts, with well-known forms of keys masked. An agent can search "
    "those of the repository that it works in, so what was said to one provider can then reach "
    "another. `history = false` under [store] turns this off.",
)
SUBSCRIPTION = Notice(
    "told-of-subscription",
    """\
Claude Code is on a subscription. On such a login, Satchel's proxy:
- saves 5 to 8% of the quota, by users' fit of that meter, and next to nothing on the median run;
- turns off Remote Control;
- is a risk to your own account: Anthropic's terms point both ways on a proxy.
`satchel enable --no-proxy` sets up the plugin alone, and `--proxy` the proxy.""",
)
