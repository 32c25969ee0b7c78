"""sqlite3, PyMySQL and psycopg2, and what other DB-API libraries share with them."""

from contextlib import closing
from typing import Any

from outferry._adapter import Adapter, Parameters, Reply
from outferry._errors import NotInTransaction

_MYSQL_IN_TRANSACTION = 1
_LIBPQ_IDLE = 0


def not_begun(remedy: str) -> NotInTransaction:
    """The remedy is for a connection that the caller owns: under an ORM, it would commit separately."""
    return NotInTransaction(
        "the connection is not in a transaction; if it belongs to an ORM, pass the ORM's session or"
        f" connection instead, and otherwise {remedy}"
    )


def execute_on(cursor: Any, sql: str, parameters: Parameters) -> Reply:
    cursor.execute(sql, parameters)
    rows = cursor.fetchall() if "SELECT" in sql else ()
    # The caller's row factory may make dictionaries.
    return Reply([tuple(row.values()) if isinstance(row, dict) else row for row in rows], cursor.rowcount)


class DbApi(Adapter):
    placeholder = "%s"

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def execute(self, sql: str, parameters: Parameters) -> Reply:
        with closing(self.connection.cursor()) as cursor:
            return execute_on(cursor, sql.replace("?", self.placeholder), parameters)


class Sqlite3(DbApi):
    dialect = "sqlite"
    placeholder = "?"

    def require_transaction(self) -> None:
        if not self.connection.in_transaction:
            raise not_begun("execute BEGIN IMMEDIATE first")


class PyMysql(DbApi):
    dialect = "mysql"

    def require_transaction(self) -> None:
        # PyMySQL's copy of the status is stale after a SELECT, or a deadlock that ended the transaction.
        self.execute("DO 0", [])
        if not self.connection.server_status & _MYSQL_IN_TRANSACTION:
            raise not_begun("call begin() first")


class Psycopg2(DbApi):
    dialect = "postgresql"

    def require_transaction(self) -> None:
        if self.connection.get_transaction_status() == _LIBPQ_IDLE and not self._is_in_with_block():
            raise not_begun("call this inside `with connection:`")

    def _is_in_with_block(self) -> bool:
        """`with connection:` sends BEGIN only with the first statement, but it cannot be entered twice.

        Outside such a block, this commits nothing, since the connection is idle.
        """
        try:
            with self.connection:
                return False
        except self.connection.ProgrammingError:
            return True
