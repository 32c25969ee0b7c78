"""Reads a Message's fields from each sink's layout. Brokers' libraries are recognised by shape alone."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from outferry import _cloudevents
from outferry._errors import InvalidEvent

Fields = dict[str, Any]

# A message is often logged or copied to a dead-letter topic, so it does not keep these.
_CREDENTIALS = ("authorization", "proxy-authorization", "cookie", "webhook-signature")


def _part(record: Any, name: str) -> Any:
    """An entry, an attribute, or the result of a method, as confluent-kafka has."""
    value = record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
    return value() if callable(value) else value


def _decoded(value: object) -> object:
    """Bytes become text if they are UTF-8."""
    if isinstance(value, bytes | bytearray):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value


def _headers(given: Any) -> Fields:
    pairs = given.items() if hasattr(given, "items") else given or ()
    return {str(_decoded(name)): _decoded(value) for name, value in pairs}


def _text(name: str, value: object) -> str | None:
    value = _decoded(value)
    if value is not None and not isinstance(value, str):
        raise InvalidEvent(f"the record's {name} is not UTF-8 text")
    return value


def _fields(
    headers: Fields, payload: Any, prefix: str, is_percent_encoded: bool = False, **texts: object
) -> Fields:
    """`prefix` starts the names of the headers that are CloudEvents attributes."""
    fields: Fields = {name: _text(name, value) for name, value in texts.items()}
    if payload is not None:
        payload = payload.encode() if isinstance(payload, str) else bytes(memoryview(payload))
    attributes: Fields = {}
    if _cloudevents.is_envelope(fields["content_type"]):
        attributes, payload = _cloudevents.open_envelope(payload or b"")
        fields["content_type"] = None
        headers = {name: attributes[name] for name in _cloudevents.TRACE if name in attributes} | headers
    elif prefix + "specversion" in headers:
        attributes = {
            name.removeprefix(prefix): unquote(value) if is_percent_encoded else value
            for name, value in headers.items()
            if name.startswith(prefix) and isinstance(value, str)
        }
    for name, attribute in _cloudevents.ATTRIBUTE_OF_FIELD.items():
        if fields[name] is None:
            fields[name] = _text(name, attributes.get(attribute))
    if not fields["id"]:
        raise InvalidEvent("the record has no event id, so it did not come from an outbox")
    return fields | {"headers": headers, "payload": payload}


def kafka(record: object) -> Fields:
    headers = _headers(_part(record, "headers"))
    return _fields(
        headers,
        _part(record, "value"),
        "ce_",
        id=headers.pop("id", None),
        topic=_part(record, "topic"),
        key=_part(record, "key"),
        type=headers.pop("type", None),
        content_type=headers.pop("content-type", None),
    )


def rabbitmq(properties: object, body: bytes | None, routing_key: str | None) -> Fields:
    headers = _headers(_part(properties, "headers"))
    return _fields(
        headers,
        _part(properties, "body") if body is None else body,
        "ce-",
        id=_part(properties, "message_id"),
        topic=routing_key or _part(properties, "routing_key"),
        key=headers.pop("key", None),
        type=_part(properties, "type"),
        content_type=_part(properties, "content_type"),
    )


def nats(message: object) -> Fields:
    headers = _headers(_part(message, "headers"))
    return _fields(
        headers,
        _part(message, "data"),
        "ce-",
        is_percent_encoded=True,
        id=headers.pop("id", None),
        topic=_part(message, "subject"),
        key=headers.pop("key", None),
        type=headers.pop("type", None),
        content_type=headers.pop("content-type", None),
    )


def redis(entry: Any, stream: str | bytes | None) -> Fields:
    headers = _headers(entry if isinstance(entry, Mapping) else entry[1])
    return _fields(
        headers,
        headers.pop("payload", None),
        "ce_",
        id=headers.pop("id", None),
        topic=stream,
        key=headers.pop("key", None),
        type=headers.pop("type", None),
        content_type=headers.pop("content_type", None),
    )


def _from_latin1(value: object) -> object:
    """The relay sends headers in UTF-8, which WSGI and most Python servers read as Latin-1."""
    if isinstance(value, str):
        with suppress(UnicodeError):
            return value.encode("latin-1").decode()
    return value


def webhook(given: object, body: bytes) -> Fields:
    headers = {
        name.lower(): _from_latin1(value)
        for name, value in _headers(given).items()
        if name.lower() not in _CREDENTIALS
    }
    return _fields(
        headers,
        body,
        "ce-",
        is_percent_encoded=True,
        id=headers.pop("webhook-id", None),
        topic=headers.pop("topic", None),
        key=headers.pop("key", None),
        type=headers.pop("type", None),
        # WSGI servers may give an absent content type as an empty one.
        content_type=headers.pop("content-type", None) or None,
    )
