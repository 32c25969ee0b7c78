"""Every contender. The settings of Watermill and of the npm package are in the programs beside this file."""

import json
import re
from pathlib import Path

from bench.backlog import PLAIN_TABLE
from bench.field.contender import Contender
from bench.field.debezium import Debezium
from harness.process import BUILD, TOOLS, program
from harness.relay import OUTFERRY, outferry

HERE = Path(__file__).parent


class Polling(Contender):
    """With its default settings."""

    name, title = "outferry", "outferry, polling"
    likely_rates = (180_000, 190_000, 180_000, 180_000, 7400)
    mode = "poll"

    def prepare(self) -> None:
        # In CDC mode, the first run makes the slot.
        self.outbox.init().run_once("stdout:", "--mode", self.mode)

    def insert(self, topic: str, numbers: str) -> str:
        return (
            "INSERT INTO outferry.events (topic, key, type, payload)"
            f" SELECT '{topic}', {self.scenario.key_sql}, 'order.created',"
            f" convert_to({self.scenario.payload_sql}, 'UTF8') FROM {numbers}"
        )

    def command(self) -> list[object]:
        return [
            OUTFERRY,
            "run",
            "--db",
            self.database_url,
            "--to",
            f"kafka://{self.broker}",
            "--mode",
            self.mode,
        ]

    def version(self) -> str:
        return str(outferry("--version").stdout.split()[-1])


class Cdc(Polling):
    name, title = "outferry-cdc", "outferry, CDC"
    likely_rates = (95_000, 86_000, 51_000, 78_000, 13_000)
    mode = "cdc"


class Watermill(Contender):
    name, title = "watermill", "Watermill"
    likely_rates = (3400, 420, 420, 420, 380)

    def prepare(self) -> None:
        self.run(TOOLS / "watermill", self.outbox.url)

    def insert(self, topic: str, numbers: str) -> str:
        """The row that its forwarder's publisher writes: the message in a JSON envelope."""
        envelope = (
            f"""'{{"destination_topic":"{topic}","uuid":"' || gen_random_uuid() || '","payload":"'"""
            f" || replace(encode(convert_to({self.scenario.payload_sql}, 'UTF8'), 'base64'), chr(10), '')"
            f""" || '","metadata":{{"key":"' || {self.scenario.key_sql} || '"}}}}'"""
        )
        return (
            "INSERT INTO watermill_outbox (uuid, payload, metadata, transaction_id)"
            f" SELECT gen_random_uuid(), convert_to({envelope}, 'UTF8'), '{{}}', pg_current_xact_id()"
            f" FROM {numbers}"
        )

    def command(self) -> list[object]:
        return [TOOLS / "watermill", self.database_url, self.broker]

    def version(self) -> str:
        return str(re.findall(r"watermill-sql/v4 v(\S+)", (HERE / "watermill/go.mod").read_text())[0])


class PgTransactionalOutbox(Contender):
    name = title = "pg-transactional-outbox"
    likely_rates, needs_warming = (900, 1000, 510, 73, 750), True
    # Keys share segments, since it sorts all events in progress whenever one ends: a segment
    # for each key would put thousands in progress. relay.cjs has a connection for each.
    segments = 32

    def environment(self) -> dict[str, str]:
        return {"NODE_PATH": str(TOOLS / "peers/node_modules"), "NODE_ENV": "production"}

    def prepare(self) -> None:
        self.outbox.sql(self.run(program("node"), HERE / "node/relay.cjs"))
        self.create_slot()

    def insert(self, topic: str, numbers: str) -> str:
        return (
            "INSERT INTO outbox (id, aggregate_type, aggregate_id, message_type, segment, payload)"
            f" SELECT gen_random_uuid(), '{topic}', {self.scenario.key_sql}, 'order.created',"
            f" {self.scenario.key_number_sql} % {self.segments},"
            f" {self.scenario.payload_sql}::jsonb FROM {numbers}"
        )

    def command(self) -> list[object]:
        return [program("node"), HERE / "node/relay.cjs", self.database_url, self.broker]

    def version(self) -> str:
        return str(json.loads((HERE / "node/package.json").read_text())["dependencies"][self.name])


class Textbook(Contender):
    name, title = "textbook", "textbook relay"
    likely_rates = (4700, 400, 410, 410, 390)
    # Rows in a batch, whether each record is awaited, and the pause in ms when there is none.
    settings = (100, "await", 100)

    def prepare(self) -> None:
        self.outbox.sql(PLAIN_TABLE)

    def insert(self, topic: str, numbers: str) -> str:
        return (
            "INSERT INTO outbox (aggregate_id, topic, payload)"
            f" SELECT {self.scenario.key_sql}, '{topic}', {self.scenario.payload_sql}::jsonb FROM {numbers}"
        )

    def command(self) -> list[object]:
        return [BUILD / "textbook_kafka", self.database_url, self.broker, *self.settings]

    def version(self) -> str:
        return ""


class TunedTextbook(Textbook):
    name, title = "textbook-tuned", "textbook relay, tuned"
    likely_rates = (50_000, 43_000, 50_000, 39_000, 10_000)
    # Large batches sent at once, and a poll as often as outferry's fastest.
    settings = (2000, "pipeline", 2)


class Direct(Textbook):
    """The baseline for latency. There is no relay: the writer produces what its COMMIT returns."""

    name, title = "direct", "direct produce"

    def insert(self, topic: str, numbers: str) -> str:
        return super().insert(topic, numbers) + " RETURNING id, aggregate_id, payload"

    def start(self) -> None:
        pass


RELAYS: dict[str, type[Contender]] = {
    kind.name: kind
    for kind in (Polling, Cdc, Debezium, Watermill, PgTransactionalOutbox, TunedTextbook, Textbook)
}
