"""psycopg 3, blocking and asynchronous."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from outferry._adapter import Adapter, AsyncAdapter, Parameters, Reply
from outferry._libraries.dbapi import not_begun

# libpq's PQTRANS_INTRANS and PQTRANS_INERROR.
_IN_TRANSACTION = (2, 3)
_NO_ROWS = Reply((), 0)


def _tuples(_cursor: object) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """A row factory to use instead of the caller's."""
    return tuple


class Psycopg(Adapter):
    dialect = "postgresql"

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def require_transaction(self) -> None:
        if self.connection.pgconn.transaction_status not in _IN_TRANSACTION:
            raise not_begun("call this inside `with connection.transaction():`, and not in pipeline mode")

    def execute(self, sql: str, parameters: Parameters) -> Reply:
        cursor = self.connection.cursor(row_factory=_tuples).execute(sql.replace("?", "%s"), parameters)
        return Reply(cursor.fetchall(), 0) if sql.startswith("SELECT") else _NO_ROWS


class AsyncPsycopg(AsyncAdapter):
    dialect = "postgresql"

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    async def require_transaction(self) -> None:
        if self.connection.pgconn.transaction_status not in _IN_TRANSACTION:
            raise not_begun(
                "call this inside `async with connection.transaction():`, and not in pipeline mode"
            )

    async def execute(self, sql: str, parameters: Parameters) -> Reply:
        async with self.connection.cursor(row_factory=_tuples) as cursor:
            await cursor.execute(sql.replace("?", "%s"), parameters)
            return Reply(await cursor.fetchall() if sql.startswith("SELECT") else (), cursor.rowcount)

    def savepoint(self) -> AbstractAsyncContextManager[object]:
        nested: AbstractAsyncContextManager[object] = self.connection.transaction()
        return nested
