"""A Galera cluster behind a balancer that gives each connection to the next node."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.mysql import GaleraNode, MysqlOutbox, packet
from harness.outbox import assert_complete_and_ordered, numbered
from harness.process import wait_until
from harness.proxy import Balancer
from harness.table import conforming_table, sent


@pytest.fixture(scope="module")
def nodes():
    with GaleraNode() as first, GaleraNode(first) as second:
        yield first, second


@pytest.fixture
def balancer(nodes):
    with Balancer(*(node.port for node in nodes)) as running:
        yield running


@pytest.fixture
def empty(nodes, balancer):
    outbox = nodes[0].new_outbox().through(balancer.port)
    wait_until(lambda: nodes[1].sql(f"SHOW DATABASES LIKE '{outbox.database}'"), "the database to spread")
    return outbox


@pytest.mark.parametrize("has_own_table", [False, True])
def test_a_relay_keeps_to_one_node_and_sends_what_any_node_took(nodes, empty, has_own_table):
    outbox = conforming_table(empty.init()) if has_own_table else empty.init()
    events = []
    for node in (*nodes, *nodes):
        writer = MysqlOutbox(node, outbox.database)
        writer.insert_sql = outbox.insert_sql
        events += writer.publish(numbered("orders", 10, start=len(events)))
        # Writers of one key take turns, which here means that the next node has caught up.
        for other in nodes:
            other.sql("SET STATEMENT wsrep_sync_wait = 1 FOR SELECT 1 FROM mysql.innodb_table_stats LIMIT 1")
    assert_complete_and_ordered(events, [line["id"] for line in sent(outbox, "--stall-timeout", "5s")])
    assert sent(outbox) == []


def test_a_relay_moves_on_when_its_node_is_taken_out(nodes, empty, balancer, stream):
    with empty.init().relay(stream.url, "--lease", "1s") as relay:
        events = []
        for node in nodes:
            balancer.next_target = lambda port=node.port: port
            balancer.cut()
            events += empty.publish(numbered(stream.topic, 10, start=len(events)))
            stream.wait_for(relay, events)


def test_init_takes_no_named_lock_and_may_run_on_several_nodes_at_once(empty, balancer):
    """Percona XtraDB Cluster forbids GET_LOCK."""
    requests = []
    balancer.on_request = lambda _, data: requests.append(data)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: empty.init(), range(4)))
    assert b"CREATE TABLE" in b"".join(requests) and b"GET_LOCK" not in b"".join(requests)
    assert empty.sql("SELECT count(*) FROM outferry_outbox") == [(1,)]
    assert "FAIL" not in empty.command("check", "--to", "stdout:").stdout


def test_init_tries_again_when_a_schema_change_interrupts_it(empty, balancer):
    interruptions = [packet(0, b"\x03SIGNAL SQLSTATE '70100' SET MYSQL_ERRNO = 1317")]
    balancer.rewrite_request = lambda _, data: (
        interruptions.pop() if interruptions and b"CREATE TABLE" in data else data
    )
    empty.init()
    assert not interruptions
    assert empty.sql("SELECT count(*) FROM outferry_outbox") == [(1,)]


def test_an_error_that_comes_in_place_of_a_row_is_named(empty, balancer):
    empty.init()
    commands, execute = [], 0x17
    balancer.on_request = lambda _, data: commands.append(data[4])

    def end_rows_with_an_error(data):
        if commands[-1:] != [execute] or (data[-9:-6], data[-5:-4]) != (b"\x05\x00\x00", b"\xfe"):
            return data
        return data[:-9] + packet(data[-6], b"\xff\x25\x05#70100Query execution was interrupted")

    balancer.rewrite_reply = end_rows_with_an_error
    assert "Query execution was interrupted" in empty.command("status", expect=1).stderr
