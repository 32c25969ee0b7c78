"""A test double of Azure Service Bus, since no emulator can be installed. Azure's own client reads it back.

It follows the documented protocol: tokens put on $cbs, sessions, duplicate detection and a limit on size.
"""

import contextlib
import threading
import time
import uuid
from urllib.parse import parse_qsl

from azure.servicebus import ServiceBusClient, ServiceBusReceiveMode
from azure.servicebus._pyamqp.utils import generate_sas_token
from proton import Condition, Delivery, Message, int32
from proton.handlers import MessagingHandler
from proton.reactor import ApplicationEvent, Container, EventInjector

from harness.brokers.amqp1 import as_received
from harness.process import free_port

KEY_NAME, KEY = "relay", "c2VydmljZS1idXMtczNjcmV0+/="
MAX_MESSAGE_BYTES = 256 << 10


def entity_in(address):
    return address.split("://")[-1].partition("/")[2] if "://" in address else address


class ServiceBus(MessagingHandler):
    """Use it in a `with`. Each entity needs sessions, and remembers every message id."""

    def __init__(self):
        super().__init__(auto_accept=False, prefetch=200)
        self.port = free_port()
        self.entities = {}  # the messages of each
        self.expiry_of_jwt = lambda token: 0
        self.rejection_of = lambda message: None  # may give the name of an error
        self.tokens, self.duplicates, self.expired_sends = [], 0, 0
        self._injector, self._listening = EventInjector(), threading.Event()

    def url(self, port=None, login=f"SharedAccessKeyName={KEY_NAME};SharedAccessKey={KEY};"):
        return f"Endpoint=sb://localhost:{port or self.port}/;{login}UseDevelopmentEmulator=true"

    def new_topic(self):
        self.entities[name := f"topic-{uuid.uuid4().hex[:12]}"] = []
        return name

    def received(self, topic):
        return [as_received(topic, message) for message in list(self.entities[topic])]

    def read_with_azures_client(self, topic):
        with (
            ServiceBusClient.from_connection_string(self.url(), retry_total=0) as client,
            client.get_queue_receiver(
                topic, receive_mode=ServiceBusReceiveMode.RECEIVE_AND_DELETE
            ) as receiver,
        ):
            return [receiver.receive_messages(1, max_wait_time=60)[0] for _ in self.entities[topic]]

    def __enter__(self):
        self._thread = threading.Thread(target=Container(self).run, daemon=True)
        self._thread.start()
        assert self._listening.wait(60)
        return self

    def __exit__(self, *_):
        self._injector.trigger(ApplicationEvent("quit"))
        self._thread.join(60)

    def on_start(self, event):
        self._container = event.container
        event.container.selectable(self._injector)
        self._acceptor = event.container.listen(f"127.0.0.1:{self.port}")
        self._listening.set()

    def on_quit(self, _):
        self._acceptor.close()
        self._container.stop()

    def on_connection_opening(self, event):
        event.connection.claims, event.connection.container = {}, "service-bus"

    def on_link_opening(self, event):
        link = event.link
        link.source.address, link.target.address = link.remote_source.address, link.remote_target.address
        link.entity = entity_in(link.source.address if link.is_sender else link.target.address)
        link.place, link.snd_settle_mode = 0, link.remote_snd_settle_mode
        link.max_message_size = MAX_MESSAGE_BYTES
        if link.entity == "$cbs":
            if link.is_sender:
                event.connection.answers = link
        elif not self._is_authorized(link):
            self._refuse(link, "amqp:unauthorized-access")
        elif link.entity not in self.entities:
            self._refuse(link, "amqp:not-found")

    @staticmethod
    def _refuse(link, error):
        link.condition = Condition(error)
        link.close()

    @staticmethod
    def _is_authorized(link):
        return time.time() < link.connection.claims.get(link.entity, 0)

    def on_sendable(self, event):
        link = event.link
        for message in self.entities.get(link.entity, [])[link.place : link.place + link.credit]:
            link.send(message, tag=uuid.uuid4().bytes)
            link.place += 1

    def on_message(self, event):
        link, message = event.link, event.message
        if link.entity == "$cbs":
            self._put_token(event.connection, message)
        elif not self._is_authorized(link):
            self.expired_sends += 1
            return self._refuse(link, "amqp:unauthorized-access")
        elif error := self._find_defect(message) or self.rejection_of(message):
            event.delivery.local.condition = Condition(error)
            return self.settle(event.delivery, Delivery.REJECTED)
        elif any(stored.id == message.id for stored in self.entities[link.entity]):
            self.duplicates += 1
        else:
            self.entities[link.entity].append(message)
        self.accept(event.delivery)

    @staticmethod
    def _find_defect(message):
        if len(message.encode()) > MAX_MESSAGE_BYTES:
            return "amqp:link:message-size-exceeded"
        return (
            None if 0 < len(message.group_id or "") <= 128 and len(message.id) <= 128 else "amqp:not-allowed"
        )

    def _put_token(self, connection, request):
        audience, token, expiry = request.properties["name"], request.body, 0
        token = token if isinstance(token, str) else bytes(token).decode()
        self.tokens.append(token)
        if not token.startswith("SharedAccessSignature "):
            expiry = self.expiry_of_jwt(token)
        else:
            given = dict(parse_qsl(token.partition(" ")[2]))
            with contextlib.suppress(KeyError):
                genuine = generate_sas_token(given["sr"], KEY_NAME, KEY, int(given["se"]))
                if dict(parse_qsl(genuine.partition(" ")[2])) == given and audience.startswith(given["sr"]):
                    expiry = int(given["se"])
        connection.claims[entity_in(audience)] = expiry
        status = {"status-code": int32(202 if expiry else 401), "status-description": "as the token deserves"}
        connection.answers.send(Message(correlation_id=request.id, properties=status))
