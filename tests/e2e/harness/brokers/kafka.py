"""Apache Kafka as one KRaft node, with a listener for each kind of security."""

import base64
import contextlib
import logging
import uuid
from datetime import UTC, datetime, timedelta

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from cryptography.hazmat.primitives import serialization as pem

from harness.brokers import Received
from harness.certificates import Certificates
from harness.outbox import Event
from harness.process import TOOLS, Server, free_port, program, wait_until
from harness.proxy import Proxy

# The password is the same under PLAIN and SCRAM.
USER, PASSWORD = "relay", "kafka-s3cret"

PROTOCOLS = {
    "OPEN": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "PROXIED": "PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "PROXIEDMUTUAL": "SSL",
    "LOGIN": "SASL_PLAINTEXT",
    "TLSLOGIN": "SASL_SSL",
}
# Event Hubs takes this user, with a connection string as the password.
EVENT_HUBS_PASSWORD = "Endpoint=sb://shop.example/;SharedAccessKeyName=relay;SharedAccessKey=a+b/c="
PLAIN_LOGIN = (
    "org.apache.kafka.common.security.plain.PlainLoginModule required "
    f'user_{USER}="{PASSWORD}" user_$ConnectionString="{EVENT_HUBS_PASSWORD}";'
)
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
# Takes any token that is not signed.
TOKEN_LOGIN = (
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
    'unsecuredLoginStringClaim_sub="broker";'
)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Kafka(Server):
    # Enough for tests, and quick to start. A benchmark wants the full compiler and more memory.
    java_options: tuple[str, ...] = (
        "-Xmx384m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:-BytecodeVerificationRemote",
    )
    cluster_name = b"outferry-testing"  # a cluster's id has 16 bytes
    proxy_class: type = Proxy

    def __init__(self):
        super().__init__()
        self.ports = {name: free_port() for name in PROTOCOLS} | {"OPEN": self.port}
        # The certificate names no address, so connecting to 127.0.0.1 is connecting to a wrong name.
        self.certificates = Certificates(self.folder / "tls", server_names=("localhost",))
        self._proxy = self.proxy_class(self.ports["PROXIED"])
        self.tls_proxy = Proxy(self.ports["PROXIEDMUTUAL"])
        self._client_settings = {"bootstrap.servers": f"127.0.0.1:{self.port}", "logger": logging.getLogger()}
        self.admin = self._consumer = None

    def _java(self, *arguments):
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return [program("java"), *self.java_options, quiet, "-cp", f"{TOOLS}/kafka/*", *arguments]

    def _settings(self):
        advertised = {name: f"localhost:{port}" for name, port in self.ports.items()}
        advertised |= {name: f"127.0.0.1:{self.ports[name]}" for name in ("OPEN", "CONTROLLER")}
        advertised["PROXIED"] = f"127.0.0.1:{self._proxy.port}"
        advertised["PROXIEDMUTUAL"] = f"localhost:{self.tls_proxy.port}"
        key = pem.load_pem_private_key(self.certificates.server_key.read_bytes(), None)
        pair = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
        pair += self.certificates.server_cert.read_bytes()
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "OPEN",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            "advertised.listeners": ",".join(f"{name}://{address}" for name, address in advertised.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in PROTOCOLS.items()),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.write("keystore.pem", pair),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.ca,
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.proxiedmutual.ssl.client.auth": "required",
            "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.login.oauthbearer.sasl.jaas.config": TOKEN_LOGIN,
            # A connection then ends when its token expires.
            "listener.name.login.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "allow.everyone.if.no.acl.found": "true",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "log.segment.delete.delay.ms": 0,
            # After a kill, the node waits out its old session.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 300,
        }
        for listener in ("login", "tlslogin"):
            settings[f"listener.name.{listener}.plain.sasl.jaas.config"] = PLAIN_LOGIN
            for bits in (256, 512):
                settings[f"listener.name.{listener}.scram-sha-{bits}.sasl.jaas.config"] = SCRAM_LOGIN
        return settings

    def prepare(self):
        path = self.write("kafka.properties", "".join(f"{k}={v}\n" for k, v in self._settings().items()))
        cluster = base64.urlsafe_b64encode(self.cluster_name).decode().rstrip("=")
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        self.run(*self._java("kafka.tools.StorageTool", "format", "-t", cluster, "-c", path, *users))

    def command(self):
        return self._java("kafka.Kafka", self.folder / "kafka.properties")

    def start(self):
        self._close_clients()
        super().start()
        self.connect_clients()

    def connect_clients(self):
        self.admin = AdminClient(self._client_settings)
        self._consumer = Consumer(
            self._client_settings
            | {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        )
        wait_until(self._has_broker, "Kafka to list itself", 120)
        # The first idempotent producer waits while the broker fetches a block of ids.
        producer = Producer(self._client_settings | {"enable.idempotence": True})
        producer.produce(self.new_topic(partitions=1), b"")
        assert producer.flush(60) == 0

    def _has_broker(self):
        with contextlib.suppress(KafkaException):
            return self.admin.list_topics(timeout=1).brokers

    def _close_clients(self):
        if self._consumer is not None:
            self._consumer.close()
        self.admin = self._consumer = None

    def __exit__(self, *_):
        self._close_clients()
        self._proxy.__exit__()
        self.tls_proxy.__exit__()
        super().__exit__()

    @contextlib.contextmanager
    def proxy(self):
        """Clients go where the broker says it is, so only this proxy stays between them."""
        try:
            yield self._proxy
        finally:
            self._proxy.refusing = False
            self._proxy.on_request = lambda link, data: None
            self._proxy.cut()

    def url(self, port=None):
        return f"kafka://127.0.0.1:{port or self.port}?timeout=4s"

    def new_topic(self, partitions=3, config=None, name=None, replicas=None):
        """`replicas` lists the nodes of each partition."""
        name = name or f"topic-{uuid.uuid4().hex}"
        layout = {"replica_assignment": replicas} if replicas else {"replication_factor": 1}
        self.admin.create_topics([NewTopic(name, partitions, config=config or {}, **layout)])[name].result(60)

        def is_served():
            with contextlib.suppress(KafkaException):
                return len(self._ends(name)) == partitions

        wait_until(is_served, f"leaders for {name}")
        return name

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result(60)

    def _ends(self, topic):
        partitions = self._consumer.list_topics(topic, timeout=30).topics[topic].partitions
        return {n: self._consumer.get_watermark_offsets(TopicPartition(topic, n), 30)[1] for n in partitions}

    def count(self, topic):
        return sum(self._ends(topic).values())

    def records(self, topic):
        """The client's own messages, each partition in order."""
        ends = self._ends(topic)
        records = []

        def has_all():
            records.extend(self._consumer.consume(10_000, 0.01))
            return len(records) >= sum(ends.values())

        self._consumer.assign([TopicPartition(topic, n, 0) for n in ends])
        wait_until(has_all, f"the records of {topic}", interval=0)
        self._consumer.unassign()
        assert not [record.error() for record in records if record.error()]
        return records

    def received(self, topic):
        return [as_received(record) for record in self.records(topic)]

    def poison(self, topic, key):
        return Event(topic, key, b"x" * 1_100_000)


def as_received(record):
    headers = {name: value.decode() for name, value in record.headers()}
    assert len(headers) == len(record.headers()), "a header is repeated"
    return Received(
        id=headers.pop("id"),
        topic=record.topic(),
        key=None if record.key() is None else record.key().decode(),
        payload=record.value(),
        type=headers.pop("type", None),
        content_type=headers.pop("content-type", None),
        created_at=EPOCH + timedelta(milliseconds=record.timestamp()[1]),
        headers=headers,
    )


BROKER = Kafka
