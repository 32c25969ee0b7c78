"""A service that issues short-lived tokens, and the load under which tests let them expire."""

import base64
import itertools
import json
import time
from urllib.parse import parse_qsl

from harness.brokers.webhook import Answer, Endpoint
from harness.outbox import numbered


def json_answer(status=200, **fields):
    return Answer(status, {"Content-Type": "application/json"}, json.dumps(fields).encode())


def form_of(request):
    return dict(parse_qsl(request.body.decode(), keep_blank_values=True))


def unsigned_jwt(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts) + "."


class TokenService(Endpoint):
    """Answers as an OAuth 2 token endpoint does, to each request that `accepts`."""

    def __init__(self, accepts=lambda request: True, life=3600):
        super().__init__(self._issue)
        self.accepts, self.life = accepts, life
        self.expiries = {}  # by token
        self.origin = f"http://127.0.0.1:{self.port}"

    def new_token(self):
        expiry = time.time() + self.life
        token = unsigned_jwt(sub="relay", exp=int(expiry) + 1, jti=f"s3cret-{len(self.expiries)}")
        self.expiries[token] = expiry
        return token

    def is_valid(self, token):
        return time.time() < self.expiries.get(token.removeprefix("Bearer "), 0)

    def _issue(self, request):
        if not self.accepts(request):
            return json_answer(401, error="invalid_client", error_description=str(request.body))
        return json_answer(access_token=self.new_token(), token_type="Bearer", expires_in=self.life)


def publish_until(relay, outbox, topic, condition, what):
    """Keeps publishing until the condition holds, waits for the backlog to drain, and returns the events."""
    events, starts = [], itertools.count(0, 5)
    relay.wait_for(
        lambda: events.extend(outbox.publish(numbered(topic, 5, start=next(starts)))) or condition(), what, 60
    )
    relay.wait_for(outbox.has_counts, "the backlog to drain", 60)
    return events


def publish_through_outage(relay, outbox, topic, service):
    """Publishes while the token service is down and its tokens have expired, and returns the events.

    The status must name the outage, and the backlog must drain once the service is back.
    """
    service.stop()
    relay.wait_for(lambda: not any(map(service.is_valid, list(service.expiries))), "the tokens to expire")
    events = outbox.publish(numbered(topic, 20))
    relay.wait_for(lambda: "cannot get a token" in (outbox.status()["problem"] or ""), "the outage to show")
    service.start()
    relay.wait_for(outbox.has_counts, "the backlog to drain")
    return events
