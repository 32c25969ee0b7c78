import pytest

from harness.sqlite import SqliteOutbox


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def empty(request, tmp_path):
    """A database before `init`."""
    if request.param == "sqlite":
        return SqliteOutbox(tmp_path / "app.db")
    return request.getfixturevalue(f"{request.param}_server").new_outbox()
