"""RabbitMQ with a plain and a TLS listener, read back by pika."""

import contextlib
import json
import uuid
from datetime import datetime

import pika

from harness.brokers import Received
from harness.certificates import Certificates
from harness.outbox import Event
from harness.process import Server, free_port, program

USER, PASSWORD = "relay", "relay-password"
# May publish only to routing keys that start with "allowed".
RESTRICTED_USER = "restricted"
MAX_MESSAGE_BYTES = 4 << 20

# Debian's /usr/sbin holds wrappers that switch to the system's own node and user.
SCRIPTS = "/usr/lib/rabbitmq/bin"


class PortMapper(Server):
    """Erlang's epmd. Left alone, RabbitMQ would start one that outlives it."""

    def command(self):
        return [program("epmd"), "-address", "127.0.0.1", "-port", self.port]


def _definitions():
    # "outferry" is the name in the client certificate.
    users = [USER, RESTRICTED_USER, "outferry"]
    everything = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
    return {
        "vhosts": [{"name": "/"}, {"name": "forbidden"}],
        "users": [{"name": name, "password": PASSWORD, "tags": ""} for name in users],
        "permissions": [everything | {"user": name} for name in users],
        "topic_permissions": [
            {"user": RESTRICTED_USER, "vhost": "/", "exchange": "amq.topic", "write": "^allowed", "read": ""}
        ],
    }


class RabbitMq(Server):
    null_payload = b""

    def __init__(self):
        super().__init__()
        self.tls_port, self._distribution_port = free_port(), free_port()
        self.certificates = Certificates(self.folder / "tls")
        self._port_mapper = PortMapper()
        self._channel = None
        self._taken = {}

    def prepare(self):
        self._port_mapper.start()
        self.write("plugins", "[rabbitmq_auth_mechanism_ssl].")
        self.write("environment", "")
        settings = {
            "listeners.tcp.1": f"127.0.0.1:{self.port}",
            "listeners.ssl.1": f"127.0.0.1:{self.tls_port}",
            "ssl_options.cacertfile": self.certificates.ca,
            "ssl_options.certfile": self.certificates.server_cert,
            "ssl_options.keyfile": self.certificates.server_key,
            "ssl_options.verify": "verify_peer",
            "ssl_options.fail_if_no_peer_cert": "true",
            "ssl_cert_login_from": "common_name",
            "auth_mechanisms.1": "PLAIN",
            "auth_mechanisms.2": "EXTERNAL",
            "max_message_size": MAX_MESSAGE_BYTES,
            "load_definitions": self.write("definitions.json", json.dumps(_definitions())),
        }
        self.write("rabbitmq.conf", "".join(f"{name} = {value}\n" for name, value in settings.items()))

    def command(self):
        return [program("rabbitmq-server", SCRIPTS)]

    def environment(self):
        # Erlang's schedulers would otherwise spin, and starve the relay on a small machine.
        erlang = "+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}"
        variables = {
            "HOME": self.folder,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": self._port_mapper.port,
            "RABBITMQ_NODENAME": f"outferry{self.port}@localhost",
            "RABBITMQ_DIST_PORT": self._distribution_port,
            "RABBITMQ_CONF_ENV_FILE": self.folder / "environment",
            "RABBITMQ_CONFIG_FILE": self.folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOG_BASE": self.folder,
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": erlang,
            "RABBITMQ_CTL_ERL_ARGS": erlang,
            # Makes the script hand its process to the server, which then gets our signals.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
        return {name: str(value) for name, value in variables.items()}

    def start(self):
        self._channel = None
        super().start()

    def __exit__(self, *_):
        super().__exit__()
        self._port_mapper.__exit__()

    def url(self, port=None, user=USER, password=PASSWORD, timeout="5s"):
        return f"amqp://{user}:{password}@127.0.0.1:{port or self.port}?timeout={timeout}"

    def channel(self):
        if self._channel is None or not self._channel.is_open:
            login = pika.PlainCredentials(USER, PASSWORD)
            address = pika.ConnectionParameters("127.0.0.1", self.port, credentials=login, heartbeat=0)
            self._channel = pika.BlockingConnection(address).channel()
        return self._channel

    def new_topic(self, name=None, exchange="amq.topic", arguments=None):
        """A durable queue, bound under its own name."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        self.channel().queue_declare(name, durable=True, arguments=arguments)
        if exchange:
            self.channel().queue_bind(name, exchange, name)
        return name

    def delete_topic(self, topic):
        self.channel().queue_delete(topic)
        self._taken.pop(topic, None)

    def _queued(self, topic):
        return self.channel().queue_declare(topic, passive=True).method.message_count

    def count(self, topic):
        return len(self._taken.get(topic, ())) + self._queued(topic)

    def messages(self, topic):
        """Empties the queue, and gives (method, properties, body) of all that it has held."""
        taken = self._taken.setdefault(topic, [])
        if wanted := self._queued(topic):
            channel = self.channel().connection.channel()
            for message in channel.consume(topic, inactivity_timeout=10):
                if message[0] is None:
                    break
                taken.append(message)
                if message[0].delivery_tag == wanted:
                    channel.basic_ack(wanted, multiple=True)
                    break
            channel.close()
        return list(taken)

    def take_one_by_one(self, topic):
        """For use beside a publisher: a quorum queue may then give a new consumer its messages reversed."""
        while (message := self.channel().basic_get(topic, auto_ack=True))[0]:
            self._taken.setdefault(topic, []).append(message)

    def received(self, topic):
        return [as_received(*message) for message in self.messages(topic)]

    def poison(self, topic, key):
        return Event(topic, key, b"x" * (MAX_MESSAGE_BYTES + 1), content_type="text/plain")

    def control(self, *arguments):
        return self.run(program("rabbitmqctl", SCRIPTS), "--silent", *arguments)

    def state_of_newest_connection(self):
        return max(self.control("list_connections", "connected_at", "state").splitlines()).split()[1]

    @contextlib.contextmanager
    def frozen_queue(self, name):
        """A classic queue that takes no message and gives no answer, like one whose node is cut off."""
        queue = f'element(2, rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{name}">>)))'
        self.control("eval", f"sys:suspend(amqqueue:get_pid({queue})).")
        try:
            yield
        finally:
            self.control("eval", f"sys:resume(amqqueue:get_pid({queue})).")

    @contextlib.contextmanager
    def memory_alarm(self):
        self.control("set_vm_memory_high_watermark", "absolute", "1")
        try:
            yield
        finally:
            self.control("set_vm_memory_high_watermark", "0.4")


def as_received(method, properties, body):
    headers = dict(properties.headers or {})
    headers.pop("x-delivery-count", None)  # added by quorum queues
    key, created_at = headers.pop("key", None), headers.pop("created_at", None)
    return Received(
        id=properties.message_id,
        topic=method.routing_key,
        key=key,
        payload=body,
        type=properties.type,
        content_type=properties.content_type,
        created_at=created_at and datetime.fromisoformat(created_at),
        headers=headers,
    )


BROKER = RabbitMq
