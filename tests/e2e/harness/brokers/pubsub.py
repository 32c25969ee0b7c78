"""Google's own fake of Pub/Sub, behind a front with the real limits, read back by Google's client."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.pubsub_v1 import PublisherClient, PublishRequest, SubscriberClient
from google.pubsub_v1.services.publisher.transports import PublisherGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport

from harness.brokers import Received
from harness.outbox import Event
from harness.process import TOOLS, Server, free_port

SIZES = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


class Fake(Server):
    """tests/pubsub/main.go."""

    def command(self):
        return [TOOLS / "pubsub", "serve", self.port]


def is_legal(request, size):
    """By Pub/Sub's page on quotas and limits, and the reference of PubsubMessage."""
    for message in request.messages:
        pairs = [(name.encode(), value.encode()) for name, value in message.attributes.items()]
        if len(pairs) > 100 or len(message.ordering_key.encode()) > 1024 or not (pairs or message.data):
            return False
        if any(not 0 < len(n) <= 256 or n.lower().startswith(b"goog") or len(v) > 1024 for n, v in pairs):
            return False
    keys = {message.ordering_key for message in request.messages}
    return len(keys) == 1 and len(request.messages) <= 1000 and size <= 10_000_000


class PubSub(grpc.GenericRpcHandler):
    """Stopping it makes the service unreachable. What the fake has stored stays, as it would at Google."""

    def __init__(self):
        self.port, self.fake = free_port(), Fake()
        self._front, self._taken = None, {}
        self.reset()

    def reset(self):
        self.published = []  # each PublishRequest
        # Takes the request, which is None unless it publishes, and gRPC's context. It may abort the call, or
        # give the bytes of an answer.
        self.intercept = lambda request, context: None

    def __enter__(self):
        self.fake.__enter__()
        self._channel = grpc.insecure_channel(self.fake.address, SIZES)
        self.publisher = PublisherClient(transport=PublisherGrpcTransport(channel=self._channel))
        self.subscriber = SubscriberClient(transport=SubscriberGrpcTransport(channel=self._channel))
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._channel.close()
        self.fake.__exit__()

    def service(self, details):
        def forward(data, context):
            request = PublishRequest.pb().FromString(data) if details.method.endswith("/Publish") else None
            if (answer := self.intercept(request, context)) is not None:
                return answer
            if request is not None:
                self.published.append(request)
                if not is_legal(request, len(data)):
                    context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the request breaks a limit")
            try:
                return self._channel.unary_unary(details.method)(data, timeout=60)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(forward)

    def start(self):
        self._front = grpc.server(ThreadPoolExecutor(8), [self], options=SIZES)
        self._front.add_insecure_port(f"127.0.0.1:{self.port}")
        self._front.start()

    def is_running(self):
        return self._front is not None

    def stop(self):
        front, self._front = self._front, None
        if front:
            front.stop(None).wait(60)

    kill = stop

    def url(self, port=None):
        return f"pubsub://shop?endpoint=http://127.0.0.1:{port or self.port}&timeout=10s"

    def tls_url(self, port):
        return f"pubsub://shop?endpoint=localhost:{port}&token_file={self.fake.write('token', 'any')}"

    def new_topic(self):
        name = f"topic-{uuid.uuid4().hex[:12]}"
        topic = self.publisher.create_topic(name=f"projects/shop/topics/{name}").name
        self.subscriber.create_subscription(
            name=f"projects/shop/subscriptions/{name}", topic=topic, ack_deadline_seconds=600
        )
        return name

    def messages(self, topic):
        """In the order in which the fake took them, which its ids show."""
        taken, name = self._taken.setdefault(topic, {}), f"projects/shop/subscriptions/{topic}"
        request = {"subscription": name, "max_messages": 1000, "return_immediately": True}
        while page := self.subscriber.pull(request).received_messages:
            taken |= {int(one.message.message_id[1:]): one.message for one in page}
            self.subscriber.acknowledge(subscription=name, ack_ids=[one.ack_id for one in page])
        return [taken[number] for number in sorted(taken)]

    def received(self, topic):
        return [
            Received.from_attributes(topic, dict(one.attributes), one.data) for one in self.messages(topic)
        ]

    def count(self, topic):
        return len(self.messages(topic))

    def poison(self, topic, key):
        return Event(topic, key, headers={"note": "x" * 1025})


BROKER = PubSub
