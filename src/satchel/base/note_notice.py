"""What the user is told, once, of what the model's notes cost. Light enough for a hook."""

from pathlib import Path

TEXT = (
    "Before a cut, Satchel asks your model for a short note, so that its reasons are not lost. "
    "Each is one more request on your key: a read of the cache and about 1,200 tokens of output. "
    'None is made on a subscription. `summary_model = "off"` under [context] stops them.'
)
FILE_NAME = "told-of-notes"


def take(home: Path) -> str:
    """The text, for the first process that asks. Empty for all others."""
    try:
        (home / FILE_NAME).touch(mode=0o600, exist_ok=False)
    except OSError:
        return ""
    return TEXT
