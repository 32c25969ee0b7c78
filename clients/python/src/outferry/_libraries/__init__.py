"""Finds the adapter for what the caller passed. Libraries are recognised by name, so none is a dependency."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from outferry._adapter import Adapter, AsyncAdapter
from outferry._errors import NotInTransaction
from outferry._libraries import asyncpg, dbapi, django, psycopg, sqlalchemy

T = TypeVar("T")
Factory = Callable[[Any], Adapter | AsyncAdapter]

# By the package that defines a class, and the class's name.
_BUILT_IN: dict[tuple[str, str], Factory] = {
    ("asyncpg", "Connection"): asyncpg.Asyncpg,
    ("asyncpg", "PoolConnectionProxy"): asyncpg.Asyncpg,
    ("django", "BaseDatabaseWrapper"): django.Django,
    ("django", "ConnectionProxy"): django.behind_proxy,
    ("psycopg", "AsyncConnection"): psycopg.AsyncPsycopg,
    ("psycopg", "Connection"): psycopg.Psycopg,
    ("psycopg2", "connection"): dbapi.Psycopg2,
    ("pymysql", "Connection"): dbapi.PyMysql,
    ("sqlalchemy", "AsyncConnection"): sqlalchemy.AsyncSqlAlchemy,
    ("sqlalchemy", "AsyncSession"): sqlalchemy.AsyncSqlAlchemy,
    ("sqlalchemy", "Connection"): sqlalchemy.SqlAlchemy,
    ("sqlalchemy", "Session"): sqlalchemy.SqlAlchemy,
    ("sqlalchemy", "async_scoped_session"): lambda scoped: sqlalchemy.AsyncSqlAlchemy(scoped()),
    ("sqlalchemy", "scoped_session"): lambda scoped: sqlalchemy.SqlAlchemy(scoped()),
    ("sqlite3", "Connection"): dbapi.Sqlite3,
}
_registered: dict[type, Factory] = {Adapter: lambda adapter: adapter, AsyncAdapter: lambda adapter: adapter}

# What to pass instead of a package's pool, engine, cursor or transaction object.
_WANTED = {
    "asyncpg": "connection from `pool.acquire()`, inside `async with connection.transaction():`",
    "django": "`django.db.connection` or `connections[alias]`, inside `transaction.atomic()`",
    "psycopg_pool": "connection from `pool.connection()`, inside `connection.transaction()`",
    "sqlalchemy": "Session or Connection that holds your changes, inside `begin()`",
}


def register_adapter(cls: type[T], factory: Callable[[T], Adapter | AsyncAdapter]) -> None:
    """Lets every function take an instance of `cls` as its transaction, by calling `factory` on it."""
    _registered[cls] = factory
    _factory_for.cache_clear()


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


@functools.lru_cache
def _factory_for(cls: type) -> Factory:
    for base in cls.__mro__:
        if factory := _registered.get(base) or _BUILT_IN.get((_package(base), base.__name__)):
            return factory
    wanted = _WANTED.get(
        _package(cls), "connection or session that holds your changes, or an outferry.Adapter"
    )
    raise NotInTransaction(f"{cls.__name__} is not a transaction; pass the {wanted}")


def any_adapter(transaction: object) -> Adapter | AsyncAdapter:
    cls: type = type(transaction)
    return _factory_for(cls)(transaction)


def blocking_adapter(transaction: object) -> Adapter:
    adapter = any_adapter(transaction)
    if isinstance(adapter, Adapter):
        return adapter
    raise NotInTransaction(
        f"{type(transaction).__name__} is asynchronous; await the function whose name ends in _async"
    )


def async_adapter(transaction: object) -> AsyncAdapter:
    adapter = any_adapter(transaction)
    if isinstance(adapter, AsyncAdapter):
        return adapter
    raise NotInTransaction(
        f"{type(transaction).__name__} is blocking; call the function whose name does not end in _async"
    )


def in_transaction(transaction: object) -> Adapter:
    """Raises NotInTransaction for all but a known connection whose transaction has begun."""
    adapter = blocking_adapter(transaction)
    try:
        adapter.require_transaction()
        return adapter
    except NotInTransaction:
        # The driver beneath Django does not know of an atomic() block until its first statement.
        owner = django.owner_of(transaction)
        if owner is None:
            raise
    owner.require_transaction()
    return owner


async def in_transaction_async(transaction: object) -> AsyncAdapter:
    adapter = async_adapter(transaction)
    await adapter.require_transaction()
    return adapter


def bound_to(session: object, bind: object) -> Adapter | AsyncAdapter:
    """Picks one database of a SQLAlchemy session, by a mapped class, a table or an engine.

    Pass the result wherever you would pass the session.
    """
    # A scoped session gives the current one when it is called.
    current = session() if callable(session) else session
    if not hasattr(current, "get_bind"):
        raise TypeError(f"bound_to takes a SQLAlchemy session, not {type(session).__name__}")
    is_async = hasattr(current, "sync_session")
    return sqlalchemy.AsyncSqlAlchemy(current, bind) if is_async else sqlalchemy.SqlAlchemy(current, bind)
