"""Turns an event's payload into bytes."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from outferry._errors import InvalidEvent

JSON = "application/json"
Serializer = Callable[[Any], str | bytes]


def _plain(value: Any) -> object:
    """What stands for a value that JSON has no form of."""
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"JSON has no {value}")
        # As text, because most parsers would round a number to a double.
        return str(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        sign, length = "-" * (value.days < 0), abs(value)
        return f"{sign}P{length.days}DT{length.seconds}.{length.microseconds:06}S"
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"JSON has no {type(value).__name__}")


to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=_plain).encode

_serializer: tuple[Serializer, str] | None = None


def set_serializer(serializer: Serializer | None, content_type: str = JSON) -> None:
    """Names the function that encodes every payload other than bytes, text and None. None restores JSON."""
    global _serializer
    _serializer = (serializer, content_type) if serializer else None


def utf8(name: str, value: str) -> bytes:
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise InvalidEvent(f"the {name} holds half of a surrogate pair") from error


def encode(payload: object) -> tuple[bytes | None, str]:
    """The bytes, and the content type that they have unless the event gives one."""
    if isinstance(payload, str):
        return utf8("payload", payload), JSON
    if payload is None:
        return None, JSON
    if isinstance(payload, bytes | bytearray | memoryview):
        return bytes(payload), "application/octet-stream"
    serializer, content_type = _serializer or (to_json, JSON)
    try:
        encoded: object = serializer(payload)
    except (TypeError, ValueError) as error:
        if _serializer:
            raise InvalidEvent(f"the serializer refused the payload: {error}") from error
        raise InvalidEvent(
            f"the payload is not JSON: {error}; encode it yourself, or call set_serializer"
        ) from error
    if isinstance(encoded, str):
        return utf8("payload", encoded), content_type
    if not isinstance(encoded, bytes):
        raise InvalidEvent(f"the serializer gave {type(encoded).__name__}, not bytes or text")
    return encoded, content_type
