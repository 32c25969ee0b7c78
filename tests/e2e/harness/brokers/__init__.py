"""One module per sink, each exporting BROKER: a server with an independent client that reads it back."""

import importlib
import pkgutil
from dataclasses import dataclass
from datetime import datetime

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def broker_class(name):
    return importlib.import_module(f"{__name__}.{name}").BROKER


@dataclass
class Received:
    id: str
    topic: str
    key: str | None
    payload: bytes | None
    type: str | None
    content_type: str | None
    created_at: datetime | None
    headers: dict  # the event's own

    @classmethod
    def from_attributes(cls, topic, attributes, body):
        """For the sinks that carry an event's fields as attributes, beside its headers."""
        created_at = attributes.pop("created_at", None)
        return cls(
            id=attributes.pop("id"),
            topic=topic,
            key=attributes.pop("key", None),
            payload=None if attributes.pop("outferry-body", None) == "null" else body,
            type=attributes.pop("type", None),
            content_type=attributes.pop("content-type", None),
            created_at=created_at and datetime.fromisoformat(created_at),
            headers=attributes,
        )
