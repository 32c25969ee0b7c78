"""A database's address works as an application's config has it, and its password is never shown."""

import json
from urllib.parse import quote

import pytest

from harness.outbox import Event
from harness.relay import outferry
from harness.sqlite import SqliteOutbox

PASSWORD = """s3cr3t @/?#&;=%+'"\\ pw"""

POSTGRES_FORMS = {
    "sqlalchemy": "postgresql+asyncpg://{user}:{escaped}@127.0.0.1:{port}/{name}?statement_cache_size=0",
    "jdbc": "jdbc:postgresql://127.0.0.1:{port}/{name}?user={user}&password={escaped}&prepareThreshold=0",
    "prisma": '"postgresql://{user}:{escaped}@127.0.0.1:{port}/{name}?schema=public&pgbouncer=true"',
    "rails": "postgis://{user}:{escaped}@127.0.0.1:{port}/{name}?pool=5&encoding=unicode\r\n",
    "pgx": "postgres://{user}:{escaped}@127.0.0.1:{port}/{name}?sslmode=disable&pool_max_conns=10",
    "libpq": "host=127.0.0.1 port={port} dbname={name} user={user} password='{backslashed}' TimeZone=UTC",
    "npgsql": 'Host=127.0.0.1;Port={port};Database={name};Username={user};Password="{doubled}";Pooling=true',
    "prefixed": "postgres:server=127.0.0.1; port={port}; database={name}; user id={user};"
    ' pwd="{doubled}"; Timeout=3',
}
MYSQL_FORMS = {
    "sqlalchemy": "mysql+pymysql://{user}:{escaped}@127.0.0.1:{port}/{name}?charset=utf8mb4",
    "jdbc": "jdbc:mysql://127.0.0.1:{port}/{name}?user={user}&password={escaped}&useSSL=false"
    "&allowPublicKeyRetrieval=true&serverTimezone=UTC",
    "prisma": "mysql://{user}:{escaped}@127.0.0.1:{port}/{name}?connection_limit=5&socket_timeout=3",
    "rails": "mysql2://{user}:{escaped}@127.0.0.1:{port}/{name}?pool=5&encoding=utf8mb4&reconnect=true",
    "trilogy": "trilogy://{user}:{escaped}@127.0.0.1:{port}/{name}?pool=5",
    "go": "{user}:{plain}@tcp(127.0.0.1:{port})/{name}?parseTime=true&loc=Local&tls=false",
    "ado": 'Server=127.0.0.1;Port={port};Database={name};User ID={user};Password="{doubled}";Max Pool Size=9',
}


def fill(form, outbox, user, password):
    return form.format(
        user=user,
        port=outbox.server.port,
        name=outbox.database,
        plain=password,
        escaped=quote(password, safe=""),
        backslashed=password.replace("\\", "\\\\").replace("'", "\\'"),
        doubled=password.replace('"', '""'),
    )


def assert_works_and_hides_its_password(form, outbox, user):
    [event] = outbox.publish([Event("orders")])
    arguments = ("run", "--once", "--to", "stdout:", "--log-level", "debug", "--db")
    refused = outferry(*arguments, fill(form, outbox, user, PASSWORD + "x"), expect=2)
    done = outferry(*arguments, fill(form, outbox, user, PASSWORD))
    assert json.loads(done.stdout)["id"] == event.id
    assert "refused us" in refused.stderr and "ignoring what is for the application" in done.stderr
    assert "s3cr3t" not in refused.stderr + done.stderr


@pytest.mark.parametrize("form", POSTGRES_FORMS)
def test_a_postgres_form(postgres, form):
    literal = PASSWORD.replace("'", "''")
    postgres.sql(f"DROP ROLE IF EXISTS guarded; CREATE ROLE guarded SUPERUSER LOGIN PASSWORD '{literal}'")
    assert_works_and_hides_its_password(POSTGRES_FORMS[form], postgres, "guarded")


@pytest.mark.parametrize("form", MYSQL_FORMS)
def test_a_mysql_form(mysql, form):
    user = f"pasted_{mysql.database}"
    mysql.sql(f"CREATE USER {user}@localhost IDENTIFIED BY %s", PASSWORD)
    mysql.sql(f"GRANT ALL ON {mysql.database}.* TO {user}@localhost")
    assert_works_and_hides_its_password(MYSQL_FORMS[form], mysql, user)


@pytest.mark.parametrize("command", ["status", "run --to stdout:", "pipeline pause", "dead show", "replay"])
def test_a_string_that_the_shell_has_split_shows_no_password(postgres, command):
    pairs = f"host=127.0.0.1:{postgres.server.port} password=s3cr3t"
    done = outferry(*command.split(), "--db", *pairs.split(), expect=2)
    assert "put quotes around" in done.stderr and "s3cr3t" not in done.stdout + done.stderr


def test_pg8000s_socket_file(postgres):
    socket = f"{postgres.server.folder}/.s.PGSQL.{postgres.server.port}"
    postgres.publish([Event("orders")])
    assert sent_from(f"postgresql+pg8000://postgres@/{postgres.database}?unix_sock={socket}")[0] == ["orders"]


def sent_from(url):
    done = outferry("run", "--once", "--to", "stdout:", "--db", url)
    return [json.loads(line)["topic"] for line in done.stdout.splitlines()], done.stderr


def outbox_at(path, topic):
    path.parent.mkdir(parents=True, exist_ok=True)
    SqliteOutbox(path).init().publish([Event(topic)])


@pytest.mark.parametrize(
    "form",
    [
        "sqlite:///db/app.db",
        "sqlite:///./db/app.db?check_same_thread=false",
        "sqlite://{folder}/db/app.db",
        "sqlite:///{folder}/db/app.db",
        "sqlite+aiosqlite:///db/app.db",
        "jdbc:sqlite:db/app.db?busy_timeout=5000",
        "sqlite3:db/app.db?pool=5&timeout=5000",
        "file:./db/app.db?connection_limit=1",
        "file:{folder}/db/app.db?_journal_mode=WAL&_pragma=foreign_keys(1)",
        "Data Source=db/app.db;Cache=Shared;Mode=ReadWriteCreate",
    ],
)
def test_a_sqlite_form(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    outbox_at(tmp_path / "db/app.db", "orders")
    assert sent_from(form.format(folder=tmp_path))[0] == ["orders"]


def test_three_slashes_mean_the_absolute_file_if_it_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outbox_at(tmp_path / "app.db", "absolute")
    outbox_at(tmp_path / tmp_path.relative_to("/") / "app.db", "relative")
    topics, log = sent_from(f"sqlite://{tmp_path}/app.db")
    assert topics == ["absolute"] and "though SQLAlchemy would use" in log


def test_init_creates_the_file_where_three_slashes_can_mean_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "working directory" in outferry("init", "--db", "sqlite:///outferry-test.db").stderr
    outferry("init", "--db", f"sqlite://{tmp_path}/absolute.db")
    assert {path.name for path in tmp_path.glob("*.db")} == {"outferry-test.db", "absolute.db"}


def test_a_file_whose_name_looks_like_a_query_keeps_its_meaning(tmp_path):
    outbox_at(tmp_path / "plain.db", "odd")
    (tmp_path / "plain.db").rename(tmp_path / "app.db?mode=ro")
    assert sent_from(f"sqlite:{tmp_path}/app.db?mode=ro")[0] == ["odd"]


def test_prismas_path_starts_at_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outbox_at(tmp_path / "prisma/dev.db", "prisma")
    topics, log = sent_from("file:./dev.db")
    assert topics == ["prisma"] and "Prisma's prisma/dev.db" in log
    (tmp_path / "dev.db").touch()
    assert "both" in outferry("status", "--db", "file:./dev.db", expect=2).stderr


def test_a_config_file_takes_a_string_with_no_scheme_beside_named_databases(sqlite, tmp_path):
    sqlite.publish([Event("orders")])
    config = tmp_path / "outferry.toml"
    config.write_text(
        f'[databases]\nother = "sqlite:none"\n[[pipeline]]\ndb = "Data Source={sqlite.path}"\nto = "stdout:"'
    )
    assert json.loads(outferry("run", "--once", "--config", config).stdout)["topic"] == "orders"
