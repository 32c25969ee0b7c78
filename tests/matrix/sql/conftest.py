import pytest

from harness.java import Classes
from harness.mysql import Mysql
from harness.postgres import Postgres
from harness.process import ROOT, TOOLS
from harness.sqlite import SqliteOutbox


@pytest.fixture(scope="session")
def shared_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def shared_mysql():
    with Mysql() as server:
        yield server


@pytest.fixture
def new_database(request, tmp_path_factory):
    """new_database(engine) gives an empty database, before `init`."""

    def make(engine):
        if engine == "sqlite":
            return SqliteOutbox(tmp_path_factory.mktemp("sqlite") / "app.db")
        return request.getfixturevalue(f"shared_{engine}").new_outbox()

    return make


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    sources = (ROOT / "tests/matrix/sql/jdbc").glob("*.java")
    return Classes(tmp_path_factory.mktemp("classes"), TOOLS / "jdbc/*").compile(*sources)
