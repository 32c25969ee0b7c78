"""Artemis, which makes a durable queue for each address, read back by Qpid Proton's Python client."""

import contextlib
import uuid

from proton import symbol
from proton.reactor import LinkOption
from proton.utils import BlockingConnection

from harness.brokers import Received
from harness.outbox import Event
from harness.process import TOOLS, JavaServer

USER, PASSWORD = "relay", "amqp-s3cret"

# Addresses that start with "missing" are not made, "forbidden" ones take nothing, and "full" ones little.
CONFIGURATION = """<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">
  <journal-type>NIO</journal-type><journal-datasync>false</journal-datasync>
  <journal-buffer-timeout>100000</journal-buffer-timeout><max-disk-usage>-1</max-disk-usage>
  <jmx-management-enabled>false</jmx-management-enabled>
  <acceptors><acceptor name="amqp">tcp://{address}?protocols=AMQP;useEpoll=false</acceptor></acceptors>
  <security-settings>
    <security-setting match="#">{everything}</security-setting>
    <security-setting match="forbidden.#"><permission type="send" roles="others"/></security-setting>
  </security-settings>
  <address-settings>
    <address-setting match="#">
      <auto-delete-queues>false</auto-delete-queues><auto-delete-addresses>false</auto-delete-addresses>
    </address-setting>
    <address-setting match="missing.#">
      <auto-create-queues>false</auto-create-queues><auto-create-addresses>false</auto-create-addresses>
    </address-setting>
    <address-setting match="full.#">
      <max-size-bytes>20000</max-size-bytes><address-full-policy>FAIL</address-full-policy>
    </address-setting>
  </address-settings>
</core></configuration>"""
PERMISSIONS = ("send", "consume", "createAddress", "createDurableQueue")
LOGIN = """activemq { org.apache.activemq.artemis.spi.core.security.jaas.PropertiesLoginModule required
  org.apache.activemq.jaas.properties.user="users" org.apache.activemq.jaas.properties.role="roles"; };"""


class ToQueue(LinkOption):
    def apply(self, link):
        link.target.capabilities.put_object(symbol("queue"))


def as_received(topic, message):
    content_type = None if message.content_type in (None, "None") else str(message.content_type)
    attributes = message.properties | {"type": message.subject, "content-type": content_type}
    return Received.from_attributes(topic, attributes, bytes(message.body or b""))


class Artemis(JavaServer):
    login = {"user": USER, "password": PASSWORD}

    def prepare(self):
        self._taken = {}
        everything = "".join(f'<permission type="{name}" roles="all"/>' for name in PERMISSIONS)
        self.write("broker.xml", CONFIGURATION.format(address=self.address, everything=everything))
        self.write("login.config", LOGIN)
        self.write("users", f"{USER}={PASSWORD}")
        self.write("roles", f"all={USER}")

    def command(self):
        options = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        options += [f"-Djava.security.auth.login.config={self.folder}/login.config"]
        settings = (self.folder / "broker.xml").as_uri()
        return [*self.java, *options, "-cp", f"{TOOLS}/artemis:{TOOLS}/artemis/*", "Broker", settings]

    def url(self, port=None, timeout="10s"):
        return f"amqp1://{USER}:{PASSWORD}@127.0.0.1:{port or self.port}?timeout={timeout}"

    def tls_url(self, port):
        return f"amqp1s://{USER}:{PASSWORD}@localhost:{port}"

    def new_topic(self, prefix="topic"):
        name = f"{prefix}.{uuid.uuid4().hex[:12]}"
        with self.connect() as connection:
            connection.create_sender(name, options=ToQueue())
        return name

    def connect(self):
        connection = BlockingConnection(f"127.0.0.1:{self.port}", 60, allow_insecure_mechs=True, **self.login)
        return contextlib.closing(connection)

    def messages(self, topic):
        """Empties the queue, and gives all that it has held."""
        taken = self._taken.setdefault(topic, [])
        with self.connect() as connection:
            receiver = connection.create_receiver(topic, credit=0)
            while True:
                receiver.link.drain(1000)
                connection.wait(lambda: not receiver.link.draining() and not receiver.link.queued)
                if not receiver.fetcher.has_message:
                    return list(taken)
                while receiver.fetcher.has_message:
                    taken.append(receiver.fetcher.pop())
                    receiver.accept()

    def received(self, topic):
        return [as_received(topic, message) for message in self.messages(topic)]

    def count(self, topic):
        return len(self.messages(topic))

    def poison(self, topic, key):
        return Event(topic, key, headers={"_AMQ_DUPL_ID": "forged"})


BROKER = Artemis
