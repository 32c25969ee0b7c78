"""What the client needs of a database library. Subclass one of the adapters to add a library."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Generator, Iterator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from typing import Any, Literal, NamedTuple, TypeVar

Dialect = Literal["postgresql", "mysql", "sqlite"]
Parameters = list[str | bytes | int | None]
T = TypeVar("T")


class Reply(NamedTuple):
    """A statement's result."""

    rows: Sequence[Sequence[Any]]  # needed only for a SELECT
    changed: int  # the rows affected; needed only on MySQL and SQLite


# Work on a database, as a generator that yields statements, so that both kinds of adapter can run it.
Steps = Generator[tuple[str, Parameters], Reply, T]

_savepoint_numbers = itertools.count()


def _new_savepoint() -> str:
    return f"SAVEPOINT outferry_{next(_savepoint_numbers)}"


class Adapter(ABC):
    """The caller's connection or session, in a blocking library. It never commits that transaction."""

    dialect: Dialect

    @abstractmethod
    def require_transaction(self) -> None:
        """Starts every call. Raises NotInTransaction, with the remedy, unless a transaction has begun.

        An ORM's adapter also flushes here, so that an aggregate's row is locked before its event is written.
        """

    @abstractmethod
    def execute(self, sql: str, parameters: Parameters) -> Reply:
        """Runs a statement, in which each ? takes the next parameter. No other ? or % occurs in it."""

    def savepoint(self) -> AbstractContextManager[object]:
        """Undoes the block's writes if it raises. Override this if the library tracks its own savepoints."""
        return self._savepoint(_new_savepoint())

    @contextmanager
    def _savepoint(self, savepoint: str) -> Iterator[None]:
        self.execute(savepoint, [])
        try:
            yield
            self.execute(f"RELEASE {savepoint}", [])
        except BaseException:
            # If this fails, the whole transaction is gone, and the first error says why.
            with suppress(Exception):
                self.execute(f"ROLLBACK TO {savepoint}", [])
                self.execute(f"RELEASE {savepoint}", [])
            raise


class AsyncAdapter(ABC):
    """An Adapter for an asynchronous library, with the same rules."""

    dialect: Dialect

    @abstractmethod
    async def require_transaction(self) -> None: ...

    @abstractmethod
    async def execute(self, sql: str, parameters: Parameters) -> Reply: ...

    def savepoint(self) -> AbstractAsyncContextManager[object]:
        return self._savepoint(_new_savepoint())

    @asynccontextmanager
    async def _savepoint(self, savepoint: str) -> AsyncIterator[None]:
        await self.execute(savepoint, [])
        try:
            yield
            await self.execute(f"RELEASE {savepoint}", [])
        except BaseException:
            with suppress(Exception):
                await self.execute(f"ROLLBACK TO {savepoint}", [])
                await self.execute(f"RELEASE {savepoint}", [])
            raise


def run(adapter: Adapter, steps: Steps[T]) -> T:
    try:
        statement = next(steps)
        while True:
            statement = steps.send(adapter.execute(*statement))
    except StopIteration as finished:
        result: T = finished.value
        return result


async def run_async(adapter: AsyncAdapter, steps: Steps[T]) -> T:
    try:
        statement = next(steps)
        while True:
            statement = steps.send(await adapter.execute(*statement))
    except StopIteration as finished:
        result: T = finished.value
        return result
