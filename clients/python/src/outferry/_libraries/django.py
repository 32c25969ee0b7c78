import sys
from contextlib import AbstractContextManager
from typing import Any

from outferry._adapter import Adapter, Parameters, Reply
from outferry._errors import NotInTransaction
from outferry._libraries.dbapi import execute_on


class Django(Adapter):
    """One of `django.db.connections`."""

    def __init__(self, connection: Any) -> None:
        if connection.vendor not in ("postgresql", "mysql", "sqlite"):
            raise TypeError(f"outferry does not support {connection.vendor}")
        self.connection = connection
        self.dialect = connection.vendor

    def require_transaction(self) -> None:
        if not self.connection.in_atomic_block:
            alias = self.connection.alias
            using = "" if alias == "default" else f"using={alias!r}"
            raise NotInTransaction(
                f"Django's database {alias!r} is not in a transaction; call this inside"
                f" `with transaction.atomic({using}):`, or pass the `connections[alias]` that is in one"
            )

    def execute(self, sql: str, parameters: Parameters) -> Reply:
        with self.connection.cursor() as cursor:
            return execute_on(cursor, sql.replace("?", "%s"), parameters)

    def savepoint(self) -> AbstractContextManager[object]:
        """Django's own, which also forgets the on_commit callbacks of a handler that fails."""
        from django.db import transaction

        nested: AbstractContextManager[object] = transaction.atomic(using=self.connection.alias)
        return nested


def behind_proxy(proxy: Any) -> Django:
    """`django.db.connection` looks up this thread's connection for every attribute, so do that once."""
    return Django(proxy._connections[proxy._alias])


def owner_of(driver_connection: object) -> Django | None:
    """The Django connection that wraps a driver's connection, if any does."""
    db = sys.modules.get("django.db")
    if db is None or not sys.modules["django.conf"].settings.configured:
        return None
    connections = db.connections.all(initialized_only=True)
    return next((Django(each) for each in connections if each.connection is driver_connection), None)
