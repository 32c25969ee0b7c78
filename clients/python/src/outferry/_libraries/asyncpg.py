import functools
from typing import Any

from outferry._adapter import AsyncAdapter, Parameters, Reply
from outferry._libraries.dbapi import not_begun


@functools.lru_cache
def _numbered(sql: str) -> str:
    first, *rest = sql.split("?")
    return first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))


class Asyncpg(AsyncAdapter):
    dialect = "postgresql"

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    async def require_transaction(self) -> None:
        if not self.connection.is_in_transaction():
            raise not_begun("call this inside `async with connection.transaction():`")

    async def execute(self, sql: str, parameters: Parameters) -> Reply:
        if sql.startswith("SELECT"):
            return Reply(await self.connection.fetch(_numbered(sql), *parameters), 0)
        await self.connection.execute(_numbered(sql) if parameters else sql, *parameters)
        return Reply((), 0)
