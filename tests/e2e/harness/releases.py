"""The schema and the grants that release 0.1.0 gave a database."""

import contextlib
import copy

from pymysql.constants import CLIENT

from harness.process import ROOT
from harness.table import engine_of


def run_script(outbox, script):
    if engine_of(outbox) == "sqlite":
        with contextlib.closing(outbox.connect()) as connection:
            connection.executescript(script)
        return
    options = {"client_flag": CLIENT.MULTI_STATEMENTS} if engine_of(outbox) == "mysql" else {}
    with outbox.connect(autocommit=True, **options) as connection, connection.cursor() as cursor:
        cursor.execute(script)


def install_up_to(outbox, heading="additions/"):
    """Runs the printed SQL up to the file whose name starts so. By default that is the schema of 0.1.0."""
    script = outbox.command("init", "--print").stdout
    run_script(outbox, script[: script.index(f"-- outferry: {heading}")])
    if engine_of(outbox) == "sqlite":
        outbox.sql("PRAGMA journal_mode = WAL")
    return outbox


def first_release_roles(outbox):
    """Views of the outbox for a relay and an operator with only the grants that 0.1.0's manual lists."""
    if engine_of(outbox) == "sqlite":
        return copy.copy(outbox), copy.copy(outbox)
    users = {role: f"{role}_{outbox.database}" for role in ("writer", "relay", "operator")}
    grants = (ROOT / f"tests/fixtures/grants-0.1.0-{engine_of(outbox)}.sql").read_text()
    run_script(outbox, "".join(f"CREATE USER {user};" for user in users.values()) + grants.format(**users))

    def view(user):
        seen = copy.copy(outbox)
        seen.user, seen.url = user, outbox.server.url(outbox.database, user=user)
        return seen

    return view(users["relay"]), view(users["operator"])
