"""The sinks for AWS, Pub/Sub and AMQP 1.0, each against its vendor's client on the same stand-in.

Each run gets a topic of its own. No front checks signatures here, and nothing subscribes.
"""

import json
import subprocess
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.backlog import drain, fill
from bench.measure import Bench, peer_seconds
from harness.aws import ACCOUNT, REGION, ElasticMq, Moto, client_of
from harness.brokers.amqp1 import Artemis
from harness.brokers.pubsub import PubSub
from harness.cloud import environment_with
from harness.postgres import PostgresOutbox
from harness.process import ROOT, TOOLS, program

PAYLOAD = json.dumps({"note": "x" * 256})


def run(bench: Bench) -> None:
    subprocess.run([ROOT / "scripts/provision.sh", "clouds"], check=True)
    outbox = bench.postgres().new_outbox().init()
    for measure in (measure_sqs, measure_sns_and_eventbridge, measure_pubsub, measure_amqp1):
        measure(bench, outbox)


def compare(
    bench: Bench,
    outbox: PostgresOutbox,
    sink: str,
    url: str,
    count: int,
    new_topic: Callable[[], str],
    vendor: Callable[[str], float],
) -> None:
    """Both contenders fail unless every message is acknowledged."""
    fill(outbox, "orders", count)
    peaks: list[float] = []

    def relay() -> float:
        usage = drain(outbox, url, count, "--topic-template", new_topic())
        peaks.append(usage.peak_megabytes)
        return count / usage.seconds

    relay()  # warms the stand-in
    contenders = {f"outferry to {sink}": relay, "the vendor's client": lambda: count / vendor(new_topic())}
    ours, theirs = bench.medians(contenders, "events/s").values()
    bench.report(f"{sink} / vendor's client", ours / theirs, at_least=0.7)
    bench.report(f"{sink} peak memory, MB", max(peaks), at_most=64)


def new_name() -> str:
    return f"topic-{uuid.uuid4().hex}"


def seconds_of(*command: object, **variables: str) -> float:
    return float(subprocess.check_output(list(map(str, command)), env=environment_with(variables)))


def measure_sqs(bench: Bench, outbox: PostgresOutbox) -> None:
    with ElasticMq(tuned=True) as server:
        sqs, endpoint, count = client_of("sqs", server.port), f"http://{server.address}", bench.size(20_000)

        def new_queue() -> str:
            sqs.create_queue(QueueName=(name := new_name()))
            return name

        def vendor(queue: str) -> float:
            java = (program("java"), "-cp", f"{TOOLS}/aws-sdk/*", ROOT / "bench/aws/SendToSqs.java")
            seconds = seconds_of(*java, endpoint, new_queue(), queue, count)
            state = sqs.get_queue_attributes(
                QueueUrl=sqs.get_queue_url(QueueName=queue)["QueueUrl"], AttributeNames=["All"]
            )
            if int(state["Attributes"]["ApproximateNumberOfMessages"]) != count:
                raise RuntimeError("the SDK lost messages")
            return seconds

        compare(bench, outbox, "sqs", f"sqs://{REGION}?endpoint={endpoint}", count, new_queue, vendor)


def in_batches(count: int, send: Callable[[list[dict[str, str]]], Any]) -> float:
    """AWS's SDKs batch for neither SNS nor EventBridge, so boto3 gets full batches on as many connections."""
    same = {
        "type": "order.created",
        "content-type": "application/json",
        "created_at": "2026-01-01T00:00:00.000000Z",
    }
    fields = [{"id": str(uuid.uuid4()), "key": f"key-{n % 10_000}"} | same for n in range(count)]
    started = time.perf_counter()
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(send, (fields[first : first + 10] for first in range(0, count, 10))))
    if any(answer.get("Failed") or answer.get("FailedEntryCount") for answer in answers):
        raise RuntimeError("an entry failed")
    return time.perf_counter() - started


def measure_sns_and_eventbridge(bench: Bench, outbox: PostgresOutbox) -> None:
    with Moto() as server:
        sns, events = client_of("sns", server.port), client_of("events", server.port)
        options, count = f"{REGION}?endpoint=http://{server.address}", bench.size(5000)

        def new_topic() -> str:
            sns.create_topic(Name=(name := new_name()))
            return name

        def publish(topic: str, batch: list[dict[str, str]]) -> Any:
            entries = [
                {
                    "Id": str(place),
                    "Message": PAYLOAD,
                    "MessageAttributes": {
                        n: {"DataType": "String", "StringValue": v} for n, v in fields.items()
                    },
                }
                for place, fields in enumerate(batch)
            ]
            arn = f"arn:aws:sns:{REGION}:{ACCOUNT}:{topic}"
            return sns.publish_batch(TopicArn=arn, PublishBatchRequestEntries=entries)

        def put(topic: str, batch: list[dict[str, str]]) -> Any:
            details = (
                json.dumps(fields | {"payload": PAYLOAD, "data": json.loads(PAYLOAD)}) for fields in batch
            )
            return events.put_events(
                Entries=[{"Source": topic, "DetailType": "order.created", "Detail": d} for d in details]
            )

        def vendor(send: Callable[[str, list[dict[str, str]]], Any]) -> Callable[[str], float]:
            return lambda topic: in_batches(count, lambda batch: send(topic, batch))

        compare(bench, outbox, "sns", f"sns://{options}&account={ACCOUNT}", count, new_topic, vendor(publish))
        compare(bench, outbox, "eventbridge", f"eventbridge://{options}", count, new_name, vendor(put))


def measure_pubsub(bench: Bench, outbox: PostgresOutbox) -> None:
    with PubSub() as server:
        url, count = f"pubsub://shop?endpoint=http://{server.fake.address}", bench.size(100_000)

        def new_topic() -> str:
            server.publisher.create_topic(name=f"projects/shop/topics/{(name := new_name())}")
            return name

        def vendor(keys: int) -> Callable[[str], float]:
            emulator = {"PUBSUB_EMULATOR_HOST": server.fake.address}
            return lambda topic: seconds_of(TOOLS / "pubsub", "publish", topic, count, keys, **emulator)

        compare(bench, outbox, "pubsub", url, count, new_topic, vendor(10_000))
        compare(bench, outbox, "pubsub, unordered", f"{url}&ordering_keys=false", count, new_topic, vendor(0))


def measure_amqp1(bench: Bench, outbox: PostgresOutbox) -> None:
    with Artemis(tuned=True) as server:
        url, count = server.url(timeout="30s"), bench.size(50_000)
        compare(
            bench,
            outbox,
            "amqp1",
            url,
            count,
            server.new_topic,
            lambda t: peer_seconds("bare_amqp1", url, t, count),
        )
