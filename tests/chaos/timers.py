"""Scheduled events that writers set and cancel while they fall due, and the audit of what became of them.

A trigger notes each entry into the outbox by the database's clock, since the rows there may be pruned.
"""

import collections
import json
import uuid

from chaos.audit import digest
from harness.outbox import Event
from harness.schedule import cancel, insert_scheduled, time_from_now
from harness.table import engine_of

TYPE = "timer"
TIME_TYPES = {"postgres": "timestamptz", "mysql": "datetime(6)", "sqlite": "text"}
TRIGGERS = {
    "postgres": [
        "CREATE FUNCTION note_entry() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN INSERT INTO public.entries VALUES (NEW.id, NEW.created_at); RETURN NULL; END'",
        f"CREATE TRIGGER note_entry AFTER INSERT ON outferry.events FOR EACH ROW WHEN (NEW.type = '{TYPE}')"
        " EXECUTE FUNCTION note_entry()",
    ],
    "mysql": [
        "CREATE TRIGGER note_entry AFTER INSERT ON outferry_events FOR EACH ROW"
        f" IF NEW.type = '{TYPE}' THEN INSERT INTO entries VALUES (NEW.id, NEW.created_at); END IF"
    ],
    "sqlite": [
        f"CREATE TRIGGER note_entry AFTER INSERT ON outferry_events WHEN new.type = '{TYPE}'"
        " BEGIN INSERT INTO entries VALUES (new.id, new.created_at); END"
    ],
}


class Timers:
    def __init__(self, outbox, topic):
        self._outbox, self._topic = outbox, topic
        # An event whose cancel is rolled back may be overtaken, so only events with no key are cancelled.
        self._cancellable = collections.deque(maxlen=6)
        time_type = TIME_TYPES[engine_of(outbox)]
        outbox.sql(f"CREATE TABLE timers (id char(36), due_at {time_type})")
        outbox.sql(f"CREATE TABLE entries (id char(36), entered_at {time_type})")
        outbox.sql("CREATE TABLE cancels (id char(36))")
        for statement in TRIGGERS[engine_of(outbox)]:
            outbox.sql(statement)

    def act(self, connection, execute, chance):
        """Sets or cancels timers in the connection's transaction."""
        choice = chance.random()
        if choice < 0.3 and self._cancellable:
            id_ = chance.choice(self._cancellable)
            if cancel(self._outbox, connection, id_):
                execute("INSERT INTO cancels VALUES (%s)", id_)
        elif choice < 0.8:
            due_at = time_from_now(self._outbox, chance.uniform(-0.1, 0.8), connection)
            self._cancellable.append(self._set(connection, execute, due_at, None, 0))
        else:
            # Version 1 is scheduled last, but is due first. The other two share their time.
            key, seconds = uuid.uuid4().hex, chance.uniform(-0.1, 1)
            early = time_from_now(self._outbox, seconds, connection)
            late = time_from_now(self._outbox, seconds + chance.choice([0.01, 0.3]), connection)
            for due_at, version in ((late, 2), (late, 3), (early, 1)):
                self._set(connection, execute, due_at, key, version)

    def _set(self, connection, execute, due_at, key, version):
        event = Event(self._topic, key, json.dumps({"token": uuid.uuid4().hex}).encode(), TYPE)
        insert_scheduled(self._outbox, connection, [event], due_at)
        execute("INSERT INTO timers VALUES (%s, %s)", event.id, due_at)
        execute("INSERT INTO record VALUES (%s, %s, %s, %s)", digest(event.payload), event.id, key, version)
        return event.id

    def cancelled(self):
        return {id_ for (id_,) in self._outbox.sql("SELECT id FROM cancels")}

    def audit(self):
        """The violations by kind. That each event arrives, in its key's order, is for the main audit."""
        due, cancelled = dict(self._outbox.sql("SELECT id, due_at FROM timers")), self.cancelled()
        violations, entered = collections.defaultdict(list), set()
        for id_, entered_at in self._outbox.sql("SELECT id, entered_at FROM entries"):
            if id_ in cancelled:
                violations["cancel"].append(f"{id_} entered the outbox, though its cancel said true")
            if id_ in entered:
                violations["twice"].append(f"{id_} entered the outbox again")
            if id_ in due and entered_at < due[id_]:
                violations["early"].append(f"{id_} was due at {due[id_]}, and entered at {entered_at}")
            entered.add(id_)
        return dict(violations)
