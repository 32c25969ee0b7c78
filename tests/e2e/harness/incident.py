"""Kills events in chosen ways."""

from harness.brokers.webhook import Answer
from harness.outbox import Event

BAD = b"bad: "


def doomed(error="refused", key=None, topic="orders", type=None, **fields):
    """An event that `refuse_doomed` kills with this error."""
    return Event(topic, key, BAD + error.encode(), type, content_type="text/plain", **fields)


def refuse_doomed(request):
    return Answer(413, body=request.body.removeprefix(BAD)) if request.body.startswith(BAD) else Answer()


def kill(outbox, endpoint, events, *arguments):
    """Publishes the events, and runs a relay until the doomed ones are dead."""
    endpoint.respond = refuse_doomed
    outbox.publish(events)
    outbox.run_once(endpoint.url(), *arguments, expect=3)
    return events


def delivered_ids(endpoint):
    return [request.id for request in endpoint.requests if request.status == 204]
