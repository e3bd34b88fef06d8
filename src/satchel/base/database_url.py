"""The URL of a PostgreSQL database, which may hold a password and so is never shown whole."""

import re

_SCHEME = re.compile(r"postgres(ql)?://")
_AFTER_A_SCHEME = re.compile(r"(postgres(ql)?://).*", re.IGNORECASE | re.DOTALL)


class DatabaseUrl:
    def __init__(self, text: str) -> None:
        self._text = text

    def get_secret_value(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DatabaseUrl) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


def checked(url: object) -> DatabaseUrl:
    """Refuses a URL in which libpq would take part of the password for a name, and show it."""
    text = url.get_secret_value() if isinstance(url, DatabaseUrl) else str(url).strip()
    if not (scheme := _SCHEME.match(text)):
        raise ValueError("write it as postgresql://USER:PASSWORD@HOST/DATABASE")
    login, _, place = text[scheme.end() :].rpartition("@")
    if re.search("[@/?]", login) or re.match(r"[^/?\[,]*:[^/?,]*[^/?,\d]", place):
        raise ValueError("percent-encode any @, / or ? in the password; a port is a number")
    return DatabaseUrl(text)


def shown(url: DatabaseUrl) -> str:
    """Its host and database, without the login or the parameters."""
    place = _SCHEME.sub("", url.get_secret_value(), count=1).rpartition("@")[2]
    return f"postgresql://{place.partition('?')[0]}"


def without_url(text: str) -> str:
    """For what a user has typed in the wrong place."""
    return _AFTER_A_SCHEME.sub(r"\1…", text)
