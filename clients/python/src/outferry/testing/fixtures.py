"""The pytest plugin, which pytest finds through the package's entry point."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from outferry import Message, testing


@dataclass(frozen=True)
class Outbox:
    """The outbox of a test's database."""

    connection: object

    def published(self, topic: str | None = None) -> list[Message]:
        return testing.published(self.connection, topic)

    def clear(self) -> None:
        testing.clear(self.connection)


@pytest.fixture
def outferry_connection(request: pytest.FixtureRequest) -> object:
    """Override this with a blocking connection or session. Under pytest-django, it is Django's default."""
    if not request.config.pluginmanager.has_plugin("django"):
        pytest.fail("define the fixture outferry_connection, to give a connection to the test's database")
    # With this fixture, Django's connection leads to the test database.
    request.getfixturevalue("db")
    from django.db import connection

    return connection


@pytest.fixture
def outferry_outbox(outferry_connection: object) -> Iterator[Outbox]:
    """An empty outbox and inbox. Its `published()` lists the events that the test has written."""
    outbox = Outbox(outferry_connection)
    outbox.clear()
    yield outbox
    # An open transaction may have failed, and its rollback removes the events anyway.
    if not testing._has_begun(outferry_connection):
        outbox.clear()
