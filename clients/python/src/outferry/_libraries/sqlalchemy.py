"""SQLAlchemy's sessions and connections, blocking and asynchronous."""

import functools
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

from outferry._adapter import Adapter, AsyncAdapter, Dialect, Parameters, Reply
from outferry._errors import NotInTransaction

_DIALECTS: dict[str, Dialect] = {
    "postgresql": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
}
_PICK_ONE = "pass `outferry.bound_to(session, Model)`, with the model whose changes the event belongs to"


@functools.lru_cache
def _statement(sql: str) -> Any:
    from sqlalchemy import text

    first, *rest = sql.split("?")
    return text(first + "".join(f":p{number}{part}" for number, part in enumerate(rest)))


def _named_bind(session: Any, target: Any) -> Any:
    """The engine or connection that a session uses for a mapped class, a table or an engine."""
    if hasattr(target, "sync_engine"):
        return getattr(target, "sync_connection", None) or target.sync_engine
    from sqlalchemy import Connection, Engine, Table

    if isinstance(target, Engine | Connection):
        return target
    return session.get_bind(clause=target) if isinstance(target, Table) else session.get_bind(mapper=target)


def _default_bind(session: Any) -> Any:
    from sqlalchemy.exc import UnboundExecutionError

    try:
        return session.get_bind()
    except UnboundExecutionError:
        # The mapping is public from SQLAlchemy 2.1.
        binds = set((session.binds if hasattr(session, "binds") else session._Session__binds).values())
        if not binds:
            raise
    if len(binds) > 1:
        raise NotInTransaction(f"the session has several databases; {_PICK_ONE}")
    return binds.pop()


class SqlAlchemy(Adapter):
    """A Session or a Connection. `target` picks one of a session's databases, as bound_to() describes."""

    def __init__(self, owner: Any, target: object = None) -> None:
        self.owner, self._target = owner, target
        self._is_session = hasattr(owner, "get_bind")
        if not self._is_session:
            self._bind = owner
        else:
            self._bind = _default_bind(owner) if target is None else _named_bind(owner, target)
        name = self._bind.dialect.name
        if name not in _DIALECTS:
            raise TypeError(f"outferry does not support {name}")
        self.dialect = _DIALECTS[name]

    def _connection(self) -> Any:
        """Asks a session each time, because that is when it sets a pending savepoint."""
        return self.owner.connection({"bind": self._bind}) if self._is_session else self.owner

    def require_transaction(self) -> None:
        if not self.owner.in_transaction():
            kind = "session" if self._is_session else "connection"
            raise NotInTransaction(
                f"the {kind} is not in a transaction; call this inside `{kind}.begin()`, or after a statement"
            )
        if self._is_session:
            # Order per key needs the aggregate's row to be locked before its event is written.
            self.owner.flush()
            self._refuse_another_database()
        connection = self._connection()
        pooled = connection.connection
        if self.dialect == "sqlite" and pooled.driver_connection.in_transaction:
            return
        if connection.dialect.detect_autocommit_setting(pooled.dbapi_connection):
            raise NotInTransaction("the connection is not in a transaction; turn off AUTOCOMMIT")
        if self.dialect == "sqlite":
            # sqlite3 waits for the first write to begin, and releasing a savepoint before that would commit.
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _refuse_another_database(self) -> None:
        """A session commits each of its databases separately, so its default one may be the wrong one."""
        used = getattr(self.owner.get_transaction(), "_connections", None)
        if self._target is None and used and self._bind not in used:
            raise NotInTransaction(f"the session's transaction is on another of its databases; {_PICK_ONE}")

    def execute(self, sql: str, parameters: Parameters) -> Reply:
        values = {f"p{number}": value for number, value in enumerate(parameters)}
        with self._connection().execute(_statement(sql), values) as result:
            changed = result.rowcount
            return Reply(result.all() if "SELECT" in sql else (), changed)

    def savepoint(self) -> AbstractContextManager[object]:
        nested: AbstractContextManager[object] = self.owner.begin_nested()
        return nested


class AsyncSqlAlchemy(AsyncAdapter):
    """An AsyncSession or an AsyncConnection, which runs the blocking adapter on the object that it wraps."""

    def __init__(self, owner: Any, target: object = None) -> None:
        self.owner = owner
        wrapped = owner.sync_session if hasattr(owner, "sync_session") else owner.sync_connection
        if wrapped is None:
            raise NotInTransaction("the connection is not open; call this inside `async with engine.begin()`")
        self._blocking = SqlAlchemy(wrapped, target)
        self.dialect = self._blocking.dialect

    async def require_transaction(self) -> None:
        await self.owner.run_sync(lambda _: self._blocking.require_transaction())

    async def execute(self, sql: str, parameters: Parameters) -> Reply:
        reply: Reply = await self.owner.run_sync(lambda _: self._blocking.execute(sql, parameters))
        return reply

    def savepoint(self) -> AbstractAsyncContextManager[object]:
        nested: AbstractAsyncContextManager[object] = self.owner.begin_nested()
        return nested
