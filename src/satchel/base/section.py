"""A table of settings that checks its values. Importing pydantic would double a hook's time."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self, Union, dataclass_transform, get_args, get_origin

from satchel.base.database_url import DatabaseUrl, shown

Check = Callable[[Any], Any]
"""Returns the value as it is kept, or raises ValueError with the reason."""


class BadSettingError(ValueError):
    def __init__(self, reason: str, key: tuple[str, ...] = ()) -> None:
        super().__init__(f"{'.'.join(('settings', *key))}: {reason}")
        self.reason = reason
        self.key = key


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Section:
    """Each annotated attribute is a setting. Its methods are named as pydantic's are."""

    def __init__(self, /, **given: Any) -> None:
        for name, value in given.items():
            vars(self)[name] = _at(name, type(self).__annotations__.get(name), value)
        self.check()

    def check(self) -> None:
        """Raises BadSettingError if the values do not go together."""

    @classmethod
    def model_validate(cls, given: object) -> Self:
        return given if isinstance(given, cls) else cls(**_table(given))

    def model_copy(self, update: Mapping[str, Any]) -> Self:
        return type(self)(**{**vars(self), **update})

    @property
    def model_fields_set(self) -> set[str]:
        """The settings that were given a value."""
        return set(vars(self))

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).__annotations__}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("settings cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.values() == other.values()

    def __hash__(self) -> int:
        return hash(tuple(self.values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


def as_json(value: Any, fields: Callable[[Section], dict[str, Any]] = Section.values) -> Any:
    """Settings as plain data, without a database's login. With `vars`, only those given."""
    if isinstance(value, Section):
        value = fields(value)
    if isinstance(value, dict):
        return {name: as_json(each, fields) for name, each in value.items()}
    if isinstance(value, DatabaseUrl):
        return shown(value)
    return list(value) if isinstance(value, tuple) else value


def _at(name: str, kind: Any, value: Any) -> Any:
    """The checked value. A mistake in it is reported under this name."""
    try:
        return _checked(kind, value)
    except BadSettingError as error:
        raise BadSettingError(error.reason, (name, *error.key)) from None
    except ValueError as error:
        raise BadSettingError(str(error), (name,)) from None


def _checked(kind: Any, value: Any) -> Any:
    require(kind is not None, "unknown setting")
    form = get_origin(kind)
    parts = get_args(kind)
    if form is Union:
        return None if value is None else _checked(parts[0], value)
    if form is Annotated:
        for check in parts[1:]:
            value = check(value)
        return value
    if form is Literal:
        return one_of(*parts)(value)
    if form is dict:
        return {name: _at(name, parts[1], each) for name, each in _table(value).items()}
    return _boolean(value) if kind is bool else kind.model_validate(value)


def require(is_met: object, reason: str) -> None:
    if not is_met:
        raise BadSettingError(reason)


def _table(value: Any) -> dict[str, Any]:
    require(isinstance(value, Mapping), "Input should be a valid dictionary")
    return {str(name): each for name, each in value.items()}


def _boolean(value: Any) -> bool:
    word = str(value).lower()
    is_true = word in ("true", "t", "yes", "y", "on", "1")
    is_false = word in ("false", "f", "no", "n", "off", "0")
    require(is_true or is_false, "Input should be a valid boolean")
    return is_true


def text(value: Any) -> str:
    require(isinstance(value, str), "Input should be a valid string")
    return str(value)


def texts(value: Any) -> tuple[str, ...]:
    require(isinstance(value, list | tuple | set | frozenset), "Input should be a list")
    return tuple(map(text, value))


def one_of(*words: str) -> Check:
    def check(value: Any) -> str:
        word = str(value).strip().lower()
        others = ", ".join(map(repr, words[:-1]))
        require(word in words, f"Input should be {others} or {words[-1]!r}")
        return word

    return check


def number(value: Any, name: str = "number") -> float:
    require(not isinstance(value, bool), "a number is needed")
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        raise BadSettingError(f"Input should be a valid {name}") from None
    require(math.isfinite(found), "Input should be a finite number")
    return found


def integer(value: Any) -> int:
    found = number(value, "integer")
    require(found.is_integer(), "Input should be a valid integer, with no fractional part")
    return value if isinstance(value, int) else int(found)


def positive(value: float) -> float:
    require(value > 0, "Input should be greater than 0")
    return value


def between(least: float, most: float = math.inf) -> Check:
    def check(value: float) -> float:
        require(value >= least, f"Input should be greater than or equal to {least}")
        require(value <= most, f"Input should be less than or equal to {most}")
        return value

    return check
