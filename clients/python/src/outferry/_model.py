import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from outferry import _records
from outferry._errors import InvalidEvent

Outcome = Literal["handled", "duplicate", "stale"]
# A key or an id. An integer or a UUID is stored as its usual text.
Name = str | int | UUID


@dataclass(frozen=True)
class Event:
    """An event to write. Bytes and text are sent as they are, None as no payload, and the rest as JSON."""

    topic: str
    key: Name | None
    payload: object
    _: KW_ONLY
    type: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    id: Name | None = None
    content_type: str | None = None
    version: int | None = None  # the `version` header, for consumers' version guards
    serialize: bool = False  # lock the key until the transaction ends


@dataclass(frozen=True)
class Message:
    """A delivered event. The inbox needs only its id, and for the version guard its key and headers.

    The `from_` methods unwrap CloudEvents, and raise InvalidEvent for a record that has no id.
    """

    id: str
    key: str | None = None
    headers: Mapping[str, object] = field(default_factory=dict)
    _: KW_ONLY
    topic: str | None = None
    type: str | None = None
    content_type: str | None = None
    payload: bytes | None = None

    def header(self, name: str) -> str | None:
        """Brokers' clients give headers as text, bytes or numbers."""
        value = self.headers.get(name)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return None if value is None else str(value)

    def json(self) -> Any:
        """Parses the payload. A number with a fraction becomes a Decimal, so that it keeps its digits."""
        try:
            return json.loads(self.payload or b"", parse_float=Decimal)
        except (ValueError, RecursionError) as error:
            raise InvalidEvent(f"the payload of event {self.id} is not JSON") from error

    @classmethod
    def from_kafka(cls, record: object) -> "Message":
        """Takes an object or a mapping with `topic`, `key`, `value` and `headers`."""
        return cls(**_records.kafka(record))

    @classmethod
    def from_rabbitmq(
        cls, properties: object, body: bytes | None = None, routing_key: str | None = None
    ) -> "Message":
        """Takes pika's properties and body, or one message that also has the body, as aio-pika's does."""
        return cls(**_records.rabbitmq(properties, body, routing_key))

    @classmethod
    def from_nats(cls, message: object) -> "Message":
        """Takes an object or a mapping with `subject`, `data` and `headers`."""
        return cls(**_records.nats(message))

    @classmethod
    def from_redis(cls, entry: object, stream: str | bytes | None = None) -> "Message":
        """Takes a stream entry's fields, or the pair of its entry id and its fields."""
        return cls(**_records.redis(entry, stream))

    @classmethod
    def from_webhook(cls, headers: object, body: bytes) -> "Message":
        """Header names become lower case. This does not verify the request's signature."""
        return cls(**_records.webhook(headers, body))
