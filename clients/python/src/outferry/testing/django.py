"""A mixin for Django's test cases."""

import unittest
from collections.abc import Sequence

from django.db import connections

from outferry import Message, testing


class OutboxMixin(unittest.TestCase):
    """Empties the outbox and the inbox around each test, since Django's flush knows only its models' tables.

    Put it before TestCase or TransactionTestCase among the bases, and call super().setUp() in your own.
    """

    # The aliases of the databases that have outferry's tables.
    outbox_databases: Sequence[str] = ("default",)

    def setUp(self) -> None:
        super().setUp()
        for alias in self.outbox_databases:
            self.clear_published(alias)
            # A TestCase is inside atomic(), and rolls back instead.
            if not connections[alias].in_atomic_block:
                self.addCleanup(self.clear_published, alias)

    def published(self, topic: str | None = None, using: str = "default") -> list[Message]:
        return testing.published(connections[using], topic)

    def clear_published(self, using: str = "default") -> None:
        testing.clear(connections[using])
