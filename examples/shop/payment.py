"""Charges each order once: `payment.py DATABASE_URL AMQP_URL`."""

import sys
import time

import outferry
import pika
import psycopg


def charge(database: psycopg.Connection, message: outferry.Message) -> outferry.Outcome:
    order = message.json()

    def insert() -> None:
        database.execute("INSERT INTO charges VALUES (%s, %s)", [order["order"], order["cents"]])

    with database.transaction():
        return outferry.handle_once(database, "payment", message, insert)


def consume(database_url: str, broker_url: str) -> None:
    """Any failure closes the connection, which gives every unacknowledged message back to the broker."""
    with (
        psycopg.connect(database_url) as database,
        pika.BlockingConnection(pika.URLParameters(broker_url)) as broker,
    ):
        channel = broker.channel()
        channel.basic_qos(prefetch_count=20)
        for delivery, properties, body in channel.consume("payment"):
            outcome = charge(database, outferry.Message.from_rabbitmq(properties, body))
            # Only now that the transaction has committed.
            channel.basic_ack(delivery.delivery_tag)
            print(outcome, flush=True)


if __name__ == "__main__":
    while True:
        try:
            consume(*sys.argv[1:])
        except Exception as error:
            print(f"starting again: {error!r}", file=sys.stderr)
        time.sleep(0.5)
