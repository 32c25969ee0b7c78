"""A failed login is classed by its code, in whatever language the server words it."""

from harness.mysql import Mysql
from harness.postgres import Postgres
from harness.relay import outferry


class GermanPostgres(Postgres):
    """LANGUAGE chooses the translation, so the machine needs no German locale."""

    def environment(self):
        return {"LANGUAGE": "de"}


def failure(url, status):
    return outferry("status", "--db", url, expect=status).stderr


def test_a_german_postgres():
    with GermanPostgres(lc_messages="C.UTF-8") as server:
        server.sql("CREATE ROLE crowded LOGIN CONNECTION LIMIT 0; CREATE ROLE guarded LOGIN PASSWORD 'right'")
        assert "zu viele Verbindungen" in failure(server.url(user="crowded"), 1)
        assert "fehlgeschlagen" in failure(server.url(user="guarded:wrong"), 2)
        assert "existiert nicht" in failure(server.url("nowhere"), 2)


def test_a_german_mysql():
    with Mysql(lc_messages="de_DE") as server:
        database = server.new_outbox().init().database
        server.sql("CREATE USER crowded@localhost WITH MAX_CONNECTIONS_PER_HOUR 1")
        server.sql(f"GRANT ALL ON {database}.* TO crowded@localhost")
        failure(server.url(database, user="crowded"), 0)
        assert "Ressourcenbeschr" in failure(server.url(database, user="crowded"), 1)
        assert "Unbekannte Datenbank" in failure(server.url("nowhere"), 2)
