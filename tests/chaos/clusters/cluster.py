"""What a trial needs of a cluster."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from harness.sqlite import SqliteOutbox


class Cluster(contextlib.ExitStack):
    """A subclass fills `nodes` in `build()`, and defines the methods below.

    url()                     the sink, with every node in it
    new_topic()
    leader(topic)             a node
    elect(topic)              moves the leadership in an orderly way
    takes(topic, among)       whether an independent client that knows only these nodes can write now
    received(topic, among)    what that client reads, as `Received`
    is_whole()                whether the cluster can lose any one node again
    """

    size = 3
    # The names of faults that only this cluster has.
    own_faults = ()

    def __init__(self, hosts):
        super().__init__()
        self.hosts = hosts

    def open_outbox(self, folder):
        return SqliteOutbox(folder / "app.db").init()

    def servers_of(self, node):
        """Everything that runs on the node's host."""
        return [node]

    def note_loss(self, node):
        """For a cluster that does not fail over by itself."""

    def rejoin(self, node):
        for server in self.servers_of(node):
            if not server.is_running():
                server.start()

    def start_together(self):
        """For nodes that are not ready before a majority runs."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.enter_context, self.nodes))
