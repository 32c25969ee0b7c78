"""Checks of the text that the outbox and the inbox store. Each raises InvalidEvent."""

import re
from uuid import UUID

from outferry._errors import InvalidEvent
from outferry._payload import utf8


def text(name: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InvalidEvent(f"the {name} must be text without NUL characters")
    if not value.isascii():
        utf8(name, value)
    # Some libraries would bind a subclass, such as an Enum, by its name.
    return value if type(value) is str else str.__str__(value)


def required(name: str, value: object) -> str:
    if value is None or value == "":
        raise InvalidEvent(f"the {name} is missing")
    return text(name, value)


def spelled(value: object) -> object:
    """An integer or a UUID as text, and any other key or id as it is."""
    if isinstance(value, (str, bool)):
        return value
    if isinstance(value, int):
        return str(int(value))
    return str(value) if isinstance(value, UUID) else value


def is_version(digits: str | None) -> bool:
    return bool(re.fullmatch("[1-9][0-9]{0,17}", digits or ""))


def version(digits: str | None) -> int:
    if not is_version(digits):
        raise InvalidEvent("the version header must be a whole number, counting from 1")
    return int(digits or "")
