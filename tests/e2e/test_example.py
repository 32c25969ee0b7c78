"""examples/shop: its story, its unpaid orders, and what its consumers do when their database fails."""

import contextlib
import importlib
import os
import re
import time

import pytest

from harness.process import ROOT, wait_until

FAIL_FIRST_COMMIT = """
CREATE SEQUENCE commits;
CREATE FUNCTION fail_first() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF nextval('commits') = 1 THEN RAISE 'refused at commit'; END IF;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER fail_first AFTER INSERT ON outferry.inbox INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION fail_first()
"""


@pytest.fixture(scope="module")
def story():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples/shop")
        return importlib.import_module("story")


@pytest.fixture(scope="module")
def shop(story):
    quick_to_build = ["payment", "inventory", "notification"]
    with story.open_shop(
        story.EFFECTS if os.environ.get("SHOP_CONSUMERS") == "all" else quick_to_build
    ) as opened:
        yield opened


def test_every_order_takes_effect_once_through_all_failures(story, shop, capsys):
    before = shop.placed
    assert story.tell(shop)
    output = capsys.readouterr().out
    assert re.findall(r"backlog (\d+), dead 0", output) == ["25", "50", "75"]
    ignored = [int(count) for count in re.findall(r"(\d+) duplicates ignored", output)]
    assert len(ignored) == len(shop.consumers) and min(ignored) >= shop.placed - before - 1
    assert re.findall(r"HTTP (\d+)", output) == ["200", "409"]
    for name in {"shipping", "invoicing"} & set(shop.consumers):
        keys = shop.databases[name].sql("SELECT key::bigint FROM outferry.events ORDER BY 1")
        assert keys == shop.orders.sql("SELECT id FROM orders ORDER BY 1")


def reserved(shop):
    return {order for order, _ in shop.effects("inventory")}


def test_a_payment_cancels_the_expiry_and_may_be_reported_twice(shop):
    shop.place(1)
    order = shop.last_order()
    window = (
        "SELECT round(extract(epoch FROM due_at - created_at) / 60) FROM outferry.scheduled WHERE key = %s"
    )
    assert shop.orders.sql(window, str(order)) == [(15,)]
    assert [shop.pay(order), shop.pay(order), shop.pay(order + 1)] == [200, 200, 404]
    assert shop.orders.sql(window, str(order)) == []


def test_an_order_is_either_paid_or_released_when_its_time_is_up(shop):
    shop.place(20, pay_within_seconds=1)
    first, *racing, never_paid = orders = range(shop.last_order() - 19, shop.last_order() + 1)
    deadlines = dict(shop.orders.sql("SELECT key::bigint, due_at FROM outferry.scheduled"))
    answers = {order: shop.pay(order) for order in racing[::2]}
    # The other payments come as their orders fall due, so either side may win.
    wait_until(lambda: first in shop.expired(), "the first order to expire", 60)
    answers |= {order: shop.pay(order) for order in reversed(racing[1::2])}
    assert set(answers.values()) <= {200, 409}
    paid = {order for order, status in answers.items() if status == 200}
    wait_until(lambda: never_paid in shop.expired(), "the last order to expire", 60)
    shop.settle()
    assert shop.expired() & set(orders) == set(orders) - paid
    assert reserved(shop) & set(orders) == paid
    assert shop.audit() == []
    moved = shop.orders.sql(
        "SELECT key::bigint, created_at FROM outferry.events WHERE type = 'order.expired'"
    )
    assert all(entered >= deadlines[order] for order, entered in moved if order in deadlines)


def test_a_failed_commit_gives_the_message_back(shop):
    for database in shop.databases.values():
        database.sql(FAIL_FIRST_COMMIT)
    shop.place(5)
    shop.settle()
    assert all("refused at commit" in consumer.log() for consumer in shop.consumers.values())
    assert shop.audit() == []


def test_messages_outlast_a_database_outage(story, shop):
    for consumer in shop.consumers.values():
        consumer.kill()
    shop.place(20)
    wait_until(shop.orders.has_counts, "the events to reach the queues")
    with contextlib.ExitStack() as locks:
        # Holds each consumer in the middle of a transaction, with its claim made, until the crash.
        for name, database in shop.databases.items():
            locks.enter_context(contextlib.closing(database.connect())).execute(
                f"LOCK {story.EFFECTS[name][0]}"
            )
            shop.consumers[name].start()
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'"
        wait_until(
            lambda: shop.postgres.sql(waiting) == [(len(shop.consumers),)], "the consumers to be handling", 90
        )
        shop.postgres.kill()
    time.sleep(10)  # the outage itself
    assert shop.order_service.post({"sku": "a", "quantity": 1, "cents": 1}) == 503
    shop.postgres.start()
    shop.settle()
    assert shop.audit() == []


@pytest.mark.parametrize(
    "body",
    [
        [],
        {"sku": "a"},
        {"sku": "a", "quantity": -1, "cents": 1},
        {"sku": 1},
        {"sku": "a", "quantity": 1, "cents": 1, "pay_within_seconds": "soon"},
    ],
)
def test_a_bad_order_is_refused(shop, body):
    assert shop.order_service.post(body) == 400


def test_the_audit_notices_a_second_charge(shop):
    shop.settle()
    payments = shop.databases["payment"]
    [(row,)] = payments.sql("INSERT INTO charges SELECT * FROM charges LIMIT 1 RETURNING ctid::text")
    assert shop.audit() == ["payment"]
    payments.sql("DELETE FROM charges WHERE ctid = %s::tid", row)
