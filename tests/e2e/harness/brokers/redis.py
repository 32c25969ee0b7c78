import uuid
from datetime import datetime

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness.brokers import Received
from harness.outbox import Event
from harness.process import LOOPBACK, Server, free_port, program


class Redis(Server):
    """`settings` are further lines of redis.conf. An acknowledged entry survives a kill by default."""

    def __init__(self, *settings, host=LOOPBACK):
        super().__init__(host)
        self.settings = settings
        self.client = self.connect()

    def connect(self, **options):
        if self.host is not LOOPBACK:
            options["socket_timeout"] = 2  # its network may drop packets
        return redis.Redis(self.host.address, self.port, protocol=2, retry=Retry(NoBackoff(), 1), **options)

    def _listening(self):
        return f"port {self.port}", f"bind {self.host.address}", "protected-mode no"

    def prepare(self):
        defaults = (*self._listening(), 'save ""', "appendonly yes", "appendfsync no")
        self.write("redis.conf", "\n".join((*defaults, *self.settings)))

    def command(self):
        return [program("redis-server"), self.folder / "redis.conf"]

    def is_ready(self):
        try:
            return self.client.ping()
        except (redis.ConnectionError, redis.TimeoutError):
            return False

    def url(self, port=None):
        return f"redis://127.0.0.1:{port or self.port}?timeout=2s"

    def new_topic(self):
        return f"stream-{uuid.uuid4().hex}"

    def received(self, topic):
        return [self._read(topic, fields) for _, fields in self.client.xrange(topic)]

    @staticmethod
    def _read(topic, fields):
        payload = fields.pop(b"payload", None)
        texts = {name.decode(): value.decode() for name, value in fields.items()}
        created_at = texts.pop("created_at", None)
        return Received(
            id=texts.pop("id"),
            topic=topic,
            key=texts.pop("key", None),
            payload=payload,
            type=texts.pop("type", None),
            content_type=texts.pop("content_type", None),
            created_at=created_at and datetime.fromisoformat(created_at),
            headers=texts,
        )

    def count(self, topic):
        return self.client.xlen(topic)

    def delete_topic(self, topic):
        self.client.delete(topic)

    def poison(self, topic, key):
        return Event(topic, key, headers={"payload": "forged"})


def redis_with_tls(certificates):
    """A server that wants a client certificate on its `tls_port`."""
    port = free_port()
    server = Redis(
        f"tls-port {port}",
        f"tls-cert-file {certificates.server_cert}",
        f"tls-key-file {certificates.server_key}",
        f"tls-ca-cert-file {certificates.ca}",
    )
    server.tls_port = port
    return server


class Sentinel(Redis):
    def prepare(self):
        self.write("redis.conf", "\n".join((*self._listening(), *self.settings)))

    def command(self):
        return [*super().command(), "--sentinel"]


BROKER = Redis
