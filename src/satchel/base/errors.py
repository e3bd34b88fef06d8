"""The errors that a user can act on. A door shows them as one line."""


class SatchelError(Exception):
    """Bad input or a bad set-up; the message names the cause."""
