"""What a user with a Claude subscription is told, once, of the proxy. Light enough for a hook."""

from pathlib import Path

TEXT = """\
Claude Code is on a subscription. On such a login, Satchel's proxy:
- saves 5 to 8% of the quota, by users' fit of that meter, and next to nothing on the median run;
- turns off Remote Control;
- is a risk to your own account: Anthropic's terms point both ways on a proxy.
`satchel enable --no-proxy` sets up the plugin alone, and `--proxy` the proxy."""
FILE_NAME = "told-of-subscription"


def is_first_telling(home: Path) -> bool:
    """True for the first process that asks, which must then show the text."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / FILE_NAME).touch(mode=0o600, exist_ok=False)
    except OSError:
        return False
    return True
