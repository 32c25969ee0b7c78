"""Runs moto's server on the given port, with EventBridge passing each event to its targets as it is.

Moto's own way is a text template, which is slow, and fails for a detail type that has a quote in it.
"""

import sys

from moto.events.utils import EventTemplateParser
from moto.server import main

EventTemplateParser.parse = staticmethod(lambda input_template, input_paths_map, event: event)
main(["--host", "127.0.0.1", "--port", sys.argv[1]])
