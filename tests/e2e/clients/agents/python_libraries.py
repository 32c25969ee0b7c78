"""How an application uses each of Python's database libraries, for agent.py."""

import contextlib
import inspect
import json
import sqlite3


class RollBack(Exception):
    """Ends a library's transaction block as a failure would."""


async def finished(result):
    return await result if inspect.isawaitable(result) else result


class Library:
    """Subclasses define connect(), which sets `connection`, and pool() and transaction()."""

    is_async = False

    def __init__(self, name, address):
        self.name, self.address = name, address
        self.open_block = contextlib.AsyncExitStack()

    async def enter(self, stack, block):
        return await stack.enter_async_context(block) if self.is_async else stack.enter_context(block)

    async def sql(self, text):
        if text == "BEGIN":
            await self.enter(self.open_block, self.transaction())
        elif text == "COMMIT":
            await self.open_block.aclose()
        elif text == "ROLLBACK":
            with contextlib.suppress(RollBack):
                async with self.open_block:
                    raise RollBack
        else:
            await finished(self.execute(text))

    def execute(self, text):
        self.connection.cursor().execute(text)

    def savepoint(self):
        return self.transaction()

    async def change(self, state):
        await self.sql(f"UPDATE aggregates SET state = '{state}'")


class WithSqlSavepoints(Library):
    begin = "BEGIN"

    @contextlib.contextmanager
    def _block(self, begin, commit, rollback):
        self.execute(begin)
        try:
            yield
        except Exception:
            self.execute(rollback)
            raise
        self.execute(commit)

    def transaction(self):
        return self._block(self.begin, "COMMIT", "ROLLBACK")

    def savepoint(self):
        return self._block("SAVEPOINT own", "RELEASE SAVEPOINT own", "ROLLBACK TO SAVEPOINT own")

    def pool(self):
        return self.connection.cursor()


class Sqlite3(WithSqlSavepoints):
    begin = "BEGIN IMMEDIATE"

    async def connect(self):
        self.connection = sqlite3.connect(self.address["path"], isolation_level=None, timeout=30)


class PyMysql(WithSqlSavepoints):
    async def connect(self):
        import pymysql

        self.connection = pymysql.connect(
            **self.address["login"],
            autocommit=True,
            cursorclass=pymysql.cursors.DictCursor,
            ssl_disabled=True,
        )


class Psycopg2(WithSqlSavepoints):
    async def connect(self):
        import psycopg2.extras

        self.connection = psycopg2.connect(self.address["url"], cursor_factory=psycopg2.extras.RealDictCursor)
        self.connection.autocommit = "autocommit" in self.name

    def transaction(self):
        return self.connection

    def pool(self):
        import psycopg2.pool

        return psycopg2.pool.SimpleConnectionPool(0, 1, self.address["url"])


class Psycopg(Library):
    async def connect(self):
        import psycopg

        kind = psycopg.AsyncConnection if self.is_async else psycopg.Connection
        options = {"autocommit": True, "row_factory": psycopg.rows.dict_row}
        self.connection = await finished(kind.connect(self.address["url"], **options))

    def pool(self):
        import psycopg_pool

        return psycopg_pool.ConnectionPool(open=False)

    def transaction(self):
        return self.connection.transaction()

    def execute(self, text):
        return self.connection.execute(text)


class AsyncPsycopg(Psycopg):
    is_async = True


class Asyncpg(AsyncPsycopg):
    async def connect(self):
        import asyncpg

        self._pool = await asyncpg.create_pool(self.address["url"], min_size=0)
        is_pooled = "pooled" in self.name
        self.connection = await (self._pool.acquire() if is_pooled else asyncpg.connect(self.address["url"]))
        for kind in ("json", "jsonb"):
            await self.connection.set_type_codec(
                kind, encoder=json.dumps, decoder=json.loads, schema="pg_catalog"
            )

    def pool(self):
        return self._pool


class SqlAlchemy(Library):
    """Named sqlalchemy-session, -binds or -connection, and then perhaps + and the driver."""

    async def connect(self):
        import sqlalchemy
        from sqlalchemy import orm

        class Base(orm.DeclarativeBase):
            pass

        class Aggregate(Base):
            __tablename__ = "aggregates"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
            state: orm.Mapped[str]

        url = sqlalchemy.make_url(self.address["sqlalchemy"])
        if driver := self.name.partition("+")[2]:
            url = url.set(drivername=f"{url.get_backend_name()}+{driver}")
        create_engine, session = self.makers()
        self.engine, self.model, self.text = create_engine(url), Aggregate, sqlalchemy.text
        self.is_session = "connection" not in self.name
        if "binds" in self.name:
            self.connection = session(binds={Base: self.engine})
        else:
            self.connection = (
                session(self.engine) if self.is_session else await finished(self.engine.connect())
            )

    def makers(self):
        import sqlalchemy.orm

        return sqlalchemy.create_engine, sqlalchemy.orm.Session

    def pool(self):
        return self.engine

    def transaction(self):
        return self.connection.begin()

    def savepoint(self):
        return self.connection.begin_nested()

    def execute(self, text):
        options = {"bind_arguments": {"mapper": self.model}} if self.is_session else {}
        return self.connection.execute(self.text(text), **options)

    async def change(self, state):
        if self.is_session:
            (await finished(self.connection.get(self.model, 1))).state = state
        else:
            await super().change(state)


class AsyncSqlAlchemy(SqlAlchemy):
    is_async = True

    def makers(self):
        from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

        return create_async_engine, AsyncSession


class Django(Library):
    """django-other uses a second database, django-raw passes the driver's connection, and django-psycopg2 has
    no psycopg 3."""

    async def connect(self):
        import sys

        if "psycopg2" in self.name:
            sys.modules["psycopg"] = None
        import django
        from django.conf import settings

        self.alias = "other" if "other" in self.name else "default"
        unused = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
        settings.configure(DEBUG=True, DATABASES={"default": unused} | {self.alias: self.settings()})
        django.setup()
        from django import db

        class Aggregate(db.models.Model):
            id = db.models.IntegerField(primary_key=True)
            state = db.models.TextField()

            class Meta:
                app_label, db_table = "shop", "aggregates"

        self.db, self.objects = db, Aggregate.objects.using(self.alias)
        self.connection = db.connection if self.alias == "default" else db.connections[self.alias]
        if "raw" in self.name:
            db.connection.ensure_connection()
            self.connection = db.connection.connection

    def settings(self):
        if "path" in self.address:
            options = {"transaction_mode": "IMMEDIATE", "timeout": 30}
            return {"ENGINE": "django.db.backends.sqlite3", "NAME": self.address["path"], "OPTIONS": options}
        login = {name.upper(): value for name, value in self.address["login"].items()}
        backend = "mysql" if self.address["url"].startswith("mysql") else "postgresql"
        return {"ENGINE": f"django.db.backends.{backend}", "NAME": login.pop("DATABASE")} | login

    def pool(self):
        return self.db.connections

    def transaction(self):
        return self.db.transaction.atomic(using=self.alias)

    def execute(self, text):
        with self.db.connections[self.alias].cursor() as cursor:
            cursor.execute(text)

    async def change(self, state):
        aggregate = self.objects.get()
        aggregate.state = state
        aggregate.save()


def open_library(name, address):
    if name.startswith("sqlalchemy"):
        return (AsyncSqlAlchemy if "-async" in name else SqlAlchemy)(name, address)
    kinds = {
        "asyncpg": Asyncpg,
        "django": Django,
        "psycopg": AsyncPsycopg if "-async" in name else Psycopg,
        "psycopg2": Psycopg2,
        "pymysql": PyMysql,
        "sqlite3": Sqlite3,
    }
    return kinds[name.partition("-")[0]](name, address)
