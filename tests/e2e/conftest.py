import contextlib
import functools

import pytest

pytest.register_assert_rewrite("harness")

from harness.brokers import broker_class  # noqa: E402
from harness.brokers.webhook import Endpoint  # noqa: E402
from harness.cdc import CdcOutbox  # noqa: E402
from harness.mysql import Mysql  # noqa: E402
from harness.postgres import PgBouncer, Postgres  # noqa: E402
from harness.sqlite import SqliteOutbox  # noqa: E402
from harness.stream import Stream  # noqa: E402
from harness.table import conforming_table  # noqa: E402


@pytest.fixture(scope="session")
def brokers():
    """brokers(name) gives the shared broker of that sink, running even if a test left it stopped."""
    with contextlib.ExitStack() as stack:
        started = functools.cache(lambda name: stack.enter_context(broker_class(name)()))

        def running(name):
            if not started(name).is_running():
                started(name).start()
            return started(name)

        yield running


@pytest.fixture
def endpoint():
    """Rejects the payload POISON until a test replaces `respond`."""
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def stream(brokers):
    return Stream(brokers("redis"))


@pytest.fixture
def sqlite(tmp_path):
    return SqliteOutbox(tmp_path / "app.db").init()


@pytest.fixture(scope="session")
def postgres_server():
    """Shared, so a test that stops or promotes a server starts its own."""
    with Postgres(autovacuum_naptime="1h", max_wal_size="256MB") as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    outbox = postgres_server.new_outbox().init()
    yield outbox
    postgres_server.drop(outbox)


@pytest.fixture(scope="session")
def two_phase_server():
    """Allows PREPARE TRANSACTION, so relays do without the bell."""
    with Postgres(max_prepared_transactions=5) as server:
        yield server


@pytest.fixture
def cdc(postgres_server):
    with CdcOutbox.on(postgres_server) as outbox:
        yield outbox.started()
    postgres_server.drop(outbox)


@pytest.fixture
def pooled(postgres):
    with PgBouncer(postgres.server.port, pool_size=1) as pooler:
        yield postgres.through(pooler.port)


@pytest.fixture(scope="session")
def mysql_server():
    with Mysql() as server:
        yield server


@pytest.fixture
def mysql(mysql_server):
    return mysql_server.new_outbox().init()


@pytest.fixture
def sqlite_table(sqlite):
    return conforming_table(sqlite)


@pytest.fixture
def postgres_table(postgres):
    return conforming_table(postgres)


@pytest.fixture
def mysql_table(mysql):
    return conforming_table(mysql)


# The fixtures above that every test of `outbox` runs on: one for each database and reader.
OUTBOXES = [
    "sqlite",
    "postgres",
    "pooled",
    "cdc",
    "mysql",
    "sqlite_table",
    "postgres_table",
    "mysql_table",
]


@pytest.fixture(params=OUTBOXES)
def outbox(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def database(request):
    """The managed table, on each kind of database."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgres", "pooled", "mysql"])
def polled(request):
    """The managed table, polled, on each database."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgres", "pooled", "mysql", "cdc"])
def managed(request):
    """The managed table, on each database and reader."""
    return request.getfixturevalue(request.param)
