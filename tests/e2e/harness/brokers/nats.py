"""A NATS server with JetStream, read back by nats-py."""

import asyncio
import base64
import json
import ssl
import uuid
from datetime import datetime

import nats

from harness.brokers import Received
from harness.outbox import Event
from harness.process import LOOPBACK, Server, program

MAX_PAYLOAD_BYTES = 4 << 20
RELAY_LOGIN = ("--sink-option", "user=relay", "--sink-option", "password=relay")


class Nats(Server):
    """`config` is added to the server's file, and `client` to the arguments of nats.connect()."""

    null_payload = b""
    api_timeout = 30

    def __init__(self, config="", jetstream=True, domain=None, host=LOOPBACK, **client):
        super().__init__(host)
        settings = {"store_dir": str(self.folder)} | ({"domain": domain} if domain else {})
        self._config = config + (f"\njetstream {json.dumps(settings)}" if jetstream else "")
        self._client = client
        self._read = {}

    def prepare(self):
        self.write("nats.conf", f"listen: {self.address}\nmax_payload: {MAX_PAYLOAD_BYTES}\n{self._config}")

    def command(self):
        return [program("nats-server"), "--config", self.folder / "nats.conf"]

    def start(self):
        self._read = {}
        super().start()

    def url(self, port=None, timeout="3s"):
        return f"nats://127.0.0.1:{port or self.port}?timeout={timeout}"

    async def connect(self):
        return await nats.connect(f"nats://{self.address}", allow_reconnect=False, **self._client)

    def api(self, subject, *requests):
        """The answers of JetStream's API to the requests."""
        return self.request(f"$JS.API.{subject}", *requests)

    def request(self, subject, *requests):
        async def ask():
            client = await self.connect()
            answers = []
            for start in range(0, len(requests), 500):
                bodies = [
                    json.dumps(body).encode() if body else b"" for body in requests[start : start + 500]
                ]
                answers += await asyncio.gather(
                    *(client.request(subject, b, self.api_timeout) for b in bodies)
                )
            await client.close()
            return [json.loads(answer.data) for answer in answers]

        answers = asyncio.run(ask())
        assert not (errors := [answer for answer in answers if "error" in answer]), errors[0]
        return answers

    def new_topic(self, name=None, **config):
        """A stream on disk that takes its own name and every subject below it."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        stream = {"name": name, "subjects": [name, f"{name}.>"], "storage": "file"}
        self.api(f"STREAM.CREATE.{name}", stream | config)
        return name

    def update(self, topic, **config):
        [info] = self.api(f"STREAM.INFO.{topic}", None)
        self.api(f"STREAM.UPDATE.{topic}", info["config"] | config)

    def delete_topic(self, topic):
        self.api(f"STREAM.DELETE.{topic}", None)
        self._read.pop(topic, None)

    def count(self, topic):
        return self.api(f"STREAM.INFO.{topic}", None)[0]["state"]["last_seq"]

    def _messages(self, topic):
        read = self._read.setdefault(topic, [])
        if wanted := [{"seq": seq + 1} for seq in range(len(read), self.count(topic))]:
            read += [answer["message"] for answer in self.api(f"STREAM.MSG.GET.{topic}", *wanted)]
        return read

    def received(self, topic):
        return [_received(message) for message in self._messages(topic)]

    def deduplication_ids(self, topic):
        return [_headers(message)["Nats-Msg-Id"] for message in self._messages(topic)]

    def poison(self, topic, key):
        """It fits max_payload without its headers."""
        return Event(topic, key, b"x" * MAX_PAYLOAD_BYTES, content_type="text/plain")


def nats_with_relay_user(**permissions):
    """A server on which the user of RELAY_LOGIN has these permissions, and the test's client has all."""
    users = [
        {"user": "admin", "password": "admin"},
        {"user": "relay", "password": "relay", "permissions": permissions},
    ]
    return Nats(f"authorization {json.dumps({'users': users})}", user="admin", password="admin")


def nats_with_tls(certificates):
    """A server that wants a client certificate."""
    context = ssl.create_default_context(cafile=certificates.ca)
    context.load_cert_chain(certificates.client_cert, certificates.client_key)
    files = f'cert_file: "{certificates.server_cert}", key_file: "{certificates.server_key}"'
    return Nats(f'tls {{ {files}, ca_file: "{certificates.ca}", verify: true, timeout: 30 }}', tls=context)


def _headers(message):
    lines = base64.b64decode(message["hdrs"]).decode().split("\r\n")[1:-2]
    return {name: value.strip(" \t") for name, _, value in (line.partition(":") for line in lines)}


def _received(message):
    headers = _headers(message)
    del headers["Nats-Msg-Id"]
    created_at = headers.pop("created_at", None)
    return Received(
        id=headers.pop("id"),
        topic=message["subject"],
        key=headers.pop("key", None),
        payload=base64.b64decode(message.get("data", "")),
        type=headers.pop("type", None),
        content_type=headers.pop("content-type", None),
        created_at=created_at and datetime.fromisoformat(created_at),
        headers=headers,
    )


BROKER = Nats
