# mypy: allow-untyped-calls
"""Takes orders while the shop's parts fail, then audits the databases. `make example` runs it."""

import sys

from stack import EFFECTS, Shop, open_shop

from harness.process import wait_until


def tell(shop: Shop) -> bool:
    """Returns whether the audit passed."""
    shop.place(50)
    shop.settle()
    print(f"1. Placed {shop.placed} orders. Every consumer handled them all.")

    shop.broker.stop()
    print("2. Stopped RabbitMQ. Orders still succeed, and wait in the outbox:")
    for _ in range(3):
        shop.place(25)
        status = shop.orders.status()
        backlog = status["pending"] + status["retrying"] + status["held"]
        print(f"     {shop.placed} orders accepted, backlog {backlog}, dead {status['dead']}")

    relay = shop.leader()
    relay.kill()
    shop.place(25)
    wait_until(lambda: shop.leader() is not relay, "the other relay to take over")
    print("3. Killed the leading relay. The other one took over.")

    charged = len(shop.effects("payment"))
    shop.broker.start()
    wait_until(lambda: len(shop.effects("payment")) > charged, "payments to resume", 60, 0.005)
    shop.consumers["payment"].kill()
    shop.place(25)
    print(
        f"4. Started RabbitMQ, and killed the payment consumer after {len(shop.effects('payment'))} charges."
    )

    relay.start()
    shop.consumers["payment"].start()
    shop.settle()
    print("5. Started the relay and the consumer again. The backlog drained.")

    shop.place(1)
    paid = shop.last_order()
    paid_status = shop.pay(paid)
    shop.place(1, pay_within_seconds=1)
    unpaid = shop.last_order()
    wait_until(lambda: unpaid in shop.expired(), "the unpaid order to expire", 60)
    shop.settle()
    print(f"6. Paid order {paid} in time (HTTP {paid_status}), which cancelled its expiry.")
    late_status = shop.pay(unpaid)
    print(f"     Order {unpaid} expired unpaid, so its stock was released. Paying gives HTTP {late_status}.")

    shop.orders.command("replay", "--pipeline", "default", "--wait")
    shop.settle()
    print("7. Replayed every event, so that each consumer got them all twice.")

    print(f"8. Audit of {shop.placed} orders:")
    for name, consumer in shop.consumers.items():
        duplicates = consumer.log().splitlines().count("duplicate")
        print(f"     {len(shop.effects(name))} {EFFECTS[name][0]}, {duplicates} duplicates ignored")
    if wrong := shop.audit():
        print(f"The orders do not match the records of: {', '.join(wrong)}")
    else:
        print("Every order took effect exactly once in each consumer.")
    return not wrong


if __name__ == "__main__":
    print("Starting PostgreSQL, RabbitMQ, the order service, two relays and five consumers.")
    with open_shop() as opened:
        sys.exit(0 if tell(opened) else 1)
