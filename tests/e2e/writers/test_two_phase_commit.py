"""An application may prepare the transaction that writes its event."""

import pytest

from harness.outbox import Event, numbered


def wait_until_idle(relay, outbox):
    """Two renewals of a short lease later, a relay that wants the bell has it."""
    revision = lambda: outbox.sql(f"SELECT max(revision) FROM {outbox.tables}leases")[0][0] or 0  # noqa: E731
    before = revision()
    relay.wait_for(lambda: revision() > before + 2, "an idle while")


def test_a_transaction_can_be_prepared_beside_an_idle_relay(two_phase_server, stream):
    postgres = two_phase_server.new_outbox().init()
    with postgres.relay(stream.url, "--lease", "1s") as relay, postgres.connect(autocommit=True) as writer:
        wait_until_idle(relay, postgres)
        events = numbered(stream.topic, 1)
        writer.execute("BEGIN")
        postgres.insert(writer, events)
        writer.execute(f"PREPARE TRANSACTION '{postgres.database}'")
        writer.execute(f"COMMIT PREPARED '{postgres.database}'")
        stream.wait_for(relay, events)


def test_the_bell_is_used_on_such_a_server_if_the_user_asks_for_it(two_phase_server, stream):
    postgres = two_phase_server.new_outbox().init()
    with postgres.relay(stream.url, "--bell", "on") as relay:
        relay.wait_for(postgres.bell_is_held, "the relay to fall asleep")


@pytest.mark.parametrize("name", ["mysql", "mysql_table"])
def test_a_prepared_xa_transaction_holds_up_nothing_and_is_sent_once_it_commits(request, name, stream):
    outbox, prepared = request.getfixturevalue(name), Event(stream.topic, "prepared")
    with outbox.relay(stream.url, "--retention", "1s") as relay, outbox.connect(autocommit=True) as writer:
        events = outbox.publish(numbered(stream.topic, 5))
        writer.cursor().execute(f"XA START '{outbox.database}'")
        outbox.insert(writer, [prepared])
        for step in ("END", "PREPARE"):
            writer.cursor().execute(f"XA {step} '{outbox.database}'")
        events += outbox.publish(numbered(stream.topic, 5, start=5))
        stream.wait_for(relay, events)
        table = "outbox" if name == "mysql_table" else "outferry_events"
        relay.wait_for(
            lambda: outbox.sql(f"SELECT count(*) FROM {table}") == [(0,)], "the others to be pruned"
        )
        writer.cursor().execute(f"XA COMMIT '{outbox.database}'")
        stream.wait_for(relay, [*events, prepared])
