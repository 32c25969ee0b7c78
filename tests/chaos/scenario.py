"""One outbox and one sink under faults, then healed, drained and audited."""

import contextlib
import math
import random
import time
import traceback
import uuid
from collections import Counter
from dataclasses import dataclass, field

from chaos.application import Application
from chaos.audit import audit
from chaos.faults import possible_faults
from chaos.fleet import LEASE_SECONDS
from chaos.rig import Rig
from chaos.waits import LIMIT_SECONDS, WaitRecorder
from harness.outbox import Event
from harness.process import wait_until

RECOVERY_SECONDS = 60


@dataclass
class Result:
    faults: Counter = field(default_factory=Counter)
    events: int = 0
    duplicates: int = 0
    revived: int = 0  # events that died and were retried
    slowest_recovery_seconds: float = 0
    longest_wait_seconds: float = 0  # of a writer, for a lock of outferry's
    violations: dict = field(default_factory=dict)
    log: str = ""


class Scenario:
    """The seed fixes the settings and the faults. The operating system still decides the races."""

    def __init__(self, servers, outbox, sink, seed, has_hot_key=False):
        self._seed, self._has_hot_key = seed, has_hot_key
        self._chance = random.Random(f"{seed}/faults")
        self._rig = Rig(servers, outbox, sink, random.Random(f"{seed}/rig"))
        self._result = Result()

    def run(self, rounds):
        try:
            with self._rig as rig:
                try:
                    self._play(rounds)
                finally:
                    self._note("ended")
                    self._result.log += rig.fleet.logs() if rig.fleet else ""
        except Exception:
            self._result.violations["failure"] = [traceback.format_exc()]
        return self._result

    def _play(self, rounds):
        rig = self._rig
        rig.build()
        settings = " ".join(map(str, [*rig.outbox.run_arguments, *rig.settings]))
        self._note(f"{len(rig.fleet.members)} relays with {settings}")
        table = "outbox" if rig.has_own_table else rig.outbox.tables + "events"
        with (
            Application(
                rig.outbox,
                rig.topic,
                self._seed,
                schedules=not rig.has_own_table,
                has_hot_key=self._has_hot_key,
            ) as application,
            WaitRecorder(rig.outbox, table) as waits,
        ):
            self._await_recovery()
            self._wait(application.committed, "the writers' first commit")
            self._wait(lambda: waits.writes, "the first write that is timed")
            for _ in range(rounds):
                application.begin_round()
                self._strike()
        self._await_recovery()
        self._drain_and_audit(application)
        self._result.longest_wait_seconds = waits.longest_seconds
        if waits.longest_seconds > LIMIT_SECONDS:
            self._result.violations["wait"] = [f"a writer waited {waits.longest_seconds:.2f} s for outferry"]

    def _note(self, text):
        self._result.log += f"{time.strftime('%H:%M:%S', time.gmtime())} {text}\n"

    def _pass_time(self, seconds):
        time.sleep(seconds)
        self._rig.fleet.supervise()

    def _strike(self):
        """Up to three overlapping faults, which may or may not outlast a lease."""
        chance, rig = self._chance, self._rig
        groups = possible_faults(rig)
        with contextlib.ExitStack() as active:
            for index in sorted(chance.sample(range(len(groups)), chance.choice([1, 1, 2, 3]))):
                fault, victim = chance.choice(groups[index]), self._choose_victim()
                self._note(f"{fault.__name__}, with relay {victim.relay.process.pid} as the victim")
                active.enter_context(fault(rig, victim))
                self._result.faults[fault.__name__] += 1
                self._pass_time(chance.uniform(0, 0.3))
            self._pass_time(chance.choice([0.05, 0.4, 1.6]) * LEASE_SECONDS)
        self._note("healed")
        self._pass_time(chance.uniform(0.1, 0.8))
        # Otherwise the next kill would hide a relay that hangs.
        if chance.random() < 0.4:
            self._await_recovery()

    def _choose_victim(self):
        members = self._rig.fleet.members
        leaders = [member for member in members if member.seems_to_lead()]
        candidates = leaders if self._chance.random() < 0.8 and leaders else members
        return candidates[int(self._chance.random() * len(candidates))]

    def _wait(self, condition, what):
        def reached():
            self._rig.fleet.supervise()
            return condition()

        wait_until(reached, what, RECOVERY_SECONDS, interval=0.2)

    def _await_recovery(self):
        """New events must flow unaided, on enough fresh keys to reach every shard."""
        rig, started = self._rig, time.monotonic()
        probes = rig.outbox.publish([Event(rig.probe_topic, uuid.uuid4().hex) for _ in range(12)])
        wanted = {probe.id for probe in probes}
        self._wait(lambda: wanted <= {m.id for m in rig.broker.received(rig.probe_topic)}, "new events")
        took = time.monotonic() - started
        self._note(f"flowing after {took:.1f} s")
        self._result.slowest_recovery_seconds = max(self._result.slowest_recovery_seconds, took)

    def _await_empty_backlog(self):
        """However slow the machine is, the backlog must keep shrinking."""
        outbox, least = self._rig.outbox, math.inf

        def has_shrunk():
            nonlocal least
            status, before = outbox.status(), least
            # An event counts less with each step on its way, so that falling due is progress too.
            later_steps = sum(status[state] for state in ("pending", "retrying", "held", "dead"))
            least = min(least, 2 * (status["scheduled"] or 0) + later_steps)
            return least < before

        while least > 0:
            self._wait(has_shrunk, lambda: f"the backlog to shrink: {outbox.status()}")
            self._pass_time(0.2 if least else 0)

    def _drain_and_audit(self, application):
        rig, result, committed = self._rig, self._result, application.committed()
        for member in rig.fleet.members:
            if member.refuses_large_events:
                member.relay.kill()
                member.start(refuses_large_events=False)

        def has_everything():
            received = rig.broker.received(rig.topic)
            result.events, result.duplicates = len(committed), len(received) - len(committed)
            result.violations = audit(committed, received)
            return "loss" not in result.violations

        try:
            self._await_empty_backlog()
            # `status` cannot count events that exist only in the log.
            self._wait(has_everything, "every committed event")
        except AssertionError:
            has_everything()
            raise
        if application.timers:
            result.violations |= application.timers.audit()
        died, may_die = rig.fleet.died, application.large_ids | rig.refused
        result.revived = len(died)
        if blamed := [f"{id_} died of: {error}" for id_, error in died.items() if id_ not in may_die]:
            result.violations["blame"] = blamed
