"""Has django-outbox-pattern make its table and write two events. Takes Django's DATABASES entry as JSON."""

import json
import sys

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command

settings.configure(
    INSTALLED_APPS=["django_outbox_pattern"],
    USE_TZ=True,
    TIME_ZONE="Asia/Tokyo",
    DATABASES={"default": json.loads(sys.argv[1])},
)
django.setup()
call_command("migrate", verbosity=0)
events = apps.get_model("django_outbox_pattern", "Published").objects
if len(sys.argv) == 2:
    for n in (1, 2):
        events.create(destination="/topic/orders", version="v1", body={"n": n})
print(json.dumps([event.get_status_display() for event in events.all()]))
