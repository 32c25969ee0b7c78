# mypy: allow-untyped-calls
"""Starts the shop's servers and services on loopback, in temporary folders."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from http.client import HTTPConnection
from pathlib import Path

from consumers import build_consumer

from harness.brokers.rabbitmq import RabbitMq
from harness.postgres import Postgres
from harness.process import BUILD, Server, wait_until
from harness.relay import OUTFERRY

HERE = Path(__file__).parent

# No table has a unique constraint, so an effect that happened twice would show.
EFFECTS = {
    "payment": ("charges", "cents int"),
    "inventory": ("reservations", "quantity int"),
    "notification": ("announcements", "text text"),
    "shipping": ("shipments", "quantity int"),
    "invoicing": ("invoices", "cents int"),
}
# These publish events of their own, so their databases need an outbox as well as an inbox.
PUBLISHERS = ("shipping", "invoicing")


class Service(Server):
    """A process that can be killed and started again."""

    def __init__(self, *arguments: object) -> None:
        super().__init__()
        self.arguments = arguments

    def command(self) -> tuple[object, ...]:
        return self.arguments

    def is_ready(self) -> bool:
        return True

    def is_named_in(self, holder: str) -> bool:
        """A lease's holder is named after its host and process."""
        return self.process is not None and str(self.process.pid) in re.split("[:/-]", holder)


class OrderService(Server):
    def __init__(self, database_url: str) -> None:
        super().__init__()
        self.database_url = database_url

    def command(self) -> tuple[object, ...]:
        return BUILD / "shop_orders", self.database_url, self.port

    def post(self, body: object, path: str = "/orders") -> int:
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("POST", path, json.dumps(body))
            return connection.getresponse().status


class Shop:
    def __init__(self, running: contextlib.ExitStack, consumers: Iterable[str]) -> None:
        start = running.enter_context
        self.postgres = start(Postgres())
        self.broker = start(RabbitMq())
        self.orders = self.postgres.new_outbox().init()
        self.orders.sql(
            "CREATE TABLE orders (id bigserial PRIMARY KEY, sku text, quantity int, cents int,"
            " is_paid boolean NOT NULL DEFAULT false)"
        )
        self.order_service = start(OrderService(self.orders.url))
        self.placed = 0

        self.databases = {name: self.postgres.new_outbox() for name in consumers}
        self.consumers: dict[str, Service] = {}
        for name, database in self.databases.items():
            database.command("init", *(() if name in PUBLISHERS else ("--inbox",)))
            database.sql("CREATE TABLE {} (order_id bigint, {})".format(*EFFECTS[name]))
            self.broker.channel().queue_declare(name, durable=True)
            self.broker.channel().queue_bind(name, "amq.topic", "orders")
            if name == "inventory":
                self.broker.channel().queue_bind(name, "amq.topic", "unpaid-orders")
            folder = Path(start(tempfile.TemporaryDirectory()))
            command = build_consumer(name, folder, database, self.broker.url().partition("?")[0])
            self.consumers[name] = start(Service(*command))

        relay = (OUTFERRY, "run", "--db", self.orders.url, "--to", self.broker.url(), "--lease", "2s")
        options = ("--outage-backoff", "500ms", "--schema", f"order.created={HERE / 'order.created.json'}")
        self.relays = [start(Service(*relay, *options)) for _ in range(2)]

    def place(self, count: int, **terms: int) -> None:
        for _ in range(count):
            self.placed += 1
            order = {
                "sku": f"SKU-{self.placed % 7}",
                "quantity": 1 + self.placed % 3,
                "cents": 100 + self.placed,
            }
            if (status := self.order_service.post(order | terms)) != 201:
                raise RuntimeError(f"an order was answered with {status}:\n{self.order_service.log()}")

    def last_order(self) -> int:
        return int(self.orders.sql("SELECT max(id) FROM orders")[0][0])

    def pay(self, order: int) -> int:
        """Reports that the order's money has arrived. Returns the status of the answer."""
        status: int = self.order_service.post({}, f"/orders/{order}/paid")
        return status

    def expired(self) -> set[int]:
        """The orders whose expiry a relay has moved into the outbox."""
        rows = self.orders.sql("SELECT key::bigint FROM outferry.events WHERE type = 'order.expired'")
        return {order for (order,) in rows}

    def leader(self) -> Service:
        def find() -> Service | None:
            name = self.orders.status().get("leader") or ""
            return next((relay for relay in self.relays if relay.is_named_in(name)), None)

        found: Service = wait_until(find, "a relay to lead")
        return found

    def effects(self, consumer: str) -> list[tuple[object, ...]]:
        return list(self.databases[consumer].sql(f"SELECT * FROM {EFFECTS[consumer][0]} ORDER BY 1"))

    def settle(self) -> None:
        """Waits until all has been handled. One more order, last in every queue, shows that."""
        wait_until(self.orders.has_counts, "the backlog to drain", 90)
        self.place(1)
        last = self.last_order()

        def has_arrived() -> bool:
            return all(last in (row[0] for row in self.effects(name)) for name in self.consumers)

        wait_until(has_arrived, lambda: str([each.log()[-500:] for each in self.consumers.values()]), 90, 0.1)

    def audit(self) -> list[str]:
        """Compares each consumer's database with the orders. Returns the consumers that disagree."""
        wanted = {"payment": "cents", "inventory": "quantity", "notification": "'Thank you for order ' || id"}
        wanted |= {"shipping": "quantity", "invoicing": "cents"}
        orders = {
            name: self.orders.sql(f"SELECT id, {wanted[name]} FROM orders ORDER BY id")
            for name in self.consumers
        }
        if any(len(rows) != self.placed for rows in orders.values()):
            return list(orders)
        expired = self.expired()
        orders["inventory"] = [row for row in orders["inventory"] if row[0] not in expired]
        return [name for name, rows in orders.items() if self.effects(name) != rows]


@contextlib.contextmanager
def open_shop(consumers: Iterable[str] = EFFECTS) -> Iterator[Shop]:
    with contextlib.ExitStack() as running:
        yield Shop(running, consumers)
