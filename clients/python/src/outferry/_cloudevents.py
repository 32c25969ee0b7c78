"""Opens the JSON envelope of a structured CloudEvent."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from outferry._errors import InvalidEvent

ATTRIBUTE_OF_FIELD = {"id": "id", "key": "partitionkey", "type": "type", "content_type": "datacontenttype"}
TRACE = ("traceparent", "tracestate")

# Numbers are only stepped over, and int() refuses long ones.
_DECODER = json.JSONDecoder(parse_int=float)
_SPACE = re.compile(r"[ \t\r\n]*")


def _media_type(content_type: object) -> str:
    return str(content_type or "").partition(";")[0].strip().lower()


def is_envelope(content_type: str | None) -> bool:
    return _media_type(content_type) == "application/cloudevents+json"


def _value_at(text: str, start: int) -> tuple[Any, int]:
    """The JSON value at `start`, and the position of the punctuation after it."""

    def after_space(position: int) -> int:
        return match.end() if (match := _SPACE.match(text, position)) else position

    value, end = _DECODER.raw_decode(text, after_space(start))
    return value, after_space(end)


def _members(text: str) -> Iterator[tuple[str, Any, str]]:
    """The name, the value and the value's own text, for each member of a JSON object."""
    text = text.strip()
    position, opener = 0, "{"
    while text[position : position + 1] == opener:
        name, colon = _value_at(text, position + 1)
        if not isinstance(name, str) or text[colon : colon + 1] != ":":
            raise ValueError("a member has no name")
        value, position = _value_at(text, colon + 1)
        yield name, value, text[colon + 1 : position]
        opener = ","
    if text[position:] != "}":
        raise ValueError("the text is not one object")


def open_envelope(envelope: bytes) -> tuple[dict[str, Any], bytes | None]:
    """The attributes and the payload. JSON data is cut out, not parsed and written, so it keeps its bytes."""
    try:
        attributes, payload = {}, None
        for name, value, text in _members(envelope.decode()):
            attributes[name] = value
            if name == "data":
                payload = text.encode()
        media_type = _media_type(attributes.get("datacontenttype"))
        is_json = not media_type or media_type.endswith(("/json", "+json"))
        if "data_base64" in attributes:
            payload = base64.b64decode(attributes["data_base64"], validate=True)
        elif not is_json and isinstance(attributes.get("data"), str):
            payload = attributes["data"].encode()
        return attributes, payload
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidEvent("the record is not a CloudEvents envelope, as its content type says") from error
