"""Runs moto's server on the given port, without what makes it too slow for thousands of messages."""

import sys
import time

from moto.events.utils import EventTemplateParser
from moto.server import main
from moto.sqs import models

# Moto passes an event to its targets through a text template, which also fails for a quote in a detail type.
EventTemplateParser.parse = staticmethod(lambda input_template, input_paths_map, event: event)
# Each send counts the queue's messages, and each receive reads the clock for every one of them.
for state in ("", "_delayed", "_not_visible"):
    setattr(models.Queue, f"approximate_number_of_messages{state}", 0)
models.unix_time_millis = lambda: time.time() * 1000
models.unix_time = lambda moment=None, slow=models.unix_time: slow(moment) if moment else time.time()

main(["--host", "127.0.0.1", "--port", sys.argv[1]])
