"""A relay with --listen, and a client of what it serves."""

import contextlib
import http.client
import json
import re
from dataclasses import dataclass
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

from harness.relay import Relay

TOKEN = "correct-horse-battery-staple"
WITH_TOKEN = {"OUTFERRY_ADMIN_TOKEN": TOKEN}
QUICK = ("--sample-interval", "50ms", "--retry-backoff", "5ms", "--outage-backoff", "50ms")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


class ListeningRelay(Relay):
    """Waits for the port when it is entered."""

    def __init__(self, *arguments, listen="0", **options):
        super().__init__("--listen", listen, *arguments, **options)

    def __enter__(self):
        try:
            found = self.wait_for(lambda: re.search(r"listening on http://\S+:(\d+)", self.log()), "a port")
        except BaseException:
            self.kill()
            raise
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def request(self, method, path, headers=None, token=None, body=None, **parameters):
        headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        query = "?" + urlencode(parameters, doseq=True) if parameters else ""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path + query, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def get(self, name, expect=200, **parameters):
        return self._call("GET", name, expect, parameters)

    def post(self, name, expect=202, **parameters):
        return self._call("POST", name, expect, parameters)

    def _call(self, method, name, expect, parameters):
        reply = self.request(method, f"/api/v1/{name}", **({"token": TOKEN} | parameters))
        assert reply.status == expect, reply.text
        return reply.json()

    def health(self, pipeline="default"):
        return self.request("GET", "/healthz", pipeline=pipeline).json()["pipelines"][0]

    def wait_for_state(self, state, pipeline="default"):
        self.wait_for(lambda: self.health(pipeline)["state"] == state, f"the state {state}")

    def metrics(self, pipeline="default"):
        """The pipeline's series, named without `outferry_`, and with `:VALUE` for any further label."""
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {
            ":".join([sample.name.removeprefix("outferry_"), *sample.labels.values()]): sample.value
            for sample in samples
            if sample.labels.pop("pipeline", None) == pipeline
        }

    def wait_for_metrics(self, pipeline="default", **expected):
        """Returns the first scrape that has these values."""

        def matching():
            metrics = self.metrics(pipeline)
            return expected.items() <= metrics.items() and metrics

        return self.wait_for(matching, f"the metrics {expected}")


def listening(outbox, to, *arguments, **options):
    """Samples and retries quickly, and has the token unless `env` is given."""
    command = ("--db", outbox.url, "--to", to, *outbox.run_arguments, *QUICK, *arguments)
    return ListeningRelay(*command, **({"env": WITH_TOKEN} | options))


def listening_to_all(folder, pipelines, *arguments):
    """One relay for all of `pipelines`, which maps each name to its database's URL and its sink's."""
    tables = [
        f'[[pipeline]]\nname = "{name}"\ndb = "{db}"\nto = "{to}"\n' for name, (db, to) in pipelines.items()
    ]
    config = folder / "outferry.toml"
    config.write_text("".join(tables))
    return ListeningRelay("--config", config, *QUICK, *arguments, env=WITH_TOKEN)
