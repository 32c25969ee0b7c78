"""A Django site in one file, with the databases in $DATABASES. Running it runs its tests."""

import json
import os
import sys

import django
import outferry
from django.conf import settings

settings.configure(
    DATABASES=json.loads(os.environ["DATABASES"]), ROOT_URLCONF=__name__, SECRET_KEY="for tests"
)
django.setup()

from django import db, http, test, urls  # noqa: E402
from django.db import transaction  # noqa: E402
from outferry import testing  # noqa: E402
from outferry.testing.django import OutboxMixin  # noqa: E402


def place(request, key):
    outferry.publish(db.connection, outferry.Event("orders", key, {}))
    if "fail" in request.GET:
        raise LookupError("declined")
    return http.HttpResponse()


@transaction.non_atomic_requests
def place_carelessly(request, key):
    return place(request, key)


urlpatterns = [urls.path("place/<int:key>", place), urls.path("careless/<int:key>", place_carelessly)]


class Committing(OutboxMixin, test.TransactionTestCase):
    databases = {"default", "other"}
    outbox_databases = ("default", "other")

    def keys(self, using="default"):
        return [message.key for message in self.published(using=using)]

    def test_a_request_is_one_transaction(self):
        self.client.get("/place/1")
        with self.assertRaises(LookupError):
            self.client.get("/place/2?fail")
        with self.assertRaisesMessage(outferry.NotInTransaction, "transaction.atomic()"):
            self.client.get("/careless/3")
        self.assertEqual(self.keys(), ["1"])

    def test_each_database_has_its_own_transaction(self):
        with transaction.atomic(using="other"):
            with self.assertRaisesMessage(outferry.NotInTransaction, "connections[alias]"):
                outferry.publish(db.connection, outferry.Event("orders", 1, {}))
            outferry.publish(db.connections["other"], outferry.Event("orders", 2, {}))
        self.assertEqual((self.keys(), self.keys("other")), ([], ["2"]))

    def test_an_on_commit_callback_is_too_late_to_publish(self):
        with self.assertRaises(outferry.NotInTransaction), transaction.atomic():
            transaction.on_commit(lambda: outferry.publish(db.connection, outferry.Event("orders", 1, {})))

    def test_a_failed_handlers_callbacks_are_forgotten(self):
        called = []

        def handler():
            transaction.on_commit(lambda: called.append(True))
            raise LookupError

        with transaction.atomic(), self.assertRaises(LookupError):
            outferry.handle_once(db.connection, "billing", outferry.Message("m1"), handler)
        self.assertEqual(called, [])

    def test_a_request_can_be_a_webhook(self):
        headers = {"webhook-id": "m1", "key": "clé".encode().decode("latin-1"), "version": "2"}
        request = test.RequestFactory().post("/", b"{}", "application/json", headers=headers)
        message = outferry.Message.from_webhook(request.headers, request.body)
        self.assertEqual((message.id, message.key, message.header("version")), ("m1", "clé", "2"))


class RollingBack(OutboxMixin, test.TestCase):
    def test_only_its_own_events_are_listed(self):
        self.client.get("/place/1")
        self.assertEqual([message.key for message in self.published("orders")], ["1"])
        self.clear_published()
        self.assertEqual(testing.published(db.connection), [])


if __name__ == "__main__":
    from django.test.runner import DiscoverRunner

    sys.exit(DiscoverRunner(keepdb=True).run_tests([__name__]))
